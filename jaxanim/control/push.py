"""Pushes as arrays, and what they do to the joints."""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float
from numpy.typing import ArrayLike

from jaxanim.arrays import AnyArray
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.figure import Figure
from jaxanim.motion.kinematics import skeleton, torque_of_forces


class Load(struct.PyTreeNode):
    """What acts on the body from outside during one step, along the camera's axes."""

    forces: Float[AnyArray, "*batch joint 3"]
    """Newtons at each keypoint."""
    torques: Float[AnyArray, "*batch joint 3"]
    """N·m on the hinges at each keypoint."""

    @classmethod
    def none(cls, body: Body, *batch: int) -> "Load":
        return cls(*np.zeros((2, *batch, len(body.joints), 3), np.float32))

    def add_force(self, joint: int, force: ArrayLike, start: float, seconds: float) -> None:
        """In place, along the picture's axes, on a load that has a row for each step."""
        np.asarray(self.forces)[:, joint, :2] += self._during(force, start, seconds)

    def add_torque(self, joint: int, torque: ArrayLike, start: float, seconds: float) -> None:
        np.asarray(self.torques)[:, joint] += self._during(torque, start, seconds)

    def _during(self, size: ArrayLike, start: float, seconds: float) -> Float[np.ndarray, "step axis"]:
        return np.outer(overlap(np.arange(len(self.forces)), start, seconds), np.asarray(size))


def overlap(step: AnyArray, start: AnyArray | float, seconds: AnyArray | float) -> AnyArray:
    """The share of each control step that a push lasts, so that its impulse does not depend on when it starts."""
    return ((start + seconds) * CONTROL_HZ - step).clip(0, 1) - (start * CONTROL_HZ - step).clip(0, 1)


def joint_torque(body: Body, figure: Figure, angles: Float[AnyArray, "dof"], load: Load) -> Float[Array, "dof"]:
    _, axes = skeleton(body, figure.scales, angles)
    twists = figure.camera.to_body(load.torques)[body.parents[body.hinge_bones]]
    shoves = torque_of_forces(body, figure.scales, angles, figure.camera.to_body(load.forces))
    return shoves + jnp.sum(axes * twists, axis=-1)
