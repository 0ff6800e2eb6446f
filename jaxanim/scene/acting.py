"""What the hands and the head are asked to do at each control step."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from jaxanim.arrays import singles
from jaxanim.control.acting import ActingCue
from jaxanim.control.hands import AS_IT_FITS, DRAWN, PHOTO, HandCue
from jaxanim.control.head import HeadCue
from jaxanim.control.placing import Placing
from jaxanim.motion.hand import SHAPES
from jaxanim.scene.liveliness import Liveliness
from jaxanim.scene.schedule import NEVER, Schedule

_GLANCE_STEPS = 42
_GRIP = (SHAPES["relaxed"] + 3 * SHAPES["fist"]) / 4


def shaped(name: str) -> HandCue:
    """By a name in `SHAPES`, or `photo`."""
    wanted, bends = (PHOTO, SHAPES["relaxed"]) if name == "photo" else (DRAWN, SHAPES[name])
    values: tuple[Any, ...] = wanted, bends, name == "thumbs_up", np.zeros(3), np.zeros(3), 0, np.zeros(2)
    return HandCue(*map(singles, values))


def at_ease(holds: bool) -> HandCue:
    return shaped("relaxed").replace(wanted=singles(AS_IT_FITS), bends=_GRIP if holds else SHAPES["relaxed"])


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
        self.turns, self.home = Schedule(np.zeros(3)), Schedule(np.zeros(()))
        self.shrugs, self.pelvis, self.support = (Schedule(np.zeros(2)) for _ in range(3))

    def glance(self, step: int, point: Float[np.ndarray, "2"]) -> None:
        if self._seed is not None:
            self.glances.set(step, point)
            self.glances.set(step + _GLANCE_STEPS, None)

    def _hand(self, side: int, steps: range) -> HandCue:
        """A named shape wins over that of a move that began with it or before it."""
        (cue, since), (named, named_since) = self.hands[side].at(steps), self.shapes[side].at(steps)
        wins = (named_since >= since) & (named_since > NEVER)
        for field in ("wanted", "bends", "thumb_up"):
            getattr(cue, field)[wins] = getattr(named, field)[wins]
        return cue.replace(palm=cue.palm * (1 - cue.thumb_up[:, None]))

    def cues(self, steps: range) -> ActingCue:
        hands = jax.tree.map(lambda *sides: np.stack(sides, axis=1), self._hand(0, steps), self._hand(1, steps))
        (look, asked), (glance, since) = self.looks.at(steps), self.glances.at(steps)
        life = Liveliness.at(np.array(steps) + 1, self._seed)
        place = np.where(asked[:, None] > NEVER, look, glance)
        head = np.maximum(asked, since) > NEVER, place, self.turns.at(steps)[0] + life.head, life.lids
        after = range(steps.start + 1, steps.stop + 1)
        placing = Placing(
            singles(life.drift), *(each.at(after)[0] for each in (self.shrugs, self.pelvis, self.support))
        )
        return ActingCue(hands, HeadCue(*map(singles, head)), placing, self.home.at(after)[0])
