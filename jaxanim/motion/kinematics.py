"""Joint angles to keypoints, and forces back to joint torques. For one character; the caller vmaps."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, sincos
from jaxanim.motion.body import GRAVITY, TORSO_METRES, Body

Frame = list[AnyArray]
"""A rotation as its three columns: turning it then needs no matrix product, which is slow at this size."""


def _turned(frame: Frame, axis: int, sine: AnyArray | float, cosine: AnyArray | float) -> Frame:
    first, second = (axis + 1) % 3, (axis + 2) % 3
    turned = list(frame)
    turned[first] = cosine * frame[first] + sine * frame[second]
    turned[second] = cosine * frame[second] - sine * frame[first]
    return turned


@partial(jax.jit, static_argnums=0)
def skeleton(
    body: Body, scales: Float[AnyArray, "bone"], angles: Float[AnyArray, "dof"]
) -> tuple[Float[Array, "joint 3"], Float[Array, "dof 3"]]:
    """The keypoints, and each hinge's axis, in the body's frame."""
    sines, cosines = sincos(angles * body.of_hinges("sign"))
    frames: list[Frame] = [list(np.eye(3, dtype=np.float32))]
    points: list[Array] = [jnp.zeros(3)]
    axes: list[AnyArray] = []
    for index, (bone, parent) in enumerate(zip(body.bones, body.parents, strict=True)):
        frame, sine, cosine = frames[parent], float(np.sin(bone.turn)), float(np.cos(bone.turn))
        if bone.turn:
            frame = _turned(frame, 1, sine, cosine)
        for hinge in bone.hinges:
            frame = _turned(frame, hinge.index, sines[len(axes)], cosines[len(axes)])
            axes.append(hinge.sign * frame[hinge.index])
        if bone.turn:
            frame = _turned(frame, 1, -sine, cosine)
        frames.append(frame)
        parts = [(scales[index] * size) * frame[axis] for axis, size in enumerate(bone.offset) if size]
        points.append(sum(parts, points[parent]))
    return jnp.stack(points), jnp.stack(axes)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def keypoints(body: Body, scales: Float[AnyArray, "bone"], angles: Float[AnyArray, "dof"]) -> Array:
    """Forward kinematics: [joint, 3], in torso lengths. `scales` are the person's bone lengths over the table's."""
    return skeleton(body, scales, angles)[0]


@keypoints.defjvp
def _keypoint_velocities(
    body: Body, primals: tuple[AnyArray, AnyArray], tangents: tuple[AnyArray, AnyArray]
) -> tuple[Array, Array]:
    # The geometric Jacobian: a few products, where autodiff would unroll every hinge and compile for seconds.
    (scales, angles), (growth, rates) = primals, tangents
    points, axes = skeleton(body, scales, angles)
    bones = points[1:] - points[body.parents]
    chains = body.chains.astype(np.float32)
    spins = jnp.matmul(chains[1:, body.hinge_bones], axes * rates[:, None], precision="highest")
    motions = jnp.cross(spins, bones) + bones * (growth / scales)[:, None]
    return points, jnp.matmul(chains, motions, precision="highest")


def torque_of_forces(
    body: Body,
    scales: Float[AnyArray, "bone"],
    angles: Float[AnyArray, "dof"],
    forces: Float[AnyArray, "joint 3"],
) -> Float[Array, "dof"]:
    """The joint torques (N·m) that act as forces (N) at the keypoints do: the Jacobian's transpose."""
    return jax.grad(lambda angles: TORSO_METRES * jnp.sum(forces * keypoints(body, scales, angles)))(angles)


def holding_torque(body: Body, scales: Float[AnyArray, "bone"], angles: Float[AnyArray, "dof"]) -> Float[Array, "dof"]:
    """What keeps the body still against gravity and its own tone."""
    masses, centres = body.of_bones("mass"), body.of_bones("centre")
    weights = np.zeros((len(body.joints), 3), np.float32)
    weights[1:, 1] = GRAVITY * masses * centres
    np.add.at(weights[:, 1], body.parents, GRAVITY * masses * (1 - centres))
    return body.of_hinges("stiffness") * angles - torque_of_forces(body, scales, angles, weights)


@partial(jax.jit, static_argnums=0)
def keypoints_of_motion(
    body: Body, scales: Float[AnyArray, "person bone"], angles: Float[AnyArray, "person time dof"]
) -> Float[Array, "person time joint 3"]:
    return jax.vmap(jax.vmap(partial(keypoints, body), (None, 0)))(scales, angles)
