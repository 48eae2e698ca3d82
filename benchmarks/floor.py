"""How much of the error more data would remove: the network on simulated fleets of three sizes."""

import pandas as pd

import deq_rul
from benchmarks.common import show
from deq_rul.fleet.simulator import simulate


def main():
    test, rows = simulate(3000, seed=100, in_service=True), []
    for units, steps in ((100, 1000), (1000, 1000), (10_000, 1000), (10_000, 5000)):
        for seed in range(3 if steps == 1000 else 1):
            settings = {"seed": seed, "compute.progress": False, "training.steps": steps, "estimators": ["network"]}
            predictor = deq_rul.fit(simulate(units, seed), horizon=125, settings=settings)
            scored = predictor.score(test, all_rows=False)
            error = ((scored["rul"] - scored["truth"]) ** 2).mean() ** 0.5
            rows.append({"units": units, "steps": steps, "rmse": error})
    show("RMSE on 3,000 simulated units", pd.DataFrame(rows).groupby(["units", "steps"])["rmse"].agg(["mean", "std"]))


if __name__ == "__main__":
    main()
