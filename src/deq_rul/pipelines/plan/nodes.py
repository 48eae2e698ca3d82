from typing import Any

import pandas as pd

from deq_rul.config import Maintenance
from deq_rul.decisions.policy import LEAD_SHARE
from deq_rul.integrations.parameters import Plan
from deq_rul.pipelines.prediction.nodes import in_service
from deq_rul.reporting.plan_report import plan_page


def costs(plan: Plan, maintenance: Maintenance, horizon: float) -> dict[str, Any]:
    """The plan's lead time and failure cost, or else those of the back-test."""
    lead_times = (plan.lead_time, maintenance.lead_time, LEAD_SHARE * horizon)
    return {
        "lead_time": next(each for each in lead_times if each is not None),
        "failure_cost": maintenance.failure_cost if plan.failure_cost is None else plan.failure_cost,
    }


def make_plan(plan: Plan, maintenance: Maintenance, *inputs: Any) -> tuple[pd.DataFrame, str]:
    predictor, readings, context = in_service(*inputs)
    lives = predictor.present_lives(readings, **context)
    terms = plan.model_dump() | costs(plan, maintenance, predictor.horizon)
    table = predictor.plan(lives, **terms)
    source = f"{predictor.model.fleet.name}.in_service_readings"
    return table, plan_page(predictor, lives, table, source=source, **terms)
