"""Young fleets, and fleets in which age is all there is to know. Each is simulated and scored on fresh units.

python -m benchmarks.few_failures [FLEETS]
"""

import sys

import numpy as np
import pandas as pd

import deq_rul
from benchmarks.common import on_every_core, show, suite_module
from deq_rul.decisions.policy import LEAD_SHARE
from deq_rul.fleet.simulator import WEAR, simulate

QUIET = {"compute.progress": False}


def young_fleet(failures, seed):
    """Forty units are commissioned together, and exported on the day of the last of these failures."""
    fleet = simulate(40, seed)
    life = fleet.groupby("unit")["cycle"].transform("max")
    today = np.sort(fleet.groupby("unit")["cycle"].max())[failures - 1]
    model = deq_rul.fit(fleet.assign(failed=life <= today)[fleet["cycle"] <= today], settings=QUIET | {"seed": seed})

    fresh = simulate(300, 1000 + seed, in_service=True)
    lead_time = LEAD_SHARE * model.horizon
    plan = model.plan(fresh.drop(columns="rul"), lead_time=lead_time, failure_cost=10, level=0.9)
    left = plan["unit"].map(fresh.groupby("unit")["rul"].last())
    truth = left.clip(upper=model.horizon)
    return {
        "failures": failures,
        "rmse": np.sqrt(((plan["rul"] - truth) ** 2).mean()) / model.horizon,
        "coverage": truth.between(plan["lower"], plan["upper"]).mean(),
        "width": (plan["upper"] - plan["lower"]).mean() / model.horizon,
        "withheld": plan["rul"].isna().mean(),
        "near_told_later": (~plan["action"].isin(["service now", "check the data"]))[left <= lead_time].mean(),
        "far_told_now": (plan["action"] == "service now")[left >= model.horizon].mean(),
    }


def against_a_weibull(kind, seed):
    """The suite's protocol, on 45 simulated units."""
    rng = np.random.default_rng(seed)
    table = simulate(45, seed, wear=WEAR * (kind == "nearly equal lives")).rename(columns={"cycle": "time"})
    if kind == "nearly equal lives":
        life = table.groupby("unit")["time"].transform("max")
        table["time"] = table["time"] / life * rng.normal(200, 2, 45)[pd.factorize(table["unit"])[0]]
    elif kind == "sensors that wander":
        steps = pd.DataFrame(rng.normal(0, 0.01, (len(table), 3))).add_prefix("wander_")
        table = table.join(steps.groupby(table["unit"]).cumsum())
    table = table.assign(failed=1).sort_values(["unit", "time"], ignore_index=True)
    suite, _ = suite_module()
    horizon = 120
    fold = suite.folds(table)
    weibull = np.empty(len(table))
    for k in range(suite.FOLDS):
        weibull[fold == k] = suite.weibull(table[fold != k], table["time"].to_numpy()[fold == k], horizon)
    answers = suite.product(table, horizon, QUIET | {"seed": seed})
    result = suite.compare(table, horizon, answers, {"weibull": suite.measure(table, horizon, weibull)})
    return {"fleet": kind} | {key: result[key] for key in ("to_weibull", "coverage", "withheld")}


def main(fleets):
    cases = [(failures, seed) for failures in (3, 5, 8, 12) for seed in range(100, 100 + fleets)]
    young = pd.DataFrame(on_every_core(young_fleet, cases)).groupby("failures").mean()
    show(f"Means over {fleets} young fleets. RMSE and width are shares of the horizon", young)
    kinds = ("nearly equal lives", "sensors of pure noise", "sensors that wander")
    results = on_every_core(against_a_weibull, [(kind, seed) for kind in kinds for seed in range(3)])
    show("Means over three seeds", pd.DataFrame(results).groupby("fleet").mean())


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
