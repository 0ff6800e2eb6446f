"""Holding a pose, as a person does by tensing: once the goals have stopped, each hinge is sprung towards where it is.

2D keypoints do not show a straight arm twisting, or falling towards the camera, so a policy alone cannot stop that.
"""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, dot
from jaxanim.control.goal import NOW, Goal
from jaxanim.motion.body import Body
from jaxanim.motion.figure import State

_GRIP_STEPS = (6.0, 24.0)
"""The grip closes between so many steps after the goals have stopped."""
_AFTER_A_PUSH = -15.0
"""Where that count begins after a push, which takes longer to recover from."""
_GOAL_MOVED = 0.003
"""In torso lengths, since the count began."""
_TONE, _GIVE = 24.0, 0.15
"""The spring's stiffness over the hinge's own damping, per second; and the radians beyond which it pulls no harder."""


class Tension(struct.PyTreeNode):
    angles: Float[AnyArray, "*batch dof"]
    """They follow the body less as the grip closes. Then only a new goal frees them, so a push does not."""
    goals: Float[AnyArray, "*batch joint 2"]
    """Where each keypoint was asked to be when the count began."""
    steps: Float[AnyArray, "*batch"]

    @classmethod
    def of(cls, state: State) -> "Tension":
        return cls(state.memory.angles, state.pose, jnp.float32(0))

    @property
    def grip(self) -> Float[Array, "*batch"]:
        first, last = _GRIP_STEPS
        return jnp.clip((self.steps - first) / (last - first), 0, 1)

    def torque(self, body: Body, state: State) -> Float[Array, "dof"]:
        return (
            self.grip * _TONE * body.of_hinges("damping") * jnp.clip(self.angles - state.memory.angles, -_GIVE, _GIVE)
        )

    def after(
        self, body: Body, idle: Float[AnyArray, "joint 2"], goal: Goal, push: Float[AnyArray, "dof"], state: State
    ) -> "Tension":
        """A keypoint with no goal counts as asked to be at `idle`."""
        goals, asked = jnp.asarray(idle), [(body.effector_index, goal.targets[NOW], goal.active)]
        if goal.posture:
            asked.append((body.posture_index, goal.posture.targets[0], goal.posture.active))
        for joints, targets, active in asked:
            goals = goals.at[joints].set(jnp.where(active[:, None], targets, goals[joints]))
        changed = dot(goals - self.goals, goals - self.goals).max() > _GOAL_MOVED**2
        steps = jnp.where(changed, jnp.minimum(self.steps, 0), jnp.minimum(self.steps + 1, _GRIP_STEPS[1]))
        steps = jnp.where(jnp.any(push) & (steps < _GRIP_STEPS[1]), _AFTER_A_PUSH, steps)
        angles = state.memory.angles + self.replace(steps=steps).grip * (self.angles - state.memory.angles)
        return Tension(angles, jax.lax.stop_gradient(jnp.where(changed, goals, self.goals)), steps)
