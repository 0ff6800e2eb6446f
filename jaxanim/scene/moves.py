"""What a person can be asked to do. Each move writes itself into a `Plan`, at the plan's present time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeAlias, get_args, runtime_checkable

import numpy as np
from jaxtyping import Float
from scipy.interpolate import PchipInterpolator

from jaxanim.control.paths import LONGEST_REACH_SECONDS, USUAL_PACE, Pace
from jaxanim.errors import InputError
from jaxanim.formats.tables import read_paths
from jaxanim.motion.body import CONTROL_HZ, FULL, Body
from jaxanim.motion.variety import PUSH_SECONDS
from jaxanim.scene.footing import stand_up, standing
from jaxanim.scene.options import MAX_SECONDS
from jaxanim.scene.plan import Curve, Plan
from jaxanim.scene.steps import Units

RECOVERY_SECONDS, SETTLING_SECONDS = 2.0, 0.3
UNITS = get_args(Units)
LIMBS = dict(zip(("left", "right", "left_ankle", "right_ankle"), FULL.effectors, strict=True))
"""The effector that each keyword names."""
POSTURE = ("left_elbow", "right_elbow", "left_knee", "right_knee", "neck", "head", "pelvis")
_LARGEST = 1e9
"""Keeps coordinates and forces well inside what 32-bit floats can square."""
Numbers: TypeAlias = Sequence[float] | np.ndarray
Rows: TypeAlias = Sequence[Sequence[float]] | np.ndarray


@runtime_checkable
class Move(Protocol):
    def span(self, body: Body, now: float) -> tuple[float, float]:
        """If it begins `now`: when the next move begins, and how long a video of it must be. It checks itself."""

    def write(self, plan: Plan, now: float) -> None: ...


def checked_numbers(name: str, values: Numbers | Rows, shape: tuple[int, ...], form: str) -> np.ndarray:
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError):
        array = np.array(np.nan)
    fits = array.ndim == len(shape) and all(want in (-1, have) for want, have in zip(shape, array.shape, strict=True))
    if not (fits and array.size and (np.abs(array) <= _LARGEST).all()):
        raise InputError(f"{name} must be {form}, finite and below {_LARGEST:.0e}.")
    return array


def checked_seconds(name: str, value: float) -> float:
    if not 0 <= value <= MAX_SECONDS:
        raise InputError(f"{name} is {value}, and must be from 0 to {MAX_SECONDS} s.")
    return value


def curve_through(rows: Float[np.ndarray, "_ 3"]) -> Curve:
    if len(rows) == 1:
        return lambda seconds: np.tile(rows[0, 1:], (len(seconds), 1))
    spline = PchipInterpolator(rows[:, 0], rows[:, 1:])
    return lambda seconds: spline(seconds.clip(rows[0, 0], rows[-1, 0]))


@dataclass(frozen=True)
class Track:
    """Follow paths: for each wrist or ankle, rows of time in seconds, x and y.

    One that is not where its path begins first reaches for it. After its last row, it holds.
    """

    left: Rows | None = None
    right: Rows | None = None
    left_ankle: Rows | None = None
    right_ankle: Rows | None = None
    units: str = field(default="pixels", kw_only=True)
    """The photo's `pixels` or the `canvas`'s; or torso lengths from the pelvis (`body`) or from its own (`offset`)."""
    look_ahead: bool = field(default=True, kw_only=True)
    """Whether the policy sees where the paths go next. It cannot while someone drags."""
    posture: Mapping[str, Rows] = field(default_factory=dict, kw_only=True)
    """Paths for any of `POSTURE`. The wrists and ankles come first, and the pelvis moves only with the full body."""
    seconds: float | None = field(default=None, kw_only=True)
    """How long a reach takes."""

    def __post_init__(self) -> None:
        if unknown := self.posture.keys() - POSTURE:
            raise InputError(f"A posture has no {min(unknown)!r}. Choose among {', '.join(POSTURE)}.")
        if not self.rows():
            raise InputError("A goal needs a wrist or an ankle.")
        if self.seconds is not None and not checked_seconds("A reach's length", self.seconds):
            raise InputError("A reach must last over 0 s.")
        if self.units not in UNITS:
            raise InputError(f"No units are called {self.units!r}. Choose one of {', '.join(UNITS)}.")

    @classmethod
    def from_csv(cls, path: Path | str, body: Body = FULL) -> "Track":
        """Legs are left out if the body has none, so that any saved poses can be tracked."""
        posture = [name for name in POSTURE if name in body.joints[not body.grounded.any() :]]
        paths = read_paths(Path(path), [*body.effectors, *posture])
        limbs = (paths.pop(effector, None) for effector in FULL.effectors)
        return cls(*list(limbs), posture=paths)

    def rows(self) -> dict[str, Float[np.ndarray, "_ 3"]]:
        paths = {}
        for name, effector in (LIMBS | {name: name for name in self.posture}).items():
            if (given := self.posture.get(name, getattr(self, name, None))) is not None:
                rows = paths[effector] = checked_numbers(f"The {name} path", given, (-1, 3), "rows of (time, x, y)")
                if rows[0, 0] < 0 or (np.diff(rows[:, 0]) <= 0).any():
                    raise InputError(f"The {name} path's times must start at 0 or later and rise from row to row.")
        return paths

    @property
    def is_reach(self) -> bool:
        return not any(rows[-1, 0] for rows in self.rows().values())

    def span(self, body: Body, now: float) -> tuple[float, float]:
        if self.rows().keys() - set(body.joints[not body.grounded.any() :]):
            raise InputError("Only the full body moves its legs and pelvis. Add --body full.")
        end = now + (
            self.seconds or LONGEST_REACH_SECONDS
            if self.is_reach
            else max(rows[-1, 0] for rows in self.rows().values())
        )
        return end, end + 1 / CONTROL_HZ

    def write(self, plan: Plan, now: float, pace: Pace = USUAL_PACE) -> None:
        curves, units = {name: curve_through(rows) for name, rows in self.rows().items()}, self.units
        if "pelvis" in curves:
            curves, units = standing(plan, now, curves, units), "body"
        elif curves.keys() & set(FULL.effectors[2:]):
            plan.acting.support.set(plan.moment(now), None)
        held = ((self.seconds,) * 2 if self.seconds else pace) if self.is_reach else None
        plan.steer(now, curves, units, self.look_ahead, held)
        if self.is_reach and self.look_ahead:
            plan.glance(now, self.rows())


class Reach(Track):
    """Reach a point with any of the wrists and ankles, and hold it."""

    def __init__(
        self,
        left: Numbers | None = None,
        right: Numbers | None = None,
        left_ankle: Numbers | None = None,
        right_ankle: Numbers | None = None,
        *,
        units: str = "pixels",
        seconds: float | None = None,
    ) -> None:
        def row(name: str, point: Numbers | None) -> list[list[float]] | None:
            return (
                None if point is None else [[0, *checked_numbers(f"The {name} target", point, (2,), "a pair (x, y)")]]
            )

        super().__init__(*map(row, LIMBS, (left, right, left_ankle, right_ankle)), units=units, seconds=seconds)


@dataclass(frozen=True)
class Rest:
    """Bring these limbs, or all that have moved, back to where they are in the photo."""

    limbs: Sequence[str] = ()
    seconds: float | None = None

    def span(self, body: Body, now: float) -> tuple[float, float]:
        if unknown := [name for name in self.limbs if LIMBS.get(name) not in body.effectors]:
            raise InputError(f"The {body.name} body has no limb called {unknown[0]!r}. Check the name, or the body.")
        end = now + (checked_seconds("A rest", self.seconds or 0) or LONGEST_REACH_SECONDS)
        return end, end + SETTLING_SECONDS

    def write(self, plan: Plan, now: float) -> None:
        names, end = [LIMBS[name] for name in self.limbs] or plan.steered(now), self.span(plan.body, now)[0]
        if not self.limbs:
            stand_up(plan, now, end - now)
        pace = (self.seconds, self.seconds) if self.seconds else USUAL_PACE
        middles = [plan.body.joints[plan.body.parents[plan.body.joints.index(name) - 1]] for name in names]
        plan.steer(now, dict.fromkeys([*names, *middles], curve_through(np.zeros((1, 3)))), "offset", pace=pace)
        plan.resting |= {side: end for side in (0, 1) if plan.body.effectors[side] in names}


@dataclass(frozen=True)
class Hold:
    seconds: float

    def span(self, body: Body, now: float) -> tuple[float, float]:
        return (now + checked_seconds("A hold", self.seconds),) * 2

    def write(self, plan: Plan, now: float) -> None:
        pass


@dataclass(frozen=True)
class At:
    """Sets a timeline's clock, so that the next move can overlap earlier ones."""

    time: float

    def span(self, body: Body, now: float) -> tuple[float, float]:
        return (checked_seconds("A time", self.time),) * 2

    def write(self, plan: Plan, now: float) -> None:
        pass


