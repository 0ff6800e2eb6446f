"""Targets and loads for every control step, as moves write them and Algorithm 1 reads them."""

import math
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxanim.arrays import minimum_jerk
from jaxanim.control.advance import Cue
from jaxanim.control.goal import goals_along, limb_lengths, within_reach
from jaxanim.control.paths import LONGEST_REACH_SECONDS, reach_paths
from jaxanim.control.push import Load
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.rig.actor import Actor
from jaxanim.scene.acting import ActingPlan

_HANDOVER_SECONDS = 0.3
"""A limb that is taken over while it moves loses its old speed in this time."""
_APPROACH_STEPS = math.ceil(LONGEST_REACH_SECONDS * CONTROL_HZ) + 1
"""After these, a limb's path no longer depends on where it was taken over."""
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


class Plan:
    """At first, hands are at ease and feet are planted."""

    def __init__(
        self, body: Body, actor: Actor, photo_width: int, steps: int, acting: ActingPlan, first: int = 0
    ) -> None:
        """`first` is the video's step at which it starts."""
        self.acting, self._first = acting, first
        self.body, self.actor, self.photo_width = body, actor, photo_width
        self.pose, self.scales = np.asarray(actor.portrait.pose, float), np.asarray(actor.portrait.figure.scales)
        self.limbs = limb_lengths(body, self.scales)
        self._path = np.tile(self.pose[body.effector_index], (steps, 1, 1))
        self._targets, self._courses = np.full_like(self._path, np.nan), dict[int, _Course]()
        self.known, self.load = np.ones(steps, bool), Load.none(body, steps)
        self.noise = np.zeros((steps, body.dof), np.float32)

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

    def _wanted(self, effector: int, course: _Course, steps: slice) -> Float[np.ndarray, "frame 2"]:
        joint = self.body.effector_index[effector : effector + 1]
        points = course.curve((np.arange(steps.start, steps.stop) - course.first) / CONTROL_HZ)
        if course.units == "pixels":
            return self.actor.to_pose(points, joint)
        return self.pose[joint if course.units == "offset" else [0]] + points

    def _write_until(self, end: int) -> None:
        for effector, course in self._courses.items():
            if course.written < end:
                steps, course.written = slice(course.written, end), end
                self._targets[steps, effector] = self._wanted(effector, course, steps)
                self._path[steps, effector] = self.within_reach(self._targets[steps])[:, effector]

    def steered(self, time: float) -> list[str]:
        self._write_until(self._step(time) + 1)
        given = ~np.isnan(self._targets[self._step(time), :, 0])
        return [name for name, steered in zip(self.body.effectors, given, strict=True) if steered]

    def reach(
        self, start: Float[np.ndarray, "effector 2"], end: Float[np.ndarray, "effector 2"], seconds: np.ndarray
    ) -> Float[np.ndarray, "frame effector 2"]:
        pose = self.pose.copy()
        pose[self.body.effector_index] = start
        return reach_paths(self.body, self.scales, pose, end, seconds)

    def within_reach(self, path: Float[np.ndarray, "frame effector 2"]) -> Float[np.ndarray, "frame effector 2"]:
        return within_reach(self.body, self.scales, self.pose, path)

    def steer(self, time: float, curves: Mapping[str, Curve], units: str, known: bool = True) -> None:
        """From `time` on, these effectors follow their curves."""
        first = self._step(time)
        steps = slice(first, min(first + _APPROACH_STEPS, len(self._path)))
        self._write_until(steps.stop)
        old, seconds = self._path[steps], np.arange(steps.stop - first) / CONTROL_HZ
        chosen, wanted = [self.body.effectors.index(name) for name in curves], old.copy()
        for effector, curve in zip(chosen, curves.values(), strict=True):
            self._courses[effector] = _Course(curve, units, first, steps.stop)
            wanted[:, effector] = self._wanted(effector, self._courses[effector], steps)
        for side in {0, 1}.intersection(chosen):
            self.acting.hands[side].set(self.moment(time), None)
        approach = self.reach(old[0], wanted[0], seconds.clip(max=LONGEST_REACH_SECONDS))
        approach -= self.reach(old[0], wanted[0], np.array([LONGEST_REACH_SECONDS]))
        momentum = (old - old[0]) * minimum_jerk(1 - seconds / _HANDOVER_SECONDS)[:, None, None]
        self._path[steps, chosen] = (self.within_reach(wanted) + approach + momentum)[:, chosen]
        self._targets[steps, chosen], self.known[first:] = wanted[:, chosen], known

    def glance(self, time: float, effectors: Container[str]) -> None:
        """Towards where those of them that are wrists have just been sent."""
        if wrists := [side for side in (0, 1) if self.body.effectors[side] in effectors]:
            self.acting.glance(self.moment(time), self._targets[self._step(time), wrists].mean(axis=0))

    def shift(self) -> None:
        """Drop the first step, and hold the last one longer, so that a short plan can go on for ever."""
        for rows in (self.path, self.targets, self.known, self.load.forces, self.load.torques):
            np.asarray(rows)[:-1] = rows[1:]
        self._first += 1

    def cues(self) -> Cue:
        goals = goals_along(self.path, ~np.isnan(self.targets[..., 0]) | self.body.grounded)
        return Cue(
            goals.replace(known=self.known),
            self.load,
            self.noise,
            self.acting.cues(range(self._first, self._first + len(self.noise))),
        )
