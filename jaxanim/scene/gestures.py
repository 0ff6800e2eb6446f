"""The built-in gestures. Those of the limbs are data, in gestures.yaml."""

import zlib
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from jaxanim.arrays import minimum_jerk, singles
from jaxanim.errors import InputError
from jaxanim.formats.validation import Strict, parsed
from jaxanim.formats.yaml_file import read_yaml
from jaxanim.motion.body import Body, other_side
from jaxanim.motion.hand import SHAPES
from jaxanim.motion.variety import firm_pushes
from jaxanim.rig.marks import SIDES
from jaxanim.scene.acting import shaped
from jaxanim.scene.expressions import Hand, HeadSwing, Point
from jaxanim.scene.moves import LIMBS, At, Hold, Move, Push, Reach, Rest, Timeline, Track
from jaxanim.scene.plan import Plan
from jaxanim.scene.steps import PathStep, Place, ReachStep, Side, Step, Steps, Triple
from jaxanim.scene.wave import Wave, hold_hand, paced

_HEAD_SWINGS = {"nod": HeadSwing(1, (7, 12), 1.6, 1.4), "shake_head": HeadSwing(0, (0, 22), 1.5, 1.9)}
_SPEEDS, _SIZES = (0.25, 3.0), (0.1, 2.0)
_SHRUGGING_SECONDS = (0.35, 0.45)
"""When the shoulders begin to rise, and how long they take."""
_RANDOM_KINDS = {"reach": 0.45, "point": 0.15, "gesture": 0.25, "rest": 0.15}
_RANDOM_SHAPES, _RANDOM_PUSHES = 0.6, 0.25
_RANDOM_BEARINGS, _RANDOM_REACHES = np.radians([-60, 170]), (0.45, 0.98)
"""From down through outwards, and in arm lengths from the shoulder."""


class _Hands(Strict):
    shape: str
    palm: Triple
    fingers: Triple


class _Stored(Steps):
    hands: _Hands | None = None
    side: Side | None = None
    """The one that it is written for, if not both."""
    needs_both: bool = False
    centre: tuple[float, float] = (0.45, -0.6)
    """What the left limb's places in `body` units shrink towards with its size."""
    shrug: float = 0.0


@cache
def _stored() -> dict[str, _Stored]:
    return {
        name: parsed(_Stored, given) for name, given in read_yaml(Path(__file__).with_name("gestures.yaml")).items()
    }


def gestures() -> list[str]:
    return ["wave", *_stored(), *_HEAD_SWINGS, "random"]


@dataclass(frozen=True)
class _Performed:
    """A stored gesture. Its hands and shoulders are held until its last move, and the eyes do not follow them."""

    stored: _Stored
    side: str | None
    speed: float
    size: float

    def _name(self, name: str) -> str | None:
        """Of the limb that does this one's part, if any does."""
        if self.stored.side and self.side not in (None, self.stored.side):
            return {"left": "right", "right": "left"}.get(name, other_side(name))
        return name if self.stored.side or not self.side or name.startswith(self.side) else None

    def _places(self, name: str, points: Any, units: str) -> np.ndarray:
        centre = np.multiply(self.stored.centre, [-1 if name.startswith("right") else 1, 1]) * (units == "body")
        return (centre + self.size * (np.asarray(points) - centre)) * [1 if self._name(name) == name else -1, 1]

    def _paths(self, given: dict[str, Any], units: str) -> dict[str, Any]:
        kept = {name: np.array(rows) for name, rows in given.items() if rows and self._name(name)}
        return {
            str(self._name(name)): np.column_stack([rows[:, 0] / self.speed, self._places(name, rows[:, 1:], units)])
            for name, rows in kept.items()
        }

    def _move(self, step: Step) -> Move:
        given: ReachStep | PathStep | None = step.reach or step.path
        limbs = {name: getattr(given, name, None) for name in LIMBS}
        if step.reach:
            rows = self._paths({name: point and [[0, *point]] for name, point in limbs.items()}, step.reach.units)
            return Track(**rows, units=step.reach.units, seconds=paced(self.speed))
        if step.path:
            units = step.path.units
            return Track(**self._paths(limbs, units), units=units, posture=self._paths(step.path.posture, units))
        if isinstance(step.point, Place):
            return Point(self._places("left", step.point.point, "body"), units="body", seconds=paced(self.speed))
        if step.hold:
            return Hold(step.hold / self.speed)
        return Rest([name for limb in step.rest or () if (name := self._name(limb))], paced(self.speed))

    @property
    def _limbs(self) -> Timeline:
        timed = ([At(step.at / self.speed)] if step.at is not None else [] for step in self.stored.timeline)
        return Timeline(
            *(move for at, step in zip(timed, self.stored.timeline, strict=True) for move in (*at, self._move(step)))
        )

    def span(self, body: Body, now: float) -> tuple[float, float]:
        return self._limbs.span(body, now)

    def write(self, plan: Plan, now: float) -> None:
        self._limbs.write(plan, now)
        last, sides = (
            max(start for start, _ in self._limbs.scheduled(plan.body, now)),
            [bool(self._name(side)) for side in SIDES],
        )
        if hands := self.stored.hands:
            plan.acting.glances.set(plan.moment(now), None)
            cue = shaped(hands.shape).replace(palm=singles(hands.palm), fingers=singles(hands.fingers))
            for side in np.flatnonzero(sides).tolist():
                hold_hand(plan, side, cue, now, last)

        def shrug(seconds: np.ndarray) -> np.ndarray:
            rise, fall = (
                minimum_jerk((self.speed * seconds - at) / _SHRUGGING_SECONDS[1])
                for at in (_SHRUGGING_SECONDS[0], self.speed * (last - now))
            )
            return np.outer(min(self.size, 1.5) * self.stored.shrug * rise * (1 - fall), sides)

        if self.stored.shrug:
            plan.acting.shrugs.set(plan.moment(now), shrug)


