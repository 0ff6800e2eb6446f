"""Moves of the hands and the head."""

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float

from jaxanim.arrays import minimum_jerk, singles
from jaxanim.errors import InputError
from jaxanim.motion.body import Body
from jaxanim.motion.hand import INDEX_TIP, MIRRORS, SHAPES, hand_points
from jaxanim.rig.marks import SIDES
from jaxanim.rig.raster import DOWN, unit
from jaxanim.scene.acting import shaped
from jaxanim.scene.moves import SETTLING_SECONDS, Numbers, Reach, checked_numbers
from jaxanim.scene.plan import FIXED_UNITS, Plan

HAND_SHAPES = (*SHAPES, "photo")
_SHAPING_SECONDS, _LOOKING_SECONDS = 0.6, 0.7
_FINGER = float(np.linalg.norm(hand_points(np.eye(3), SHAPES["point"])[INDEX_TIP]))
"""From the wrist to a pointing fingertip, in palm lengths."""
_SLACK = 0.86
"""The wrist goes this share of that from what is touched, so the finger can make up for its error either way."""
_STRAIGHT, _LEAN, _ELBOW = 0.96, 0.2, np.array([0.25, 0.75])
"""In arm lengths: an arm that points; how much further a lean may take it; and from where, outwards and down from
the shoulder, a finger comes to something near."""


@dataclass(frozen=True)
class Hand:
    """Give a hand a shape, until it is given another. The next move does not wait."""

    left: str | None = None
    right: str | None = None

    def __post_init__(self) -> None:
        if not self.shapes:
            raise InputError("Name a shape for the left or the right hand.")
        if unknown := [name for name in self.shapes.values() if name not in HAND_SHAPES]:
            raise InputError(f"No hand shape is called {unknown[0]!r}. Choose one of {', '.join(HAND_SHAPES)}.")

    @property
    def shapes(self) -> dict[int, str]:
        return {side: name for side, name in enumerate((self.left, self.right)) if name is not None}

    def span(self, body: Body, now: float) -> tuple[float, float]:
        return now, now + _SHAPING_SECONDS

    def write(self, plan: Plan, now: float) -> None:
        for side, name in self.shapes.items():
            plan.acting.shapes[side].set(plan.moment(now), shaped(name))


def _check_place(what: str, point: Numbers, units: str) -> None:
    checked_numbers(what, point, (2,), "a pair (x, y)")
    if units not in ("pixels", "canvas", "body"):
        raise InputError(f"{what} cannot be in {units!r}. Choose pixels, canvas or body.")


def _in_torsos(plan: Plan, now: float, point: Numbers, units: str, joint: int) -> Float[np.ndarray, "2"]:
    """From the pelvis as it is then."""
    return plan.in_torsos(np.array([point], float), units, joint)[0] - plan.pelvis(now)[0] * (units in FIXED_UNITS)


@dataclass(frozen=True)
class Look:
    """Turn the head and eyes to a place, or with None back to the photo's. The next move does not wait."""

    point: Numbers | None
    units: str = field(default="pixels", kw_only=True)

    def __post_init__(self) -> None:
        if self.point is not None:
            _check_place("A place to look at", self.point, self.units)

    def span(self, body: Body, now: float) -> tuple[float, float]:
        return now, now + _LOOKING_SECONDS

    def write(self, plan: Plan, now: float) -> None:
        place, head = None, plan.body.joints.index("head")
        if self.point is not None:
            place = _in_torsos(plan, now, self.point, self.units, head) + plan.pelvis(now)[0]
        plan.acting.looks.set(plan.moment(now), place)


@dataclass(frozen=True)
class Point:
    """Touch a place with the nearer index finger, or aim at it, until that arm's next move."""

    point: Numbers
    units: str = field(default="pixels", kw_only=True)
    seconds: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        _check_place("A place to point at", self.point, self.units)

    def span(self, body: Body, now: float) -> tuple[float, float]:
        return (Reach(self.point, seconds=self.seconds).span(body, now)[0] + SETTLING_SECONDS,) * 2

    def write(self, plan: Plan, now: float) -> None:
        shoulders, _, wrists = plan.body.limb_joints[:2].T
        places = np.stack([_in_torsos(plan, now, self.point, self.units, wrist) for wrist in wrists.tolist()])
        side = int(np.linalg.norm(places - plan.pose[shoulders], axis=1).argmin())
        place, shoulder, arm = places[side], plan.pose[shoulders[side]], plan.limbs[side]
        finger, mirror = _SLACK * _FINGER * float(plan.actor.features.hands.palm[side]), MIRRORS[side, :2]
        reach = np.linalg.norm(place - shoulder) - finger
        elbow = shoulder + arm * _ELBOW * (DOWN - [mirror[0], 0]) * max(1 - reach / (_STRAIGHT * arm), 0)
        direction = unit(place - elbow)
        wrist = place - finger * direction if reach < (1 + _LEAN) * arm else shoulder + _STRAIGHT * arm * direction
        Reach(**{SIDES[side]: wrist - plan.pose[0]}, units="body", seconds=self.seconds).write(plan, now)
        plan.acting.hands[side].set(plan.moment(now), shaped("point").replace(aims=singles(1), aim=place * mirror))
        plan.acting.glance(plan.moment(now), place + plan.pelvis(now)[0])


@dataclass(frozen=True)
class HeadSwing:
    """A nod, or a shake of the head."""

    axis: int
    degrees: tuple[float, float]
    """The middle of the swing, and how far it goes to either side of that."""
    hertz: float
    seconds: float

    def span(self, body: Body, now: float) -> tuple[float, float]:
        return now + self.seconds, now + self.seconds + 2 * SETTLING_SECONDS

    def write(self, plan: Plan, now: float) -> None:
        def turn(seconds: np.ndarray) -> np.ndarray:
            swell = minimum_jerk(np.minimum(seconds, self.seconds - seconds) / SETTLING_SECONDS)
            angles = self.degrees[0] + self.degrees[1] * np.sin(2 * np.pi * self.hertz * seconds)
            return np.outer(np.radians(swell * angles), np.eye(3)[self.axis])

        plan.acting.turns.set(plan.moment(now), turn)
