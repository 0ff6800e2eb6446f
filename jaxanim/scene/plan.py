"""Targets and loads for every control step, as moves write them and Algorithm 1 reads them."""

import math
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxanim.arrays import minimum_jerk
from jaxanim.control.advance import Cue
from jaxanim.control.goal import goals_along, limb_lengths, within_reach
from jaxanim.control.paths import LONGEST_REACH_SECONDS, USUAL_PACE, Pace, reach_paths
from jaxanim.control.push import Load
from jaxanim.errors import InputError
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.rig.actor import Actor
from jaxanim.rig.transform import Transform
from jaxanim.scene.acting import ActingPlan
from jaxanim.scene.schedule import Schedule

_HANDOVER_SECONDS = 0.3
"""A limb that is taken over while it moves loses its old speed in this time."""
_ELBOW_SHARE, _FURTHEST_POSTURE = 0.55, 1.6
"""How much of its wrist's approach an elbow makes; and how far from the photo's a posture goal may be, in torsos."""
FIXED_UNITS = ("pixels", "canvas")
"""Places in these stay where they are when the pelvis moves."""
Curve = Callable[[Float[np.ndarray, "frame"]], Float[np.ndarray, "frame 2"]]
"""Points for seconds since its start."""


@dataclass
class _Course:
    """What an effector does until another move takes it over. Only as much is written out as is read."""

    curve: Curve
    units: str
    first: int
    written: int
    """The steps at which it starts, and up to which it is in the plan's arrays."""
    held: bool
    beside: Float[np.ndarray, "effector 2"]
    """Where all the limbs were being sent then, since the arms share a lean."""
    """Whether it is one place, to be drawn in further than a path is."""


@dataclass(frozen=True)
class Setting:
    """What lies about the person."""

    view: Float[np.ndarray, "2 2"]
    """The corners of the video's frame, in the photo's pixels."""
    from_canvas: Transform | None = None
    """To those from the video's. None while the frame is still to be fitted to the motion."""
    seed: int = 0


