"""The photo's own pixels, moved to a pose. Every warp runs backwards, from the frame to a texture, in closed form."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, UInt32

from jaxanim.arrays import AnyArray, length, settled, singles, smoothstep, total
from jaxanim.motion.body import Body
from jaxanim.picture.pixels import Channels, lookup, mix, pack, paint, unpack

INVENTED = 128
_SHRUG = np.array([0.03, -0.09], np.float32)
"""How far a shoulder moves inwards and down, in torso lengths, when its arm is overhead."""
_SHADOW = 0.2
"""The share of light that a forearm takes from the body right beside it."""
_HEAD_TURN = 0.075
"""How far the middle of the face slides, in torso lengths, as one shoulder goes a torso length behind the other."""


class Rig(struct.PyTreeNode):
    """A person's layers, in the pixels of a square window onto the photo. Only the window's side shapes it."""

    body: Body = struct.field(pytree_node=False)
    textures: UInt32[AnyArray, "*batch layer side side"]
    """The body, then three pieces for each limb."""
    bones: Float[AnyArray, "*batch layer 2 2"]
    """The base and tip of each one's bone, in its texture. The body's texture is the window itself."""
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
    unseen: Bool[AnyArray, "*batch layer"]
    """Stand-ins for what the photo hides, such as a hand in a pocket. They appear only once they have left it."""
    torso: Float[AnyArray, "*batch"]
    background: UInt32[AnyArray, "*batch side side"]
    photo: UInt32[AnyArray, "*batch side side"]
    """Its fourth byte names the keypoint whose motion disturbs each pixel, plus `INVENTED` if that bares paint."""
    rest: UInt32[AnyArray, "*batch side side"]
    """The layers drawn in the photo's own pose, which differs from the photo at edges and fills.

    A `Painter` sets it. Until then it is the photo, so that the layers are drawn as they are.
    """


def unrest(rig: Rig, keypoints: Float[AnyArray, "joint 2"], low: float, high: float) -> Float[Array, "joint"]:
    """From 0 to 1 as either end of each keypoint's bone moves from `low` to `high` torso lengths."""
    moves = length(keypoints - rig.keypoints) / rig.torso
    return smoothstep(low, high, jnp.maximum(moves, moves[np.append(0, rig.body.parents)]))


def coverage(canvas: AnyArray) -> tuple[Array, Array]:
    """From a canvas's fourth byte, 0 to 1: how much the body covers each pixel, and how much a moved limb does."""
    body, limb = (jnp.asarray((canvas >> shift) & 15).astype(jnp.int32) / 15 for shift in (24, 28))
    return body, limb


def _words(colour: Channels, body: Array, limb: Array) -> Array:
    return pack([*colour, jnp.floor(15 * body + 0.5) + 16 * jnp.floor(15 * limb + 0.5)])


def _unit(vector: AnyArray) -> Array:
    return jnp.divide(vector, length(vector))


def _turn(source: AnyArray, target: AnyArray) -> Float[Array, "2 2"]:
    """The rotation that takes one direction to another."""
    (x0, y0), (x1, y1) = _unit(source), _unit(target)
    cosine, sine = x0 * x1 + y0 * y1, x0 * y1 - y0 * x1
    return jnp.array([[cosine, -sine], [sine, cosine]])


def _apply(matrix: Array, vector: AnyArray) -> Array:
    return jnp.sum(matrix * vector[None], axis=1)


def _bone_frame(base: AnyArray, direction: Array, x: Array, y: Array) -> tuple[Array, Array]:
    x, y = x - base[0], y - base[1]
    return x * direction[0] + y * direction[1], y * direction[0] - x * direction[1]


def _outwards(body: Body) -> Float[np.ndarray, "effector"]:
    """The sign of x away from the body."""
    return np.sign(body.of_bones("offset")[body.limb_joints[:, 0] - 1, 0])


def _shrugs(rig: Rig, keypoints: Array) -> Float[Array, "effector 2"]:
    """The body has no collarbones, so the picture adds them: a shoulder rises with its arm."""
    roots, middles, _ = rig.body.limb_joints.T

    def raised(points: AnyArray) -> Array:
        return smoothstep(0.4, -0.5, (points[middles, 1] - points[roots, 1]) / rig.torso)

    inwards = -_outwards(rig.body)[:, None]
    return (
        ((raised(keypoints) - raised(rig.keypoints)) * ~rig.body.grounded)[:, None]
        * rig.torso
        * np.where([True, False], inwards, 1)
        * _SHRUG[None]
    )