@dataclass(frozen=True)
class Push:
    """A force in newtons along the picture's axes (x right, y down), at a keypoint such as `chest` or `left_wrist`.

    In a timeline, `time` counts from that point in it, and the next move does not wait.
    """

    time: float
    joint: str
    force: Numbers
    seconds: float = PUSH_SECONDS

    def span(self, body: Body, now: float) -> tuple[float, float]:
        checked_numbers("A push's force", self.force, (2,), "a pair (x, y) in newtons")
        return _impulse_span(self, now, body.joints[1:])

    def write(self, plan: Plan, now: float) -> None:
        plan.load.add_force(plan.body.joints.index(self.joint), self.force, now + self.time, self.seconds)
        plan.let_go(now + self.time)


@dataclass(frozen=True)
class Torque:
    """The paper's perturbation: N·m about the picture's axes (x right, y down, z inwards) at an active joint."""

    time: float
    joint: str
    torque: Numbers
    seconds: float = PUSH_SECONDS

    def span(self, body: Body, now: float) -> tuple[float, float]:
        checked_numbers("A torque", self.torque, (3,), "three numbers (x, y, z) in N·m")
        return _impulse_span(self, now, [bone.parent for bone in body.bones if bone.hinges])

    def write(self, plan: Plan, now: float) -> None:
        plan.load.add_torque(plan.body.joints.index(self.joint), self.torque, now + self.time, self.seconds)


