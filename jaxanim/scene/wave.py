"""The wave: the default motion, and the gesture of that name. It is as high and as far out as the photo allows."""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxanim.arrays import minimum_jerk
from jaxanim.control.hands import HandCue
from jaxanim.control.paths import LONGEST_REACH_SECONDS
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.rig.marks import SIDES
from jaxanim.scene.acting import shaped
from jaxanim.scene.moves import At, Rest, Timeline, Track
from jaxanim.scene.plan import Plan

_HZ, _SWING = 1.7, (0.14, 0.02)
"""How often the wrist swings, and how far outwards and down, in arm lengths."""
_FIRST_SWING_SECONDS, _EASING_SECONDS, _PAUSE_SECONDS = 0.6, 0.5, 0.2
_OUT, _UP = (0.1, 0.56), (-0.1, 0.36)
"""The range of the wrist's place from the shoulder, in arm lengths."""
_HAND_ROOM_ARMS, _HEAD_ROOM_TORSOS, _AMPLE_ROOM_TORSOS = 0.35, 0.42, 1.3
_PALM_SHOWN = shaped("open").replace(palm=np.array([0, 0, -1.0]), fingers=np.array([0, -0.8, 0]))
_LETTING_GO_SECONDS = 0.25


def _rooms(plan: Plan) -> tuple[float, float]:
    shoulders = plan.actor.keypoints[plan.body.limb_joints[:2, 0]]
    return float(plan.setting.view[1, 0] - shoulders[0, 0]), float(shoulders[1, 0] - plan.setting.view[0, 0])


def raised(plan: Plan, side: int, swings: Float[np.ndarray, "row"]) -> Float[np.ndarray, "row 2"]:
    """Where a hand is held up to be seen, in the photo's pixels, and swung from there by shares of a wave."""
    torso, shoulder = float(plan.actor.torso), np.asarray(plan.actor.keypoints[plan.body.limb_joints[side, 0]])
    arm = torso * plan.limbs[side]
    out = np.clip(_rooms(plan)[side] / arm - _HAND_ROOM_ARMS, *_OUT)
    up = np.clip((shoulder[1] - plan.setting.view[0, 1] - _HEAD_ROOM_TORSOS * torso) / arm, *_UP)
    return shoulder + arm * np.array([(1, -1)[side], 1]) * ([out, -up] + np.outer(swings, _SWING))


def paced(speed: float) -> float | None:
    """The seconds of a reach or a rest in a gesture."""
    return None if speed == 1 else LONGEST_REACH_SECONDS / speed


def hold_hand(plan: Plan, side: int, cue: HandCue, start: float, lowering: float) -> None:
    """For the length of a gesture, unless it holds something."""
    if not plan.acting.holds[side]:
        plan.acting.hands[side].set(plan.moment(start), cue)
        plan.acting.hands[side].set(plan.moment(lowering + _LETTING_GO_SECONDS), None)


@dataclass(frozen=True)
class Wave:
    side: str | None = "right"
    """None takes the only free hand; or else the left, unless that has little room and the right has more."""
    lowering: float = 2.45
    """Seconds until the hand comes down."""
    speed: float = 1.0
    size: float = 1.0

    @classmethod
    def lasting(cls, seconds: float) -> "Wave":
        return cls(None, max(seconds - LONGEST_REACH_SECONDS - _PAUSE_SECONDS, 2.0))

    def span(self, body: Body, now: float) -> tuple[float, float]:
        return self._rest([]).span(body, now + self.lowering / self.speed)

    def _rest(self, sides: list[str]) -> Rest:
        return Rest(sides, paced(self.speed))

    def _side(self, plan: Plan) -> int:
        if self.side or sum(plan.acting.holds) == 1:
            return SIDES.index(self.side) if self.side else int(plan.acting.holds[0])
        left, right = _rooms(plan)
        return int(left < min(right, _AMPLE_ROOM_TORSOS * float(plan.actor.torso)))

    def write(self, plan: Plan, now: float) -> None:
        side, times = self._side(plan), np.arange(math.ceil(self.lowering * CONTROL_HZ) + 8) / CONTROL_HZ
        swell = minimum_jerk((times - _FIRST_SWING_SECONDS) / _EASING_SECONDS)
        swell *= minimum_jerk((self.lowering + _PAUSE_SECONDS - times) / _EASING_SECONDS)
        rows = np.column_stack(
            [times / self.speed, raised(plan, side, self.size * swell * np.sin(2 * np.pi * _HZ * times))]
        )
        rows[:, 1:] += plan.actor.torso * plan.pelvis(now)
        path, lowering = Track(right=rows) if side else Track(left=rows), self.lowering / self.speed
        Timeline(path, At(lowering), self._rest([SIDES[side]])).write(plan, now)
        hold_hand(plan, side, _PALM_SHOWN, now, now + lowering)
