"""A model as files: `model.json`, which carries its own checksum and names one file of arrays by that file's."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from deq_rul import migration
from deq_rul.errors import InputError
from deq_rul.estimators.trained import pack_states, unpack_states
from deq_rul.model import Manifest, Model
from deq_rul.storage import replacing

FORMAT_VERSION = 2
MANIFEST = "model.json"
ARRAYS_PATTERN = "weights-*.safetensors"


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _arrays_name(content: bytes) -> str:
    return ARRAYS_PATTERN.replace("*", _checksum(content))


def _json_checksum(stored: dict[str, Any]) -> str:
    """Of the values, so that a change of line ends or indentation does no harm."""
    return _checksum(json.dumps(stored).encode())


def pack(model: Model) -> dict[str, bytes]:
    """The folder's files by name, in the order in which to write them."""
    arrays = pack_states(model.states)
    stored = {
        "format_version": FORMAT_VERSION,
        "weights": _arrays_name(arrays),
        **model.manifest.model_dump(mode="json"),
    }
    return {stored["weights"]: arrays, MANIFEST: json.dumps(stored | {"checksum": _json_checksum(stored)}).encode()}


def unpack(read: Callable[[str], bytes], place: object) -> Model:
    """The model whose files `read` returns by name. Earlier formats are migrated. `place` names it in messages."""
    damaged = InputError(f"The model in {place} is damaged or incomplete. Copy or fit it again.")
    try:
        stored = json.loads(read(MANIFEST))
        version = stored["format_version"]
        if version > FORMAT_VERSION:
            raise InputError(
                f"{place} has model format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade deq-rul."
            )
        checksum = stored.pop("checksum", None)
        if (version > 1 or checksum) and checksum != _json_checksum(stored):
            raise InputError(f"{MANIFEST} in {place} does not match its checksum. Copy or fit the model again.")
        del stored["format_version"]
        name = Path(stored.pop("weights")).name
        arrays = read(name)
        if _arrays_name(arrays) != name:
            raise InputError(f"{name} in {place} does not match its checksum. Copy or fit the model again.")
        if version == 1:
            return migration.from_format_1(stored, arrays)
        return Model(Manifest.model_validate(stored), unpack_states(arrays))
    except (FileNotFoundError, UnicodeError, json.JSONDecodeError, ValidationError, KeyError, TypeError) as error:
        raise damaged from error


def save(model: Model, path: str | Path) -> None:
    """The folder holds its old model, whole, until the manifest is replaced."""
    folder = Path(path)
    files = pack(model)
    for name, content in files.items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)
    for stale in folder.glob(ARRAYS_PATTERN):
        if stale.name not in files:
            stale.unlink()


def load(path: str | Path) -> Model:
    folder = Path(path)
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} holds no {MANIFEST}. Name a model's folder, such as data/06_models/FD001.")
    return unpack(lambda name: (folder / name).read_bytes(), folder)
