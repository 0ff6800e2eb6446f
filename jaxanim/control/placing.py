"""What is added to the simulated pose: breath, sway and shrugs, and a pelvis that keeps the feet on the floor."""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, length
from jaxanim.motion.body import Body

_ELBOW_SHARE, _KNEE_SHARE = 0.5, 0.5
_FIRMEST = 0.08
"""The furthest, in torso lengths, that the pelvis and then a foot are moved to undo the policy's error."""


class Placing(struct.PyTreeNode):
    """After one step, in torso lengths."""

    sway: Float[AnyArray, "*batch 2"]
    shrug: Float[AnyArray, "*batch 2"]
    """How far the trunk shears at the shoulders, and how far each shoulder rises."""
    pelvis: Float[AnyArray, "*batch 2"]
    support: Float[AnyArray, "*batch 2"]
    """From the pelvis's place in the photo; and how firmly each foot stands where its target is, from 0 to 1."""


def _capped(gaps: Array) -> Array:
    return gaps * jnp.minimum(_FIRMEST / length(gaps), 1)[..., None]


def offsets(
    body: Body, cue: Placing, pose: Float[Array, "joint 2"], targets: Float[AnyArray, "effector 2"]
) -> Float[Array, "joint 2"]:
    """What is added to each keypoint. Sway and shrugs leave wrists and legs where the physics has them."""
    limbs, swayed = body.limb_joints, body.heights.clip(0, 1).astype(np.float32)
    swayed[limbs] = 0
    swayed[limbs[:2, :2]] = 1, _ELBOW_SHARE
    moves = jnp.outer(jnp.asarray(swayed), jnp.asarray(cue.sway)) + cue.pelvis[None]
    moves = moves.at[limbs[:2, :2], 1].add(-jnp.outer(cue.shrug, jnp.array([1, _ELBOW_SHARE])))
    if not body.grounded.any():
        return moves
    misses = targets[2:] - pose[limbs[2:, 2]]
    common = _capped(cue.support @ misses / jnp.maximum(cue.support.sum(), 1))
    pins = cue.support[:, None] * _capped(misses - common[None])
    return (moves + common[None]).at[limbs[2:, 1:]].add(pins[:, None] * np.array([_KNEE_SHARE, 1])[None, :, None])
