"""A checkpoint is a folder: `checkpoint.json` says what it is, and Orbax holds its arrays in `weights`.

A training run is a folder of checkpoints named `step_N`, and stands for its newest wherever one is expected. So does
the folder that `train motion` writes its runs in.
"""

import errno
import hashlib
import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import jax
import numpy as np

from jaxanim.errors import InputError
from jaxanim.formats.files import FULL_DISK, SHIPPED, read_label, staged
from jaxanim.runtime import patches

VERSION = 1
LABEL = "checkpoint.json"
_STEP = re.compile(r"step_([0-9]{8})")
Weights = dict[str, Any]


def _means_full_disk(text: str) -> bool:
    """TensorStore gives the system's error only as text."""
    return any(os.strerror(code) in text for code in FULL_DISK)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Each of Orbax's threads logs a traceback of a full disk, which we report once."""
    return not _means_full_disk(record.getMessage())


@contextmanager
def _orbax() -> Iterator[ModuleType]:
    """Working alone: among several hosts, Orbax would wait for the others."""
    from orbax.checkpoint import v1 as orbax

    logging.getLogger("absl").addFilter(_is_worth_logging)
    context, host = orbax.Context(), jax.process_index()
    if jax.process_count() > 1:
        context.multiprocessing.primary_host, context.multiprocessing.active_processes = host, {host}
        patches.let_one_host_save(orbax)
    with context:
        yield orbax


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    label: dict[str, Any]
    """`kind`, `config`, `step`, `fingerprint` and what that kind adds."""

    def arrays(self, part: str = "weights") -> Weights:
        try:
            with _orbax() as orbax:
                arrays = orbax.load(self.folder.resolve() / part)
        except Exception as error:  # Orbax and TensorStore raise many types for a damaged folder
            raise InputError(f"{self.folder} has missing or damaged {part}. Copy it again, whole.") from error
        if part == "weights" and fingerprint(arrays) != self.label["fingerprint"]:
            raise InputError(f"{self.folder} holds weights that are not its own. Copy it again, whole.")
        return arrays


def shipped(kind: str) -> Path:
    return SHIPPED / kind


def fingerprint(weights: Weights) -> str:
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves(weights):
        digest.update(np.asarray(leaf).tobytes())
    return digest.hexdigest()[:16]


def step_folder(run: Path, step: int) -> Path:
    return run / f"step_{step:08d}"


def step_folders(run: Path) -> dict[int, Path]:
    """By rising step: those named exactly as a run names them, whether or not they are whole."""
    return {int(found[1]): path for path in sorted(run.glob("step_*")) if (found := _STEP.fullmatch(path.name))}


def steps_of(run: Path) -> dict[int, Path]:
    return {step: path for step, path in step_folders(run).items() if (path / LABEL).is_file()}


def kind_of(path: Path | str) -> str:
    """Of a generator's checkpoint or run."""
    folder = [Path(path), *steps_of(Path(path)).values()][-1]
    return str(read_label(folder / LABEL, "checkpoint", VERSION, remedy="`jaxanim train generator`")["kind"])


def open_checkpoint(kind: str, path: Path | str | None = None, body: str | None = None) -> Checkpoint:
    """The shipped checkpoint of this kind and body, unless `path` names another, which must be for that body."""
    folder = shipped(kind if body in (None, "upper") else f"{kind}_{body}") if path is None else Path(path)
    folder = [folder, *steps_of(folder / kind).values(), *steps_of(folder).values()][-1]
    label = read_label(folder / LABEL, "checkpoint", VERSION, remedy=f"`jaxanim train {kind}`")
    if label["kind"] != kind:
        raise InputError(f"{path} holds a {label['kind']} checkpoint. Name a {kind} one.")
    if body and (stored := label["skeleton"]["name"]) != body:
        raise InputError(f"{path} is for the {stored} body. Use --body {stored}, or other weights.")
    return Checkpoint(folder, label)


def save_checkpoint(
    folder: Path, label: dict[str, Any], weights: Weights, replace: bool = False, **parts: Weights
) -> None:
    with staged(folder, folder=True, replace=replace) as draft, _orbax() as orbax:
        for name, arrays in {"weights": weights, **parts}.items():
            try:
                # Host arrays: Orbax ties device arrays to the kind of device that they were on.
                orbax.save(draft / name, jax.tree.map(np.asarray, arrays))
            except ValueError as error:
                if not _means_full_disk(str(error)):
                    raise
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
            for marker in (draft / name).rglob("commit_success.txt"):
                marker.write_text("complete\n")  # Orbax puts this machine's path there, and checkpoints get shared
        label = label | {"format": "checkpoint", "version": VERSION, "fingerprint": fingerprint(weights)}
        (draft / LABEL).write_text(json.dumps(label, indent=1) + "\n")
