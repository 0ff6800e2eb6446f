"""Placing and painting the pieces of arms and legs."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int

from jaxanim.arrays import length, settled, smoothstep, take, total
from jaxanim.motion.expression import angle_between, loosened
from jaxanim.motion.fit import swell
from jaxanim.motion.hand import KNUCKLE
from jaxanim.picture.hand_generator import HandGenerator
from jaxanim.picture.hands import paint_hand
from jaxanim.picture.pixels import Planes, lookup, mix, paint, unpack
from jaxanim.picture.plane import bone_frame, is_within, rotated, unit
from jaxanim.picture.rig import (
    CARRIED_PART,
    FIRST_LIMB_PART,
    FIRST_PIECE,
    Pose,
    Rig,
    coverage,
    covered,
    outwards,
    unrest,
)

_SHADOW, _SHADOW_DROP = 0.22, 0.05
"""The share of light that a forearm takes from the body behind it, and how many torso lengths lower that falls."""
_GIVING_WAY = 0.25
"""The photo's hand begins to fade once the drawn one is this opaque."""
_UPPER, _LOWER, _HELD, _END = range(4)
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


def _ends(rig: Rig, pose: Pose) -> tuple[Float[Array, "effector 2"], Float[Array, "effector 2"]]:
    """From wrist to knuckle, or from ankle to toe: in the photo, and now."""
    _, middles, tips = rig.body.limb_joints.T
    shins = (points[tips[2:]] - points[middles[2:]] for points in (rig.keypoints, pose.keypoints))
    angles = jnp.concatenate([pose.expression.swing, jax.vmap(angle_between)(*shins)])
    before = jnp.asarray(rig.knuckles - rig.keypoints[tips])
    return before, jax.vmap(rotated)(before, angles)


def _pieces(rig: Rig, pose: Pose, shrugs: Array) -> Piece:
    """In the order of painting."""
    body, joints, keypoints, depth = rig.body, rig.body.limb_joints, jnp.asarray(pose.keypoints), pose.depth
    arms = np.flatnonzero(~body.grounded)
    limb = np.concatenate([np.arange(len(joints)).repeat(3), arms])
    kind = np.array([_UPPER, _LOWER, _END] * len(joints) + [_HELD] * len(arms))
    places = np.array([[0, 1], [1, 2], [2, 2], [2, 2]])[kind]  # along the limb, of each one's base and tip
    ends, is_arm, tips = joints[limb[:, None], places], ~body.grounded[limb], np.flatnonzero(kind == _END)
    stirred = unrest(rig, pose, 0.02, 0.15)[ends[:, 1]]
    sizes = swell((rig.depth - depth)[ends] * (stirred * is_arm)[:, None] * (places > 0))
    knuckles_before, knuckles = _ends(rig, pose)
    before = jnp.asarray(rig.keypoints)[ends].at[tips, 1].add(knuckles_before)
    now = keypoints.at[joints[:, 0]].add(shrugs)[ends].at[tips, 1].add(sizes[tips, 1:] * knuckles)
    # A held thing stays upright. It settles into the hand, in case the photo showed it on a handle.
    held, hands, drawn = np.flatnonzero(kind == _HELD), tips[arms], pose.expression.drawn
    hanging, gone = rig.bones[-len(arms) :], length(now[hands, 0] - before[hands, 0]) / rig.torso
    fists = mix(now[hands, 1], now[hands, 0] + rig.torso * pose.expression.hands[:, KNUCKLE, :2], drawn[:, None])
    grip = fists + (1 - loosened(gone)[:, None]) * (rig.grips - before[hands, 1])
    now = now.at[held].set(grip[:, None] + sizes[held, :, None] * (hanging - hanging[:, :1]))

    opacity = jnp.ones(len(limb)).at[held].set(rig.holds * 1.0).at[hands].set(smoothstep(1.0, _GIVING_WAY, drawn))
    lower = (depth[joints[:, 1:]].mean(axis=1) - depth[body.index("spine", "neck")].mean())[limb]
    behind = smoothstep(0.25, 0.4, lower) * stirred * (is_arm & (kind > _UPPER))
    shadow = _SHADOW * stirred * (1 - behind) * (kind > _UPPER) * (kind != _HELD)
    # Legs, then arms. Of each, the upper pieces first, then the further lower piece with its end, then the nearer.
    order = jnp.lexsort((kind, limb, jnp.where(kind == _UPPER, -np.inf, -lower), is_arm))
    layer = FIRST_PIECE + jnp.arange(len(limb))
    return take(Piece(layer, jnp.asarray(limb), before, now, sizes, opacity, stirred, behind, shadow), order)


