"""A run's folder: its logs and checkpoints, kept so that a kill at any moment loses only the last minute."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from filelock import FileLock, Timeout
from tensorboardX import SummaryWriter

from jaxanim.errors import InputError
from jaxanim.formats.checkpoint import LABEL, Weights, open_checkpoint, save_checkpoint, steps_of
from jaxanim.formats.files import DRAFT, staged

METRICS = "metrics.jsonl"
_STOPPED = "stopped.txt"


@dataclass
class RunFolder:
    path: Path
    label: dict[str, Any]
    """For the checkpoint: `kind`, `config`, and whatever else a resumed run must share."""

    def _step(self, step: int) -> Path:
        return self.path / f"step_{step:08d}"

    def saved_steps(self) -> set[int]:
        return {int(path.name.removeprefix("step_")) for path in steps_of(self.path)}

    @property
    def stopped(self) -> bool:
        """Whether it diverged while the other runs of its sweep went on."""
        return (self.path / _STOPPED).exists()

    def stop(self, reason: str) -> None:
        (self.path / _STOPPED).write_text(reason + "\n")

    def restore(self, step: int) -> list[np.ndarray]:
        """The leaves of the training state."""
        checkpoint = open_checkpoint(self.label["kind"], self._step(step))
        for key, value in json.loads(json.dumps(self.label)).items():
            if key != "clips" and checkpoint.label.get(key) != value:  # `dataset` covers those
                raise InputError(
                    f"{self.path} was trained with another {key}. Resume it with the same, or start a new run."
                )
        leaves = checkpoint.arrays("state")
        return [leaves[str(number)] for number in range(len(leaves))]

    def save(self, step: int, weights: Weights, state: object) -> None:
        leaves = {str(number): leaf for number, leaf in enumerate(jax.tree.leaves(state))}
        save_checkpoint(self._step(step), self.label | {"step": step}, weights, state=leaves)

    def keep_only(self, step: int) -> None:
        """Remove other checkpoints, and drafts that a kill left behind."""
        for path in {*self.path.glob("step_*"), *self.path.glob(f"{DRAFT}*")} - {self._step(step)}:
            (path / LABEL).unlink(missing_ok=True)  # first, so that a half-deleted folder is no checkpoint
            shutil.rmtree(path)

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
    def logging(self, done: int) -> Iterator[None]:
        """To metrics.jsonl and TensorBoard, dropping what a killed run did after step `done`."""
        self.keep_only(done)
        path = self.path / METRICS
        kept = path.read_text().splitlines(keepends=True)[:done]
        with staged(path) as draft:
            draft.write_text("".join(kept))
        with (
            path.open("a", buffering=1) as self._lines,
            SummaryWriter(str(self.path / "tensorboard"), purge_step=done + 1) as self._board,
        ):
            yield

    def log(self, step: int, metrics: dict[str, float]) -> None:
        self._lines.write(json.dumps({"step": step} | metrics) + "\n")
        for name, value in metrics.items():
            self._board.add_scalar(name, value, step)

    def last_metrics(self) -> dict[str, float]:
        return json.loads(["{}", *(self.path / METRICS).read_text().splitlines()][-1])
