"""Placing and painting the pieces of arms and legs."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, UInt32

from jaxanim.arrays import length, settled, smoothstep, take, total
from jaxanim.motion.fit import PHOTO_NEARNESS
from jaxanim.picture.pixels import lookup, mix, paint, unpack
from jaxanim.picture.plane import bone_frame, is_within, rotation, turned, unit
from jaxanim.picture.rig import FIRST_PIECE, Rig, coverage, covered, outwards, unrest

_SHADOW, _SHADOW_DROP = 0.22, 0.05
"""The share of light that a forearm takes from the body behind it, and how many torso lengths lower that falls."""
_LOOSENING = (0.05, 0.6)
"""Over these torso lengths from its place, a hand forgets how it lay."""
_SWAP_SPAN = 0.04
"""Torso lengths over which a spare hand fades in, and as many again over which the photo's own fades out."""
_UPPER, _LOWER, _HELD, _END, _SPARE = range(5)
"""The kinds of piece, in the order in which a limb's are painted."""


class Piece(struct.PyTreeNode):
    """A layer, and how it lies in this frame."""

    layer: Int[Array, "*piece"]
    limb: Int[Array, "*piece"]
    before: Float[Array, "*piece 2 2"]
    now: Float[Array, "*piece 2 2"]
    """The base and tip of its bone, in the photo and in this frame."""
    swell: Float[Array, "*piece 2"]
    """Its magnification at each."""
    opacity: Float[Array, "*piece"]
    stirred: Float[Array, "*piece"]
    behind: Float[Array, "*piece"]
    shadow: Float[Array, "*piece"]


def _hands(rig: Rig, keypoints: Array, limbs: np.ndarray) -> tuple[Float[Array, "hand 2"], Float[Array, "hand 2"]]:
    """From wrist to knuckle, in the photo and now, for each limb's end and then each spare, on these limbs."""
    ends, count = rig.body.limb_joints[limbs, 1:], len(rig.knuckles)
    forearms, spare_bones = rig.keypoints[ends], rig.bones[FIRST_PIECE + 3 * count :][: len(limbs) - count]
    straight = jax.vmap(unit)(forearms[count:, 1] - forearms[count:, 0])
    straight *= length(spare_bones[:, 1] - spare_bones[:, 0])[:, None]
    before = jnp.concatenate([rig.knuckles - forearms[:count, 1], straight])
    loosened = unrest(rig, keypoints, *_LOOSENING)[ends[:, 1]] * ~rig.body.grounded[limbs]

    def turn(hand: Array, before: Array, now: Array, loosened: Array) -> Array:
        # The hand turns with the forearm, and straightens once it has left its place. Where the forearm points at
        # the camera its direction means little, so the hand drifts upright instead of spinning.
        shortened = smoothstep(0.3, 0.0, length(now[1] - now[0]) / rig.torso) * loosened
        forearm = now[1] - now[0] + shortened * rig.torso * jnp.array([0, -0.12])
        carried = unit(turned(rotation(before[1] - before[0], forearm), hand))
        return unit(mix(carried, unit(forearm), 0.7 * loosened)) * length(hand)

    return before, jax.vmap(turn)(before, jnp.asarray(forearms), keypoints[ends], loosened)


def _pieces(rig: Rig, keypoints: Array, depth: Array, shrugs: Array) -> Piece:
    """In the order of painting."""
    body, joints = rig.body, rig.body.limb_joints
    arms = np.flatnonzero(~body.grounded)
    limb = np.concatenate([np.arange(len(joints)).repeat(3), arms, arms])
    kind = np.concatenate([[_UPPER, _LOWER, _END] * len(joints), np.repeat([_SPARE, _HELD], len(arms))])
    places = np.array([[0, 1], [1, 2], [2, 2], [2, 2], [2, 2]])[kind]  # along the limb, of each one's base and tip
    ends, is_arm, hands = joints[limb[:, None], places], ~body.grounded[limb], np.flatnonzero(kind >= _END)
    stirred = unrest(rig, keypoints, 0.02, 0.15)[ends[:, 1]]
    nearer = (rig.depth - depth).clip(-1, 1.2)[ends]
    swell = 1 + PHOTO_NEARNESS * nearer * (stirred * is_arm)[:, None] * (places > 0)
    knuckles_before, knuckles = _hands(rig, keypoints, limb[hands])
    before = jnp.asarray(rig.keypoints)[ends].at[hands, 1].add(knuckles_before)
    now = keypoints.at[joints[:, 0]].add(shrugs)[ends].at[hands, 1].add(swell[hands, 1:] * knuckles)
    # A held thing stays upright. It settles into the hand, in case the photo showed it on a handle.
    held, grips = np.flatnonzero(kind == _HELD), np.flatnonzero(kind == _END)[arms]
    hanging, loosened = rig.bones[-len(arms) :], unrest(rig, keypoints, *_LOOSENING)[joints[arms, 2], None]
    grip = now[grips, 1] + (1 - loosened) * (rig.grips - before[grips, 1])
    now = now.at[held].set(grip[:, None] + swell[held, :, None] * (hanging - hanging[:, :1]))

    swapped = (length(now[:, 0] - before[:, 0]) / rig.torso - rig.swaps[limb]) / _SWAP_SPAN
    opacity = jnp.select([kind == _END, kind == _SPARE], [smoothstep(2, 1, swapped), smoothstep(0, 1, swapped)], 1)
    opacity = opacity.at[held].set(rig.holds * 1.0)
    lower = (depth[joints[:, 1:]].mean(axis=1) - depth[body.index("spine", "neck")].mean())[limb]
    behind = smoothstep(0.25, 0.4, lower) * stirred * (is_arm & (kind > _UPPER))
    shadow = _SHADOW * opacity * stirred * (1 - behind) * (kind > _UPPER) * (kind != _HELD)
    # Legs, then arms. Of each, the upper pieces first, then the further lower piece with its end, then the nearer.
    order = jnp.lexsort((kind, limb, jnp.where(kind == _UPPER, -np.inf, -lower), is_arm))
    layer = FIRST_PIECE + jnp.arange(len(limb))
    return take(Piece(layer, jnp.asarray(limb), before, now, swell, opacity, stirred, behind, shadow), order)


