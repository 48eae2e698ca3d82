"""NASA's C-MAPSS turbofan data: found on disk or downloaded once, and checked against its known sums."""

import hashlib
import sys
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Literal

import pandas as pd

from deq_rul.errors import InputError
from deq_rul.importing.files import read_table

SUBSETS = ("FD001", "FD002", "FD003", "FD004")
ARCHIVE = "CMAPSSData.zip"
SHA256 = {
    "RUL_FD001.txt": "a19c8ec94931949d0485bdc35118206e9c81c4547b422efb9cf86f4ceddbceca",
    "RUL_FD002.txt": "c851dd96a6ea6998d3c4a8f834d3c8013aa90e93a6ed950dc826ad0655b2906b",
    "RUL_FD003.txt": "df1e0566306b174a2de41c67a3e7a51877889598b78643fc3e5685259091b7cb",
    "RUL_FD004.txt": "196b836b85a95ac7fdbbf29c5fdf1657382eafa445644d114ffaaf50dc2975e1",
    "test_FD001.txt": "3cda7109ce17bafb5443f2ac926cfcf88154b941b8c4cf95eb55d1ddd6f52851",
    "test_FD002.txt": "de7b5bf7e998a985c378488480528b7c02cff1406a46740def362dda8d9b4e02",
    "test_FD003.txt": "299babd63c8d987cef079c4a425429f33b3a34797d803bbe2ad48c29dbd0d790",
    "test_FD004.txt": "1dc675fff0624bac10786927c6715b37d1297657137400d2b1a3138d777a3ba5",
    "train_FD001.txt": "963b5e22825b34d8b21c69e1aeb4af3e647050eb672ee8834ba4b5d91d2de0f8",
    "train_FD002.txt": "dac6c4dbc4e7c1bdeb5747da3d313d05c395bb99801b44a002b26a2ba13d788f",
    "train_FD003.txt": "2abbe9968cc5e8eb091980f51b20f62bb4127336d3482cb52071d53bf23329e2",
    "train_FD004.txt": "27ef6160b6a1dcb2613a88de9c239f763b223f02cdc41dc5cdedc5dc189b6218",
}
SENSOR_NAMES = {
    "sensor_1": "T2 (total temperature at fan inlet)",
    "sensor_2": "T24 (total temperature at LPC outlet)",
    "sensor_3": "T30 (total temperature at HPC outlet)",
    "sensor_4": "T50 (total temperature at LPT outlet)",
    "sensor_5": "P2 (pressure at fan inlet)",
    "sensor_6": "P15 (total pressure in bypass duct)",
    "sensor_7": "P30 (total pressure at HPC outlet)",
    "sensor_8": "Nf (physical fan speed)",
    "sensor_9": "Nc (physical core speed)",
    "sensor_10": "Epr (engine pressure ratio)",
    "sensor_11": "Ps30 (static pressure at HPC outlet)",
    "sensor_12": "phi (ratio of fuel flow to Ps30)",
    "sensor_13": "NRf (corrected fan speed)",
    "sensor_14": "NRc (corrected core speed)",
    "sensor_15": "BPR (bypass ratio)",
    "sensor_16": "farB (burner fuel-air ratio)",
    "sensor_17": "htBleed (bleed enthalpy)",
    "sensor_18": "Nf_dmd (demanded fan speed)",
    "sensor_19": "PCNR_dmd (demanded corrected fan speed)",
    "sensor_20": "W31 (HPT coolant bleed)",
    "sensor_21": "W32 (LPT coolant bleed)",
}

Part = Literal["train", "test"]


def load_subset(
    name: str, part: Part, raw_dir: Path, source: str | None, urls: Sequence[str], timeout: float = 30
) -> pd.DataFrame:
    """The training table, or the test table with its uncapped `rul`.

    It comes from `raw_dir`, else from `source` (a zip, a folder or a URL), else from the first of `urls`
    that works. A download is kept in `raw_dir`.
    """
    if name not in SUBSETS:
        raise InputError(f"C-MAPSS has no subset '{name}'. Choose one of {', '.join(SUBSETS)}.")
    if (table := _load(raw_dir, name, part)) is not None:
        return table
    if source and not source.lower().startswith(("http://", "https://")):
        if (table := _load(Path(source).expanduser(), name, part)) is not None:
            return table
        raise InputError(
            f"CMAPSS_SOURCE is {source}, which does not hold {', '.join(_members(name))}. "
            f"Point it at {ARCHIVE}, at a folder with its files, or at a URL."
        )
    failures = []
    for url in [source] if source else urls:
        try:
            return _download(url, raw_dir, name, part, timeout)
        except (OSError, ValueError) as error:
            failures.append(f"\n  {url}: {error}")
    raise InputError(
        f"NASA's C-MAPSS files are not in {raw_dir} and could not be downloaded.{''.join(failures)}\n"
        f"Put {ARCHIVE} in {raw_dir}, or set CMAPSS_SOURCE to the zip, a folder with its files, or a URL."
    )


def _members(name: str) -> list[str]:
    return [f"{kind}_{name}.txt" for kind in ("train", "test", "RUL")]


def _load(place: Path, name: str, part: Part) -> pd.DataFrame | None:
    """The subset from a zip, or a folder with the files or the zip. None if it is not there."""
    files = [place / member for member in _members(name)]
    if all(file.is_file() for file in files):
        return _read(files, part)
    archive = place / ARCHIVE if place.is_dir() else place
    if not archive.is_file():
        return None
    with TemporaryDirectory() as scratch:
        unpacked = _unzip(archive, [*_members(name), ARCHIVE], Path(scratch))
        if ARCHIVE in unpacked:  # one of NASA's mirrors has the zip inside another
            unpacked = _unzip(unpacked[ARCHIVE], _members(name), Path(scratch, "inner"))
        if not unpacked.keys() >= set(_members(name)):
            return None
        try:
            return _read([unpacked[member] for member in _members(name)], part)
        except InputError as error:
            raise InputError(str(error).replace(scratch, str(archive))) from None


def _unzip(archive: Path, wanted: list[str], folder: Path) -> dict[str, Path]:
    """Unpack the files with the `wanted` bare names into `folder`, and give them by those names."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            members = {PurePosixPath(member).name: member for member in zipped.namelist()}
            return {name: Path(zipped.extract(members[name], folder)) for name in wanted if name in members}
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise InputError(f"{archive.name} is not a whole zip file. Get a new copy.") from None


def _read(files: list[Path], part: Part) -> pd.DataFrame:
    # Reading comes first, since it names the line of a file that was cut off.
    table = read_table([files[0 if part == "train" else 1]]).reset_index(drop=True).astype({"unit": int})
    for file in files:
        if hashlib.sha256(file.read_bytes()).hexdigest() != SHA256[file.name]:
            raise InputError(f"{file} differs from NASA's file (wrong SHA-256). Get a new copy.")
    table.attrs = {}
    return table


def _download(url: str, raw_dir: Path, name: str, part: Part, timeout: float) -> pd.DataFrame:
    """Fetch into a private folder and rename into place, so that no caller ever sees a partial or a wrong file."""
    import pooch

    raw_dir.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=raw_dir, prefix=".download-") as scratch:
        archive = Path(scratch, ARCHIVE)
        # Mirrors zip the same files differently, so the sums of the files are checked and not that of the archive.
        download = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=timeout, chunk_size=1 << 16)
        download(url, str(archive), None)
        if (table := _load(archive, name, part)) is None:
            raise InputError(f"the zip does not hold NASA's {', '.join(_members(name))}")
        archive.replace(raw_dir / ARCHIVE)
    return table