def _paint_body(rig: Rig, keypoints: Array, depth: Array, shrugs: Array, canvas: Array) -> Array:
    """The hips, the chest and the head each have a map back to the photo, blended by height."""
    names = rig.body.index("pelvis", "spine", "neck", "head", "left_shoulder", "right_shoulder")
    pelvis0, spine0, neck0, head0, left0, right0 = rig.keypoints[names]
    pelvis, spine, neck, head, left, right = keypoints[names]
    up0, up = neck0 - spine0, neck - spine
    # A twisting trunk narrows, but a flat picture must not close up or flip.
    span0 = _apply(_turn(up0, up), left0 - right0)
    span = left - right + span0 * jnp.maximum(0.55 - jnp.sum((left - right) * span0) / jnp.sum(span0**2), 0)
    up = _unit(up) * jnp.maximum(length(up), 0.5 * length(up0))
    inverse = jnp.array([[up[1], -up[0]], [-span[1], span[0]]]) / (span[0] * up[1] - span[1] * up[0])
    chest = jnp.outer(left0 - right0, inverse[0]) + jnp.outer(up0, inverse[1])
    nod = _turn(head - neck + 0.3 * up, head0 - neck0 + 0.3 * up0)
    axis, tall = _unit(neck - pelvis), length(neck - pelvis)
    arms = ~rig.body.grounded
    shoulders, shrugs = (keypoints[rig.body.limb_joints[:, 0]] + shrugs)[arms], shrugs[arms]
    # The head turns with the shoulders, and a little the way that it tilts. Its middle slides; its outline stays.
    twist = (depth - rig.depth)[names[4:]]
    turn = rig.torso * _HEAD_TURN * jnp.clip(twist[0] - twist[1] + 1.2 * nod[0, 1], -0.5, 0.5)

    def to_photo(x: Array, y: Array) -> tuple[Array, Array]:
        height = _bone_frame(pelvis, axis, x, y)[0] / tall
        upper, top = (
            smoothstep(-0.25, 0.85, height) * smoothstep(-0.1, 0.2, height),
            smoothstep(1.05, 1.27, height),
        )
        bulges = [smoothstep(0.16, 0.01, ((x - sx) ** 2 + (y - sy) ** 2) / rig.torso**2) for sx, sy in shoulders]
        sources = []
        for n, own in enumerate((x, y)):
            by_chest = neck0[n] + chest[n, 0] * (x - neck[0]) + chest[n, 1] * (y - neck[1])
            by_chest -= sum(bulge * shrug[n] for bulge, shrug in zip(bulges, shrugs, strict=True))
            by_head = head0[n] + nod[n, 0] * (x - head[0]) + nod[n, 1] * (y - head[1])
            if n == 0:
                by_head -= turn * smoothstep(
                    0.2**2, 0.0, ((x - head[0]) ** 2 + 0.5 * (y - head[1]) ** 2) / rig.torso**2
                )
            sources.append(mix(mix(own + pelvis0[n] - pelvis[n], by_chest, upper), by_head, top))
        return sources[0], sources[1]

    def shader(x: Array, y: Array, before: Array) -> Array:
        x, y = to_photo(x, y)
        *colour, alpha = lookup(rig.textures, 0, x, y)
        mixed = [mix(old, new, alpha / 255) for old, new in zip(unpack(before), colour, strict=False)]
        return _words(mixed, alpha / 255, jnp.zeros_like(alpha))

    def reaches(x: Array, y: Array, margin: float) -> Array:
        sideways = _bone_frame(pelvis0, _unit(neck0 - pelvis0), *to_photo(x, y))
        return _within(rig.extents[0], *sideways, 2 * margin)

    return paint(canvas, shader, reaches)


def _within(extent: AnyArray, along: Array, across: Array, margin: float | Array) -> Array:
    low, high = extent[0] - margin, extent[1] + margin
    return (along > low[0]) & (along < high[0]) & (across > low[1]) & (across < high[1])


def _limb_chains(rig: Rig, keypoints: Array, shrugs: Array) -> tuple[Array, Array]:
    """Shoulder, elbow, wrist and knuckle of each limb, in the photo and now."""
    joints = rig.body.limb_joints
    before = jnp.concatenate([rig.keypoints[joints], rig.knuckles[:, None]], axis=1)
    now = keypoints[joints].at[:, 0].add(shrugs)

    def knuckle(before: Array, now: Array, loosened: Array) -> Array:
        forearm0, hand0, forearm = before[2] - before[1], before[3] - before[2], now[2] - now[1]
        # The hand turns with the forearm, and straightens once it has left its place. Where the forearm points at
        # the camera its direction means little, so the hand drifts upright instead of spinning.
        shortened = smoothstep(0.3, 0.0, length(forearm) / rig.torso) * loosened
        forearm += shortened * rig.torso * jnp.array([0, -0.12])
        direction = mix(_unit(_apply(_turn(forearm0, forearm), hand0)), _unit(forearm), 0.7 * loosened)
        return now[2] + _unit(direction) * length(hand0)

    knuckles = jax.vmap(knuckle)(before, now, unrest(rig, keypoints, 0.05, 0.6)[joints[:, 2]] * ~rig.body.grounded)
    return before, jnp.concatenate([now, knuckles[:, None]], axis=1)


