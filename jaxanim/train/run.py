"""The loop around every training: progress, checkpoints, Ctrl-C and resuming."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxanim.arrays import stack, take
from jaxanim.errors import TrainingError
from jaxanim.formats.checkpoint import Checkpoint, Weights
from jaxanim.formats.files import check_run_folder
from jaxanim.runtime import console
from jaxanim.runtime.sharding import Sharding
from jaxanim.train.run_folder import RunFolder, restored

SAVE_SECONDS = 60
REPORT_SECONDS = 20
Metrics = dict[str, Any]
"""Named scalars."""


@dataclass(frozen=True)
class Training[Tree]:
    """One run, or several in step. Randomness must come from the step number, so that resuming changes nothing."""

    labels: list[dict[str, Any]]
    """Each run's, for its checkpoints. With several, `state` and the metrics have a leading axis over them."""
    state: Tree
    steps: int
    iterate: Callable[[Tree, int], tuple[Tree, Metrics]]
    weights: Callable[[Tree], Weights]
    """From one run's state."""
    headline: tuple[str, ...]
    """The metrics to show."""
    sharding: Sharding
    finished: Callable[[Tree], bool] = lambda _: False
    illustrate: Callable[[Tree, Path, int], None] = lambda *_: None
    """Writes pictures of the state at a step into the run's folder."""
    revive: Callable[[Tree, Checkpoint], Tree | None] = lambda *_: None
    """From an untrained state and a checkpoint whose own has an earlier release's form; or None if it has today's."""
    score: str | None = None
    """The metric whose least value so far marks the best checkpoint."""

    def each(self, tree: Any) -> list:
        tree = jax.device_get(tree)
        return [take(tree, number) for number in range(len(self.labels))] if len(self.labels) > 1 else [tree]


def run[Tree](
    training: Training[Tree],
    paths: Sequence[Path] = (),
    resume: bool = False,
    report: Callable[[Tree, dict[str, float]], bool] | None = None,
) -> Tree:
    """Train to the end, in a folder for each run. With no paths, nothing is written; of several hosts, one writes.

    Runs go on from the newest checkpoint that they share. One that is further on is left as it is until they pass it.
    `report` gets each step's state and the first run's metrics, and ends the training by returning True.
    """
    runs = [RunFolder(path, label) for path, label in zip(paths, training.labels, strict=False)]
    writes = jax.process_index() == 0
    with ExitStack() as held:
        for folder in runs if writes else ():
            check_run_folder(folder.path, resume)
            held.enter_context(folder.claimed())
        state, done = _restore(training, runs)
        stopped = {number for number, folder in enumerate(runs) if folder.stopped}
        live = {n: folder for n, folder in enumerate(runs) if writes and n not in stopped}
        for folder in live.values():
            held.enter_context(folder.logging(done))
        if len(stopped) < len(training.labels):
            interrupted = held.enter_context(_interrupts())
            state = _train(training, training.sharding.put(state), done, live, stopped, interrupted, report)
    if stopped:
        raise TrainingError(
            f"{len(stopped)} of {len(training.labels)} runs diverged, and keep their last good checkpoints."
        )
    return state


def _train[Tree](
    training: Training[Tree],
    state: Tree,
    done: int,
    runs: dict[int, RunFolder],
    stopped: set[int],
    interrupted: threading.Event,
    report: Callable[[Tree, dict[str, float]], bool] | None,
) -> Tree:
    saved = reported = began = time.monotonic()
    latest = [dict[str, float]() for _ in training.labels]
    for step in console.track(range(done + 1, training.steps + 1), f"Training the {training.labels[0]['kind']}"):
        if training.finished(state):
            break
        before, (state, arrays) = state, training.iterate(state, step - 1)
        metrics = [{name: float(value) for name, value in row.items()} for row in training.each(arrays)]
        now, stops = time.monotonic(), _on_any_host(interrupted.is_set())
        for number, row in enumerate(metrics):
            if number not in stopped and (broken := [name for name in row if not math.isfinite(row[name])]):
                reason = f"{broken[0]} is not finite at step {step}, so the run stopped. Lower the learning rate."
                _save(training, before, {n: runs[n] for n in runs.keys() & {number}}, step - 1)
                if len(metrics) == 1:
                    raise TrainingError(f"{reason} Its last good checkpoint is kept.")
                stopped.add(number)
                if number in runs:
                    runs.pop(number).stop(reason)
        for number, folder in runs.items():
            folder.log(step, metrics[number] | {"seconds": now - began})
            if training.score in metrics[number]:
                folder.keep_if_best(
                    step, metrics[number][training.score], training.weights(training.each(state)[number])
                )
        latest = [known | row for known, row in zip(latest, metrics, strict=True)]
        enough = report is not None and _on_any_host(report(state, metrics[0]))
        last = step == training.steps or training.finished(state) or stops or enough
        if last or now - reported > REPORT_SECONDS:
            names = [name for name in training.headline if name in latest[0]]
            shown = (f"{name} {'/'.join(f'{row[name]:.4g}' for row in latest[:4])}" for name in names)
            console.say(f"{step}/{training.steps}  {'  '.join(shown)}")
            reported = now
        if last or now - saved > SAVE_SECONDS:
            _save(training, state, runs, step)
            saved = now
        if stops:
            raise KeyboardInterrupt
        if enough:
            break
    return state


def _on_any_host(flag: bool) -> bool:
    return bool(multihost_utils.process_allgather(np.array(flag)).any()) if jax.process_count() > 1 else flag


def _save[Tree](training: Training[Tree], state: Tree, runs: dict[int, RunFolder], step: int) -> None:
    states, saved = training.each(state) if runs and step else [], []
    for number, folder in runs.items() if states else ():
        weights = training.weights(states[number])
        if all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(weights)) and step > folder.done:
            folder.save(step, weights, states[number])
            training.illustrate(states[number], folder.path, step)
            saved.append(folder)
    if len(saved) == len(runs):  # only now, so that runs in step always share a checkpoint
        for folder in saved:
            folder.prune(step)


def _restore[Tree](training: Training[Tree], runs: list[RunFolder]) -> tuple[Tree, int]:
    """The state at the newest step that all the runs have saved, and that step."""
    for folder in runs:
        folder.check()
    saved = [folder.saved_steps() for folder in runs if not folder.stopped]
    done = max(set.intersection(*saved), default=0) if saved else 0
    if jax.process_count() > 1 and np.ptp(multihost_utils.process_allgather(np.array(done))):
        raise TrainingError("The hosts see different checkpoints. Put the run in a folder that they share.")
    if not done:
        return training.state, 0
    states = [
        first if folder.stopped else training.revive(first, folder.at(done)) or restored(first, folder.at(done))
        for folder, first in zip(runs, training.each(training.state), strict=True)
    ]
    return stack(states) if len(states) > 1 else states[0], done


@contextmanager
def memory_advice(*settings: str) -> Iterator[None]:
    """Running out of memory in this block names the settings to lower."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        flags = " or ".join(f"--{name}".replace("_", "-") for name in settings)
        raise TrainingError(f"Ran out of memory. Lower {flags}.") from error


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in ("RESOURCE_EXHAUSTED", "Out of memory"))


@contextmanager
def _interrupts() -> Iterator[threading.Event]:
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
