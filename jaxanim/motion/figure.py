"""One person as one camera sees them, and the state that dynamics advance."""

from typing import Protocol, runtime_checkable

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, sincos
from jaxanim.motion.body import Body
from jaxanim.motion.kinematics import keypoints


class Camera(struct.PyTreeNode):
    """A pinhole camera that looks at the pelvis. Its axes: x right, y down, z into the picture."""

    yaw: Float[AnyArray, "*batch"]
    """Radians from frontal; positive brings the person's left side nearer."""
    pitch: Float[AnyArray, "*batch"]
    """Radians; positive looks down on the person."""
    nearness: Float[AnyArray, "*batch"]
    """One over the distance in torso lengths; zero is orthographic."""

    def view(self, vectors: Float[AnyArray, "joint 3"]) -> Float[Array, "joint 3"]:
        """From the body's frame to the camera's."""
        (sin_yaw, cos_yaw), (sin_pitch, cos_pitch) = sincos(self.yaw), sincos(self.pitch)
        x, y, z = vectors[:, 0], vectors[:, 1], vectors[:, 2]
        x, z = cos_yaw * x + sin_yaw * z, cos_yaw * z - sin_yaw * x
        return jnp.stack([x, cos_pitch * y - sin_pitch * z, cos_pitch * z + sin_pitch * y], axis=-1)

    def to_body(self, vectors: Float[AnyArray, "joint 3"]) -> Float[Array, "joint 3"]:
        return jnp.sum(vectors[:, None] * self.view(jnp.eye(3))[None], axis=-1)

    def project(self, points: Float[AnyArray, "joint 3"]) -> Float[Array, "joint 2"]:
        seen = self.view(points)
        return seen[:, :2] / (1 + self.nearness * seen[:, 2:])


class Figure(struct.PyTreeNode):
    """What stays the same through a clip."""

    scales: Float[AnyArray, "*batch bone"]
    """The person's bone lengths over those in the body's table."""
    camera: Camera


class Memory(struct.PyTreeNode):
    """What a dynamics model carries from step to step. The policy never sees it."""

    angles: Float[AnyArray, "*batch dof"]
    velocity: Float[AnyArray, "*batch dof"]
    """rad/s."""
    points: Float[AnyArray, "*batch joint 3"]
    """The keypoints of `angles`, in the body's frame."""
    hidden: Float[AnyArray, "*batch 2 width"] | None = None
    """The LSTM cell of the plain 2D model, which leaves the fields above as they started."""


class State(struct.PyTreeNode):
    pose: Float[AnyArray, "*batch joint 2"]
    """Torso lengths from the pelvis; x right, y down."""
    change: Float[AnyArray, "*batch joint 2"]
    """Since the previous step."""
    memory: Memory


@runtime_checkable
class Dynamics(Protocol):
    """The simulator or a learned model. Both are pytrees, so they pass through `jit` as arguments."""

    @property
    def body(self) -> Body: ...

    def start(self, figure: Figure, angles: Float[AnyArray, "dof"]) -> State:
        """At rest in this pose."""

    def step(self, figure: Figure, state: State, torque: Float[AnyArray, "dof"]) -> State:
        """One control step later, under these joint torques in N·m."""


def at_rest(body: Body, figure: Figure, angles: Float[AnyArray, "dof"]) -> State:
    points = keypoints(body, figure.scales, angles)
    pose = figure.camera.project(points)
    return State(pose, jnp.zeros_like(pose), Memory(angles, jnp.zeros_like(angles), points))


@jax.jit
def film(camera: Camera, points: Float[AnyArray, "person time joint 3"]) -> Float[Array, "person time joint 2"]:
    """Each person's motion through their own camera."""
    return jax.vmap(jax.vmap(Camera.project, (None, 0)))(camera, points)


def rollout(dynamics: Dynamics, figure: Figure, start: State, torques: Float[AnyArray, "time dof"]) -> State:
    """The state after each torque, with no feedback."""

    def advance(state: State, torque: Array) -> tuple[State, State]:
        state = dynamics.step(figure, state, torque)
        return state, state

    return jax.lax.scan(advance, start, jnp.asarray(torques))[1]


def moved(
    body: Body, figure: Figure, state: State, angles: Float[AnyArray, "dof"], velocity: Float[AnyArray, "dof"]
) -> State:
    """The state that follows `state`, given where a simulator took the joints."""
    still = at_rest(body, figure, angles)
    return State(still.pose, still.pose - state.pose, still.memory.replace(velocity=velocity))