def _paint_piece(rig: Rig, piece: Piece, canvas: Array) -> Array:
    """A piece stretches only along its bone, and only between its joints, so joint discs stay round."""
    (start, end), now, swell = rig.bones[piece.layer], piece.now, piece.swell
    size0, size = length(end - start), jnp.maximum(length(now[1] - now[0]), 1.0)
    direction0, direction = unit(end - start), unit(now[1] - now[0] + 1e-3)
    radius, flip = rig.radii[piece.limb, 1:].mean(), jnp.where(rig.mirrored[piece.layer], -1, 1)
    drop = _SHADOW_DROP * rig.torso * direction[::-1]
    # A sleeve hangs: as the arm rises, its outer side comes to rest on it, and the slack falls to the other side.
    lift = smoothstep(0.9, 0.2, direction[1]) - smoothstep(0.9, 0.2, unit(piece.before[1] - piece.before[0])[1])
    slack = jnp.abs(lift) * rig.slack[piece.layer, (lift < 0).astype(int)]
    upwards = -jnp.sign(lift) * jnp.asarray(outwards(rig.body))[piece.limb]

    def shader(x: Array, y: Array, words: Array) -> Array:
        along, across = bone_frame(now[0], direction, x, y)
        share = jnp.clip(along / size, 0, 1)
        shrink = mix(1 / swell[0], 1 / swell[1], share)
        source = size0 * share + (along - size * share) * shrink
        station = share * (len(slack) - 1)
        loose = total(slack[n] * jnp.maximum(1 - jnp.abs(station - n), 0) for n in range(1, len(slack)))
        sideways = settled(flip * shrink * across * jnp.where(across * upwards > 0, 1 + loose, 1 - 0.3 * loose))
        *colour, alpha = lookup(
            rig.textures,
            piece.layer,
            start[0] + source * direction0[0] - sideways * direction0[1],
            start[1] + source * direction0[1] + sideways * direction0[0],
        )
        body, limb = coverage(words)
        alpha *= piece.opacity * (1 - piece.behind * body) / 255
        gap = (along - drop[0] - jnp.clip(along - drop[0], 0, size)) ** 2 + (across - drop[1]) ** 2
        light = 1 - piece.shadow * smoothstep(4.0, 0.3, gap / radius**2) * body * (1 - limb)
        mixed = [mix(light * old, new, alpha) for old, new in zip(unpack(words), colour, strict=False)]
        return covered(mixed, body, jnp.maximum(limb, piece.stirred * alpha))

    def reaches(x: Array, y: Array, margin: float) -> Array:
        along, across = bone_frame(now[0], direction, x, y)
        extent = (swell.max() * rig.extents[piece.layer].at[1, 0].add(-size0)).at[1, 0].add(size)
        shaded = is_within(jnp.array([[0, 0], [size, 0]]), along - drop[0], across - drop[1], margin + 2 * radius)
        return (is_within(extent, along, across, margin + radius) | shaded & (piece.shadow > 0)) & (piece.opacity > 0)

    return paint(canvas, shader, reaches)


def paint_limbs(
    rig: Rig,
    keypoints: Float[Array, "joint 2"],
    depth: Float[Array, "joint"],
    shrugs: Float[Array, "effector 2"],
    canvas: UInt32[Array, "side side"],
    paint_head: Callable[[Array], Array],
) -> UInt32[Array, "side side"]:
    """Hair hangs over the shoulders, so the head comes after the legs and upper arms, and before the forearms."""
    pieces, under = _pieces(rig, keypoints, depth, shrugs), len(rig.knuckles) + 2 * int(rig.body.grounded.sum())

    def paint_next(canvas: Array, piece: Piece) -> tuple[Array, None]:
        return _paint_piece(rig, piece, canvas), None

    canvas = paint_head(jax.lax.scan(paint_next, canvas, take(pieces, np.s_[:under]))[0])
    return jax.lax.scan(paint_next, canvas, take(pieces, np.s_[under:]))[0]
