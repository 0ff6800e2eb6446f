"""Fingers and the head, copied from a video."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from jaxanim.arrays import interpolate
from jaxanim.control.hands import AS_IT_FITS, DRAWN, HandCue
from jaxanim.motion.face import head_angles
from jaxanim.motion.hand import MIRRORS, SHAPES, bones_of, turn_of
from jaxanim.rig.detect.filmed import Film
from jaxanim.scene.acting import shaped
from jaxanim.scene.plan import Plan

_FIRMLY = 10
"""How far the clip's hand overrules the forearm's direction."""
_HAND_LEAD_SECONDS, _HEAD_LEAD_SECONDS = 0.06, 0.15
"""They are asked for early by as long as they take to follow."""
_HAND_SMOOTHING_SECONDS, _HEAD_SMOOTHING_SECONDS = 0.03, 0.05
_ROLL_SHARE = 0.5
"""The head's own goal tilts it by the rest."""


def _replay(film: Film, values: Float[np.ndarray, "frame ..."], lead: float) -> Callable[[np.ndarray], np.ndarray]:
    def at(seconds: np.ndarray) -> np.ndarray:
        return np.asarray(interpolate(values, np.interp(seconds + lead, film.times, range(len(values)))))

    return at


def _hand(film: Film, side: int) -> Callable[[np.ndarray], HandCue]:
    points = film.hands[:, side] * MIRRORS[side]
    bends, turn = (
        _replay(film, film.bridged(values, _HAND_SMOOTHING_SECONDS), _HAND_LEAD_SECONDS)
        for values in (bones_of(points)[1], turn_of(points))
    )

    def cue(seconds: np.ndarray) -> HandCue:
        found, axes = np.isfinite(turn(seconds)[:, 0, 0]), -np.nan_to_num(turn(seconds))
        return shaped("relaxed").replace(
            wanted=np.where(found, DRAWN, AS_IT_FITS),
            bends=np.where(found[:, None, None, None], bends(seconds), SHAPES["relaxed"]),
            palm=axes[..., 2],
            fingers=_FIRMLY * axes[..., 1],
        )

    return cue


def mimic(film: Film, plan: Plan, now: float) -> None:
    """A hand that holds something stays as it is. Pitch and roll count from the clip's usual ones."""
    for side in (0, 1):
        if not plan.acting.holds[side]:
            plan.acting.hands[side].set(plan.moment(now), _hand(film, side))
    angles = film.bridged(head_angles(film.faces), _HEAD_SMOOTHING_SECONDS)
    if np.isfinite(angles).any():
        angles -= [plan.actor.features.facing[0], *np.nanmedian(angles[:, 1:], axis=0)]
        angles[:, 2] *= _ROLL_SHARE
        plan.acting.turns.set(plan.moment(now), _replay(film, np.nan_to_num(angles), _HEAD_LEAD_SECONDS))
        plan.acting.turns.set(plan.moment(now + film.times[-1]) + 1, None)
