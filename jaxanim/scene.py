"""A user's request, checked, and turned into the arrays that Algorithm 1 takes. The CLI and Python both come here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float
from scipy.interpolate import PchipInterpolator

from jaxanim.arrays import minimum_jerk
from jaxanim.control.advance import Cue
from jaxanim.control.goal import goals_along, limb_lengths, within_reach
from jaxanim.control.paths import LONGEST_REACH_SECONDS, reach_paths
from jaxanim.control.push import Load, overlap
from jaxanim.errors import InputError
from jaxanim.formats.tables import read_paths
from jaxanim.motion.body import CONTROL_HZ, UPPER, Body
from jaxanim.motion.variety import PUSH_SECONDS
from jaxanim.person import Stance
from jaxanim.rig.assemble import WINDOWS

DEFAULT_SECONDS = 4.0
MAX_SECONDS = 3600
MAX_FPS = 240
_LARGEST = 1e9
"""Keeps coordinates and forces well inside what 32-bit floats can square."""
Numbers = Sequence[float] | np.ndarray
Rows = Sequence[Sequence[float]] | np.ndarray
Path2D = Float[np.ndarray, "frame effector 2"]
Active = Bool[np.ndarray, "effector"]


def _numbers(name: str, values: Numbers | Rows, shape: tuple[int, ...], form: str) -> np.ndarray:
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError):
        array = np.array(np.nan)
    fits = array.ndim == len(shape) and all(want in (-1, have) for want, have in zip(shape, array.shape, strict=True))
    if not (fits and array.size and (np.abs(array) <= _LARGEST).all()):
        raise InputError(f"{name} must be {form}, finite and below {_LARGEST:.0e}.")
    return array


def _reach(body: Body, stance: Stance, points: Float[np.ndarray, "effector 2"], seconds: np.ndarray) -> Path2D:
    portrait = stance.portrait
    targets = stance.to_pose(points, body.effector_index)
    return reach_paths(body, np.asarray(portrait.figure.scales), np.asarray(portrait.pose), targets, seconds)


@dataclass(frozen=True)
class Track:
    """Follow paths: for each wrist, rows of time in seconds, x and y in the photo's pixels.

    A wrist that is not where its path begins first reaches for it. After its last row, it holds.
    """

    left: Rows | None = None
    right: Rows | None = None

    def __post_init__(self) -> None:
        if not self.rows():
            raise InputError("A goal needs a left or a right wrist.")

    @classmethod
    def from_csv(cls, path: Path | str) -> "Track":
        paths = read_paths(Path(path), UPPER.effectors)
        return cls(paths.get("left_wrist"), paths.get("right_wrist"))

    def rows(self) -> dict[str, Float[np.ndarray, "_ 3"]]:
        paths = {}
        for side, given in (("left", self.left), ("right", self.right)):
            if given is not None:
                rows = _numbers(f"The {side} path", given, (-1, 3), "rows of (time, x, y)")
                if rows[0, 0] < 0 or (np.diff(rows[:, 0]) <= 0).any():
                    raise InputError(f"The {side} path's times must start at 0 or later and rise from row to row.")
                paths[f"{side}_wrist"] = rows
        return paths

    @property
    def seconds(self) -> float:
        last = max(rows[-1, 0] for rows in self.rows().values())
        return last + 1 / CONTROL_HZ if last else DEFAULT_SECONDS

    def points(self, body: Body, seconds: Float[np.ndarray, "frame"]) -> Path2D:
        """In the photo's pixels; NaN for a wrist with no goal."""
        points = np.full((len(seconds), len(body.effectors), 2), np.nan)
        for name, rows in self.rows().items():
            curve = PchipInterpolator(rows[:, 0], rows[:, 1:]) if len(rows) > 1 else lambda _, rows=rows: rows[0, 1:]
            points[:, body.effectors.index(name)] = curve(seconds.clip(rows[0, 0], rows[-1, 0]))
        return points

    def path(self, body: Body, stance: Stance, seconds: Float[np.ndarray, "frame"]) -> tuple[Path2D, Active]:
        points, wrists = self.points(body, seconds), stance.keypoints[body.effector_index]
        active = ~np.isnan(points[0, :, 0])
        points = np.where(active[:, None], points, wrists)
        approach = _reach(body, stance, points[0], seconds)
        arrived = _reach(body, stance, points[0], np.array([LONGEST_REACH_SECONDS]))
        portrait = stance.portrait
        wanted = stance.to_pose(points, body.effector_index)
        wanted = within_reach(body, np.asarray(portrait.figure.scales), np.asarray(portrait.pose), wanted)
        return wanted + approach - arrived, active


class Reach(Track):
    """Reach a point in the photo's pixels with either wrist or both, and hold it."""

    def __init__(self, left: Numbers | None = None, right: Numbers | None = None) -> None:
        def row(side: str, point: Numbers | None) -> list[list[float]] | None:
            return None if point is None else [[0, *_numbers(f"The {side} target", point, (2,), "a pair (x, y)")]]

        super().__init__(row("left", left), row("right", right))


