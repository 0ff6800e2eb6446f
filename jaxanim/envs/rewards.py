"""Reward terms, which the environment weighs and sums.

A user's term is a scalar. Ours come in parts, one for each limb and one for the trunk, so that PPO can tell a limb
what it earned.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from jaxanim.arrays import AnyArray, dot, length, singles
from jaxanim.control.character import ACTION_SCALE, Character
from jaxanim.control.goal import NOW, Goal
from jaxanim.motion.body import Body
from jaxanim.motion.figure import Figure
from jaxanim.motion.posture import intrusion, oddness, overreach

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
    free: Bool[AnyArray, "effector"]
    """The limbs that no reference shows, as on the way to wherever a user has clicked."""


Parts = Float[Array, "part"]
Term = Callable[[Transition], Float[Array, ""] | Parts]
_ODDNESS = 0.02
_LEAST_BEND, _LOCKING = 0.4, 0.8
"""A straight limb hides its twist from the policy, which then winds it up. So a free one pays for each radian less."""


def _parted(body: Body, values: Float[AnyArray, "few"], parts: Int[np.ndarray, "few"], weight: Any = 1) -> Parts:
    """Summed by part. As a matrix product: on a CPU, XLA's own reduction over so few values is ten times slower."""
    return jnp.dot(values, singles(np.eye(len(body.effectors) + 1)[parts] * np.reshape(weight, (-1, 1))))


def _of_limbs(body: Body, values: Float[AnyArray, "effector"], weight: float = 1) -> Parts:
    return _parted(body, values, np.arange(len(values)), weight)


def in_parts(body: Body, value: Float[AnyArray, ""] | Parts) -> Parts:
    """A scalar goes to the trunk, whose earnings all share."""
    return jnp.asarray(value) if jnp.ndim(value) else value * jnp.eye(len(body.effectors) + 1)[-1]


def task(step: Transition) -> Parts:
    """Minus the distance of the active effectors from their targets."""
    gaps = step.after.state.pose[step.body.effector_index] - step.goal.targets[NOW]
    return -_of_limbs(step.body, length(gaps, _FLOOR) * step.goal.active, 1 / len(gaps))


def posture(step: Transition) -> Parts | Float[Array, ""]:
    """Minus the distance of elbows, knees, neck and head from any goals that they have."""
    body, goal = step.body, step.goal.posture
    if goal is None:
        return jnp.zeros(())
    gaps = length(step.after.state.pose[body.posture_index] - goal.targets[0], _FLOOR) * goal.active
    return -_parted(body, gaps, body.joint_parts[body.posture_index], 1 / len(body.effectors))


def upright(step: Transition) -> Parts:
    """Minus the squared 2D distance of the neck and head from the reference's."""
    joints = step.body.index("neck", "head")
    gaps = (step.after.state.pose - _projected(step))[joints]
    return -_parted(step.body, dot(gaps, gaps), step.body.joint_parts[joints], 1 / len(joints))


def control(step: Transition) -> Parts:
    """Minus the squared torques, as shares of the motors' strength."""
    return -_parted(step.body, step.action**2, step.body.hinge_parts, ACTION_SCALE**2)


def alive(step: Transition) -> Float[Array, ""]:
    """One until the person falls."""
    return 1.0 - fallen(step)


def _projected(step: Transition) -> Float[Array, "joint 2"]:
    return step.figure.camera.project(step.reference)


def imitate(step: Transition) -> Parts:
    """Minus the 2D distance from the reference pose: of the trunk's keypoints, plus the elbows and idle wrists.

    An idle arm counts from its shoulder, so that it hangs there. A free limb keeps to the pose prior instead.
    """
    body, gaps, idle = step.body, step.after.state.pose - _projected(step), ~step.goal.active
    roots, middles, ends = (gaps[joints] for joints in body.limb_joints.T)
    trunk = np.flatnonzero(body.joint_parts == len(ends))[1:]
    limbs = length(middles - idle[:, None] * roots, _FLOOR) + idle * length(ends - roots, _FLOOR)
    of_trunk = _parted(body, length(gaps[trunk], _FLOOR), body.joint_parts[trunk], 1 / len(trunk))
    odd = _parted(body, oddness(body, step.after.state.memory.angles) ** 2, body.hinge_parts)[:-1]
    bends = step.after.state.memory.angles[np.array([np.flatnonzero(hinges)[-1] for hinges in body.limbs])]
    unshown = _ODDNESS * jnp.sqrt(1 + 4 * odd) + _LOCKING * jnp.maximum(_LEAST_BEND - bends, 0)
    limbs = jnp.where(step.free, unshown, limbs * step.fidelity)
    return -of_trunk * step.fidelity - _of_limbs(body, limbs, 1 / len(limbs))


def depth(step: Transition) -> Parts:
    """Minus the 3D distance of each bone from the reference's, with their bases together."""
    body, gaps = step.body, step.after.state.memory.points - step.reference
    bones = length(gaps[1:] - gaps[body.parents], _FLOOR)
    return -_parted(body, bones, body.joint_parts[1:], 1 / len(bones)) * jnp.append(~step.free, True)


def smooth(step: Transition) -> Parts:
    """Minus the squared change of the torques, as shares of the motors' strength."""
    return -_parted(step.body, (step.action - step.before.action) ** 2, step.body.hinge_parts, ACTION_SCALE**2)


def steady(step: Transition) -> Parts:
    """Minus the keypoints' 2D jerk, in torso lengths per step cubed."""
    jerk = step.after.state.change - 2 * step.before.state.change + step.before.earlier_change
    return -_parted(step.body, length(jerk, _FLOOR / 4), step.body.joint_parts, 1 / len(jerk))


def anatomy(step: Transition) -> Parts:
    """Minus the radians beyond the human range, and the depth of limbs inside the trunk."""
    body, memory = step.body, step.after.state.memory
    beyond = _parted(body, overreach(body, memory.angles), body.hinge_parts, 0.3)
    return -beyond - _of_limbs(body, intrusion(body, memory.points))


def fallen(step: Transition) -> Array:
    """The neck is less than a third of a torso length above the pelvis, and that far below the reference's."""
    neck = step.body.joints.index("neck")
    return step.after.state.pose[neck, 1] > jnp.maximum(-1 / 3, step.reference[neck, 1] + 1 / 3)


TERMS: dict[str, Term] = {
    term.__name__: term for term in (task, posture, upright, control, alive, imitate, depth, smooth, steady, anatomy)
}
