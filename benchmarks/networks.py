"""Ours against the baseline on the same device, threads, data, weights and tolerance.

python -m benchmarks.networks [cpu|cuda]
"""

import sys
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.baseline import Baseline, disagreement, member_batch
from benchmarks.common import compare, featurised, recipe, seconds, subset
from deq_rul.equilibrium.fusion import fusing
from deq_rul.estimators.deq.batches import batches
from deq_rul.estimators.deq.ensemble import example_sources, train_ensemble
from deq_rul.estimators.deq.estimator import EquilibriumNetwork
from deq_rul.estimators.deq.examples import trainable_rows
from deq_rul.estimators.deq.network import Network
from deq_rul.estimators.deq.optimiser import Optimiser
from deq_rul.estimators.deq.stepping import gradients, stepper
from deq_rul.estimators.deq.training import Schedule

STEPS = 5


class Case:
    """A recipe on a subset, with partly trained weights and a few batches."""

    def __init__(self, name, fleet, device="cpu", warm_up=150):
        description, train, _ = subset(fleet)
        self.device = torch.device(device)
        self.settings = recipe(name, **{"compute.device": device})
        self.readings, self.setup = featurised(description, train, self.settings)
        self.members = list(range(self.settings.training.members))
        brief = self.settings.changed({"training": {"epochs": None, "halve_every": None, "steps": warm_up}})
        self.weights, _ = train_ensemble(self.readings, replace(self.setup, settings=brief), self.members)
        self.network = Network.holding(self.weights, self.settings, self.setup.featuriser.shape).to(device)
        sources = example_sources(self.readings, self.setup, self.members)
        self.batches = list(islice(batches(self.network, list(sources.values()), self.members, self.device), STEPS))

    def timed(self, work):
        def finished():
            work()
            if self.device.type == "cuda":
                torch.cuda.synchronize()

        return seconds(finished)

    def our_step(self):
        step, optimiser = stepper(self.network), Optimiser(self.network, self.settings.training)
        return lambda: self.timed(lambda: [(step(batch), optimiser.step(0)) for batch in self.batches]) / STEPS

    def baseline_step(self, solver="fixed_point_iter"):
        """Seconds for one member's step, its data ready made."""
        baseline = Baseline(self.network, 0, solver)
        optimiser = torch.optim.AdamW(baseline.parameters(), lr=0)
        ready = [member_batch(batch, 0)[:3] for batch in self.batches]

        def steps():
            for batch in ready:
                optimiser.zero_grad()
                baseline.loss(*batch).backward()
                optimiser.step()

        return lambda: self.timed(steps) / STEPS

    def total_steps(self):
        return Schedule.of(
            self.settings.training, len(trainable_rows(self.readings.lives, self.setup.featuriser))
        ).steps

    def check(self):
        outputs, slopes = disagreement(self.network, self.batches[0])
        print(f"  outputs differ by {outputs:.1e} and gradients by {slopes:.1e}, relative to their size")
        assert outputs < 1e-3 and slopes < 1e-2
        steps = {solver: self.baseline_step(solver) for solver in ("anderson", "broyden", "fixed_point_iter")}
        times = {solver: min(step(), step()) for solver, step in steps.items()}
        print("  baseline step by solver:", ", ".join(f"{name} {1000 * t:.3g} ms" for name, t in times.items()))
        return min(times, key=times.get)

    def inference(self, solver):
        sampler = EquilibriumNetwork(self.weights, self.setup.horizon, self.setup).sampler
        inputs, x = self.batches[0].inputs[0].cpu().numpy(), member_batch(self.batches[0], 0)[0]
        members = [Baseline(self.network, member, solver).eval() for member in range(self.network.members)]

        @torch.no_grad()
        def theirs():
            return [member.outputs(member.state(x).repeat(sampler.passes, 1)) for member in members]

        compare("  inference, 256 samples", lambda: self.timed(lambda: sampler(inputs)), lambda: self.timed(theirs))

    def hot_loop(self, step_seconds):
        with FlopCounterMode(display=False) as counter:
            gradients(self.network, self.batches[0])
        square = torch.randn(2048, 2048, device=self.device)
        peak = 2 * 2048**3 / min(self.timed(lambda: square @ square) for _ in range(5)) / 1e9
        rate = counter.get_total_flops() / step_seconds / 1e9
        print(f"  matrix products run at {rate:.0f} GFLOP/s of a measured {peak:.0f} ({rate / peak:.0%})")


def main(device):
    if device == "cuda" and not torch.cuda.is_available():
        return print("Skipped on CUDA: torch finds no GPU.")
    print(f"{device}, {torch.get_num_threads()} threads, torch {torch.__version__}\npaper recipe, FD001")
    case = Case("paper", "FD001", device)
    solver = case.check()
    if device == "cpu":
        compare("  training step, no compiler", case.our_step(), case.baseline_step(solver), rounds=3)
    with fusing(device == "cpu"):
        step, _ = compare("  training step", case.our_step(), case.baseline_step(solver))
    case.hot_loop(step)
    case.inference(solver)

    print("default recipe, FD004")
    case = Case("default", "FD004", device)
    solver, steps, members = case.check(), case.total_steps(), case.network.members
    baseline = case.baseline_step(solver)
    whole, _ = compare(
        "  training, five members, our resampling included",
        lambda: case.timed(lambda: train_ensemble(case.readings, case.setup, case.members)),
        lambda: np.mean([baseline() for _ in range(10)]) * members * steps,
        rounds=3,
    )
    case.hot_loop(whole / steps)
    case.inference(solver)
    if device == "cpu":
        cores = torch.get_num_threads()
        torch.set_num_threads(1)
        shared_out = np.median([baseline() for _ in range(10)]) * -(-members // cores) * steps
        print(f"  against the baseline run as one process a core, projected: {shared_out / whole:.3g}x")
    return None


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "cpu")
