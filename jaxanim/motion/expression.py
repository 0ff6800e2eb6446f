"""What a pose holds beyond the body's keypoints: the hands and the face. The left hand comes first."""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, length, smoothstep
from jaxanim.motion.hand import normalised

HEAD_RANGE = np.radians(20)
_LOOSENING = (0.05, 0.6)
"""Over these torso lengths from its place, a hand forgets how it lay."""
_STRAIGHTENING = 0.7
_SHORTENED, _LIFT, _DEPTH_SHARE = 0.3, 0.25, 0.35
"""A forearm shorter than this in the picture tips its hand upwards, by so much; and how much of its depth counts."""


class Expression(struct.PyTreeNode):
    hands: Float[AnyArray, "*time 2 21 3"]
    """Torso lengths from each wrist; x right, y down, z away."""
    drawn: Float[AnyArray, "*time 2"]
    """From 0 for the photo's own hand, to 1 for one drawn from those points."""
    swing: Float[AnyArray, "*time 2"]
    """How far the photo's hand is turned in the picture, clockwise in radians."""
    head: Float[AnyArray, "*time 3"]
    """Radians from the photo's: to the picture's right, down, and clockwise."""
    gaze: Float[AnyArray, "*time 2"]
    """The eyes in the head, from -1 to 1: right and down."""
    lids: Float[AnyArray, "*time"]
    """From 0 as in the photo, to 1 for shut."""

    @classmethod
    def plain(cls, *time: int) -> "Expression":
        """The photo's own."""
        return cls(*(np.zeros((*time, *shape), np.float32) for shape in ((2, 21, 3), (2,), (2,), (3,), (2,), ())))


def loosened(distance: Float[AnyArray, "..."]) -> Float[Array, "..."]:
    return smoothstep(*_LOOSENING, distance)


def carrying(forearm: Float[AnyArray, "3"]) -> Float[Array, "3"]:
    """The way that a forearm, in torso lengths, holds its hand. End on, it holds it upright."""
    lift = _LIFT * smoothstep(_SHORTENED, 0.0, length(forearm[:2]))
    return normalised(jnp.stack([forearm[0], forearm[1] - lift, _DEPTH_SHARE * forearm[2]]))


def angle_between(first: Float[AnyArray, "2"], second: Float[AnyArray, "2"]) -> Float[Array, ""]:
    """Clockwise."""
    return jnp.arctan2(first[0] * second[1] - first[1] * second[0], first[0] * second[0] + first[1] * second[1])


def carried_swing(
    hand: Float[AnyArray, "2"], before: Float[AnyArray, "3"], now: Float[AnyArray, "3"], distance: Float[AnyArray, ""]
) -> Float[Array, ""]:
    """The photo's hand turns with its forearm, and straightens once it has gone some distance from its place."""
    first, bend = carrying(before)[:2], angle_between(hand, carrying(before)[:2])
    return angle_between(first, carrying(now)[:2]) + _STRAIGHTENING * loosened(distance) * bend
