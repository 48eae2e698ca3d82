"""The weekly job: forecasts, schedules, kinds of failure and the speed of a plan.

python -m benchmarks.operations [SECTION ...] [--set KEY=VALUE ...]
"""

import argparse
import logging
import zipfile
from functools import cache

import numpy as np
import pandas as pd
import yaml

import deq_rul
from benchmarks.common import need, seconds, show, spread
from deq_rul.decisions import policy
from deq_rul.decisions.schedule import Shop, assign_slots
from deq_rul.decisions.terms import Terms
from deq_rul.fleet.plant import simulate_plant
from deq_rul.fleet.simulator import simulate

SETTINGS = {"compute.progress": False}
WEIBULL = {"estimators": ["law"]}
DATES_A_FIT = 3
KINDS = ["bearing", "seal"]
LEAD_TIME = 20
FAILURE_COST = 10
PERIOD = 7


def fit(frame, settings=None, **options):
    return deq_rul.fit(frame, settings=SETTINGS | (settings or {}), **options)


@cache
def simulated_model(seed):
    return fit(simulate(80, seed), horizon=120)


def forecast_rows(models, units, left, spans, **context):
    """Each model's forecast beside the true count. `left` is each present life's time to failure."""
    layout = models["model"].model.fleet.layout
    counts = [(left <= layout.span(span)).sum() for span in spans]
    return [
        model.forecast(units, within=spans, **context).assign(model=name, within=spans, true=counts)
        for name, model in models.items()
    ]


def show_forecasts(title, parts):
    rows = pd.concat(parts)
    rows = rows.assign(held=rows["true"].between(rows["lower"], rows["upper"]), width=rows["upper"] - rows["lower"])
    columns = {name: (name, "mean") for name in ("true", "expected", "held", "width")}
    show(title, rows.groupby(["model", "within"]).agg(dates=("held", "size"), **columns))
    print("held in all:", rows.groupby("model")["held"].mean().round(3).to_dict())


def running_fleet(units, seed):
    """Simulated lives as they are found on one day: longer ones more often, each at an even chance of any age."""
    lives = simulate(4 * units, seed)
    lengths = lives.groupby("unit")["cycle"].max()
    rng = np.random.default_rng(seed)
    ages = pd.Series(rng.integers(1, lengths.max(), len(lengths)), lengths.index)
    ages = ages[ages < lengths].head(units)
    return lives[lives["cycle"] <= lives["unit"].map(ages)], (lengths - ages).dropna()


def simulated_forecasts():
    parts = []
    for seed, failures in enumerate((10, 20, 40, 80) * 3):
        history = simulate(failures, 100 + seed)
        models = {"model": fit(history, horizon=120), "weibull": fit(history, WEIBULL, horizon=120)}
        for date, units in enumerate((30, 100, 100, 300, 1000)):
            parts += forecast_rows(models, *running_fleet(units, 1000 + 10 * seed + date), [15, 60, 150])
    show_forecasts("Forecasts: 12 simulated fleets of 10 to 80 failures, on 5 dates with 30 to 1,000 units", parts)


def dated_forecasts(title, readings, cuts, spans, tables, **options):
    """Models are fitted on what was known at every third cut date, and asked at it and at the next two."""
    parts = []
    for index, cut in enumerate(cuts):
        if index % DATES_A_FIT == 0:
            known = {name: table[table[options["time"]] <= cut] for name, table in tables.items() if name == "log"}
            past = readings[readings[options["time"]] <= cut]
            fitting = options | tables | known
            models = {"model": fit(past, **fitting), "weibull": fit(past, WEIBULL, **fitting)}
            outcomes = models["model"].lives(readings, "audit", **tables)
        layout = models["model"].model.fleet.layout
        ends = layout.after(outcomes.time[outcomes.last_rows], outcomes.left)
        lives = pd.DataFrame({"asset": outcomes.assets, "left": layout.between(cut.to_datetime64(), ends)})
        present = lives.assign(failed=outcomes.failed)[lives["left"] > 0].drop_duplicates("asset")
        in_service = models["model"].present_lives(readings, as_of=cut, **tables).assets
        left = present.loc[present["failed"] & present["asset"].isin(in_service), "left"]
        parts += forecast_rows(models, readings, left, spans, as_of=cut, **tables)
    show_forecasts(title, parts)


def azure_forecasts():
    """A life runs from one failure of any component to the next."""
    with zipfile.ZipFile(need("RUL_PLANTS") / "azure.zip") as archive:
        readings, log = (
            pd.read_csv(archive.open(f"PdM_{name}.csv"), parse_dates=["datetime"])
            for name in ("telemetry_daily", "failures")
        )
        machines = pd.read_csv(archive.open("PdM_machines.csv"), usecols=["machineID", "model"])
    cuts = pd.date_range("2015-06-01", "2015-11-30", periods=12).normalize()
    tables = {"log": log, "attributes": machines}
    options = {"time": "datetime", "failure": sorted(set(log["failure"]))}
    dated_forecasts("Forecasts: the Azure plant", readings, cuts, [7, 14, 30], tables, **options)


