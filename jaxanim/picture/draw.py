"""The pictorial half of Algorithm 1: a rig and a pose in, a frame out."""

import math
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32

from jaxanim.arrays import AnyArray, length, settled, smoothstep, total
from jaxanim.picture.generator import SIDE, Generator
from jaxanim.picture.pixels import grid, lookup, pack, paint, unpack
from jaxanim.picture.rig import INVENTED, Rig, coverage, unrest
from jaxanim.picture.warp import warp
from jaxanim.runtime.devices import on_cpu

_SPARE = 0.25
"""How far below zero the texture of the generator's change reaches. No change is exactly level 51."""


def _by_owner(rig: Rig, values: Float[Array, "joint"]) -> Float[Array, "side side"]:
    owner = jnp.asarray((rig.photo >> 24) & (INVENTED - 1))
    return total(jnp.where(owner == joint, values[joint], 0) for joint in range(len(rig.body.joints)))


def layers(
    rig: Rig, keypoints: Float[AnyArray, "joint 2"], depth: Float[AnyArray, "joint"]
) -> UInt32[Array, "side side"]:
    """The warp, with the photo restored wherever nothing has moved: cutting alters edges, and this undoes it."""
    canvas = warp(rig, keypoints, depth)
    # What is restored stays where it was, so it must be gone before it shows as a ghost. A limb hides more under it.
    gone = np.where(np.isin(np.arange(len(keypoints)), rig.body.limb_joints[:, 1:]), 0.05, 0.018)
    still = (1 - _by_owner(rig, unrest(rig, keypoints, 0.004, gone))) * (1 - coverage(canvas)[1])
    *colour, covered = unpack(canvas)
    colours = zip(colour, unpack(rig.photo), unpack(rig.rest), strict=False)
    return pack([*(now + still * (photo - rest) for now, photo, rest in colours), covered])


def _shrink(plane: Array) -> Float[Array, "256 256"]:
    factor = len(plane) // SIDE
    rows = total(plane.reshape(SIDE, factor, -1)[:, n] for n in range(factor))
    return total(rows.reshape(SIDE, SIDE, factor)[..., n] for n in range(factor)) / factor**2


def _hands(rig: Rig, keypoints: Array, factor: int) -> Float[Array, "256 256"]:
    """From 1 on each hand to 0 a little beyond it."""
    x, y = (factor * (axis + 0.5) - 0.5 for axis in grid(SIDE))
    _, elbows, wrists = keypoints[rig.body.limb_joints[~rig.body.grounded].T]
    palms = wrists + 0.1 * rig.torso * (wrists - elbows) / length(wrists - elbows, 1.0)[:, None]
    gaps = [((x - across) ** 2 + (y - down) ** 2) / rig.torso**2 for across, down in palms]
    return smoothstep(0.4**2, 0.25**2, jnp.minimum(*gaps))


def _repaired(canvas: Array, generator: Generator, given: Float[Array, "256 256 9"], hands: Array) -> Array:
    """The canvas plus the generator's change, enlarged. Where that is large, the canvas's finer detail is wrong too."""
    factor, block = len(canvas) // SIDE, 8
    change, allowed = generator(given), generator.licence(given)[..., 0]
    if generator.sees == "layers":  # the pose does not say how a hand is held, so the generator could only blur it
        hands = settled(hands)
        change, allowed = change * (1 - hands[..., None]), allowed * (1 - hands)
    wiped = smoothstep(0.06, _SPARE, length(change, 1e-6)) if generator.sees == "layers" else allowed
    wiped = settled(jnp.round(255 * wiped) / 255)
    added = [(change[..., n] + wiped * given[..., n] + _SPARE) / (1 + _SPARE) for n in (0, 1, 2)]
    texture = pack([255 * channel for channel in (*added, wiped)])[None]

    def shader(x: Array, y: Array, words: Array) -> Array:
        *added, wiped = lookup(texture, 0, (x + 0.5) / factor - 0.5, (y + 0.5) / factor - 0.5)
        *colour, covered = unpack(words)
        mixed = (
            channel * (1 - wiped / 255) + (1 + _SPARE) * more - 255 * _SPARE
            for channel, more in zip(colour, added, strict=True)
        )
        return pack([*mixed, covered])

    def reaches(x: Array, y: Array, margin: float) -> Array:
        width = 2 * math.ceil((margin / factor + 1) / block) + 1
        sums = np.kron(np.eye(SIDE // block, dtype=np.float32), np.ones(block, np.float32))
        blocks = (sums @ allowed @ sums.T)[..., None]  # as products, which are much faster here than pooling
        near = nn.max_pool(blocks, (width, width), padding="SAME")[..., 0]
        return near[(y // (block * factor)).astype(int), (x // (block * factor)).astype(int)] > 0

    return paint(canvas, shader, reaches)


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
) -> Float[Array, "256 256 9"]:
    (body, limbs), moved = coverage(canvas), unrest(rig, keypoints, 0.02, 0.15)
    bared = _by_owner(rig, moved) * (rig.photo >> 24 >= INVENTED)
    colour = [_shrink(channel) / 255 for channel in unpack(canvas)[:3]]
    drawing = _pose_drawing(rig, jnp.asarray(keypoints), len(canvas) // SIDE)
    return jnp.stack([*colour, *drawing, _shrink(limbs), _shrink(bared), moved.max() * _shrink(body)], axis=-1)


def draw_frame(
    rig: Rig, generator: Generator | None, keypoints: Float[AnyArray, "joint 2"], depth: Float[AnyArray, "joint"]
) -> UInt32[Array, "side side"]:
    """The window with the person in this pose. In the photo's own pose it is the photo, bit for bit."""
    canvas = layers(rig, keypoints, depth)
    if generator is None:
        return canvas
    hands = _hands(rig, jnp.asarray(keypoints), len(canvas) // SIDE)
    return _repaired(canvas, generator, settled(generator_input(rig, keypoints, canvas)), hands)


def _unless_padding(rig: Rig, generator: Generator | None, keypoints: AnyArray, depth: AnyArray) -> Array:
    return jax.lax.cond(
        jnp.isnan(depth[0]), lambda: jnp.zeros_like(rig.photo), lambda: draw_frame(rig, generator, keypoints, depth)
    )


def draw_frames(
    rig: Rig,
    generator: Generator | None,
    keypoints: Float[AnyArray, "frame joint 2"],
    depth: Float[AnyArray, "frame joint"],
    at_once: bool = False,
) -> UInt32[Array, "frame side side"]:
    """One after another, or on an accelerator `at_once`. A pose of NaN is padding, which a CPU skips.

    `pixels.rgb` unpacks them. Do that after the loop, not in it: XLA would compute each pixel once for every byte.
    """
    # Even under `vmap`, a CPU draws one by one: each picture has its own tiles to visit.
    one = partial(jax.custom_batching.sequential_vmap(_unless_padding) if on_cpu() else draw_frame, rig, generator)
    if at_once and not on_cpu():
        return jax.vmap(one)(keypoints, depth)
    return jax.lax.map(lambda pose: one(*pose), (keypoints, depth))
