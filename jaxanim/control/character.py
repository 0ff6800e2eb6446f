"""A body in motion, and what its policy knows of it."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray
from jaxanim.control.acting import Acting
from jaxanim.control.hold import Tension
from jaxanim.motion.body import Body
from jaxanim.motion.figure import Figure, State, at_rest
from jaxanim.motion.kinematics import holding_torque

ACTION_SCALE = 0.25
"""The share of a motor's strength that an action of 1 asks for."""
MEMORY_SIZE = 24
_MEAN_ACTION_RATE = 0.15
"""Per step. The running mean of its own actions tells the policy what it is holding up, and so how deep it is."""


class Portrait(struct.PyTreeNode):
    """What the policy knows of the person: all of it is estimated from the photo, and none changes."""

    figure: Figure
    pose: Float[AnyArray, "*batch joint 2"]
    depth: Float[AnyArray, "*batch joint"]
    action: Float[AnyArray, "*batch dof"]
    """What holds that pose."""

    @classmethod
    def of(cls, body: Body, figure: Figure, angles: Float[AnyArray, "dof"]) -> "Portrait":
        state = at_rest(body, figure, angles)
        action = holding_torque(body, figure.scales, angles) / (ACTION_SCALE * body.of_hinges("strength"))
        return cls(figure, state.pose, figure.camera.view(state.memory.points)[:, 2], action)


class Character(struct.PyTreeNode):
    """A body in motion, with what its policy recalls of the steps before."""

    state: State
    earlier_change: Float[AnyArray, "*batch joint 2"]
    action: Float[AnyArray, "*batch dof"]
    mean_action: Float[AnyArray, "*batch dof"]
    policy_memory: Float[AnyArray, "*batch memory"]
    """The policy's own recurrent state, in which it keeps track of the depth that it cannot see."""
    hold: Tension | None = None
    """In an environment, it comes with posture goals."""
    acting: Acting | None = None
    """The hands and the head, in a video. Physics does without them."""

    @classmethod
    def still(cls, state: State, portrait: Portrait) -> "Character":
        return cls(state, state.change, portrait.action, portrait.action, jnp.zeros(MEMORY_SIZE), Tension.of(state))

    def after(self, action: Float[AnyArray, "dof"], state: State) -> "Character":
        action = jnp.clip(action, -1 / ACTION_SCALE, 1 / ACTION_SCALE)
        # A policy adds this mean to its actions. In a long hold it would wind up joints that no keypoint shows.
        rate = _MEAN_ACTION_RATE * (1 - self.hold.grip if self.hold else 1)
        return Character(
            state,
            self.state.change,
            action,
            self.mean_action + rate * (action - self.mean_action),
            self.policy_memory,
            self.hold,
        )


def motor_torque(body: Body, action: Float[AnyArray, "dof"]) -> Float[Array, "dof"]:
    return jnp.clip(ACTION_SCALE * action, -1, 1) * body.of_hinges("strength")


def muscle_torque(body: Body, character: Character, action: Float[AnyArray, "dof"]) -> Float[Array, "dof"]:
    """The action's and the hold's, which share the motors' limits."""
    tone = character.hold.torque(body, character.state) if character.hold else 0
    return motor_torque(body, action + tone / (ACTION_SCALE * body.of_hinges("strength")))
