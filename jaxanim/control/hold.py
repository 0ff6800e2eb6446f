"""A memory of the pose in which the body came to rest, so that a policy can feel itself creep, and stay there."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, dot
from jaxanim.control.goal import NOW, Goal
from jaxanim.motion.body import Body
from jaxanim.motion.figure import State

_GRIP_STEPS = (6.0, 24.0)
"""The grip closes between so many steps after the goals and the body have stopped."""
_GOAL_MOVED, _BODY_MOVED = 0.003, 0.01
"""In torso lengths: since the count began, and in one step."""


class Hold(struct.PyTreeNode):
    pose: Float[AnyArray, "*batch joint 2"]
    """It follows the body less as the grip closes. Then only a new goal frees it, so a push does not."""
    goals: Float[AnyArray, "*batch joint 2"]
    """Where each keypoint was asked to be when the count began."""
    steps: Float[AnyArray, "*batch"]

    @classmethod
    def of(cls, pose: Float[AnyArray, "joint 2"]) -> "Hold":
        """The photo's pose is at rest."""
        return cls(pose, pose, jnp.float32(_GRIP_STEPS[1]))

    @property
    def grip(self) -> Float[Array, "*batch"]:
        first, last = _GRIP_STEPS
        return jnp.clip((self.steps - first) / (last - first), 0, 1)

    def after(self, body: Body, idle: Float[AnyArray, "joint 2"], goal: Goal, state: State) -> "Hold":
        """A keypoint with no goal counts as asked to be at `idle`."""
        goals, asked = jnp.asarray(idle), [(body.effector_index, goal.targets[NOW], goal.active)]
        if goal.posture:
            asked.append((body.posture_index, goal.posture.targets[0], goal.posture.active))
        for joints, targets, active in asked:
            goals = goals.at[joints].set(jnp.where(active[:, None], targets, goals[joints]))
        changed = dot(goals - self.goals, goals - self.goals).max() > _GOAL_MOVED**2
        moving = (dot(state.change, state.change).max() > _BODY_MOVED**2) & (self.grip < 1)
        steps = jnp.where(changed | moving, 0, jnp.minimum(self.steps + 1, _GRIP_STEPS[1]))
        hold = Hold(self.pose, jnp.where(changed, goals, self.goals), steps)
        return jax.lax.stop_gradient(hold.replace(pose=self.pose + (1 - hold.grip) * (state.pose - self.pose)))
