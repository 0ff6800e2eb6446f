"""Domain randomisation: motors that are weak, strong or late, and keypoints that jitter."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int

from jaxanim.arrays import AnyArray, singles
from jaxanim.config import Randomisation
from jaxanim.control.character import Character, motor_torque
from jaxanim.motion.body import Body


class Faults(struct.PyTreeNode):
    """Each track's own."""

    strength: Float[AnyArray, "*track dof"]
    delay: Float[AnyArray, "*track"]
    noise: Float[AnyArray, "*track"]
    seed: Int[AnyArray, "*track"]

    @classmethod
    def draw(cls, rng: np.random.Generator, body: Body, asked: Randomisation, count: int) -> "Faults | None":
        if asked == Randomisation():
            return None
        strength = singles(1 + rng.uniform(-1, 1, (count, body.dof)) * asked.strength)
        delay, noise = singles(rng.random(count) * asked.delay), singles(np.full(count, asked.noise))
        return cls(strength, delay, noise, rng.integers(2**31, size=count, dtype=np.int32))

    def excess_torque(
        self, body: Body, last: Float[AnyArray, "dof"], action: Float[AnyArray, "dof"]
    ) -> Float[Array, "dof"]:
        """Over what sound motors would apply, on average through the step."""
        asked = motor_torque(body, action)
        return self.strength * (asked + self.delay * (motor_torque(body, last) - asked)) - asked

    def seen(self, character: Character, step: Int[Array, ""]) -> Character:
        """Each frame has its own error, which its neighbours' changes share."""
        state, key = character.state, jax.random.key(self.seed)
        now, last, earlier = (
            self.noise * jax.random.normal(jax.random.fold_in(key, jnp.maximum(step - age, 0)), state.pose.shape)
            for age in range(3)
        )
        state = state.replace(pose=state.pose + now, change=state.change + now - last)
        return character.replace(state=state, earlier_change=character.earlier_change + last - earlier)
