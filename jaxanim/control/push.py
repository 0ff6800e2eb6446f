"""Pushes as arrays, and what they do to the joints."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.figure import Figure
from jaxanim.motion.kinematics import skeleton, torque_of_forces

Vector: TypeAlias = Sequence[float] | np.ndarray


class Load(struct.PyTreeNode):
    """What acts on the body from outside during one step, along the camera's axes."""

    forces: Float[AnyArray, "*batch joint 3"]
    """Newtons at each keypoint."""
    torques: Float[AnyArray, "*batch joint 3"]
    """N·m on the hinges at each keypoint."""

    @classmethod
    def none(cls, body: Body, *batch: int) -> "Load":
        return cls(*np.zeros((2, *batch, len(body.joints), 3), np.float32))

    def add_force(self, joint: int, force: Vector, start: float, seconds: float) -> None:
        """In place, along the picture's axes, on a load that has a row for each step."""
        _add(np.asarray(self.forces)[:, joint, :2], force, start, seconds)

    def add_torque(self, joint: int, torque: Vector, start: float, seconds: float) -> None:
        _add(np.asarray(self.torques)[:, joint], torque, start, seconds)


def _add(rows: Float[np.ndarray, "step axis"], size: Vector, start: float, seconds: float) -> None:
    steps = np.arange(math.floor(start * CONTROL_HZ), min(math.ceil((start + seconds) * CONTROL_HZ), len(rows)))
    rows[steps] += np.outer(overlap(steps, start, seconds), np.asarray(size))


def overlap(step: AnyArray, start: AnyArray | float, seconds: AnyArray | float) -> AnyArray:
    """The share of each control step that a push lasts, so that its impulse does not depend on when it starts."""
    return ((start + seconds) * CONTROL_HZ - step).clip(0, 1) - (start * CONTROL_HZ - step).clip(0, 1)


def joint_torque(body: Body, figure: Figure, angles: Float[AnyArray, "dof"], load: Load) -> Float[Array, "dof"]:
    _, axes = skeleton(body, figure.scales, angles)
    twists = figure.camera.to_body(load.torques)[body.parents[body.hinge_bones]]
    shoves = torque_of_forces(body, figure.scales, angles, figure.camera.to_body(load.forces))
    return shoves + jnp.sum(axes * twists, axis=-1)
