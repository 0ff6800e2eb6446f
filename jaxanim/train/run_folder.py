"""A run's folder: its logs and checkpoints, kept so that a kill at any moment loses only the last minute."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
from filelock import FileLock, Timeout
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

from jaxanim.errors import InputError
from jaxanim.formats.checkpoint import (
    LABEL,
    Checkpoint,
    Weights,
    open_checkpoint,
    save_checkpoint,
    step_folder,
    step_folders,
    steps_of,
)
from jaxanim.formats.files import DRAFT, METRICS, clear_drafts, staged, writing

CLOCK = "env_steps"
"""The metric that TensorBoard's charts run along, in a run that has it."""
_STOPPED, _BEST = "stopped.txt", "best"


def restored[Tree](like: Tree, checkpoint: Checkpoint) -> Tree:
    """The training state."""
    leaves = checkpoint.arrays("state")
    return jax.tree.unflatten(jax.tree.structure(like), [leaves[str(number)] for number in range(len(leaves))])


def _agrees(wanted: object, stored: object) -> bool:
    """Settings that have been added since a run began do not count."""
    if isinstance(wanted, dict) and isinstance(stored, dict):
        return all(name in wanted and _agrees(wanted[name], value) for name, value in stored.items())
    return wanted == stored


@dataclass
class RunFolder:
    path: Path
    label: dict[str, Any]
    """For the checkpoint: `kind`, `config`, and whatever else a resumed run must share."""
    done: int = field(default=0, init=False)
    """While logging: the step of its newest checkpoint."""

    def saved_steps(self) -> set[int]:
        return set(steps_of(self.path))

    def logged(self) -> list[str]:
        """A line for each step. A kill or a full disk may have cut the last one short, and then it is left out."""
        path = self.path / METRICS
        return path.read_text(errors="replace").split("\n")[:-1] if path.exists() else []

    @property
    def stopped(self) -> bool:
        """Whether it diverged while the other runs of its sweep went on."""
        return (self.path / _STOPPED).exists()

    def stop(self, reason: str) -> None:
        (self.path / _STOPPED).write_text(reason + "\n")

    def check(self) -> None:
        """Refuse to go on from a checkpoint that was trained otherwise."""
        if not self.saved_steps():
            return
        checkpoint = open_checkpoint(self.label["kind"], self.path)
        for key, value in json.loads(json.dumps(self.label)).items():
            if key != "clips" and not _agrees(value, checkpoint.label.get(key)):  # `dataset` covers those
                raise InputError(
                    f"{self.path} was trained with another {key}. Resume it with the same, or start a new run."
                )

    def at(self, step: int) -> Checkpoint:
        return open_checkpoint(self.label["kind"], step_folder(self.path, step))

    def keep_if_best(self, step: int, score: float, weights: Weights) -> None:
        """A folder of that name that we did not write is left alone."""
        best = self.path / _BEST
        label = json.loads((best / LABEL).read_text()) if (best / LABEL).is_file() else {}
        ours = "score" in label and {path.name for path in best.iterdir()} == {LABEL, "weights"}
        if not best.exists() or (ours and score < label["score"]):
            save_checkpoint(best, self.label | {"step": step, "score": score}, weights, replace=True)

    def save(self, step: int, weights: Weights, state: object) -> None:
        leaves = {str(number): leaf for number, leaf in enumerate(jax.tree.leaves(state))}
        save_checkpoint(step_folder(self.path, step), self.label | {"step": step}, weights, state=leaves)
        self.done = step
        self._board.flush()

    def prune(self, step: int) -> None:
        """Remove what we wrote of checkpoints before this step, and whatever a kill left half made or half removed."""
        clear_drafts(self.path.glob(f"{DRAFT}*"))
        kept = {saved for saved in self.saved_steps() if saved >= step}
        for number, path in step_folders(self.path).items():
            if number not in kept and path.is_dir() and not path.is_symlink():
                (path / LABEL).unlink(missing_ok=True)  # first, so that a half-deleted folder is no checkpoint
                for part in ("weights", "state"):
                    shutil.rmtree(path / part, ignore_errors=True)
                with suppress(OSError):  # it holds something of the user's
                    path.rmdir()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        (self.path / METRICS).touch()  # this marks the folder as a run's
        with ExitStack() as held:
            try:
                held.enter_context(FileLock(self.path / ".lock", timeout=0))
            except Timeout as error:
                raise InputError(f"Another process is training in {self.path}. Stop it first.") from error
            yield

    @contextmanager
    def logging(self, shared: int) -> Iterator[None]:
        """To metrics.jsonl and TensorBoard, dropping what a killed run logged after its newest checkpoint.

        `shared` is the step that training goes on from, whose checkpoint is kept too.
        """
        self.prune(shared)
        self.done, path = max(self.saved_steps(), default=0), self.path / METRICS
        with staged(path) as draft:
            draft.write_text("".join(f"{line}\n" for line in self.logged()[: self.done]))
        with writing(self.path):
            (self.path / "tensorboard").mkdir(exist_ok=True)
            # Not SummaryWriter: its thread dies on a full disk, and training then waits on its queue for ever.
            board = EventsWriter(str(self.path / "tensorboard" / "events"))
            with closing(board) as self._board, path.open("a", buffering=1) as self._lines:
                since = int(self.last_metrics().get(CLOCK, self.done)) + 1
                self._note(since, session_log=SessionLog(status=SessionLog.START))  # hides older events from here
                yield

    def _note(self, step: int, **content: object) -> None:
        self._board.write_event(Event(wall_time=time.time(), step=step, **content))

    def log(self, step: int, metrics: dict[str, float]) -> None:
        if step > self.done:
            self._lines.write(json.dumps({"step": step} | metrics) + "\n")
            for name, value in metrics.items():
                self._note(int(metrics.get(CLOCK, step)), summary=scalar(name, value))

    def last_metrics(self) -> dict[str, float]:
        return json.loads(["{}", *self.logged()][-1])
