"""The wave: the default motion, and the gesture of that name. It is as high and as far out as the photo allows."""

import math
from dataclasses import dataclass

import numpy as np

from jaxanim.arrays import minimum_jerk
from jaxanim.control.paths import LONGEST_REACH_SECONDS
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.scene.moves import At, Rest, Timeline, Track
from jaxanim.scene.plan import Plan

_SIDES = ("left", "right")
_HZ, _SWING = 1.7, (0.14, 0.02)
"""How often the wrist swings, and how far outwards and down, in arm lengths."""
_FIRST_SWING_SECONDS, _EASING_SECONDS, _PAUSE_SECONDS = 0.6, 0.5, 0.2
_OUT, _UP = (0.1, 0.56), (-0.1, 0.36)
"""The range of the wrist's place from the shoulder, in arm lengths."""
_HAND_ROOM_ARMS, _HEAD_ROOM_TORSOS, _AMPLE_ROOM_TORSOS = 0.35, 0.42, 1.3


@dataclass(frozen=True)
class Wave:
    side: str | None = "right"
    """None takes the left hand, unless the right has more room and the left has little."""
    lowering: float = 2.45
    """Seconds until the hand comes down."""

    @classmethod
    def lasting(cls, seconds: float) -> "Wave":
        return cls(None, max(seconds - LONGEST_REACH_SECONDS - _PAUSE_SECONDS, 2.0))

    def span(self, body: Body, now: float) -> tuple[float, float]:
        return Rest().span(body, now + self.lowering)

    def write(self, plan: Plan, now: float) -> None:
        torso, shoulders = float(plan.actor.torso), plan.actor.keypoints[plan.body.limb_joints[:2, 0]]
        rooms = plan.photo_width - shoulders[0, 0], shoulders[1, 0]
        side = _SIDES.index(self.side) if self.side else int(rooms[0] < min(rooms[1], _AMPLE_ROOM_TORSOS * torso))
        arm, outwards = torso * plan.limbs[side], np.array([(1, -1)[side], 1])
        out = np.clip(rooms[side] / arm - _HAND_ROOM_ARMS, *_OUT)
        up = np.clip((shoulders[side, 1] - _HEAD_ROOM_TORSOS * torso) / arm, *_UP)
        times = np.arange(math.ceil(self.lowering * CONTROL_HZ) + 8) / CONTROL_HZ
        swell = minimum_jerk((times - _FIRST_SWING_SECONDS) / _EASING_SECONDS)
        swell *= minimum_jerk((self.lowering + _PAUSE_SECONDS - times) / _EASING_SECONDS)
        places = [out, -up] + np.outer(swell * np.sin(2 * np.pi * _HZ * times), _SWING)
        rows = np.column_stack([times, shoulders[side] + arm * outwards * places])
        path = Track(right=rows) if side else Track(left=rows)
        Timeline(path, At(self.lowering), Rest([_SIDES[side]])).write(plan, now)