def _impulse_span(impulse: Push | Torque, now: float, joints: Sequence[str]) -> tuple[float, float]:
    what = type(impulse).__name__.lower()
    if impulse.joint not in joints:
        raise InputError(f"A {what} cannot act at {impulse.joint!r}. Choose one of {', '.join(joints)}.")
    if not checked_seconds(f"A {what}'s length", impulse.seconds):
        raise InputError(f"A {what} must last over 0 s.")
    return now, now + checked_seconds(f"A {what}'s time", impulse.time) + RECOVERY_SECONDS


class Timeline:
    """Moves, one after another. Each takes its wrists over smoothly from wherever they are, and leaves the others."""

    def __init__(self, *moves: Move) -> None:
        if not all(isinstance(move, Move) for move in moves):
            raise InputError("A timeline holds moves, such as Reach, Track, Gesture, Follow, Hold and Push.")
        self.moves = moves

    def _starts(self, body: Body, now: float) -> tuple[list[float], float]:
        starts, end = [0.0], 0.0
        for move in self.moves:
            following, needed = move.span(body, starts[-1])
            starts.append(following)
            end = max(end, needed)
        return [now + start for start in starts], now + end

    def span(self, body: Body, now: float) -> tuple[float, float]:
        starts, end = self._starts(body, now)
        return max(starts), end

    def scheduled(self, body: Body, now: float) -> Iterator[tuple[float, Move]]:
        """Each move with its start, in order of those. An inner timeline gives all of its moves in its turn."""
        starts = self._starts(body, now)[0]
        for start, move in sorted(zip(starts, self.moves, strict=False), key=lambda pair: pair[0]):
            yield from move.scheduled(body, start) if isinstance(move, Timeline) else [(start, move)]

    def write(self, plan: Plan, now: float) -> None:
        for start, move in self.scheduled(plan.body, now):
            move.write(plan, start)