class Plan:
    """At first, hands are at ease and feet are planted."""

    def __init__(
        self, body: Body, actor: Actor, setting: Setting, steps: int, acting: ActingPlan, first: int = 0
    ) -> None:
        """`first` is the video's step at which it starts."""
        self.body, self.actor, self.setting, self.acting, self._first = body, actor, setting, acting, first
        self.pose, self.scales = np.asarray(actor.portrait.pose, float), np.asarray(actor.portrait.figure.scales)
        self.limbs = limb_lengths(body, self.scales)
        self._path = np.tile(self.pose[body.effector_index], (steps, 1, 1))
        self._targets, self._courses = np.full_like(self._path, np.nan), dict[int, _Course]()
        self.known, self.load = np.ones(steps, bool), Load.none(body, steps)
        self.noise, self._loose = np.zeros((steps, body.dof), np.float32), np.zeros((steps, len(self.limbs)), bool)
        self.posture = {body.joints[joint]: Schedule(np.full(2, np.nan)) for joint in body.posture_index}
        self.resting: dict[int, float] = {}
        """From when each wrist that was last sent back to its place in the photo is there."""

    @property
    def path(self) -> Float[np.ndarray, "step effector 2"]:
        """What the policy is given, in torso lengths."""
        self._write_until(len(self._path))
        return self._path

    @property
    def targets(self) -> Float[np.ndarray, "step effector 2"]:
        """What was asked for, before approaching it or drawing it within reach."""
        self._write_until(len(self._path))
        return self._targets

    def _step(self, time: float) -> int:
        return min(round(time * CONTROL_HZ), len(self._path) - 1)

    def moment(self, time: float) -> int:
        """The video's step, for `acting`."""
        return self._first + round(time * CONTROL_HZ)

    def pelvis(self, time: float, steps: int = 1) -> Float[np.ndarray, "step 2"]:
        """How far it is from its place in the photo, from that time on."""
        return self.acting.pelvis.at(range(self.moment(time), self.moment(time) + steps))[0]

    def in_torsos(self, points: Float[np.ndarray, "row 2"], units: str, joint: int) -> Float[np.ndarray, "row 2"]:
        """As places for this joint, with the pelvis where the photo has it."""
        if units == "canvas":
            if not self.setting.from_canvas:
                raise InputError("With `extend`, the canvas depends on the motion. Give `canvas`, or other units.")
            points = self.setting.from_canvas(points)
        if units in FIXED_UNITS:
            return self.actor.to_pose(points, np.array([joint]))
        return self.pose[joint if units == "offset" else 0] + points

    def _wanted(self, effector: int, course: _Course, steps: slice) -> Float[np.ndarray, "frame 2"]:
        points = course.curve((np.arange(steps.start, steps.stop) - course.first) / CONTROL_HZ)
        places = self.in_torsos(points, course.units, int(self.body.effector_index[effector]))
        return places - self.pelvis(steps.start / CONTROL_HZ, len(places)) if course.units in FIXED_UNITS else places

    def _write_until(self, end: int) -> None:
        for effector, course in self._courses.items():
            if course.written < end:
                steps, course.written = slice(course.written, end), end
                self._targets[steps, effector] = self._wanted(effector, course, steps)
                wanted = np.tile(course.beside, (end - steps.start, 1, 1))
                wanted[:, effector] = self._targets[steps, effector]
                self._path[steps, effector] = self.within_reach(wanted, course.held)[:, effector]

    def steered(self, time: float) -> list[str]:
        self._write_until(self._step(time) + 1)
        given = ~np.isnan(self._targets[self._step(time), :, 0])
        return [name for name, steered in zip(self.body.effectors, given, strict=True) if steered]

    def reach(
        self,
        start: Float[np.ndarray, "effector 2"],
        end: Float[np.ndarray, "effector 2"],
        seconds: np.ndarray,
        pace: Pace = USUAL_PACE,
    ) -> Float[np.ndarray, "frame effector 2"]:
        pose = self.pose.copy()
        pose[self.body.effector_index] = start
        return reach_paths(self.body, self.scales, pose, end, seconds, pace)

    def within_reach(
        self, path: Float[np.ndarray, "frame effector 2"], held: bool = False
    ) -> Float[np.ndarray, "frame effector 2"]:
        return within_reach(self.body, self.scales, self.pose, path, held)

    def steer(
        self, time: float, curves: Mapping[str, Curve], units: str, known: bool = True, pace: Pace | None = None
    ) -> None:
        """From `time` on, these keypoints follow their curves. With a `pace`, each is one place to reach and hold."""
        first, held, pace = self._step(time), pace is not None, pace or USUAL_PACE
        steps = slice(first, min(first + math.ceil(max(pace[1], _HANDOVER_SECONDS) * CONTROL_HZ) + 1, len(self._path)))
        self._write_until(steps.stop)
        old, seconds = self._path[steps], np.arange(steps.stop - first) / CONTROL_HZ
        chosen, wanted = [n for n, name in enumerate(self.body.effectors) if name in curves], old.copy()
        for effector in chosen:
            curve = curves[self.body.effectors[effector]]
            self._courses[effector] = _Course(curve, units, first, steps.stop, held, beside=wanted[-1])
            wanted[:, effector] = self._wanted(effector, self._courses[effector], steps)
            self.resting.pop(effector, None)
        for side in {0, 1}.intersection(chosen):
            self.acting.hands[side].set(self.moment(time), None)
        near = self.within_reach(wanted, held)
        approach = self.reach(old[0], near[0], np.append(seconds, pace[1]), pace)
        detours = (
            approach[:-1] - approach[-1] + (old - old[0]) * minimum_jerk(1 - seconds / _HANDOVER_SECONDS)[:, None, None]
        )
        self._path[steps, chosen], self._targets[steps, chosen] = (near + detours)[:, chosen], wanted[:, chosen]
        self.known[first:], self._loose[first:, chosen] = known, False
        for number, name in enumerate(self.posture):
            is_limb = number < len(self.limbs)
            if name in curves or (number in chosen if is_limb else {0, 1}.intersection(chosen)):
                lag = _ELBOW_SHARE * detours[:, number] if number in chosen else None
                goal = self._posture_goal(time, name, curves[name], units, lag) if name in curves else None
                self.posture[name].set(self.moment(time), goal)

    def _posture_goal(self, time: float, name: str, curve: Curve, units: str, lag: np.ndarray | None) -> Curve:
        """At first it is behind by `lag`, step by step; or without that, it comes from the photo's pose."""
        joint = self.body.joints.index(name)

        def goal(seconds: np.ndarray) -> np.ndarray:
            away = self.in_torsos(curve(seconds), units, joint) - self.pose[joint]
            away -= self.pelvis(time + seconds[0], len(seconds)) * (units in FIXED_UNITS)
            away *= _FURTHEST_POSTURE / np.linalg.norm(away, axis=1, keepdims=True).clip(_FURTHEST_POSTURE)
            if lag is None:
                return self.pose[joint] + away * minimum_jerk(seconds / LONGEST_REACH_SECONDS)[:, None]
            return self.pose[joint] + away + lag[np.round(seconds * CONTROL_HZ).astype(int).clip(max=len(lag) - 1)]

        return goal

    def let_go(self, time: float) -> None:
        """Wrists that have come to rest hang from their shoulders again."""
        for wrist in (wrist for wrist, since in self.resting.items() if since <= time):
            self._loose[self._step(time) :, wrist] = True
            list(self.posture.values())[wrist].set(self.moment(time), None)

    def glance(self, time: float, effectors: Container[str]) -> None:
        """Towards where those of them that are wrists have just been sent."""
        if wrists := [side for side in (0, 1) if self.body.effectors[side] in effectors]:
            self.acting.glance(
                self.moment(time), self._targets[self._step(time), wrists].mean(axis=0) + self.pelvis(time)[0]
            )

    def shift(self) -> None:
        """Drop the first step, and hold the last one longer, so that a short plan can go on for ever."""
        for rows in (self.path, self.targets, self.known, self.load.forces, self.load.torques):
            np.asarray(rows)[:-1] = rows[1:]
        self._first += 1

    def cues(self) -> Cue:
        steps, steered = (
            range(self._first, self._first + len(self.noise)),
            ~np.isnan(self.targets[..., 0]) & ~self._loose,
        )
        posture = np.stack([goals.at(steps)[0] for goals in self.posture.values()], axis=1)
        goals = goals_along(self.path, steered | self.body.grounded, posture=posture)
        return Cue(goals.replace(known=self.known), self.load, self.noise, self.acting.cues(steps))