def wave(body: Body, stance: Stance, size: tuple[int, int], seconds: float) -> Track:
    """A greeting with the hand that has more room, as high and as far out as the frame allows."""
    shoulders = stance.keypoints[body.limb_joints[:, 0]]
    rooms = np.array([size[0] - shoulders[0, 0], shoulders[1, 0]])
    side = int(rooms[1] > rooms[0] and rooms[0] < 1.3 * stance.torso)
    arm = stance.torso * limb_lengths(body, np.asarray(stance.portrait.figure.scales))[side]
    out = np.clip(rooms[side] - 0.35 * arm, 0.1 * arm, 0.56 * arm)
    up = np.clip(shoulders[side, 1] - 0.42 * stance.torso, -0.1 * arm, 0.36 * arm)
    times = np.arange(math.ceil(seconds * CONTROL_HZ) + 1) / CONTROL_HZ
    lowering = max(seconds - LONGEST_REACH_SECONDS - 0.2, 2.0)
    swing = (
        minimum_jerk((times - 0.6) / 0.5)
        * minimum_jerk((lowering + 0.2 - times) / 0.5)
        * np.sin(2 * np.pi * 1.7 * times)
    )
    ends = stance.keypoints[body.effector_index]
    ends[side] = shoulders[side] + [(1, -1)[side] * out, -up]
    # Up along a reach and back down the same way.
    pose = np.tile(np.asarray(stance.portrait.pose), (len(times), 1, 1))
    pose[:, body.effector_index] = _reach(
        body, stance, ends, np.minimum(times, lowering + LONGEST_REACH_SECONDS - times)
    )
    points = stance.to_photo(pose)[:, body.effector_index[side]] + swing[:, None] * arm * [
        (0.14, -0.14)[side],
        0.02,
    ]
    return Track(**{("left", "right")[side]: np.column_stack([times, points])})


@dataclass(frozen=True)
class Push:
    """A force in newtons along the picture's axes (x right, y down), at a keypoint such as `chest` or `left_wrist`."""

    time: float
    joint: str
    force: Numbers
    seconds: float = PUSH_SECONDS

    def apply(self, body: Body, load: Load, during: Float[np.ndarray, "step"]) -> None:
        force = _numbers("A push's force", self.force, (2,), "a pair (x, y) in newtons")
        np.asarray(load.forces)[:, _joint(body, self.joint, body.joints[1:], "push"), :2] += np.outer(during, force)


@dataclass(frozen=True)
class Torque:
    """The paper's perturbation: N·m about the picture's axes (x right, y down, z inwards) at an active joint."""

    time: float
    joint: str
    torque: Numbers
    seconds: float = PUSH_SECONDS

    def apply(self, body: Body, load: Load, during: Float[np.ndarray, "step"]) -> None:
        torque = _numbers("A torque", self.torque, (3,), "three numbers (x, y, z) in N·m")
        active = [bone.parent for bone in body.bones if bone.hinges]
        np.asarray(load.torques)[:, _joint(body, self.joint, active, "torque")] += np.outer(during, torque)


def _joint(body: Body, name: str, allowed: Sequence[str], what: str) -> int:
    if name not in allowed:
        raise InputError(f"A {what} cannot act at {name!r}. Choose one of {', '.join(allowed)}.")
    return body.joints.index(name)


@dataclass(frozen=True)
class Scene:
    """With no goal the person waves, unless they are pushed: then they stand at ease."""

    goal: Track | None = None
    pushes: Sequence[Push | Torque] = ()
    seconds: float | None = None
    fps: float = CONTROL_HZ
    size: int | None = None
    extend: bool = False
    overlay: bool = False
    sample: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.goal, Track | None):
            raise InputError("A goal must be a Reach or a Track.")
        limits = {
            "seconds": (self.duration, 1 / CONTROL_HZ, MAX_SECONDS),
            "fps": (self.fps, 1, MAX_FPS),
            "seed": (self.seed, 0, 2**63),
        }
        for name, (value, low, high) in (
            limits | {"size": (64 if self.size is None else self.size, 64, WINDOWS[-1])}
        ).items():
            if not low <= value <= high:
                raise InputError(f"{name} is {value}, and must be from {low:.3g} to {high}.")
        for push in self.pushes:
            if not (0 <= push.time < self.duration and 0 < push.seconds <= MAX_SECONDS):
                raise InputError(f"A push must start within the video's {self.duration:g} s, and last over 0 s.")
            push.apply(UPPER, Load.none(UPPER, 1), np.zeros(1))

    @property
    def duration(self) -> float:
        """Unless it is given: the goal's, and long enough to recover from the last push."""
        if self.seconds is not None:
            return self.seconds
        return max([self.goal.seconds if self.goal else DEFAULT_SECONDS, *(push.time + 2 for push in self.pushes)])

    def goal_for(self, body: Body, stance: Stance, photo_size: tuple[int, int]) -> Track | None:
        return self.goal or (None if self.pushes else wave(body, stance, photo_size, self.duration))

    def cues(self, body: Body, stance: Stance, goal: Track | None, steps: int) -> Cue:
        step = np.arange(steps)
        if goal is None:
            path, active = np.zeros((steps, len(body.effectors), 2)), np.zeros(len(body.effectors), bool)
        else:
            path, active = goal.path(body, stance, step / CONTROL_HZ)
        load = Load.none(body, steps)
        for push in self.pushes:
            push.apply(body, load, np.asarray(overlap(step, push.time, push.seconds)))
        noise = self.sample * np.random.default_rng(self.seed).standard_normal((steps, body.dof), np.float32)
        return Cue(goals_along(path, active[None]), load, noise)
