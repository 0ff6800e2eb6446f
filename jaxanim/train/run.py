"""The loop around every training: progress, logs, checkpoints, Ctrl-C and resuming."""

import json
import math
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

import jax
import numpy as np
from tensorboardX import SummaryWriter

from jaxanim import console
from jaxanim.arrays import Tree
from jaxanim.errors import InputError, TrainingError
from jaxanim.formats.checkpoint import LABEL, Weights, open_checkpoint, save_checkpoint, steps_of
from jaxanim.formats.files import check_run_folder, staged

SAVE_SECONDS = 60
REPORT_SECONDS = 20
Metrics = dict[str, Any]
"""Named scalars."""


@dataclass(frozen=True)
class Training(Generic[Tree]):
    """One run. Randomness must come from the step number, so that a resumed run equals an unbroken one."""

    label: dict[str, Any]
    """For the checkpoint: `kind`, `config`, and whatever else a resumed run must share."""
    state: Tree
    steps: int
    iterate: Callable[[Tree, int], tuple[Tree, Metrics]]
    weights: Callable[[Tree], Weights]
    headline: tuple[str, ...]
    """The metrics to show."""
    finished: Callable[[Tree], bool] = lambda _: False


def run(training: Training[Tree], folder: Path | None, resume: bool = False) -> Tree:
    """Train to the end. With no folder, nothing is written."""
    state, done = training.state, 0
    if folder:
        check_run_folder(folder, resume)
        if steps_of(folder):
            state, done = _restore(training, folder)
    saved = reported = began = time.monotonic()
    with _journal(folder, done) as log, _deferred_interrupt() as interrupted:
        for step in console.track(range(done, training.steps), f"Training the {training.label['kind']}"):
            if training.finished(state):
                break
            state, arrays = _iterate(training, state, step)
            metrics = {name: float(value) for name, value in arrays.items()}
            if broken := [name for name, value in metrics.items() if not math.isfinite(value)]:
                raise TrainingError(
                    f"{broken[0]} is not finite at step {step + 1}, so the run stopped. Its last checkpoint is "
                    "kept. Lower the learning rate."
                )
            now = time.monotonic()
            log(step + 1, metrics | {"seconds": now - began})
            last = step + 1 == training.steps or training.finished(state) or interrupted.is_set()
            if last or now - reported > REPORT_SECONDS:
                shown = "  ".join(f"{name} {metrics[name]:.4g}" for name in training.headline if name in metrics)
                console.say(f"{step + 1}/{training.steps}  {shown}")
                reported = now
            if folder and (last or now - saved > SAVE_SECONDS):
                _save(training, state, folder, step + 1)
                saved = now
            if interrupted.is_set():
                raise KeyboardInterrupt
    return state


def _iterate(training: Training[Tree], state: Tree, step: int) -> tuple[Tree, Metrics]:
    try:
        return jax.block_until_ready(training.iterate(state, step))
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        flags = [f"--{name}" for name in ("envs", "tracks", "batch") if name in training.label["config"]]
        raise TrainingError(f"The device ran out of memory. Lower {' or '.join(flags)}.") from error


def _save(training: Training[Tree], state: Tree, folder: Path, step: int) -> None:
    leaves = {str(number): np.asarray(leaf) for number, leaf in enumerate(jax.tree.leaves(state))}
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(training.weights(state))):
        raise TrainingError(f"The weights are not finite at step {step}. The last checkpoint is kept.")
    older = steps_of(folder)
    save_checkpoint(folder / f"step_{step:08d}", training.label | {"step": step}, training.weights(state), state=leaves)
    for checkpoint in older:
        (checkpoint / LABEL).unlink()  # first, so that a half-deleted folder is never taken for a checkpoint
        shutil.rmtree(checkpoint)


def _restore(training: Training[Tree], folder: Path) -> tuple[Tree, int]:
    checkpoint = open_checkpoint(training.label["kind"], folder)
    for key, value in json.loads(json.dumps(training.label)).items():
        if checkpoint.label.get(key) != value:
            raise InputError(f"{folder} was trained with another {key}. Resume it with the same, or start a new run.")
    leaves = checkpoint.arrays("state")
    ordered = [jax.numpy.asarray(leaves[str(number)]) for number in range(len(leaves))]
    return jax.tree.unflatten(jax.tree.structure(training.state), ordered), checkpoint.label["step"]


@contextmanager
def _journal(folder: Path | None, done: int) -> Iterator[Callable[[int, dict[str, float]], None]]:
    """Logs to metrics.jsonl and TensorBoard, dropping what a killed run logged after its last checkpoint."""
    if folder is None:
        yield lambda step, metrics: None
        return
    path = folder / "metrics.jsonl"
    kept = path.read_text().splitlines(keepends=True)[:done] if done else []
    with staged(path) as draft:
        draft.write_text("".join(kept))
    with (
        path.open("a", buffering=1) as lines,
        SummaryWriter(str(folder / "tensorboard"), purge_step=done + 1) as board,
    ):

        def log(step: int, metrics: dict[str, float]) -> None:
            lines.write(json.dumps({"step": step} | metrics) + "\n")
            for name, value in metrics.items():
                board.add_scalar(name, value, step)

        yield log


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C sets the event, so that the step can end and be saved. A second one stops at once."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield interrupted
        return

    def note(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, previous)

    previous = signal.signal(signal.SIGINT, note)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous)
