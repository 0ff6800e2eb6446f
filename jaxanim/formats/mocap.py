"""Folders of recordings."""

import csv
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from jaxanim.errors import InputError
from jaxanim.formats.amc import read_amc
from jaxanim.formats.bvh import read_bvh
from jaxanim.formats.files import read_text
from jaxanim.formats.positions import read_positions
from jaxanim.formats.recording import Recording, check_length

_READERS = {".bvh": read_bvh, ".amc": read_amc}
KINDS = (*_READERS, ".npz")


def kind_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".xz")).suffix


def find_recordings(folder: Path) -> dict[Path, float | None]:
    """Every recording below `folder`, with its frame rate where an index.csv there gives `file` and `true_fps`."""
    paths = sorted(
        path for path in folder.rglob("*") if kind_of(path) in KINDS and path.is_file() and path.name[0] != "."
    )
    if not paths:
        raise InputError(f"{folder} holds no BVH, AMC or NPZ file. Name a folder of recordings.")
    rates = _rates(folder)
    return {path: rates.get(path) for path in paths}


def _rates(folder: Path) -> dict[Path, float]:
    index = folder / "index.csv"
    rows = csv.DictReader(read_text(index).splitlines()) if index.exists() else ()
    try:
        return {folder / row["file"]: float(row["true_fps"]) for row in rows if row.get("true_fps")}
    except (KeyError, ValueError) as error:
        raise InputError(f"{index} needs a path under `file` and a number under `true_fps` ({error}).") from error


def indexed_rate(path: Path) -> float | None:
    """From an index.csv in one of the three folders above the recording."""
    path = path.absolute()
    return next((rate for folder in path.parents[:3] if (rate := _rates(folder).get(path))), None)


def companions(path: Path) -> list[Path]:
    """The other files that reading a recording may depend on."""
    if kind_of(path) not in KINDS:
        return []
    skeletons = sorted(path.parent.glob("*.[aA][sS][fF]")) if kind_of(path) == ".amc" else []
    return skeletons + [folder / "index.csv" for folder in path.absolute().parents[:3]]


def read_recordings(path: Path, fps: float | None = None, longest: float = math.inf) -> Iterator[tuple[str, Recording]]:
    """Each one in the file, with its name there, which is empty if it is the only one. `longest` is in seconds."""
    if kind_of(path) in _READERS:
        yield "", _READERS[kind_of(path)](path, fps, longest)
        return
    for name, stored in read_positions(path):
        recording = stored if fps is None else replace(stored, fps=fps)
        check_length(path, len(recording.positions), recording.fps, longest)
        yield name, recording


def read_recording(path: Path, fps: float | None = None, longest: float = math.inf) -> Recording:
    found = [recording for _, recording in read_recordings(path, fps, longest)]
    if len(found) != 1:
        raise InputError(f"{path} holds {len(found)} recordings. Give a file of one.")
    return found[0]
