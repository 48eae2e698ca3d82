"""kedro-datasets' own file datasets, with saves that a kill cannot tear. Any fsspec path works, such as `s3://`."""

import copy
import io
import json
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

import fsspec
import pandas as pd
from fsspec.implementations.local import LocalFileSystem
from kedro.io import AbstractDataset, AbstractVersionedDataset, DatasetError, Version
from kedro.io.core import generate_timestamp, get_protocol_and_path, parse_dataset_definition
from kedro.utils import load_obj
from kedro_datasets._typing import ImagePreview, JSONPreview, TablePreview
from pydantic_core import to_json

from deq_rul import model_folder
from deq_rul.errors import InputError
from deq_rul.estimators.trained import Trained
from deq_rul.fleet.lives import Lives
from deq_rul.importing.sources import Part, read_source
from deq_rul.integrations import lives_table
from deq_rul.integrations.parameters import Data
from deq_rul.predictor import Predictor
from deq_rul.spreadsheet import guarded, unguarded
from deq_rul.storage import replacing

PREVIEW_ROWS = 20
TEXT_COLUMNS = ("unit", "asset", "fleet", "column", "sensor", "variant")


@contextmanager
def _replacing(filesystem: fsspec.AbstractFileSystem, path: PurePosixPath) -> Iterator[PurePosixPath]:
    """Yield a path beside `path`, which takes its place once the block has finished."""
    if isinstance(filesystem, LocalFileSystem):  # a rename is only safe from a power cut after fsync
        with replacing(Path(path)) as local:
            yield PurePosixPath(local.as_posix())
        return
    scratch = path.with_name(f".{uuid.uuid4().hex}.{path.name}")
    try:
        yield scratch
        filesystem.cp_file(str(scratch), str(path))
    finally:
        with suppress(OSError):
            filesystem.rm_file(str(scratch))


class Atomic(AbstractDataset[Any, Any]):
    """Any stock dataset of one file, named by `dataset`. The other keys of the entry are that dataset's own."""

    STOCK: ClassVar[dict[str, Any]] = {}  # a subclass's stock dataset, with its default arguments

    def __init__(
        self,
        filepath: str,
        dataset: str | None = None,
        version: Version | None = None,
        metadata: dict[str, Any] | None = None,
        **arguments: Any,
    ) -> None:
        entry = copy.deepcopy(self.STOCK) if dataset is None else {"type": dataset}
        for key, value in arguments.items():
            entry[key] = entry[key] | value if key in entry else value
        definition: tuple[Any, dict[str, Any]] = parse_dataset_definition(entry)
        stock_class, stock_arguments = definition
        self.stock = stock_class(filepath=filepath, version=version, **stock_arguments)
        self.metadata = metadata
        self._filepath = self.stock._filepath  # which Kedro-Viz and kedro-mlflow read

    def encode(self, data: Any) -> Any:
        """What the stock dataset saves in place of `data`."""
        return data

    def decode(self, stored: Any) -> Any:
        return stored

    def load(self) -> Any:
        return self.decode(self.stock.load())

    def save(self, data: Any) -> None:
        with _replacing(self.stock._fs, self.stock._get_save_path()) as scratch:
            twin = copy.copy(self.stock)
            twin._filepath = scratch
            twin._version = None
            twin.save(self.encode(data))
        self.stock.release()

    def _exists(self) -> bool:
        return self.stock.exists()

    def _release(self) -> None:
        self.stock.release()

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self._filepath), "protocol": self.stock._protocol}


def stored_file(dataset: AbstractDataset[Any, Any]) -> tuple[Any, PurePosixPath] | None:
    """The file system and the path of a stock dataset, or of one of these. None if it is no file, like a SQL table."""
    stock = dataset.stock if isinstance(dataset, Atomic) else dataset
    if isinstance(stock, AbstractVersionedDataset) and hasattr(stock, "_fs"):
        return stock._fs, stock._get_load_path()
    return None


class Bytes(Atomic):
    STOCK = {
        "type": "text.TextDataset",
        "fs_args": {"open_args_save": {"mode": "wb"}, "open_args_load": {"mode": "rb"}},
    }


class File(Bytes):
    """UTF-8 text."""

    def encode(self, data: str) -> bytes:
        return data.encode()

    def decode(self, stored: bytes) -> str:
        return stored.decode()


class Json(Atomic):
    """A mapping, with null for NaN, or an instance of the pydantic class that `record` names."""

    STOCK = {"type": "json.JSONDataset"}

    def __init__(self, filepath: str, record: str | None = None, **arguments: Any) -> None:
        super().__init__(filepath, **arguments)
        self.record = record

    def encode(self, data: Any) -> Any:
        return data.model_dump(mode="json") if self.record else plain_json(data)

    def decode(self, stored: Any) -> Any:
        return load_obj(self.record).model_validate(stored) if self.record else stored

    def preview(self) -> JSONPreview:
        return self.stock.preview()


def plain_json(data: Any) -> Any:
    """With Python's numbers for NumPy's, and None for NaN."""
    return json.loads(to_json(data, inf_nan_mode="null", fallback=lambda value: value.tolist()))


class Parquet(Atomic):
    STOCK = {"type": "pandas.ParquetDataset", "save_args": {"index": False}}

    def preview(self, nrows: int = PREVIEW_ROWS) -> TablePreview:
        return TablePreview(json.loads(self.stock.load().head(nrows).to_json(orient="split", date_format="iso")))


