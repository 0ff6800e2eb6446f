"""Targets and loads for every control step, as moves write them and Algorithm 1 reads them."""

from collections.abc import Callable, Mapping

import numpy as np
from jaxtyping import Float

from jaxanim.arrays import minimum_jerk
from jaxanim.control.advance import Cue
from jaxanim.control.goal import goals_along, limb_lengths, within_reach
from jaxanim.control.paths import LONGEST_REACH_SECONDS, reach_paths
from jaxanim.control.push import Load
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.rig.actor import Actor

_HANDOVER_SECONDS = 0.3
"""A limb that is taken over while it moves loses its old speed in this time."""


class Plan:
    """At first, hands are at ease and feet are planted."""

    def __init__(self, body: Body, actor: Actor, photo_width: int, steps: int) -> None:
        self.body, self.actor, self.photo_width = body, actor, photo_width
        self.pose, self.scales = np.asarray(actor.portrait.pose, float), np.asarray(actor.portrait.figure.scales)
        self.limbs = limb_lengths(body, self.scales)
        self.path = np.tile(self.pose[body.effector_index], (steps, 1, 1))
        """What the policy is given, in torso lengths."""
        self.targets = np.full_like(self.path, np.nan)
        """What was asked for, before approaching it or drawing it within reach."""
        self.known, self.load = np.ones(steps, bool), Load.none(body, steps)
        self.noise = np.zeros((steps, body.dof), np.float32)

    def _step(self, time: float) -> int:
        return min(round(time * CONTROL_HZ), len(self.path) - 1)

    def steered(self, time: float) -> list[str]:
        given = ~np.isnan(self.targets[self._step(time), :, 0])
        return [name for name, steered in zip(self.body.effectors, given, strict=True) if steered]

    def reach(
        self, start: Float[np.ndarray, "effector 2"], end: Float[np.ndarray, "effector 2"], seconds: np.ndarray
    ) -> Float[np.ndarray, "frame effector 2"]:
        pose = self.pose.copy()
        pose[self.body.effector_index] = start
        return reach_paths(self.body, self.scales, pose, end, seconds)

    def within_reach(self, path: Float[np.ndarray, "frame effector 2"]) -> Float[np.ndarray, "frame effector 2"]:
        return within_reach(self.body, self.scales, self.pose, path)

    def steer(
        self, time: float, curves: Mapping[str, Callable[[np.ndarray], np.ndarray]], units: str, known: bool = True
    ) -> None:
        """From `time` on, these effectors follow their curves, each of which gives points for seconds since then."""
        first = self._step(time)
        old, seconds = self.path[first:], np.arange(len(self.path) - first) / CONTROL_HZ
        chosen, wanted = [self.body.effectors.index(name) for name in curves], old.copy()
        for number, curve in zip(chosen, curves.values(), strict=True):
            joint, points = self.body.effector_index[number : number + 1], curve(seconds)
            origin = self.pose[joint if units == "offset" else [0]]
            wanted[:, number] = self.actor.to_pose(points, joint) if units == "pixels" else origin + points
        approach = self.reach(old[0], wanted[0], seconds.clip(max=LONGEST_REACH_SECONDS))
        approach -= self.reach(old[0], wanted[0], np.array([LONGEST_REACH_SECONDS]))
        momentum = (old - old[0]) * minimum_jerk(1 - seconds / _HANDOVER_SECONDS)[:, None, None]
        self.path[first:, chosen] = (self.within_reach(wanted) + approach + momentum)[:, chosen]
        self.targets[first:, chosen], self.known[first:] = wanted[:, chosen], known

    def shift(self) -> None:
        """Drop the first step, and hold the last one longer, so that a short plan can go on for ever."""
        for rows in (self.path, self.targets, self.known, self.load.forces, self.load.torques):
            np.asarray(rows)[:-1] = rows[1:]

    def cues(self) -> Cue:
        goals = goals_along(self.path, ~np.isnan(self.targets[..., 0]) | self.body.grounded)
        return Cue(goals.replace(known=self.known), self.load, self.noise)
