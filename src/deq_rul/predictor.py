"""A fitted model for users' tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from deq_rul import model_folder
from deq_rul.assessment import CHUNK_ROWS
from deq_rul.fleet.lives import Lives
from deq_rul.importing.convert import to_lives
from deq_rul.importing.tables import Tables
from deq_rul.model import Model


class Predictor:
    def __init__(self, model: Model) -> None:
        self.model = model

    @property
    def horizon(self) -> float:
        return self.model.horizon

    def save(self, path: str | Path) -> None:
        model_folder.save(self.model, path)

    @classmethod
    def load(cls, path: str | Path, device: str = "cpu") -> Self:
        return cls(model_folder.load(path).on(device))

    def predict(
        self,
        units: pd.DataFrame | Lives,
        *,
        level: float | None = None,
        all_rows: bool = False,
        spans: Sequence[float] = (),
        uncapped: bool = False,
    ) -> pd.DataFrame:
        model = self.model
        lives = units if isinstance(units, Lives) else to_lives(Tables(units), model.fleet.layout, purpose="predict")
        level = model.settings.uncertainty.level if level is None else level
        outlooks = (
            model.outlook(part, np.arange(len(part.age)) if all_rows else None) for part in lives.chunks(CHUNK_ROWS)
        )
        return pd.concat([pd.DataFrame(each.answers(level, spans, uncapped)) for each in outlooks], ignore_index=True)
