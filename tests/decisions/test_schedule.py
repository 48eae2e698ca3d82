import itertools

import numpy as np
import pytest

from benchmarks.operations import shop_costs
from deq_rul.decisions.schedule import NO_SLOT, assign_slots

TERMS = {"lead_time": 20, "failure_cost": 10}


@pytest.mark.parametrize("seed", range(10))
def test_slots_go_as_a_search_of_every_schedule_would_give_them(seed):
    capacity = 1 + seed % 2
    savings = np.vstack([np.random.default_rng(seed).normal(0.5, 1, (3, 6)).round(1), np.zeros(6)])
    every = np.array(list(itertools.product(range(4), repeat=6)))
    allowed = every[np.all([(every == slot).sum(1) <= capacity for slot in range(3)], axis=0)]
    slots = assign_slots(savings[:3], capacity)
    assert np.bincount(slots[slots != NO_SLOT]).max() <= capacity
    assert savings[slots, range(6)].sum() == pytest.approx(savings[allowed, range(6)].sum(1).max())


def test_with_room_to_spare_each_unit_is_serviced_when_due(predictor, in_service):
    plan = predictor.plan(in_service, **TERMS, capacity=60, period=7)
    scheduled = plan[plan["service_within"] < 100]
    assert plan["fits"].all() and len(scheduled) > 20
    assert ((scheduled["slot_within"] - scheduled["service_within"].clip(lower=20)).abs() <= 7).mean() > 0.9


def test_a_small_shop_says_what_does_not_fit_and_at_what_risk(predictor, in_service):
    plan = predictor.plan(in_service, **TERMS, capacity=2, period=10).set_index("unit")
    assert plan["slot_within"].value_counts().max() == 2 and plan["slot_within"].min() == 20
    assert (plan["action"][plan["slot_within"] == 20] == "service now").all()
    unfitted = plan[~plan["fits"]]
    assert len(unfitted) > 20 and unfitted["reason"].str.contains("slot").all()
    spans = unfitted["slot_within"].fillna(120)
    risks = predictor.predict(in_service, spans=spans.unique()).set_index("unit")
    expected = [risks[f"risk_{span:g}"][unit] for unit, span in spans.items()]
    assert unfitted["risk_by_slot"].tolist() == pytest.approx(expected, abs=1e-3)


def test_replanning_each_week_costs_less_than_filling_the_shop_or_a_fixed_age(predictor):
    costs = shop_costs(predictor, seed=0, lives=80, periods=150)
    assert costs["schedule"] < costs["by rul, filling every slot"]
    assert costs["schedule"] < 0.8 * costs["best fixed age"]
