"""What a person does unasked: they blink, breathe and sway. It depends only on the seed and the step."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from jaxanim.arrays import minimum_jerk
from jaxanim.motion.body import CONTROL_HZ

_BLINK = (0, 0.4, 0.95, 1, 0.8, 0.5, 0.25, 0.08, 0)
"""Step by step: lids shut faster than they open."""
_BLINK_PERIOD, _BLINK_MARGIN = 105, 15
"""One blink falls anywhere in each so many steps, but for this many at either end."""
_BREATH, _BREATH_SECONDS, _SWAY = 0.009, (3.6, 4.6), 0.011
"""In torso lengths, at the shoulders."""
_HEAD_WANDER = np.radians([1.8, 1.2, 0.8])
_WANDER_HZ, _WANDER_SHARES = np.array([(0.08, 0.15), (0.2, 0.33)]), np.array([0.7, 0.3])
_WAKING_SECONDS = 1.5


@dataclass(frozen=True)
class Liveliness:
    drift: Float[np.ndarray, "step 2"]
    head: Float[np.ndarray, "step 3"]
    lids: Float[np.ndarray, "step"]

    @classmethod
    def at(cls, steps: Int[np.ndarray, "step"], seed: int | None) -> "Liveliness":
        """With no seed, all is still."""
        if seed is None:
            return cls(np.zeros((len(steps), 2)), np.zeros((len(steps), 3)), np.zeros(len(steps)))
        rng, steps = np.random.default_rng(seed), steps.clip(0)
        seconds, rates, phases = (
            steps / CONTROL_HZ,
            rng.uniform(_WANDER_HZ[:, 0], _WANDER_HZ[:, 1], (4, 2)),
            rng.random((4, 2)),
        )
        wander = np.sin(2 * np.pi * (seconds[:, None, None] * rates + phases)) @ _WANDER_SHARES
        wander *= minimum_jerk(seconds / _WAKING_SECONDS)[:, None]
        breath = np.sin(np.pi * seconds / rng.uniform(*_BREATH_SECONDS)) ** 2
        periods, which = np.unique(steps // _BLINK_PERIOD, return_inverse=True)
        starts = [
            period * _BLINK_PERIOD
            + np.random.default_rng((seed, period)).integers(_BLINK_MARGIN, _BLINK_PERIOD - _BLINK_MARGIN)
            for period in periods.tolist()
        ]
        lids = np.interp(steps - np.array(starts)[which], range(len(_BLINK)), _BLINK)
        return cls(np.column_stack([_SWAY * wander[:, 0], -_BREATH * breath]), _HEAD_WANDER * wander[:, 1:], lids)
