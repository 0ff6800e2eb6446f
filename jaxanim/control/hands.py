"""Hands are carried by the forearms, kinematically: each turns and changes shape at a human rate.

One hand at a time, as a right hand: the caller mirrors the left. So outwards is towards negative x.
"""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.scipy.spatial.transform import Rotation
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, length, smoothstep
from jaxanim.motion.expression import carried_swing, carrying
from jaxanim.motion.hand import INDEX_TIP, Values, facing, hand_points, normalised

PHOTO, AS_IT_FITS, DRAWN = -1.0, 0.0, 1.0
"""Which hand is wanted."""
FASTEST_TURN, _FASTEST_BEND = np.radians([20, 20])
_TURNING, _BENDING = 0.6, 0.4
"""In each step: the most, and the share of the way that is left."""
_CHANGE_OVER, _ALIKE = 1 / 6, np.radians(25)
"""How far a change-over goes in a step, and how near the photo's a hand must be before it changes back."""
_SHOWN, _FREED, _RETURN = 0.6, 0.3, 0.8
"""Of a change-over, when the drawn hand is opaque and when it may move; and of the swap's distance, to change back."""
_AIMING_COSINES, _UNDER_WAY = (0.85, 0.0), (0.45, 0.7)
_LAG = 3.0
"""How far the fingers trail for each torso length that the wrist moves in a step."""
_BEARINGS, _PRONATIONS = np.radians([-90, 0, 90, 165, 215, 270]), np.radians([180, 125, 35, 10, -25, -180])
"""A hand at ease, from across the body through down, out and up, turns its palm this far from the camera."""
_FLATTENING = 0.45
"""A hand that shows a shape turns nearer to flat on."""
_TOWARDS_CAMERA, _UP = np.array([[0, 0, -1], [0, -1, 0]], np.float32)
_LEVELLING, _LEVEL_BIAS = np.array([[1, 0.3, 1], [0.45, 0, -0.1]], np.float32)
"""A thumb that is up needs a hand that lies level."""


class PhotoHand(struct.PyTreeNode):
    """A hand as the photo shows it."""

    turn: Float[AnyArray, "*batch 4"]
    bends: Float[AnyArray, "*batch 5 3 2"]
    direction: Float[AnyArray, "*batch 2"]
    palm: Float[AnyArray, "*batch"]
    swap: Float[AnyArray, "*batch"]
    """Its size, and how far it goes before it no longer fits, in torso lengths."""


class HandCue(struct.PyTreeNode):
    wanted: Float[AnyArray, "*batch"]
    bends: Float[AnyArray, "*batch 5 3 2"]
    thumb_up: Float[AnyArray, "*batch"]
    palm: Float[AnyArray, "*batch 3"]
    """Where the palm faces; zero leaves it at ease."""
    fingers: Float[AnyArray, "*batch 3"]
    """Added to the forearm's unit direction, so a long one overrules that."""
    aims: Float[AnyArray, "*batch"]
    aim: Float[AnyArray, "*batch 2"]
    """Whether the index finger points, and at what."""


class Arm(struct.PyTreeNode):
    """What carries the hand, in torso lengths."""

    wrist: Float[AnyArray, "*batch 2"]
    speed: Float[AnyArray, "*batch 2"]
    forearm: Float[AnyArray, "*batch 3"]
    photo_forearm: Float[AnyArray, "*batch 3"]
    distance: Float[AnyArray, "*batch"]
    bound: Float[AnyArray, "*batch"]
    """From the wrist's place in the photo: to where it is, and to where it is going."""
    swell: Float[AnyArray, "*batch"]
    """How much larger it looks for being nearer."""


class HandState(struct.PyTreeNode):
    turn: Float[AnyArray, "*batch 4"]
    bends: Float[AnyArray, "*batch 5 3 2"]
    swing: Float[AnyArray, "*batch"]
    freedom: Float[AnyArray, "*batch"]
    """From 0 to 1 as the photo's hand gives way."""

    @classmethod
    def of(cls, photo: PhotoHand) -> "HandState":
        return cls(photo.turn, photo.bends, 0 * photo.palm, 0 * photo.palm)

    @property
    def drawn(self) -> Float[Array, "*batch"]:
        return smoothstep(0.0, _SHOWN, self.freedom)

    def points(self, palm: Float[AnyArray, ""]) -> Float[Array, "21 3"]:
        return palm * hand_points(Rotation(jnp.asarray(self.turn)).as_matrix(), jnp.asarray(self.bends))


