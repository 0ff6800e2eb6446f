"""Where the head and the eyes point, kinematically. The eyes get there first, and come back as the head follows."""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Float

from jaxanim.arrays import AnyArray
from jaxanim.motion.expression import HEAD_RANGE

_DISTANCE = 1.2
"""What is looked at lies this many torso lengths before the face."""
_HEAD_EASE, _EYE_RANGE = np.radians([32, 28])
"""The angle by which the head has done most of its turning, and how far the eyes go."""
_NECK_RATE, _EYE_RATE = 0.33, 0.6
"""The share of the way that each goes in a step."""
_LIDS_FOLLOW = 0.3
"""How far they drop as the eyes look down."""


class HeadCue(struct.PyTreeNode):
    looks: Float[AnyArray, "*batch"]
    at: Float[AnyArray, "*batch 2"]
    """Whether the person looks at something, and where that is, in torso lengths."""
    turn: Float[AnyArray, "*batch 3"]
    """Added to that, as for a nod."""
    lids: Float[AnyArray, "*batch"]


class HeadState(struct.PyTreeNode):
    lead: Float[AnyArray, "*batch 3"]
    turn: Float[AnyArray, "*batch 3"]
    """The head follows a lead, which follows its goal, so that it starts and stops smoothly."""
    gaze: Float[AnyArray, "*batch 2"]
    lids: Float[AnyArray, "*batch"]

    @classmethod
    def still(cls) -> "HeadState":
        return cls(*(np.zeros(shape, np.float32) for shape in (3, 3, 2, ())))


def turn_head(facing: Float[AnyArray, "2"], state: HeadState, place: Float[AnyArray, "2"], cue: HeadCue) -> HeadState:
    """One control step of a head that is at `place`, and was `facing` so far right and down in the photo."""
    angles = jnp.arctan((cue.at - place) / _DISTANCE)
    goal = cue.turn + cue.looks * jnp.append(HEAD_RANGE * jnp.tanh(angles / _HEAD_EASE) - facing, 0)
    lead = state.lead + _NECK_RATE * (jnp.clip(goal, -HEAD_RANGE, HEAD_RANGE) - state.lead)
    turn = state.turn + _NECK_RATE * (lead - state.turn)
    eyes = jnp.clip((cue.looks * (angles - facing) - turn[:2]) / _EYE_RANGE, -1, 1)
    gaze = state.gaze + _EYE_RATE * (eyes - state.gaze)
    return HeadState(lead, turn, gaze, jnp.maximum(cue.lids, _LIDS_FOLLOW * gaze[1].clip(0)))
