"""What the hands and the head are asked to do at each control step."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxanim.arrays import singles
from jaxanim.control.acting import ActingCue
from jaxanim.control.hands import AS_IT_FITS, DRAWN, PHOTO, HandCue
from jaxanim.control.head import HeadCue
from jaxanim.motion.body import CONTROL_HZ
from jaxanim.motion.hand import SHAPES
from jaxanim.scene.liveliness import Liveliness

_GLANCE_STEPS = 42
_GRIP = (SHAPES["relaxed"] + 3 * SHAPES["fist"]) / 4
_NEVER = np.iinfo(np.int64).min


def shaped(name: str) -> HandCue:
    """By a name in `SHAPES`, or `photo`."""
    wanted, bends = (PHOTO, SHAPES["relaxed"]) if name == "photo" else (DRAWN, SHAPES[name])
    values: tuple[Any, ...] = wanted, bends, name == "thumbs_up", np.zeros(3), np.zeros(3), 0, np.zeros(2)
    return HandCue(*map(singles, values))


def at_ease(holds: bool) -> HandCue:
    return shaped("relaxed").replace(wanted=singles(AS_IT_FITS), bends=_GRIP if holds else SHAPES["relaxed"])


class Schedule[Tree]:
    """A value that changes at some steps. Each is a constant, a function of seconds since then, or None for `usual`."""

    def __init__(self, usual: Tree) -> None:
        self._usual, self._starts, self._values = usual, list[int](), list[Any]()

    def set(self, step: int, value: Tree | Callable[[np.ndarray], Tree] | None) -> None:
        """From that step on, in place of whatever was to come."""
        kept = bisect_left(self._starts, step)
        self._starts[kept:], self._values[kept:] = [step], [value]

    def at(self, steps: range) -> tuple[Tree, Int[np.ndarray, "step"]]:
        """A row for each; and the step at which that was set, which for the usual is before any other."""
        rows = jax.tree.map(lambda leaf: np.repeat(singles(leaf)[None], len(steps), axis=0), self._usual)
        since, first = np.full(len(steps), _NEVER), max(bisect_right(self._starts, steps.start) - 1, 0)
        for start, end, value in zip(
            self._starts[first:], [*self._starts[first + 1 :], steps.stop], self._values[first:], strict=False
        ):
            span = np.arange(max(start, steps.start), min(end, steps.stop))
            if value is not None and span.size:
                given, since[span - steps.start] = (
                    value((span - start) / CONTROL_HZ) if callable(value) else value,
                    start,
                )
                for column, leaf in zip(jax.tree.leaves(rows), jax.tree.leaves(given), strict=True):
                    column[span - steps.start] = leaf
        return rows, since


class ActingPlan:
    """Steps count from the video's start."""

    def __init__(self, holds: Sequence[bool], seed: int | None) -> None:
        """With no seed, the person does nothing unasked."""
        self.holds, self._seed = holds, seed
        self.shapes = [Schedule(at_ease(held)) for held in holds]
        """As the user names them. They last until another is named."""
        self.hands = [Schedule(at_ease(held)) for held in holds]
        """As a move holds them. They last until the arm's next move."""
        self.looks, self.glances = (Schedule(np.zeros(2)) for _ in range(2))
        self.turns = Schedule(np.zeros(3))

    def glance(self, step: int, point: Float[np.ndarray, "2"]) -> None:
        if self._seed is not None:
            self.glances.set(step, point)
            self.glances.set(step + _GLANCE_STEPS, None)

    def _hand(self, side: int, steps: range) -> HandCue:
        """A named shape wins over that of a move that began with it or before it."""
        (cue, since), (named, named_since) = self.hands[side].at(steps), self.shapes[side].at(steps)
        wins = (named_since >= since) & (named_since > _NEVER)
        for field in ("wanted", "bends", "thumb_up"):
            getattr(cue, field)[wins] = getattr(named, field)[wins]
        return cue.replace(palm=cue.palm * (1 - cue.thumb_up[:, None]))

    def cues(self, steps: range) -> ActingCue:
        hands = jax.tree.map(lambda *sides: np.stack(sides, axis=1), self._hand(0, steps), self._hand(1, steps))
        (look, asked), (glance, since) = self.looks.at(steps), self.glances.at(steps)
        life = Liveliness.at(np.array(steps) + 1, self._seed)
        place = np.where(asked[:, None] > _NEVER, look, glance)
        head = np.maximum(asked, since) > _NEVER, place, self.turns.at(steps)[0] + life.head, life.lids
        return ActingCue(hands, HeadCue(*map(singles, head)), singles(life.drift))