def backblaze_forecasts():
    drives = pd.read_csv(need("RUL_PLANTS") / "backblaze.csv.gz", parse_dates=["date"])
    cuts = drives["date"].min() + pd.to_timedelta([16, 19, 22, 25, 28], "D")
    options = {"time": "date", "unit": "serial_number", "event": "failure", "age": "smart_9_raw", "horizon": 240}
    dated_forecasts("Forecasts: the Backblaze drives", drives, cuts, ["3D", "7D", "10D"], {}, **options)


def failure_kinds():
    """Fitted on one simulated plant, and asked every ten days about another."""
    past = simulate_plant(seed=0)
    model = fit(past.historian, log=past.work_orders, attributes=past.assets, failure=KINDS)
    plant = simulate_plant(seed=1)
    failures = plant.work_orders[plant.work_orders["type"].isin(KINDS)]
    tables = {"log": plant.work_orders, "attributes": plant.assets}
    right = []
    for day in plant.historian["timestamp"].drop_duplicates().sort_values()[100::10]:
        plan = model.plan(plant.historian, **tables, as_of=day, lead_time=LEAD_TIME, failure_cost=FAILURE_COST)
        soon = failures[(failures["date"] - day).dt.days.between(1, 30)].drop_duplicates("asset")
        right += (soon["asset"].map(plan.set_index("unit")["failure_kind"]) == soon["type"]).tolist()
    print(f"\nThe kind of failure is right in {np.mean(right):.1%} of {len(right)} plans made in a life's last 30 days")


def run_shop(pool, choose, positions, periods, seed):
    """The cost rate of `positions` that each run one life of the pool after another, after a fifth of the periods.

    Each period, `choose(rows)` picks which of the units with no order to order for. A failed unit is renewed at
    once, outside the shop.
    """
    draws = np.random.default_rng(seed).integers(len(pool.units), size=(positions, periods))
    position = np.arange(positions)
    renewals = np.zeros(positions, int)
    life = draws[:, 0].copy()
    rows = pool.first_rows[life] + position * pool.lengths[life] // (2 * positions)
    arrival = np.full(positions, np.inf)
    costs = []
    for time in range(periods * PERIOD):
        failed = rows == pool.last_rows[life]
        renewed = failed | (arrival <= time)
        costs.append(renewed.sum() + (FAILURE_COST - 1) * failed.sum())
        renewals += renewed
        life = draws[position, renewals]
        rows = np.where(renewed, pool.first_rows[life], rows)
        arrival[renewed] = np.inf
        if time % PERIOD == 0:
            free = np.flatnonzero(np.isinf(arrival))
            arrival[free[choose(rows[free])]] = time + LEAD_TIME
        rows = rows + 1
    return np.mean(costs[len(costs) // 5 :]) / positions


def shop_costs(predictor, seed, capacity=6, lives=300, periods=400):
    model = predictor.model
    pool = predictor.lives(simulate(lives, 500 + seed))
    positions = round(capacity / 1.2 * pool.lengths.mean() / PERIOD)
    shop = Shop.of(capacity, PERIOD, np.array([LEAD_TIME]), model.horizon)
    outlook = model.outlook(pool, np.arange(len(pool.age)))
    distribution = outlook.distribution
    risks = shop.replanned_risks(distribution, model)
    due = policy.time_until_due(outlook, FAILURE_COST, model)
    terms = Terms(np.array(LEAD_TIME), np.array(FAILURE_COST))

    def by_schedule(rows):
        return assign_slots(shop.savings(risks[:, rows], due[rows], terms, model), capacity) == 0

    def in_order(key, eligible):
        def choose(rows):
            order = np.argsort(key[rows], kind="stable")
            return order[eligible[rows][order]][:capacity]

        return choose

    def cost(choose):
        return 1000 * run_shop(pool, choose, positions, periods, seed)

    return {
        "schedule": cost(by_schedule),
        "by rul, filling every slot": cost(in_order(distribution.rul, np.ones(len(due), bool))),
        "by rul, those due": cost(in_order(distribution.rul, due < LEAD_TIME + PERIOD)),
        "best fixed age": min(cost(in_order(-pool.age, pool.age >= age)) for age in range(60, 220, 10)),
    }


def schedules():
    costs = pd.DataFrame([shop_costs(simulated_model(seed), seed) for seed in range(3)])
    costs["saving on fixed age"] = 1 - costs["schedule"] / costs["best fixed age"]
    show("Cost for each 1,000 cycles, with capacity 20% above the average need, for 3 seeds", costs)


def plan_speed():
    model = simulated_model(0)
    units = simulate(200, 1, in_service=True)
    times = [seconds(lambda: model.plan(units, lead_time=LEAD_TIME, failure_cost=FAILURE_COST)) for _ in range(8)]
    print("\nA warm plan for 200 units:", spread(1000 * np.array(times[1:]), " ms"))


SECTIONS = {
    "forecast": simulated_forecasts,
    "azure": azure_forecasts,
    "backblaze": backblaze_forecasts,
    "schedule": schedules,
    "kinds": failure_kinds,
    "speed": plan_speed,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(SECTIONS), help=", ".join(SECTIONS))
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    for setting in arguments.set:
        key, _, value = setting.partition("=")
        SETTINGS[key] = yaml.safe_load(value)
    logging.disable(logging.WARNING)
    for section in arguments.sections:
        SECTIONS[section]()
