"""Plants fitted from their own files, beside the same data as tidy tables of lives.

    python -m benchmarks.plants [plant] [azure] [backblaze] [--case FOLDER] [--seeds N]

Each pair is scored on the rows that both have, against the tidy table's capped RUL, out of fold, weighted for
censoring. `--case` names a folder with a plant's five CSV files; the default is a simulated one.
"""

import argparse
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import need, show
from deq_rul.config import Settings
from deq_rul.fleet.plant import simulate_plant
from deq_rul.fleet.survival import censoring_weights
from deq_rul.importing.sources import Source, load_fleet
from deq_rul.stages import fit_lives, held_out_outlooks

TIDY = {"unit": "unit", "time": "time", "event": "failed"}
AZURE_DELAY = 1.25  # days from a life's last daily row, where the tidy table puts the failure, to its logged time


def out_of_fold(source, horizon, seed, assets=None):
    """Each row's estimate and truth, by its position in the readings. A withheld answer is half the horizon."""
    fleet, lives, _ = load_fleet(source)
    lives = lives if assets is None else replace(lives, assets=assets)
    fitted = fit_lives(lives, fleet, Settings.parse({"horizon": horizon, "seed": seed, "compute.progress": False}))
    parts = [
        pd.DataFrame({name: outlook.rows[name] for name in ("position", "remaining", "failed")}).assign(
            rul=outlook.distribution.rul
        )
        for outlook in held_out_outlooks(fitted.held_out, fitted.model)
    ]
    return pd.concat(parts).set_index("position").sort_index().fillna({"rul": horizon / 2})


def errors(tidy, own, horizon):
    """The two RMSEs. `own` is an estimate for rows of `tidy`."""
    rows = tidy.join(own.rename("own"), how="inner").query("remaining > 0")
    weights = censoring_weights(rows["remaining"].to_numpy(), rows["failed"].to_numpy(), horizon)
    truth = np.minimum(rows["remaining"], horizon)
    rmse = {
        name: np.average((rows[name].clip(0, horizon) - truth) ** 2, weights=weights) ** 0.5 for name in ("rul", "own")
    }
    return {"rows": len(rows), "tidy": rmse["rul"], "own files": rmse["own"], "ratio": rmse["own"] / rmse["rul"]}


def on_tidy_rows(estimates, own_assets, tidy_assets, from_first):
    """Rows are matched by their asset and their place in its record, counted from its first row or its last."""
    own_keys, tidy_keys = (
        pd.MultiIndex.from_arrays([assets, assets.groupby(assets).cumcount(ascending=from_first)])
        for assets in (own_assets, tidy_assets)
    )
    return estimates.reindex(own_assets.index).set_axis(own_keys).reindex(tidy_keys).reset_index(drop=True).dropna()


def plant(folder, seed, horizon=120):
    tables = {"log": folder / "work_orders.csv", "attributes": folder / "assets.csv", "failure": ("bearing", "seal")}
    wide = Source(name="wide", train=folder / "historian.csv", **tables)
    long = Source(name="long", train=folder / "historian_long.csv", **tables)
    tidy = Source(name="tidy", train=folder / "lives.csv")
    expected = load_fleet(tidy)[1]
    for source in (wide, long):
        lives = load_fleet(source)[1]
        for field in ("starts", "age", "values", "failed", "left"):
            np.testing.assert_array_equal(getattr(lives, field), getattr(expected, field), f"{source.name}: {field}")
        np.testing.assert_array_equal(lives.attributes["supplier"], expected.attributes["supplier"])
    estimates = out_of_fold(wide, horizon, seed)["rul"]
    # The tidy table does not say which lives share a pump, so it draws other folds unless it is told.
    same_folds = errors(out_of_fold(tidy, horizon, seed, lives.assets), estimates, horizon)["tidy"]
    return errors(out_of_fold(tidy, horizon, seed), estimates, horizon) | {"tidy, same folds": same_folds}


def azure(scratch, seed, horizon=18):
    with zipfile.ZipFile(need("RUL_PLANTS") / "azure.zip") as archive:
        archive.extractall(scratch)
    own = Source(
        name="azure",
        train=scratch / "PdM_telemetry_daily.csv",
        log=[scratch / f"PdM_{name}.csv" for name in ("failures", "maint", "errors")],
        attributes=scratch / "PdM_machines.csv",
    )
    # The tidy table is told which lives share a machine, so that both are scored on machines that they never saw.
    table = pd.read_parquet(need("RUL_FLEETS") / "suite/azure_pdm.parquet")
    machines = table["unit"].str.split("_").str[0]
    table.assign(machine=machines).to_parquet(scratch / "azure.parquet")
    tidy = Source(name="tidy", train=scratch / "azure.parquet", **TIDY)
    estimates = out_of_fold(own, horizon + AZURE_DELAY, seed)["rul"] - AZURE_DELAY
    own_machines = pd.read_csv(own.train[0])["machineID"]
    estimates = on_tidy_rows(estimates, own_machines, machines.str[1:].astype(int), from_first=True)
    return errors(out_of_fold(tidy, horizon, seed), estimates, horizon)


def backblaze(_, seed, horizon=14):
    own_path = need("RUL_PLANTS") / "backblaze.csv.gz"
    tidy_path = need("RUL_FLEETS") / "suite/backblaze_2013.parquet"
    days = out_of_fold(Source(name="backblaze", train=own_path), 24 * horizon, seed)["rul"] / 24  # its age is in hours
    own_drives = pd.read_csv(own_path).sort_values("date", kind="stable")["serial_number"]
    days = on_tidy_rows(days, own_drives, pd.read_parquet(tidy_path)["unit"], from_first=False)
    return errors(out_of_fold(Source(name="tidy", train=tidy_path, **TIDY), horizon, seed), days, horizon)


def main():
    plants = {"plant": plant, "azure": azure, "backblaze": backblaze}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(plants))
    parser.add_argument("--case", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        simulate_plant().save(scratch)
        for name in options.names:
            folder = options.case if name == "plant" and options.case else Path(scratch)
            results = pd.DataFrame([plants[name](folder, seed) for seed in range(options.seeds)])
            show(f"{name}: RMSE by seed", pd.concat([results, results.mean().to_frame("mean").T]))


if __name__ == "__main__":
    main()
