"""A person's layers as the device holds them, and the canvas that they are painted on."""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, UInt8, UInt32

from jaxanim.arrays import AnyArray, length, smoothstep
from jaxanim.motion.body import Body
from jaxanim.picture.pixels import Channels, pack, pack_pixels

INVENTED = 128
TRUNK, HEAD, FIRST_PIECE = range(3)
"""Among the layers."""


class Rig(struct.PyTreeNode):
    """A person's layers, in the pixels of a square window onto the photo. Only the window's side shapes it."""

    body: Body = struct.field(pytree_node=False)
    textures: UInt32[AnyArray, "*batch layer side side"]
    """The trunk, the head, three pieces for each limb, a spare for each hand, and what each hand holds."""
    bones: Float[AnyArray, "*batch layer 2 2"]
    """The base and tip of each one's bone, in its texture. The trunk's texture is the window itself."""
    extents: Float[AnyArray, "*batch layer 2 2"]
    """The least and greatest coordinates of each layer, along and across its bone."""
    slack: Float[AnyArray, "*batch layer 2 station"]
    """Loose cloth along each bone, on its outer and inner side, over the flesh's radius."""
    mirrored: Bool[AnyArray, "*batch layer"]
    radii: Float[AnyArray, "*batch effector 3"]
    keypoints: Float[AnyArray, "*batch joint 2"]
    depth: Float[AnyArray, "*batch joint"]
    """Both in the photo."""
    knuckles: Float[AnyArray, "*batch effector 2"]
    swaps: Float[AnyArray, "*batch effector"]
    """How far a hand goes, in torso lengths, before its spare takes over."""
    holds: Bool[AnyArray, "*batch hand"]
    grips: Float[AnyArray, "*batch hand 2"]
    """Whether each hand holds something, and where on that thing."""
    torso: Float[AnyArray, "*batch"]
    background: UInt32[AnyArray, "*batch side side"]
    photo: UInt32[AnyArray, "*batch side side"]
    """Its fourth byte names the keypoint whose motion disturbs each pixel, plus `INVENTED` if that bares paint."""
    rest: UInt32[AnyArray, "*batch side side"]
    """The layers drawn in the photo's own pose, which differs from the photo at edges and fills.

    `with_rest` sets it. Until then it is the photo, so that the layers are drawn as they are.
    """


def with_rest(rig: Rig, window: UInt8[np.ndarray, "side side 3"]) -> Rig:
    """`window` is this rig, fresh from `assemble`, drawn in the photo's pose."""
    return rig.replace(rest=pack_pixels(window, np.zeros(window.shape[:2], np.uint8)))


def unrest(
    rig: Rig, keypoints: Float[AnyArray, "joint 2"], low: float, high: float | np.ndarray
) -> Float[Array, "joint"]:
    """From 0 to 1 as either end of each keypoint's bone moves from `low` to `high` torso lengths."""
    moves = length(keypoints - rig.keypoints) / rig.torso
    return smoothstep(low, high, jnp.maximum(moves, moves[np.append(0, rig.body.parents)]))


def coverage(canvas: AnyArray) -> tuple[Array, Array]:
    """From a canvas's fourth byte, 0 to 1: how much the body covers each pixel, and how much a moved limb does."""
    body, limb = (jnp.asarray((canvas >> shift) & 15).astype(jnp.int32) / 15 for shift in (24, 28))
    return body, limb


def covered(colour: Channels, body: Array, limb: Array) -> Array:
    """A canvas's words, from which `coverage` reads these two."""
    return pack([*colour, jnp.floor(15 * body + 0.5) + 16 * jnp.floor(15 * limb + 0.5)])


def outwards(body: Body) -> Float[np.ndarray, "effector"]:
    """The sign of x away from the body."""
    return np.sign(body.of_bones("offset")[body.limb_joints[:, 0] - 1, 0])
