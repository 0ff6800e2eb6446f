"""The one check, before any work, that a command will overwrite nothing that it reads or writes."""

import os
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from jaxanim.errors import InputError
from jaxanim.formats.files import METRICS, PACKAGE, SHIPPED, check_writable

Kind = Literal["file", "folder", "run", "scene"]
"""A file is replaced, and a folder must be new or empty. A run's folder is added to, and may hold inputs. A scene's
output is replaced whole, and its scene checks that it can be."""
_RIG = ("keypoints.json", "*.png")
_CHECKPOINT = ("checkpoint.json", "weights", "state", METRICS)
_STORED = (
    *_RIG,
    *("dataset.json", "pairs.json", "*.np[yz]"),
    *(f"{run}{name}" for run in ("", "*/", "*/step_*/") for name in _CHECKPOINT),
)


@dataclass(frozen=True)
class Output:
    path: Path
    writer: str
    """The option or scene that names it."""
    kind: Kind = "file"


def rig_files(folder: Path) -> list[Path]:
    return sorted(file for pattern in _RIG for file in folder.glob(pattern))


def stored_files(folder: Path) -> list[Path]:
    """What is read of a rig, dataset, checkpoint or run. Other files may be written beside those."""
    return [file for pattern in _STORED for file in folder.glob(pattern)] if os.path.isdir(folder) else []


def real(path: Path) -> Path:
    """Unlike `Path.resolve`, it bears a loop of links."""
    return Path(os.path.realpath(path))


def _folded(path: Path) -> str:
    return unicodedata.normalize("NFC", str(path)).casefold()


def _is_same(first: Path, second: Path) -> bool:
    """Of two names that differ at most in case. Until a disk shows otherwise, it is taken to ignore that."""
    exist = os.path.exists(first), os.path.exists(second)
    return first.samefile(second) if all(exist) else not any(exist)


class _Written:
    """Outputs, by where they really lie."""

    def __init__(self) -> None:
        self._outputs: dict[str, list[tuple[Path, Output]]] = {}

    def add(self, output: Output) -> None:
        path = real(output.path)
        self._outputs.setdefault(_folded(path), []).append((path, output))

    def at(self, *paths: Path) -> list[Output]:
        alike = ((path, *entry) for path in paths for entry in self._outputs.get(_folded(path), ()))
        return [output for path, written, output in alike if _is_same(path, written)]


def _refusal(output: Output, clash: str) -> InputError:
    advice = ", with {photo}, {folder} and {motion}" * (output.kind == "scene")
    return InputError(
        f"{output.writer} would write {output.path}{clash}. Give each output a name that overwrites nothing{advice}."
    )


def _check_outputs(outputs: Sequence[Output]) -> _Written:
    written, order = _Written(), {output: number for number, output in enumerate(outputs)}
    for output in outputs:
        if others := written.at(real(output.path)):
            raise _refusal(output, f", which is also written by {others[0].writer}")
        written.add(output)
    for output in outputs:
        for holder in written.at(*real(output.path).parents):
            if holder.kind != "folder" or order[holder] > order[output]:  # a new folder may be added to
                raise _refusal(output, f" inside a folder that is written by {holder.writer}")
    return written


def check_paths(inputs: Iterable[Path], outputs: Sequence[Output]) -> None:
    """`inputs` are files and folders; the bundled ones are always among them. `outputs` are in the order of writing."""
    written, given = _check_outputs(outputs), {*inputs, *SHIPPED.glob("*"), *(PACKAGE / "example").glob("**")}
    stored = {file for folder in given for file in stored_files(folder)}
    for path in sorted(given | stored):
        for output in written.at(real(path)):
            raise _refusal(output, ", which is also an input")
        for output in written.at(*real(path).parents):
            if output.kind == "scene":
                raise _refusal(output, f", which holds the input {path}")
    read_whole = {real(path) for path in stored if path.is_dir()}
    for output in outputs:
        if output.kind != "run" and read_whole.intersection(real(output.path).parents):
            raise _refusal(output, " inside a folder that is an input")
        if output.kind in ("file", "folder"):
            check_writable(output.path, folder=output.kind == "folder")
