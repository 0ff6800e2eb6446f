"""Reward terms. Each takes one transition and returns a scalar; the environment weighs and sums them."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, dot, length
from jaxanim.control.goal import NOW, Goal
from jaxanim.control.policy import ACTION_SCALE, Character
from jaxanim.motion import posture
from jaxanim.motion.body import Body
from jaxanim.motion.figure import Figure

_FLOOR = 0.004
"""Distances are rounded off below this many torso lengths, so that gradients do not chatter around zero."""


class Transition(struct.PyTreeNode):
    body: Body = struct.field(pytree_node=False)
    figure: Figure
    before: Character
    action: Float[AnyArray, "dof"]
    """As the policy gave it, before the motors' limits."""
    after: Character
    goal: Goal
    reference: Float[AnyArray, "joint 3"]
    """A person's keypoints at this moment, in the body's frame."""
    fidelity: Float[AnyArray, ""]
    """How much that pose matters: more when holding still, little when a target is out of reach."""


Term = Callable[[Transition], Float[Array, ""]]


def _sum(values: Float[AnyArray, "few"], weight: float = 1) -> Float[Array, ""]:
    """As a matrix product: on a CPU, XLA's own reduction over so few values is ten times slower."""
    return jnp.dot(values, np.full(len(values), weight, np.float32))


def _mean(values: Float[Array, "few"]) -> Float[Array, ""]:
    return _sum(values, 1 / len(values))


def task(step: Transition) -> Float[Array, ""]:
    """Minus the distance of the active effectors from their targets."""
    gaps = step.after.state.pose[step.body.effector_index] - step.goal.targets[NOW]
    return -_mean(length(gaps, _FLOOR) * step.goal.active)


def upright(step: Transition) -> Float[Array, ""]:
    """Minus the squared 2D distance of the neck and head from the reference's."""
    joints = step.body.index("neck", "head")
    gaps = step.after.state.pose[joints] - step.figure.camera.project(step.reference[joints])
    return -_mean(dot(gaps, gaps))


def control(step: Transition) -> Float[Array, ""]:
    """Minus the squared torques, as shares of the motors' strength."""
    return -_sum(step.action**2, ACTION_SCALE**2)


def alive(step: Transition) -> Float[Array, ""]:
    """One until the person falls."""
    return 1.0 - fallen(step)


def imitate(step: Transition) -> Float[Array, ""]:
    """Minus the 2D distance from the reference pose: of the trunk's keypoints, plus the elbows and idle wrists."""
    body = step.body
    gaps = length(step.after.state.pose - step.figure.camera.project(step.reference), _FLOOR)
    trunk = np.setdiff1d(np.arange(1, len(gaps)), body.limb_joints[:, 1:])
    limbs = gaps[body.limb_joints[:, 1]] + gaps[body.effector_index] * ~step.goal.active
    return -(_mean(gaps[trunk]) + _mean(limbs)) * step.fidelity


def depth(step: Transition) -> Float[Array, ""]:
    """Minus the 3D distance of each bone from the reference's, with their bases together."""
    gaps = step.after.state.memory.points - step.reference
    return -_mean(length(gaps[1:] - gaps[step.body.parents], _FLOOR))


def smooth(step: Transition) -> Float[Array, ""]:
    """Minus the squared change of the torques, as shares of the motors' strength."""
    return -_sum((step.action - step.before.action) ** 2, ACTION_SCALE**2)


def steady(step: Transition) -> Float[Array, ""]:
    """Minus the keypoints' 2D jerk, in torso lengths per step cubed."""
    jerk = step.after.state.change - 2 * step.before.state.change + step.before.earlier_change
    return -_mean(length(jerk, _FLOOR / 4))


def anatomy(step: Transition) -> Float[Array, ""]:
    """Minus the radians beyond the human range, and the depth of limbs inside the trunk."""
    memory = step.after.state.memory
    return -_sum(posture.overreach(step.body, memory.angles), 0.3) - _sum(posture.intrusion(step.body, memory.points))


def fallen(step: Transition) -> Array:
    """The neck is less than a third of a torso length above the pelvis."""
    return step.after.state.pose[step.body.joints.index("neck"), 1] > -1 / 3


TERMS: dict[str, Term] = {
    term.__name__: term for term in (task, upright, control, alive, imitate, depth, smooth, steady, anatomy)
}
