"""One person's motion in a scene. Nothing here is drawn."""

import math
from collections.abc import Iterator
from functools import cached_property

import jax
import numpy as np
from jaxtyping import Float

from jaxanim.algorithm import Models, Motion
from jaxanim.arrays import AnyArray, interpolate, singles, take
from jaxanim.control.character import Character
from jaxanim.control.goal import WINDOW
from jaxanim.motion.body import CONTROL_HZ
from jaxanim.picture.rig import Pose
from jaxanim.rig.actor import Actor
from jaxanim.rig.person import Person
from jaxanim.runtime.sharding import Sharding
from jaxanim.scene.acting import ActingPlan
from jaxanim.scene.plan import Plan, Setting
from jaxanim.scene.scene import Routine, Scene
from jaxanim.video.chunks import STEPS, move_chunks

_BLOCK = 1024
"""Frames whose poses are worked on at a time, so that a long video needs few copies of them."""


class Performance:
    def __init__(
        self,
        person: Person,
        fitted: tuple[Actor, Character],
        scene: Scene,
        routine: Routine,
        setting: Setting,
        times: Float[np.ndarray, "frame"],
        models: Models,
        sharding: Sharding,
    ) -> None:
        self.person, (self.actor, self.start), self._models, self._sharding = person, fitted, models, sharding
        self._body, self.steps = models.dynamics.body, (times * CONTROL_HZ).round(6)
        count = STEPS * math.ceil((self.steps[-1] + 2) / STEPS)
        acting = ActingPlan(person.cutout(self._body).holds, None if scene.options.still else setting.seed)
        self._plan = Plan(self._body, self.actor, setting, count + int(WINDOW[-1]) + 1, acting)
        scene.write(routine, self._plan, float(times[-1]))
        self.cues = take(self._plan.cues(), slice(count))
        self._ends = np.full((len(times), len(self._body.effectors), 2), np.nan)

    def blocks(self) -> Iterator[slice]:
        return (slice(first, first + _BLOCK) for first in range(0, len(self.steps), _BLOCK))

    def _at_frames(self, values: Float[AnyArray, "step ..."]) -> Float[np.ndarray, "frame ..."]:
        rows = np.empty((len(self.steps), *values.shape[1:]))
        for block in self.blocks():
            rows[block] = interpolate(values, self.steps[block])
        return rows

    def _placed(self, path: Float[np.ndarray, "step effector 2"]) -> Float[np.ndarray, "step effector 2"]:
        return path + self._plan.pelvis(0, len(path))[:, None]

    @cached_property
    def _motion(self) -> Motion:
        """At each control step."""
        return move_chunks(self._models, self.actor, self.start, self.cues, self._sharding)

    @property
    def poses(self) -> Float[np.ndarray, "frame joint 2"]:
        """In the photo's pixels."""
        return self._at_frames(self.actor.to_pixels(self._motion.pose.astype(float)))

    @property
    def depths(self) -> Float[np.ndarray, "frame joint"]:
        """Torso lengths behind the pelvis."""
        return self._at_frames(self._motion.depth)

    @property
    def hands(self) -> Float[np.ndarray, "frame 2 21 3"]:
        """The left and the right, in the photo's pixels, with depth from the wrist."""
        wrists = np.pad(self.poses[:, self._body.effector_index[:2], None], [(0, 0)] * 3 + [(0, 1)])
        return wrists + self.torso * self._at_frames(self._motion.expression.hands)

    def frame_poses(self, frames: slice = np.s_[:]) -> Pose:
        """All that is drawn, in the photo's pixels."""
        motion = jax.tree.map(lambda values: singles(interpolate(values, self.steps[frames])), self._motion)
        return Pose(singles(self.actor.to_pixels(motion.pose)), motion.depth, motion.expression)

    @property
    def torques(self) -> Float[np.ndarray, "frame dof"]:
        """The motors', in N·m, without pushes."""
        return self._at_frames(self._motion.torque)

    @property
    def targets(self) -> Float[np.ndarray, "frame effector 2"]:
        """In the photo's pixels; NaN for a wrist with no goal."""
        return np.asarray(
            self.actor.to_pixels(self._at_frames(self._placed(self._plan.targets)), self._body.effector_index)
        )

    def note(self, frame: int, motion: Motion) -> None:
        """Of a frame that was drawn, so that a report on the video need not move the person again."""
        self._ends[frame] = motion.pose[self._body.effector_index]

    def _effectors(self) -> Float[np.ndarray, "frame effector 2"]:
        if np.isnan(self._ends).any():
            self._ends = self._at_frames(self._motion.pose[:, self._body.effector_index])
        return self._ends

    @property
    def effectors(self) -> Float[np.ndarray, "frame effector 2"]:
        """The wrists and any ankles, in the photo's pixels."""
        return np.asarray(self.actor.to_pixels(self._effectors(), self._body.effector_index))

    @property
    def shortfall(self) -> dict[str, float]:
        """How far each wrist with a goal ends from its target, in the photo's pixels."""
        gaps = np.linalg.norm(self.effectors[-1] - self.targets[-1], axis=-1)
        return {name: float(gap) for name, gap in zip(self._body.effectors, gaps, strict=True) if not np.isnan(gap)}

    @property
    def tracking_error(self) -> float | None:
        """The mean distance of steered wrists and ankles from their paths, approaches included, in torso lengths."""
        steered = ~np.isnan(self.targets[..., 0])
        gaps = self._effectors() - self._at_frames(self._placed(self._plan.path))
        return float(np.linalg.norm(gaps, axis=-1)[steered].mean()) if steered.any() else None

    @property
    def torso(self) -> float:
        """The person's torso length, in the photo's pixels."""
        return float(self.actor.torso)

    @property
    def travel(self) -> Float[np.ndarray, "2 2"]:
        """The least and the most that the pelvis is sent from its place, in the photo's pixels."""
        moves = self.torso * self._plan.pelvis(0, len(self.cues.noise))
        return np.stack([moves.min(axis=0, initial=0), moves.max(axis=0, initial=0)])
