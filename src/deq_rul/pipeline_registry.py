"""Every pipeline, repeated in one namespace a fleet."""

from collections.abc import Callable

from kedro.pipeline import Pipeline

from deq_rul.integrations.loader import configured_fleets
from deq_rul.pipelines import (
    calibration,
    feature_selection,
    ingestion,
    mc_inference,
    prediction,
    preprocessing,
    reporting,
    robustness,
    study,
    training,
)

STAGES = (ingestion, preprocessing, feature_selection, training, mc_inference, calibration, reporting)


def _for_each(fleets: list[str], create: Callable[[], Pipeline]) -> Pipeline:
    template, copies = create(), []
    for fleet in fleets:
        names = {"settings": f"settings.{fleet}", "source": f"sources.{fleet}", "studies": "chosen_studies"}
        used = {name: target for name, target in names.items() if f"params:{name}" in template.inputs()}
        copies.append(Pipeline(template, namespace=fleet, parameters=used))
    return Pipeline(copies)


def register_pipelines() -> dict[str, Pipeline]:
    fleets = configured_fleets()
    found = {
        module.__name__.rpartition(".")[2]: _for_each(fleets, module.create_pipeline)
        for module in (*STAGES, prediction, robustness, study)
    }
    found["reporting"] += reporting.compare_fleets(fleets)
    found["full"] = found["__default__"] = Pipeline(list(found.values())[: len(STAGES)])
    found["study"] += found["ingestion"]
    return found
