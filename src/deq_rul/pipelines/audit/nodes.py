from typing import Any

from deq_rul.config import Maintenance
from deq_rul.errors import InputError
from deq_rul.integrations.parameters import Audit, Plan
from deq_rul.pipelines.plan.nodes import costs
from deq_rul.pipelines.prediction.nodes import in_service
from deq_rul.predictor import Predictor


def audit_advice(audit: Audit, plan: Plan, maintenance: Maintenance, *inputs: Any) -> dict[str, Any]:
    if audit.since is None:
        raise InputError("An audit needs the time to start from. Set the parameter audit.since.")
    predictor, readings, context = in_service(*inputs)
    against = None if audit.against is None else Predictor.load(audit.against)
    terms = costs(plan, maintenance, predictor.horizon)
    return predictor.audit(readings, since=audit.since, against=against, **terms, **context)