def at_ease(along: Float[Values, "3"], flat: Values = 0.0) -> Float[Values, "3"]:
    """Where the thumb's side faces."""
    xp = along.__array_namespace__()
    bearing = (xp.atan2(-along[0], along[1]) - _BEARINGS[0]) % (2 * np.pi) + _BEARINGS[0]
    pronation = xp.interp(bearing, _BEARINGS, _PRONATIONS)
    pronation -= flat * _FLATTENING * xp.sin(2 * pronation)
    return xp.cos(pronation) * normalised(xp.cross(along, _TOWARDS_CAMERA)) + xp.sin(pronation) * _TOWARDS_CAMERA


def _free_turn(photo: PhotoHand, arm: Arm, cue: HandCue) -> Rotation:
    along, gap = carrying(arm.forearm), jnp.append(cue.aim - arm.wrist, 0)
    # On its way, a finger does not bend the wrist double to aim.
    astray = smoothstep(*_AIMING_COSINES, along @ normalised(gap)) * smoothstep(*_UNDER_WAY, length(gap))
    gap = length(gap) * normalised(normalised(gap) + 2 * astray * along * np.array([1, 1, 0]))
    along = jnp.where(
        cue.thumb_up, normalised(along * _LEVELLING + _LEVEL_BIAS * smoothstep(-0.6, -0.3, along[0])), along
    )
    along = normalised(jnp.where(cue.aims, gap, along + cue.fingers - _LAG * jnp.append(arm.speed, 0)))
    asked = jnp.cross(along, cue.palm) + cue.thumb_up * _UP
    turn = facing(along, asked + 0.05 * at_ease(along, cue.wanted == DRAWN))
    # A finger that would overshoot tips towards the camera instead.
    tip = photo.palm * arm.swell * hand_points(turn, jnp.asarray(cue.bends))[INDEX_TIP]
    cosine = jnp.minimum(length(gap) / length(tip), 1)
    axis = jnp.cross(normalised(tip), cosine * normalised(gap) + jnp.sqrt(1 - cosine**2) * _TOWARDS_CAMERA)
    correction = cue.aims * normalised(axis) * jnp.arcsin(jnp.minimum(length(axis), 1))
    return Rotation.from_rotvec(correction) * Rotation.from_matrix(turn)


def carry(photo: PhotoHand, state: HandState, arm: Arm, cue: HandCue) -> HandState:
    """One control step."""
    short = carried_swing(photo.direction, arm.photo_forearm, arm.forearm, arm.distance) - state.swing
    swing = state.swing + jnp.clip(_TURNING * ((short + np.pi) % (2 * np.pi) - np.pi), -FASTEST_TURN, FASTEST_TURN)
    limit = photo.swap * jnp.where(state.freedom > 0, _RETURN, 1)
    wanted = jnp.where(cue.wanted == AS_IT_FITS, jnp.maximum(arm.distance, arm.bound) > limit, cue.wanted == DRAWN)
    # The two hands change over only while they lie alike, so that it does not show.
    free = wanted & (state.freedom > _FREED)
    as_photo = Rotation.from_rotvec(-swing * _TOWARDS_CAMERA) * Rotation(jnp.asarray(photo.turn))
    now = Rotation(jnp.asarray(state.turn))
    left = (Rotation(jnp.where(free, _free_turn(photo, arm, cue).quat, as_photo.quat)) * now.inv()).as_rotvec()
    bend = jnp.where(free, cue.bends, photo.bends) - state.bends
    turn = Rotation.from_rotvec(left * jnp.minimum(jnp.where(free, _TURNING, 1), FASTEST_TURN / length(left))) * now
    unlike = (state.freedom > _SHOWN) & (jnp.maximum(length(left), jnp.abs(bend).max()) > _ALIKE)
    return HandState(
        turn.quat / jnp.linalg.norm(turn.quat),
        state.bends + jnp.clip(_BENDING * bend, -_FASTEST_BEND, _FASTEST_BEND),
        swing,
        jnp.clip(state.freedom + jnp.where(wanted | unlike, _CHANGE_OVER, -_CHANGE_OVER), 0, 1),
    )
