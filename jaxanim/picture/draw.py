"""The pictorial half of Algorithm 1: a rig and a pose in, a frame out."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8, UInt32

from jaxanim.arrays import AnyArray, smoothstep, total
from jaxanim.picture.generator import SIDE, Generator
from jaxanim.picture.pixels import grid, pack, unpack
from jaxanim.picture.warp import Rig, coverage, unrest, warp


def _by_owner(rig: Rig, values: Float[Array, "joint"]) -> Float[Array, "side side"]:
    owner = jnp.asarray(rig.photo >> 24)
    return total(jnp.where(owner == joint, values[joint], 0) for joint in range(len(rig.body.joints)))


def layers(
    rig: Rig, keypoints: Float[AnyArray, "joint 2"], depth: Float[AnyArray, "joint"]
) -> UInt32[Array, "side side"]:
    """The warp, with the photo restored wherever nothing has moved: cutting alters edges, and this undoes it."""
    canvas = warp(rig, keypoints, depth)
    still = (1 - _by_owner(rig, unrest(rig, keypoints, 0.005, 0.06))) * (1 - coverage(canvas)[1])
    *colour, covered = unpack(canvas)
    colours = zip(colour, unpack(rig.photo), unpack(rig.rest), strict=False)
    return pack([*(now + still * (photo - rest) for now, photo, rest in colours), covered])


def _shrink(plane: Array) -> Float[Array, "256 256"]:
    factor = len(plane) // SIDE
    rows = total(plane.reshape(SIDE, factor, -1)[:, n] for n in range(factor))
    return total(rows.reshape(SIDE, SIDE, factor)[..., n] for n in range(factor)) / factor**2


def _enlarge(plane: Float[Array, "256 256"], factor: int) -> Array:
    """Bilinear, as sums of shifted copies: the matrix products of `jax.image.resize` cost more than the generator."""
    offsets = (np.arange(factor, dtype=np.float32) + 0.5) / factor - 0.5
    weights = [np.maximum(1 - np.abs(offsets - shift), 0) for shift in (-1, 0, 1)]
    wide = jnp.pad(plane, 1, mode="edge")
    wide = total(wide[:, n : n + SIDE, None] * weights[n][None, None] for n in range(3)).reshape(SIDE + 2, -1)
    return total(wide[n : n + SIDE, None] * weights[n][None, :, None] for n in range(3)).reshape(SIDE * factor, -1)


def _pose_drawing(rig: Rig, keypoints: Array, factor: int) -> list[Array]:
    """Soft sticks in three channels: the trunk, upper limbs, and lower limbs. Each brightens towards its tip."""
    x, y = (factor * (axis + 0.5) - 0.5 for axis in grid(SIDE))
    channels = [jnp.zeros_like(x)] * 3
    for bone, parent in enumerate(rig.body.parents):
        (x0, y0), (dx, dy) = keypoints[parent], keypoints[bone + 1] - keypoints[parent]
        share = jnp.clip(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy + 1e-6), 0, 1)
        gap = ((x - x0 - share * dx) ** 2 + (y - y0 - share * dy) ** 2) / rig.torso**2
        channel = int((rig.body.limb_joints == bone + 1).any(axis=0).argmax())
        channels[channel] = jnp.maximum(channels[channel], (0.6 + 0.4 * share) * smoothstep(0.08**2, 0.0, gap))
    return channels


def generator_input(
    rig: Rig, keypoints: Float[AnyArray, "joint 2"], canvas: UInt32[Array, "side side"]
) -> Float[Array, "256 256 8"]:
    moving = np.isin(np.arange(len(rig.body.joints)), rig.body.limb_joints[:, 1:])
    left = _by_owner(rig, unrest(rig, keypoints, 0.02, 0.15) * moving) * (jnp.asarray(rig.background >> 24) > 0)
    colour = [_shrink(channel) / 255 for channel in unpack(canvas)[:3]]
    drawing = _pose_drawing(rig, jnp.asarray(keypoints), len(canvas) // SIDE)
    return jnp.stack([*colour, *drawing, _shrink(coverage(canvas)[1]), _shrink(left)], axis=-1)


def draw(
    rig: Rig,
    generator: Generator | None,
    keypoints: Float[AnyArray, "joint 2"],
    depth: Float[AnyArray, "joint"],
) -> UInt8[Array, "side side 3"]:
    """The window with the person in this pose. In the photo's own pose it is the photo, bit for bit."""
    # On a CPU a batch is drawn one by one: each picture has its own tiles to visit.
    one_by_one = jax.custom_batching.sequential_vmap if jax.default_backend() == "cpu" else lambda function: function
    canvas = one_by_one(layers)(rig, keypoints, depth)
    colour = unpack(canvas)[:3]
    if generator is not None:
        change = 255 * generator(generator_input(rig, keypoints, canvas))
        colour = [own + _enlarge(change[..., n], len(canvas) // SIDE) for n, own in enumerate(colour)]
    words = pack([*colour, jnp.zeros_like(colour[0])])
    return jax.lax.bitcast_convert_type(words, jnp.uint8)[..., :3]
