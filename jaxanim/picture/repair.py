"""What the body's generator is shown of a frame, and how its change is laid on that."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32

from jaxanim.arrays import AnyArray, length, settled, smoothstep, total
from jaxanim.formats.openpose import HAND_BONES
from jaxanim.motion.face import FACE_LINES
from jaxanim.picture.generator import SIDE, Generator
from jaxanim.picture.pixels import Planes, grid, lookup, pack, paint, unpack
from jaxanim.picture.rig import INVENTED, Pose, Rig, by_owner, coverage, unrest
from jaxanim.picture.warp import face_points

_SPARE = 0.25
"""How far below zero the texture of the generator's change reaches. No change is exactly level 51."""
_FINGER, _FACE_LINE, _THINNEST = 0.025, 0.008, 1.3
"""Half the width of a stick: in torso lengths, and at least in the generator's pixels."""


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


def _repaired(canvas: AnyArray, generator: Generator, given: Float[Array, "256 256 12"], hands: Array) -> AnyArray:
    """The canvas plus the generator's change, enlarged. Where that is large, the canvas's finer detail is wrong too."""
    factor, block = len(canvas) // SIDE, 8
    change, allowed = generator(given), generator.licence(given)[..., 0]
    if generator.sees == "layers":  # filmed hands are blurred or badly placed, so it has learned to fade them
        hands = settled(hands)
        change, allowed = change * (1 - hands[..., None]), allowed * (1 - hands)
        wiped = smoothstep(0.06, _SPARE, length(change, 1e-6))
    else:
        wiped = allowed
    wiped = settled(jnp.round(255 * wiped) / 255)
    added = [(change[..., n] + wiped * given[..., n] + _SPARE) / (1 + _SPARE) for n in (0, 1, 2)]
    texture = pack([255 * channel for channel in (*added, wiped)])[None]

    def shader(x: Array, y: Array, words: Array) -> tuple:
        *added, wiped = lookup(texture, 0, (x + 0.5) / factor - 0.5, (y + 0.5) / factor - 0.5)
        *colour, covered = unpack(words)
        mixed = (
            channel * (1 - wiped / 255) + (1 + _SPARE) * more - 255 * _SPARE
            for channel, more in zip(colour, added, strict=True)
        )
        return pack([*mixed, covered]), 0 * x, 0

    def reaches(x: Array, y: Array, margin: float) -> Array:
        width = 2 * math.ceil((margin / factor + 1) / block) + 1
        sums = np.kron(np.eye(SIDE // block, dtype=np.float32), np.ones(block, np.float32))
        blocks = (sums @ allowed @ sums.T)[..., None]  # as products, which are much faster here than pooling
        near = nn.max_pool(blocks, (width, width), padding="SAME")[..., 0]
        return near[(y // (block * factor)).astype(int), (x // (block * factor)).astype(int)] > 0

    return paint(Planes(canvas), shader, reaches).words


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


def _sticks(
    ends: Float[AnyArray, "stick 2 2"], levels: Float[AnyArray, "stick"], radius: AnyArray, factor: int
) -> Array:
    x, y = (factor * (axis + 0.5) - 0.5 for axis in grid(SIDE))

    def add(plane: Array, stick: tuple[AnyArray, AnyArray]) -> tuple[Array, None]:
        ((x0, y0), (x1, y1)), level = stick
        dx, dy = x1 - x0, y1 - y0
        share = jnp.clip(((x - x0) * dx + (y - y0) * dy) * (1 / (dx * dx + dy * dy + 1e-6)), 0, 1)
        gap = (x - x0 - share * dx) ** 2 + (y - y0 - share * dy) ** 2
        return jnp.maximum(plane, level * smoothstep(jnp.maximum(radius, _THINNEST * factor) ** 2, 0.0, gap)), None

    return jax.lax.scan(add, jnp.zeros_like(x), (ends, levels))[0]


def _expression_drawing(rig: Rig, pose: Pose, factor: int) -> list[Array]:
    """Three channels: the hands, brighter from the thumb on, and again brighter towards their tips; and the face."""
    points = pose.keypoints[rig.body.limb_joints[:2, 2], None] + rig.torso * pose.expression.hands[..., :2]
    bones, numbers = points[:, HAND_BONES].reshape(-1, 2, 2), np.tile(np.arange(len(HAND_BONES)), 2)
    shown = jnp.repeat(pose.expression.drawn, len(HAND_BONES))
    hands = [
        _sticks(bones, shown * level, _FINGER * rig.torso, factor)
        for level in (0.2 + numbers // 4 / 5, 0.25 + numbers % 4 / 4)
    ]
    lines = face_points(rig, pose)[FACE_LINES]
    return [*hands, _sticks(lines, jnp.full(len(lines), rig.turns), _FACE_LINE * rig.torso, factor)]


def generator_input(rig: Rig, pose: Pose, canvas: UInt32[AnyArray, "side side"]) -> Float[Array, "256 256 12"]:
    (body, limbs), moved = coverage(canvas), unrest(rig, pose, 0.02, 0.15)
    bared = by_owner(rig, moved) * (rig.photo >> 24 >= INVENTED)
    colour = [_shrink(channel) / 255 for channel in unpack(canvas)[:3]]
    pose, factor = jax.tree.map(jnp.asarray, pose), len(canvas) // SIDE
    masks = _shrink(limbs), _shrink(bared), moved.max() * _shrink(body)
    drawings = _pose_drawing(rig, pose.keypoints, factor), _expression_drawing(rig, pose, factor)
    return jnp.stack([*colour, *drawings[0], *masks, *drawings[1]], axis=-1)


def repair(
    rig: Rig, generator: Generator, pose: Pose, canvas: UInt32[AnyArray, "side side"]
) -> UInt32[AnyArray, "side side"]:
    hands = _hands(rig, jnp.asarray(pose.keypoints), len(canvas) // SIDE)
    return _repaired(canvas, generator, settled(generator_input(rig, pose, canvas)), hands)
