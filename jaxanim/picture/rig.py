"""A person's layers as the device holds them, and the canvas that they are painted on."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, UInt8, UInt32
from scipy.ndimage import binary_dilation

from jaxanim.arrays import AnyArray, length, smoothstep, total
from jaxanim.motion.body import Body
from jaxanim.motion.expression import Expression, carried_swing
from jaxanim.picture.capsules import Skin
from jaxanim.picture.pixels import TILE, Channels, pack, pack_pixels

INVENTED = 128
_HAND_TORSOS, _HEAD_TORSOS = 0.3, 0.15
"""How far a hand's edge, and a head's, moves for each radian."""
TRUNK, HEAD, FIRST_PIECE = range(3)
"""Among the layers."""
OUTLINE, FIRST_LIMB_PART, CARRIED_PART = 2, 4, 8
"""Among a rig's `parts`; and among the numbers of parts.png."""


class Pose(struct.PyTreeNode):
    keypoints: Float[AnyArray, "*frame joint 2"]
    """In pixels."""
    depth: Float[AnyArray, "*frame joint"]
    """In torso lengths. It decides what covers what, and how large arms look."""
    expression: Expression


class Rig(struct.PyTreeNode):
    """A person's layers, in the pixels of a square window onto the photo. Only the window's side shapes it."""

    body: Body = struct.field(pytree_node=False)
    textures: UInt32[AnyArray, "*batch layer side side"]
    """The trunk, the head, three pieces for each limb, and what each hand holds."""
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
    skins: Skin
    """For each hand. Their pixels are in torso lengths."""
    sleeved: Float[AnyArray, "*batch hand"]
    face: Float[AnyArray, "*batch 70 2"]
    turns: Float[AnyArray, "*batch"]
    blinks: Float[AnyArray, "*batch"]
    """1 if the head may turn, and if the eyes may move and shut; or 0."""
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
    restored: Bool[AnyArray, "*batch tile tile"]
    """The tiles in or beside which those two differ."""
    parts: UInt32[AnyArray, "*batch 3 side side"] | None = None
    """If a matte is wanted: the parts that the trunk's layer and the head's show, and the photo's own matte."""


def with_rest(rig: Rig, window: UInt8[np.ndarray, "side side 3"], matte: np.ndarray | None = None) -> Rig:
    """`window` and its `matte` are this rig, fresh from `assemble`, drawn in the photo's pose."""
    rest = pack_pixels(window, np.zeros(window.shape[:2]) if matte is None else matte[..., 0])
    differs = (rest ^ rig.photo) << 8 > 0
    differs |= False if rig.parts is None else rest >> 24 != rig.parts[OUTLINE]
    tiles = np.asarray(differs).reshape(-1, TILE, len(rest) // TILE, TILE).any(axis=(1, 3))
    return rig.replace(rest=rest, restored=binary_dilation(tiles, np.ones((3, 3))))


def plain_pose(rig: Rig, keypoints: Float[AnyArray, "joint 2"], depth: Float[AnyArray, "joint"]) -> Pose:
    """With the photo's own face, and its own hands carried along."""
    _, elbows, wrists = rig.body.limb_joints[:2].T
    before, now = (
        jnp.column_stack([points / rig.torso, depths])
        for points, depths in ((rig.keypoints, rig.depth), (keypoints, depth))
    )
    was, has_become = (points[wrists] - points[elbows] for points in (before, now))
    hands, distances = rig.knuckles[:2] - rig.keypoints[wrists], length((now - before)[wrists, :2])
    swing = jax.vmap(carried_swing)(hands, was, has_become, distances)
    return Pose(keypoints, depth, Expression.plain().replace(swing=swing))


def unrest(rig: Rig, pose: Pose, low: float, high: float | np.ndarray) -> Float[Array, "joint"]:
    """From 0 to 1 as each keypoint's bone, or the hand or head on it, moves from `low` to `high` torso lengths."""
    moves, expression = length(pose.keypoints - rig.keypoints) / rig.torso, pose.expression
    moves = jnp.maximum(moves, moves[np.append(0, rig.body.parents)])
    hands = _HAND_TORSOS * jnp.maximum(expression.drawn, 2 * jnp.abs(jnp.sin(expression.swing / 2)))
    moves = moves.at[rig.body.limb_joints[:2, 2]].max(hands)
    return smoothstep(low, high, moves.at[rig.body.joints.index("head")].max(_HEAD_TORSOS * length(expression.head)))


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


def by_owner(rig: Rig, values: Float[Array, "joint"]) -> Float[Array, "side side"]:
    """For each pixel, the value of the keypoint whose motion disturbs it."""
    owner = jnp.asarray((rig.photo >> 24) & (INVENTED - 1))
    return total(jnp.where(owner == joint, values[joint], 0) for joint in range(len(rig.body.joints)))
