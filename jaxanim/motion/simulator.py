"""The true body, in MuJoCo's C engine: its model, and many copies stepped on threads."""

import copy
from functools import cache, lru_cache

import jax
import mujoco
import numpy as np
from flax import struct
from jaxtyping import Float
from mujoco import rollout
from scipy.spatial.transform import Rotation

from jaxanim.arrays import AnyArray
from jaxanim.motion.bias import Bias
from jaxanim.motion.body import CONTROL_HZ, GRAVITY, TORSO_METRES, Body, Bone
from jaxanim.motion.figure import Figure, State, at_rest, moved
from jaxanim.runtime.devices import cores

SUBSTEPS = 4
ARMATURE = 0.02
"""kg·m² on every hinge, so that twisting a straight arm has some inertia."""


def proportions(body: Body, scales: Float[AnyArray, "bone"]) -> dict[str, Float[AnyArray, "bone 3"]]:
    """The fields of a MuJoCo model that depend on bone lengths, for NumPy or JAX. Each bone is a cylinder."""
    offsets = scales[:, None] * (TORSO_METRES * body.of_bones("offset"))
    radii = TORSO_METRES * body.of_bones("radius")[:, None]
    along = body.of_bones("offset") != 0
    across = ((offsets**2).sum(axis=1, keepdims=True) + 3 * radii**2) / 12
    return {
        "body_pos": offsets[body.parents - 1] * (body.parents > 0)[:, None],
        "body_ipos": offsets * body.of_bones("centre")[:, None],
        "body_inertia": body.of_bones("mass")[:, None] * (across * ~along + along * radii**2 / 2),
    }


def mjcf(body: Body) -> str:
    """One MuJoCo body for each bone, in the table's order, with a motor on each hinge that takes N·m."""
    fields = proportions(body, np.ones(len(body.bones)))

    def numbers(values: AnyArray) -> str:
        return " ".join(f"{value:.7g}" for value in values)

    def element(index: int, bone: Bone) -> str:
        axes = Rotation.from_rotvec([0, bone.turn, 0]).as_matrix().T
        hinges = "".join(
            f'<joint name="{bone.parent}_{hinge.name}" axis="{numbers(hinge.sign * axes[hinge.index])}" '
            f'damping="{hinge.damping}" stiffness="{hinge.stiffness}"/>'
            for hinge in bone.hinges
        )
        return (
            f'<body name="{bone.tip}" pos="{numbers(fields["body_pos"][index])}">{hinges}'
            f'<inertial pos="{numbers(fields["body_ipos"][index])}" mass="{bone.mass}" '
            f'diaginertia="{numbers(fields["body_inertia"][index])}"/>{children(bone.tip)}</body>'
        )

    def children(joint: str) -> str:
        return "".join(element(index, bone) for index, bone in enumerate(body.bones) if bone.parent == joint)

    motors = "".join(f'<motor joint="{name}"/>' for name in body.hinge_names)
    return (
        f'<mujoco model="{body.name}"><option timestep="{1 / (CONTROL_HZ * SUBSTEPS)}" gravity="0 {GRAVITY} 0" '
        'integrator="implicitfast"><flag contact="disable" constraint="disable"/></option>'
        f'<default><joint type="hinge" limited="false" armature="{ARMATURE}"/></default>'
        f"<worldbody>{children('pelvis')}</worldbody><actuator>{motors}</actuator></mujoco>"
    )


@cache
def standard_model(body: Body) -> mujoco.MjModel:
    return mujoco.MjModel.from_xml_string(mjcf(body))


class BatchSimulator:
    """Many people, each with their own bone lengths."""

    def __init__(self, body: Body, scales: Float[np.ndarray, "person bone"]) -> None:
        self.models = [copy.copy(standard_model(body)) for _ in scales]
        for model, lengths in zip(self.models, scales, strict=True):
            for name, values in proportions(body, lengths).items():
                getattr(model, name)[1:] = values
        self.threads = [mujoco.MjData(standard_model(body)) for _ in range(cores())]

    def roll(
        self,
        angles: Float[np.ndarray, "person dof"],
        velocity: Float[np.ndarray, "person dof"],
        torques: Float[np.ndarray, "person time dof"],
    ) -> tuple[Float[np.ndarray, "person time dof"], Float[np.ndarray, "person time dof"]]:
        """Angles and velocities after each control step."""
        start = np.concatenate([np.zeros((len(angles), 1)), angles, velocity], axis=1)
        states, _ = rollout.rollout(self.models, self.threads, start, np.repeat(torques, SUBSTEPS, axis=1))
        angles, velocity = np.split(states[:, SUBSTEPS - 1 :: SUBSTEPS, 1:], 2, axis=-1)
        return angles, velocity

    def torque_towards(
        self,
        angles: Float[np.ndarray, "person dof"],
        velocity: Float[np.ndarray, "person dof"],
        wanted: Float[np.ndarray, "person 3 dof"],
    ) -> Float[np.ndarray, "person dof"]:
        """Inverse dynamics with feedback, given the wanted angles now, one step on and two steps on."""
        now, soon, later = wanted.transpose(1, 0, 2)
        # Where the body would be after this step if it gained speed evenly; the next step closes part of the gap.
        planned = (later - now) * CONTROL_HZ / 2
        gap = soon - angles - (velocity + planned) / (2 * CONTROL_HZ)
        change = planned + 0.6 * CONTROL_HZ * gap - velocity
        midway = zip(angles + velocity / (2 * CONTROL_HZ), velocity + change / 2, change * CONTROL_HZ, strict=True)
        torques, data = np.empty(angles.shape), self.threads[0]
        for person, (model, motion) in enumerate(zip(self.models, midway, strict=True)):
            data.qpos[:], data.qvel[:], data.qacc[:] = motion
            mujoco.mj_inverse(model, data)
            torques[person] = data.qfrc_inverse
        return torques


@lru_cache(maxsize=2)
def _batch_simulator(body: Body, scales: bytes) -> BatchSimulator:
    return BatchSimulator(body, np.frombuffer(scales, np.float32).reshape(-1, len(body.bones)))


class Simulator(struct.PyTreeNode):
    """The C engine as `Dynamics`, through a callback. Unlike MJX it has nothing to compile, and no gradients."""

    body: Body = struct.field(pytree_node=False)
    bias: Bias | None = None
    """With one, its 2D keypoints are as a detector finds them."""

    def _detected(self, state: State) -> State:
        return state.replace(pose=self.bias(state.pose)) if self.bias else state

    def start(self, figure: Figure, angles: Float[AnyArray, "dof"]) -> State:
        return self._detected(at_rest(self.body, figure, angles))

    def step(self, figure: Figure, state: State, torque: Float[AnyArray, "dof"]) -> State:
        def roll(*arrays: AnyArray) -> list[np.ndarray]:
            scales, angles, velocity, torque = (np.asarray(part).reshape(-1, part.shape[-1]) for part in arrays)
            after = _batch_simulator(self.body, scales.tobytes()).roll(angles, velocity, torque[:, None])
            return [part.reshape(arrays[1].shape).astype(np.float32) for part in after]

        now = [state.memory.angles, state.memory.velocity]
        after = jax.pure_callback(roll, now, figure.scales, *now, torque, vmap_method="broadcast_all")
        after = self._detected(moved(self.body, figure, state, *after))
        return after.replace(change=after.pose - state.pose)