def _paint_piece(rig: Rig, piece: Piece, canvas: Planes) -> Planes:
    """A piece stretches only along its bone, and only between its joints, so joint discs stay round."""
    (start, end), now, sizes = rig.bones[piece.layer], piece.now, piece.swell
    size0, size = length(end - start), jnp.maximum(length(now[1] - now[0]), 1.0)
    direction0, direction = unit(end - start), unit(now[1] - now[0] + 1e-3)
    radius, flip = rig.radii[piece.limb, 1:].mean(), jnp.where(rig.mirrored[piece.layer], -1, 1)
    drop = _SHADOW_DROP * rig.torso * direction[::-1]
    # A sleeve hangs: as the arm rises, its outer side comes to rest on it, and the slack falls to the other side.
    lift = smoothstep(0.9, 0.2, direction[1]) - smoothstep(0.9, 0.2, unit(piece.before[1] - piece.before[0])[1])
    slack = jnp.abs(lift) * rig.slack[piece.layer, (lift < 0).astype(int)]
    part = jnp.where(piece.layer < len(rig.textures) - len(rig.holds), FIRST_LIMB_PART + piece.limb, CARRIED_PART)
    upwards = -jnp.sign(lift) * jnp.asarray(outwards(rig.body))[piece.limb]

    def shader(x: Array, y: Array, words: Array) -> tuple:
        along, across = bone_frame(now[0], direction, x, y)
        share = jnp.clip(along / size, 0, 1)
        shrink = mix(1 / sizes[0], 1 / sizes[1], share)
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
        return covered(mixed, body, jnp.maximum(limb, piece.stirred * alpha)), alpha, part

    def reaches(x: Array, y: Array, margin: float) -> Array:
        along, across = bone_frame(now[0], direction, x, y)
        extent = (sizes.max() * rig.extents[piece.layer].at[1, 0].add(-size0)).at[1, 0].add(size)
        shaded = is_within(jnp.array([[0, 0], [size, 0]]), along - drop[0], across - drop[1], margin + 2 * radius)
        return is_within(extent, along, across, margin + radius) & (piece.opacity > 0) | shaded & (piece.shadow > 0)

    return paint(canvas, shader, reaches)


def paint_limbs(
    rig: Rig,
    generator: HandGenerator | None,
    pose: Pose,
    shrugs: Float[Array, "effector 2"],
    canvas: Planes,
    paint_head: Callable[[Planes], Planes],
) -> Planes:
    """Hair hangs over the shoulders, so the head comes after the legs and upper arms, and before the forearms."""
    pieces, under = _pieces(rig, pose, shrugs), len(rig.knuckles) + 2 * int(rig.body.grounded.sum())

    def paint_next(canvas: Planes, piece: Piece) -> tuple[Planes, None]:
        return _paint_piece(rig, piece, canvas), None

    def paint_forearm(canvas: Planes, its: Piece) -> tuple[Planes, None]:
        canvas = jax.lax.scan(paint_next, canvas, its)[0]
        return paint_hand(rig, generator, pose, its.limb[-1], its.behind[-1], canvas), None

    canvas = paint_head(jax.lax.scan(paint_next, canvas, take(pieces, np.s_[:under]))[0])
    return jax.lax.scan(paint_forearm, canvas, take(pieces, np.arange(under, len(pieces.layer)).reshape(2, -1)))[0]
