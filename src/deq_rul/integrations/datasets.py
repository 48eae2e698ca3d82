"""Catalog datasets that are saved atomically, so a killed run leaves the last good file whole."""

import json
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.torch
from kedro.io import AbstractDataset
from kedro.utils import load_obj
from kedro_datasets._typing import ImagePreview, JSONPreview, TablePreview
from kedro_datasets.json import JSONDataset
from kedro_datasets.matplotlib import MatplotlibDataset
from kedro_datasets.pandas import CSVDataset, ParquetDataset

from deq_rul.config import Settings
from deq_rul.estimators.deq.ensemble import Ensemble
from deq_rul.features.featuriser import Featuriser
from deq_rul.fleet.lives import Lives
from deq_rul.predictor import MANIFEST, Predictor
from deq_rul.spreadsheet import write_csv
from deq_rul.storage import replacing

PREVIEW_ROWS = 20
TEXT_COLUMNS = ("unit", "fleet", "column", "variant")


class File(AbstractDataset[Any, Any]):
    """One local text file, and the base of the others."""

    def __init__(self, filepath: str, metadata: dict[str, Any] | None = None) -> None:
        self.path, self.metadata = Path(filepath), metadata

    def write(self, data: Any, path: Path) -> None:
        path.write_text(data, encoding="utf-8")

    def load(self) -> Any:
        return self.path.read_text(encoding="utf-8")

    def save(self, data: Any) -> None:
        with replacing(self.path) as scratch:
            self.write(data, scratch)

    def _exists(self) -> bool:
        return self.path.exists()

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.path)}


class Json(File):
    """A mapping, or an instance of the pydantic class that `record` names."""

    def __init__(self, filepath: str, record: str | None = None, metadata: dict[str, Any] | None = None) -> None:
        super().__init__(filepath, metadata)
        self.record = record

    def write(self, data: Any, path: Path) -> None:
        text = data.model_dump_json() if self.record else pd.Series(data, dtype=object).to_json(indent=2)
        path.write_text(text, encoding="utf-8")

    def load(self) -> Any:
        data = json.loads(self.path.read_bytes())
        return load_obj(self.record).model_validate(data) if self.record else data

    def preview(self) -> JSONPreview:
        return JSONDataset(filepath=str(self.path)).preview()


class Parquet(File):
    def write(self, data: pd.DataFrame, path: Path) -> None:
        data.to_parquet(path, index=False, use_dictionary=["unit", "status"])

    def load(self) -> Any:
        return pd.read_parquet(self.path)

    def preview(self, nrows: int = PREVIEW_ROWS) -> TablePreview:
        return ParquetDataset(filepath=str(self.path)).preview(nrows)


class Csv(File):
    """A table for people. Text that a spreadsheet would run as a formula is guarded."""

    def write(self, data: pd.DataFrame, path: Path) -> None:
        write_csv(data, path)

    def load(self) -> Any:
        return pd.read_csv(self.path, dtype=dict.fromkeys(TEXT_COLUMNS, str), keep_default_na=False, na_values=[""])

    def preview(self, nrows: int = PREVIEW_ROWS) -> TablePreview:
        return CSVDataset(filepath=str(self.path), load_args={"na_filter": False}).preview(nrows)


class Png(File):
    def write(self, data: Any, path: Path) -> None:
        data.savefig(path, pil_kwargs={"compress_level": 3})

    def load(self) -> Any:
        return BytesIO(self.path.read_bytes())

    def preview(self) -> ImagePreview:
        return MatplotlibDataset(filepath=str(self.path)).preview()


class LivesFile(Parquet):
    """Histories as one table. Its first four columns are the unit, time, age and time left."""

    def write(self, data: Any, path: Path) -> None:
        unit = pa.DictionaryArray.from_arrays(data.owner.astype(np.int32), pa.array(data.units, pa.string()))
        arrays = [unit, data.time, data.age, data.left[data.owner], *data.values.T]
        pq.write_table(pa.table(arrays, ["(unit)", "(time)", "(age)", "(left)", *data.columns]), path)

    def load(self) -> Lives:
        table = pd.read_parquet(self.path)
        unit, time, age, left = (table.iloc[:, position] for position in range(4))
        first = np.flatnonzero(np.diff(unit.cat.codes.to_numpy(np.int64), prepend=-1))
        return Lives(
            units=unit.iloc[first].to_numpy(object),
            starts=np.append(first, len(table)),
            left=left.to_numpy()[first],
            age=age.to_numpy(copy=True),
            time=time.to_numpy(),
            values=np.array(table.iloc[:, 4:], np.float32, order="C"),
            columns=tuple(table.columns[4:]),
        )


class EnsembleFile(File):
    def write(self, data: Ensemble, path: Path) -> None:
        notes = {"settings": data.settings.model_dump_json(), "featuriser": data.featuriser.model_dump_json()}
        safetensors.torch.save_file(data.weights, path, notes)

    def load(self) -> Ensemble:
        with safetensors.safe_open(self.path, "pt") as stored:
            notes, weights = stored.metadata(), {name: stored.get_tensor(name).clone() for name in stored.offset_keys()}
        settings, featuriser = json.loads(notes["settings"]), json.loads(notes["featuriser"])
        return Ensemble(weights, Settings.model_validate(settings), Featuriser.model_validate(featuriser))


class Model(File):
    """The model folder."""

    def load(self) -> Predictor:
        return Predictor.load(self.path)

    def save(self, data: Predictor) -> None:
        data.save(self.path)

    def _exists(self) -> bool:
        return (self.path / MANIFEST).exists()
