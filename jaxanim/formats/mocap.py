"""Folders of recordings."""

import csv
from dataclasses import replace
from pathlib import Path

from jaxanim.errors import InputError
from jaxanim.formats.amc import read_amc
from jaxanim.formats.bvh import read_bvh
from jaxanim.formats.files import read_text
from jaxanim.formats.recording import Recording

_READERS = {".bvh": read_bvh, ".amc": read_amc}


def _kind(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".xz")).suffix


def find_recordings(folder: Path) -> dict[Path, float | None]:
    """Every recording below `folder`, with its frame rate where an index.csv there gives `file` and `true_fps`."""
    paths = sorted(path for path in folder.rglob("*") if _kind(path) in _READERS and path.is_file())
    if not paths:
        raise InputError(f"{folder} holds no BVH or AMC file. Name a folder of recordings.")
    index = folder / "index.csv"
    rows = csv.DictReader(read_text(index).splitlines()) if index.exists() else ()
    try:
        rates = {folder / row["file"]: float(row["true_fps"]) for row in rows if row.get("true_fps")}
    except (KeyError, ValueError) as error:
        raise InputError(f"{index} needs a path under `file` and a number under `true_fps` ({error}).") from error
    return {path: rates.get(path) for path in paths}


def read_recording(path: Path, fps: float | None = None) -> Recording:
    recording = _READERS[_kind(path)](path)
    recording = recording if fps is None else replace(recording, fps=fps)
    if not (len(recording.positions) and 1 <= recording.fps <= 10_000):
        raise InputError(f"{path} has no frames or an impossible frame rate. Export it again.")
    return recording