@dataclass(frozen=True)
class RandomMotion:
    """Reaches, gestures, hand shapes and pushes. They depend on the seed, the person and when it begins."""

    seconds: float = 6.0

    def span(self, body: Body, now: float) -> tuple[float, float]:
        return (now + self.seconds,) * 2

    def _move(self, rng: np.random.Generator, plan: Plan) -> Move:
        kind, sides = (
            rng.choice(list(_RANDOM_KINDS), p=list(_RANDOM_KINDS.values())),
            [[0], [1], [0, 1]][rng.integers(3)],
        )
        bearings, reaches = (
            rng.uniform(*_RANDOM_BEARINGS, size=2),
            plan.limbs[:2] * rng.uniform(*_RANDOM_REACHES, size=2),
        )
        directions = np.column_stack([np.sin(bearings) * [1, -1], np.cos(bearings)])
        places = plan.pose[plan.body.limb_joints[:2, 0]] - plan.pose[0] + reaches[:, None] * directions
        if kind == "reach":
            return Reach(**{SIDES[side]: places[side] for side in sides}, units="body", seconds=rng.uniform(0.7, 1.3))
        if kind == "point":
            return Point(places[sides[0]] + directions[sides[0]], units="body")
        if kind == "rest":
            return Rest()
        names = [name for name in gestures()[:-1] if plan.body.grounded.any() or not needs_legs(name)]
        name = str(rng.choice(names))
        side = SIDES[sides[0]] if name == "wave" or (name in _stored() and _stored()[name].side) else None
        return Gesture(name, side, rng.uniform(1, 1.6), rng.uniform(0.7, 1.1))

    def write(self, plan: Plan, now: float) -> None:
        person = zlib.crc32(np.round(plan.actor.keypoints).astype(np.int32).tobytes())
        rng, end, firm = (
            np.random.default_rng((plan.setting.seed, person, plan.moment(now))),
            now + self.seconds,
            firm_pushes(plan.body),
        )
        while now < end:
            move, joint = self._move(rng, plan), rng.choice(np.flatnonzero(firm))
            for side in (0, 1):
                plan.acting.shapes[side].set(plan.moment(now), None)
                if isinstance(move, Reach) and rng.random() < _RANDOM_SHAPES and not plan.acting.holds[side]:
                    Hand(**{SIDES[side]: str(rng.choice(list(SHAPES)))}).write(plan, now)
            move.write(plan, now)
            if rng.random() < _RANDOM_PUSHES and (time := rng.random()) < end - now:
                Push(time, plan.body.joints[joint], firm[joint] * rng.uniform(-0.7, 0.7, 2)).write(plan, now)
            now = move.span(plan.body, now)[0] + rng.uniform(0, 0.3)


def needs_legs(name: str) -> bool:
    paths = [step.path for step in _stored()[name].timeline if step.path] if name in _stored() else []
    return any(path.left_ankle or path.right_ankle or path.posture for path in paths)


def _gesture(name: str, side: str | None, speed: float, size: float) -> Move:
    if name == "wave":
        return Wave(side or "right", speed=speed, size=size)
    if side and (name not in _stored() or _stored()[name].needs_both):
        raise InputError(f"The gesture {name} has no side. Leave that out.")
    if swing := _HEAD_SWINGS.get(name):
        degrees = size * swing.degrees[0], size * swing.degrees[1]
        return replace(swing, degrees=degrees, hertz=swing.hertz * speed, seconds=swing.seconds / speed)
    if name == "random" and (speed, size) != (1, 1):
        raise InputError("Random motion chooses its own speeds and sizes. Leave them out.")
    return RandomMotion() if name == "random" else _Performed(_stored()[name], side, speed, size)


class Gesture(Timeline):
    """A built-in motion, by name. `side` chooses the limb, and `speed` and `size` are multiples of the usual."""

    def __init__(self, name: str, side: str | None = None, speed: float = 1.0, size: float = 1.0) -> None:
        if name not in gestures():
            raise InputError(f"No gesture is called {name!r}. Choose one of {', '.join(gestures())}.")
        if side not in (None, *SIDES):
            raise InputError(f"A gesture's side cannot be {side!r}. Choose left or right.")
        for what, value, (low, high) in (("speed", speed, _SPEEDS), ("size", size, _SIZES)):
            if not low <= value <= high:
                raise InputError(f"A gesture's {what} is {value}, and must be from {low:g} to {high:g}.")
        super().__init__(_gesture(name, side, speed, size))