def _paint_piece(
    rig: Rig, layer: Int[Array, ""], before: Array, now: Array, stirred: Array, behind: Array, canvas: Array
) -> Array:
    """A piece stretches only along its bone, and only between its joints, so widths and joint discs keep their size."""
    (start, end), (own, piece) = rig.bones[layer], jnp.divmod(layer - 1, 3)
    size0, size = length(end - start), jnp.maximum(length(now[1] - now[0]), 1.0)
    direction0, direction = _unit(end - start), _unit(now[1] - now[0] + 1e-3)
    radius, flip = rig.radii[own, 1:].mean(), jnp.where(rig.mirrored[layer], -1, 1)
    shadow = _SHADOW * stirred * (1 - behind) * (piece > 0)
    # A sleeve hangs: as the arm rises, its outer side comes to rest on it, and the slack falls to the other side.
    lift = smoothstep(0.9, 0.2, direction[1]) - smoothstep(0.9, 0.2, _unit(before[1] - before[0])[1])
    slack = jnp.abs(lift) * rig.slack[layer, (lift < 0).astype(int)]
    upwards = -jnp.sign(lift) * jnp.asarray(_outwards(rig.body))[own]
    opacity = jnp.where(rig.unseen[layer], smoothstep(0.12, 0.3, length(now[0] - before[0]) / rig.torso), 1)

    def shader(x: Array, y: Array, words: Array) -> Array:
        along, across = _bone_frame(now[0], direction, x, y)
        within = jnp.clip(along, 0, size)
        source = along + (size0 / size - 1) * within
        station = within * ((len(slack) - 1) / size)
        loose = total(slack[n] * jnp.maximum(1 - jnp.abs(station - n), 0) for n in range(1, len(slack)))
        sideways = settled(flip * across * jnp.where(across * upwards > 0, 1 + loose, 1 - 0.3 * loose))
        *colour, alpha = lookup(
            rig.textures,
            layer,
            start[0] + source * direction0[0] - sideways * direction0[1],
            start[1] + source * direction0[1] + sideways * direction0[0],
        )
        body, limb = coverage(words)
        alpha *= opacity * (1 - behind * body) / 255
        nearness = smoothstep(4.0, 0.3, ((along - within) ** 2 + across**2) / radius**2)
        light = 1 - opacity * shadow * nearness * body * (1 - limb)
        mixed = [mix(light * old, new, alpha) for old, new in zip(unpack(words), colour, strict=False)]
        return _words(mixed, body, jnp.maximum(limb, stirred * alpha))

    def reaches(x: Array, y: Array, margin: float) -> Array:
        extent = jnp.asarray(rig.extents)[layer].at[1, 0].add(size - size0)
        return _within(extent, *_bone_frame(now[0], direction, x, y), margin + radius)

    return paint(canvas, shader, reaches)


def warp(
    rig: Rig, keypoints: Float[AnyArray, "joint 2"], depth: Float[AnyArray, "joint"]
) -> UInt32[Array, "side side"]:
    """The layers over the background. `depth` is in torso lengths, and decides only what covers what."""
    rig, keypoints, depth = jax.tree.map(jnp.asarray, (rig, keypoints, depth))
    joints, shrugs = rig.body.limb_joints, _shrugs(rig, keypoints)
    before, now = _limb_chains(rig, keypoints, shrugs)
    tips = joints[:, [1, 2, 2]]
    stirred = unrest(rig, keypoints, 0.02, 0.15)[tips]
    lower = depth[joints[:, 1:]].mean(axis=1) - depth[rig.body.index("spine", "neck")].mean()
    behind = smoothstep(0.25, 0.4, lower)[:, None] * stirred * np.outer(~rig.body.grounded, singles([0, 1, 1]))
    # Legs, then arms. Of each, the upper pieces first, then the further lower piece with its end, then the nearer.
    nearness = jnp.where(np.array([[True, False, False]]), -10, -lower[:, None].clip(-5, 5))
    order = jnp.argsort((nearness - 100 * rig.body.grounded[:, None]).ravel())

    def paint_next(canvas: Array, piece: Array) -> tuple[Array, None]:
        limb, n = jnp.divmod(piece, 3)
        was, has = (jax.lax.dynamic_slice_in_dim(chain[limb], n, 2) for chain in (before, now))
        return _paint_piece(rig, piece + 1, was, has, stirred[limb, n], behind[limb, n], canvas), None

    return jax.lax.scan(paint_next, _paint_body(rig, keypoints, depth, shrugs, jnp.asarray(rig.background)), order)[0]
