"""Typed settings. The defaults here are the default recipe; docs/configuration.md explains each."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar, cast

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from deq_rul.errors import InputError
from deq_rul.storage import Record

Share = Annotated[float, Field(ge=0, le=1)]
OpenShare = Annotated[float, Field(gt=0, lt=1)]
Model = TypeVar("Model", bound=BaseModel)
Method = Literal["iteration", "anderson", "broyden", "newton"]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
SHIPPED_ESTIMATORS = ("network", "law", "forest", "ratio_forest", "kernel_ridge")


def _listed(names: Any) -> Any:
    return [names] if isinstance(names, str) else names


class Preprocessing(Record):
    max_regimes: PositiveInt = 12
    screen: bool = True
    beta: OpenShare | None = None


class Selection(Record):
    method: Literal["forest", "mutual_information", "elimination"] = "forest"
    threshold: Share = 1e-3
    trees: PositiveInt = 24
    rows: PositiveInt = 3000


class Inputs(Record):
    kind: Literal["tokens", "window"] = "tokens"
    time_scale: PositiveFloat | None = None
    health_index: bool = True
    scales: tuple[PositiveFloat, ...] = (0.08, 0.22, 0.6)
    slopes: bool = True
    baseline: PositiveFloat = 0.25
    window: PositiveInt = 15
    channels: Literal["cycles", "sensors"] = "cycles"
    skip: Annotated[int, Field(ge=0)] | None = None

    @property
    def rows_to_train(self) -> int:
        """The shortest history that is trained and calibrated on."""
        return 1 if self.kind == "tokens" or self.skip is None else self.skip + self.window

    @property
    def rows_to_answer(self) -> int:
        return min(self.rows_to_train, self.window)


class Resampling(Record):
    enabled: bool = True
    stretch: NonNegativeFloat = 0.1
    mix: NonNegativeFloat = 0.3
    noise: NonNegativeFloat = 1.1
    offset: NonNegativeFloat = 0.03
    late: Share = 0.35
    faulty: Share = 0.4


class Architecture(Record):
    cell: Literal["vector", "paper"] = "vector"
    channels: Annotated[int, Field(gt=0, multiple_of=2)] | None = 16
    contraction: bool = True
    explicit_steps: PositiveInt | None = None
    head: tuple[PositiveInt, PositiveInt] | None = (64, 32)
    dropout: Annotated[float, Field(ge=0, le=0.9)] = 0.02
    output: Literal["distribution", "point"] = "distribution"


class Solver(Record):
    forward: Method = "iteration"
    backward: Method = "iteration"
    tolerance: OpenShare = 1e-4
    max_steps: PositiveInt = 200
    memory: PositiveInt = 5


class Training(Record):
    folds: Annotated[int, Field(ge=2)] = 5
    members: PositiveInt = 5
    steps: PositiveInt | None = None
    epochs: PositiveInt | None = None
    batch: PositiveInt = 256
    optimiser: Literal["muon", "adamw"] = "muon"
    learning_rate: PositiveFloat = 0.01
    weight_decay: NonNegativeFloat = 0.05
    halve_every: PositiveInt | None = None


class Uncertainty(Record):
    passes: Annotated[int, Field(ge=2)] = 10
    level: OpenShare = 0.95
    clusters: PositiveInt = 8
    min_units: PositiveInt = 30
    symmetric: bool = False


class Maintenance(Record):
    lead_time: NonNegativeFloat | None = None
    failure_cost: Annotated[float, Field(gt=1)] = 10


class Compute(Record):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    compile: bool | Literal["auto"] = "auto"
    scheduler: str | None = None
    progress: bool = True


class EstimatorSettings(Record):
    """The settings that the training stage takes."""

    seed: Seed = 0
    estimators: Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)] = SHIPPED_ESTIMATORS
    estimator_options: dict[str, Any] | None = None
    inputs: Inputs = Inputs()
    resampling: Resampling = Resampling()
    network: Architecture = Architecture()
    solver: Solver = Solver()
    training: Training = Training()
    compute: Compute = Compute()

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if len(set(self.estimators)) < len(self.estimators):
            raise ValueError("estimators names one of them twice")
        if self.training.members not in (1, self.training.folds):
            raise ValueError("training.members must be 1 (one validation split) or equal training.folds")
        if self.network.cell == "paper" and "newton" in (self.solver.forward, self.solver.backward):
            raise ValueError("newton needs network.cell: vector; use anderson, broyden or iteration")
        if self.inputs.kind == "window" and self.resampling.enabled:
            raise ValueError("inputs.kind: window trains on real lives; set resampling.enabled: false")
        if self.network.output == "point" and self.network.dropout == 0:
            raise ValueError("network.output: point takes its spread from dropout, which must be above 0")
        return self

    @classmethod
    def parse(cls, *layers: Mapping[str, Any]) -> Self:
        return validated(cls, merge(*layers))

    def changed(self, changes: Mapping[str, Any]) -> Self:
        return self.parse(self.model_dump(), changes)


class Settings(EstimatorSettings):
    """Everything that decides how one fleet's model is fitted."""

    horizon: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    preprocessing: Preprocessing = Preprocessing()
    selection: Selection = Selection()
    uncertainty: Uncertainty = Uncertainty()
    maintenance: Maintenance = Maintenance()


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge nested mappings, later over earlier. A dotted key such as `training.steps` stands for the nested one."""
    from omegaconf import OmegaConf

    merged = OmegaConf.create({}, flags={"allow_objects": True})
    for layer in layers:
        for key, value in layer.items():
            OmegaConf.update(merged, key, value)
    return cast(dict[str, Any], OmegaConf.to_container(merged))


def validated(model: type[Model], given: Mapping[str, Any]) -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc'])) or 'settings'}: {e['msg']}" for e in error.errors())
        raise InputError(f"Invalid settings. {'; '.join(faults)}. See docs/configuration.md.") from None