class Csv(Parquet):
    """A table for people. Text that a spreadsheet would run as a formula is guarded."""

    STOCK = {
        "type": "pandas.CSVDataset",
        "load_args": {"dtype": dict.fromkeys(TEXT_COLUMNS, "str"), "keep_default_na": False, "na_values": [""]},
        "save_args": {"lineterminator": "\n"},
        "fs_args": {"open_args_save": {"mode": "wb"}},
    }

    def encode(self, data: pd.DataFrame) -> pd.DataFrame:
        return guarded(data)

    def decode(self, stored: pd.DataFrame) -> pd.DataFrame:
        return unguarded(stored)


class Png(Atomic):
    """Saves a Matplotlib figure, and loads the image as a stream."""

    STOCK = {"type": "matplotlib.MatplotlibDataset"}

    def load(self) -> io.BytesIO:
        return io.BytesIO(self.stock._fs.cat_file(str(self.stock._get_load_path())))

    def preview(self) -> ImagePreview:
        return self.stock.preview()


class LivesFile(Parquet):
    def encode(self, data: Lives) -> pd.DataFrame:
        return lives_table.to_table(data)

    def decode(self, stored: pd.DataFrame) -> Lives:
        return lives_table.from_table(stored)


class TrainedFile(Bytes):
    def encode(self, data: Trained) -> bytes:
        return data.to_bytes()

    def decode(self, stored: bytes) -> Trained:
        return Trained.from_bytes(stored)


class Archive(Bytes):
    """A zip of named parts: tables as Parquet, images as PNG, and anything else as JSON."""

    def encode(self, data: dict[str, Any]) -> bytes:
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for name, part in data.items():
                if isinstance(part, pd.DataFrame):
                    archive.writestr(f"{name}.parquet", part.to_parquet(index=False))
                elif isinstance(part, io.BytesIO):
                    archive.writestr(f"{name}.png", part.getvalue())
                else:
                    archive.writestr(f"{name}.json", json.dumps(plain_json(part)))
        return content.getvalue()

    def decode(self, stored: bytes) -> dict[str, Any]:
        readers: dict[str, Any] = {".parquet": pd.read_parquet, ".png": lambda image: image, ".json": json.load}
        with zipfile.ZipFile(io.BytesIO(stored)) as archive:
            members = map(PurePosixPath, archive.namelist())
            return {each.stem: readers[each.suffix](io.BytesIO(archive.read(str(each)))) for each in members}


class Archives(Archive):
    """Loads a list: the archive called `member` in each folder under `filepath`."""

    def __init__(self, filepath: str, member: str, **arguments: Any) -> None:
        super().__init__(filepath, **arguments)
        self.member = member

    def load(self) -> list[dict[str, Any]]:
        filesystem = self.stock._fs
        filesystem.invalidate_cache()
        files = [f"{folder}/{self.member}" for folder in sorted(filesystem.ls(str(self._filepath), detail=False))]
        return [self.decode(filesystem.cat_file(file)) for file in files if filesystem.isfile(file)]


class Model(AbstractVersionedDataset[Predictor, Predictor]):
    """A model's folder. The model that a save replaces is kept in it, under `replaced/<time>`."""

    def __init__(
        self,
        filepath: str,
        version: Version | None = None,
        credentials: dict[str, Any] | None = None,
        fs_args: dict[str, Any] | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> None:
        self._protocol, path = get_protocol_and_path(filepath, version)
        self._fs = fsspec.filesystem(self._protocol, **(credentials or {}), **(fs_args or {}))
        self.metadata = metadata
        super().__init__(PurePosixPath(path), version, self._holds_a_model, self._fs.glob)

    def _holds_a_model(self, folder: str | PurePosixPath) -> bool:
        self._fs.invalidate_cache()
        return self._fs.exists(f"{folder}/{model_folder.MANIFEST}")

    def _read(self, folder: PurePosixPath) -> dict[str, bytes]:
        """The files of the model there, with the manifest last."""
        if not self._holds_a_model(folder):
            return {}
        paths = map(PurePosixPath, self._fs.ls(str(folder), detail=False))
        names = [path.name for path in paths if path.match(model_folder.ARRAYS_PATTERN)]
        return {name: self._fs.cat_file(str(folder / name)) for name in [*names, model_folder.MANIFEST]}

    def _write(self, folder: PurePosixPath, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            with _replacing(self._fs, folder / name) as scratch:
                self._fs.pipe_file(str(scratch), content)

    def load(self) -> Predictor:
        folder = self._get_load_path()
        if not (files := self._read(folder)):
            raise InputError(f"There is no model in {folder}. Fit one first: kedro run --pipelines full")
        return Predictor(model_folder.unpack(files.__getitem__, folder))

    def save(self, data: Predictor) -> None:
        folder = self._get_save_path()
        files = model_folder.pack(data.model)
        replaced = self._read(folder)
        if replaced != files:
            self._write(folder / "replaced" / generate_timestamp(), replaced)
            self._write(folder, files)
        for name in replaced.keys() - files.keys():
            self._fs.rm_file(str(folder / name))

    def _exists(self) -> bool:
        return self._holds_a_model(self._get_load_path())

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self._filepath), "protocol": self._protocol}


class FleetTable(AbstractDataset[None, pd.DataFrame | None]):
    """One of the tables that a fleet's `data` parameters name, or None if they name none. The loader adds `data`."""

    def __init__(self, part: Part, data: dict[str, Any], metadata: dict[str, Any] | None = None) -> None:
        self.part = part
        self.source = Data.model_validate(data)
        self.metadata = metadata

    def load(self) -> pd.DataFrame | None:
        return read_source(self.source, self.part)

    def save(self, data: None) -> None:
        raise DatasetError("A fleet's own tables are only read.")

    def _exists(self) -> bool:
        return True

    def _describe(self) -> dict[str, Any]:
        return {"fleet": self.source.name, "part": self.part}
