"""The loop around every training: progress, checkpoints, Ctrl-C and resuming."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxanim import console
from jaxanim.arrays import Tree, stack, take
from jaxanim.errors import TrainingError
from jaxanim.fleet import Fleet
from jaxanim.formats.checkpoint import Weights
from jaxanim.formats.files import check_run_folder
from jaxanim.train.journal import Journal

SAVE_SECONDS = 60
REPORT_SECONDS = 20
Metrics = dict[str, Any]
"""Named scalars."""


@dataclass(frozen=True)
class Training(Generic[Tree]):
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
    fleet: Fleet
    finished: Callable[[Tree], bool] = lambda _: False
    illustrate: Callable[[Tree, Path, int], None] = lambda *_: None
    """Writes pictures of the state at a step into the run's folder."""

    def each(self, tree: Any) -> list:
        tree = jax.device_get(tree)
        return [take(tree, number) for number in range(len(self.labels))] if len(self.labels) > 1 else [tree]


def run(training: Training[Tree], folders: Sequence[Path] = (), resume: bool = False) -> Tree:
    """Train to the end, in a folder for each run. With no folders, nothing is written; of several hosts, one writes."""
    journals = [Journal(folder, label) for folder, label in zip(folders, training.labels, strict=False)]
    writes = jax.process_index() == 0
    with ExitStack() as held:
        for journal in journals if writes else ():
            check_run_folder(journal.folder, resume)
            held.enter_context(journal.claimed())
        state, done = _restore(training, journals)
        stopped = {number for number, journal in enumerate(journals) if journal.stopped}
        live = {n: own for n, own in enumerate(journals) if writes and n not in stopped}
        for journal in live.values():
            held.enter_context(journal.logging(done))
        state = _train(training, training.fleet.put(state), done, live, stopped, held.enter_context(_interrupts()))
    if stopped:
        raise TrainingError(
            f"{len(stopped)} of {len(training.labels)} runs diverged, and keep their last good checkpoints."
        )
    return state


def _train(
    training: Training[Tree],
    state: Tree,
    done: int,
    journals: dict[int, Journal],
    stopped: set[int],
    interrupted: threading.Event,
) -> Tree:
    saved = reported = began = time.monotonic()
    for step in console.track(range(done + 1, training.steps + 1), f"Training the {training.labels[0]['kind']}"):
        if training.finished(state):
            break
        before, (state, arrays) = state, training.iterate(state, step - 1)
        metrics = [{name: float(value) for name, value in own.items()} for own in training.each(arrays)]
        now, stops = time.monotonic(), _on_any_host(interrupted.is_set())
        for number, own in enumerate(metrics):
            if number not in stopped and (broken := [name for name in own if not math.isfinite(own[name])]):
                reason = f"{broken[0]} is not finite at step {step}, so the run stopped. Lower the learning rate."
                _save(training, before, {n: journals[n] for n in journals.keys() & {number}}, step - 1)
                if len(metrics) == 1:
                    raise TrainingError(f"{reason} Its last good checkpoint is kept.")
                stopped.add(number)
                if number in journals:
                    journals.pop(number).stop(reason)
        for number, journal in journals.items():
            journal.log(step, metrics[number] | {"seconds": now - began})
        last = step == training.steps or training.finished(state) or stops
        if last or now - reported > REPORT_SECONDS:
            names = [name for name in training.headline if name in metrics[0]]
            shown = (f"{name} {'/'.join(f'{own[name]:.4g}' for own in metrics[:4])}" for name in names)
            console.say(f"{step}/{training.steps}  {'  '.join(shown)}")
            reported = now
        if last or now - saved > SAVE_SECONDS:
            _save(training, state, journals, step)
            saved = now
        if stops:
            raise KeyboardInterrupt
    return state


def _on_any_host(flag: bool) -> bool:
    return bool(multihost_utils.process_allgather(np.array(flag)).any()) if jax.process_count() > 1 else flag


def _save(training: Training[Tree], state: Tree, journals: dict[int, Journal], step: int) -> None:
    states, saved = training.each(state) if journals and step else [], []
    for number, journal in journals.items() if states else ():
        weights = training.weights(states[number])
        if all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(weights)) and step not in journal.saved_steps():
            journal.save(step, weights, states[number])
            training.illustrate(states[number], journal.folder, step)
            saved.append(journal)
    if len(saved) == len(journals):  # only now, so that runs in step always share a checkpoint
        for journal in saved:
            journal.keep_only(step)


def _restore(training: Training[Tree], journals: list[Journal]) -> tuple[Tree, int]:
    """The state at the newest step that all the runs have saved, and that step."""
    saved = [journal.saved_steps() for journal in journals if not journal.stopped]
    done = max(set.intersection(*saved), default=0) if saved else 0
    if jax.process_count() > 1 and np.ptp(multihost_utils.process_allgather(np.array(done))):
        raise TrainingError("The hosts see different checkpoints. Put the run in a folder that they share.")
    if not done:
        return training.state, 0
    states = [
        first if journal.stopped else jax.tree.unflatten(jax.tree.structure(first), journal.restore(done))
        for journal, first in zip(journals, training.each(training.state), strict=True)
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
