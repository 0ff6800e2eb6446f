"""The photo's own pixels, moved to a pose. Every warp runs backwards, from the frame to a texture, in closed form."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32

from jaxanim.arrays import AnyArray, length, smoothstep
from jaxanim.picture.limbs import paint_limbs
from jaxanim.picture.pixels import lookup, mix, paint, unpack
from jaxanim.picture.plane import bone_frame, is_within, rotation, turned, unit
from jaxanim.picture.rig import Rig, covered, outwards

_SHRUG = np.array([-0.03, -0.09], np.float32)
"""How far a shoulder moves outwards and down, in torso lengths, when its arm is overhead."""
_ARMPIT, _ARMPIT_PULL = np.array([0.05, 0.06], np.float32), np.array([0.07, -0.01], np.float32)
"""Where the armpit lies from the shoulder, outwards and down, and how far a raised arm pulls the cloth there."""
_HEAD_TURN = 0.075
"""How far the middle of the face slides, in torso lengths, as one shoulder goes a torso length behind the other."""


def _raised(rig: Rig, keypoints: Array, low: float, high: float) -> Float[Array, "effector 2"]:
    """How much of its way from `low` to `high` below the shoulder each elbow has come, outwards and down."""
    roots, middles, _ = rig.body.limb_joints.T
    before, now = (
        smoothstep(low, high, (pose[middles, 1] - pose[roots, 1]) / rig.torso) for pose in (rig.keypoints, keypoints)
    )
    return ((now - before) * ~rig.body.grounded)[:, None] * _sided(rig)


def _sided(rig: Rig) -> Float[AnyArray, "effector 2"]:
    """A torso length outwards, and one down."""
    return rig.torso * np.where([True, False], outwards(rig.body)[:, None], 1)


def _by_hips(rig: Rig, keypoints: Array, x: Array, y: Array) -> list[Array]:
    """Where points lay in the photo if they go with the pelvis, and below it with the thighs, fanning between them."""
    still = [coordinate + rig.keypoints[0, n] - keypoints[0, n] for n, coordinate in enumerate((x, y))]
    thighs, gaps = [], []
    for (hip, knee, _), side in zip(rig.body.limb_joints[rig.body.grounded], (1, -1), strict=False):
        before, now = (pose[knee] - pose[hip] for pose in (rig.keypoints, keypoints))
        along, across = bone_frame(keypoints[hip], unit(now), x, y)
        grip = smoothstep(-0.1, 0.25, along / rig.torso) * smoothstep(-0.4, -0.05, (y - keypoints[0, 1]) / rig.torso)
        grip *= smoothstep(0.6, 0.85, unit(before)[1])  # cloth hangs from the legs only of someone who stood
        along += (length(before) / length(now, 1.0) - 1) * jnp.clip(along, 0, length(now))
        turned_back = bone_frame(jnp.zeros(2), unit(before) * np.array([1, -1]), along, across)
        thighs.append([mix(still[n], rig.keypoints[hip, n] + turned_back[n], grip) for n in (0, 1)])
        gaps.append(jnp.maximum(side * across, 0) + 1e-3)
    if not thighs:
        return still
    (left, right), share = thighs, gaps[0] / (gaps[0] + gaps[1])
    taut = share * (1 - share) * jnp.maximum(right[0] - left[0], 0)  # or the hem would sag as the legs part
    return [mix(left[0], right[0], share), mix(left[1], right[1], share) + taut]


def _paint_body(rig: Rig, keypoints: Array, depth: Array, shrugs: Array, canvas: Array) -> Array:
    """The hips, the chest and the head each have a map back to the photo, blended by height."""
    names = rig.body.index("pelvis", "spine", "neck", "head", "left_shoulder", "right_shoulder")
    pelvis0, spine0, neck0, head0, left0, right0 = rig.keypoints[names]
    pelvis, spine, neck, head, left, right = keypoints[names]
    up0, up = neck0 - spine0, neck - spine
    # A twisting trunk narrows, but a flat picture must not close up or flip.
    span0 = turned(rotation(up0, up), left0 - right0)
    span = left - right + span0 * jnp.maximum(0.55 - jnp.sum((left - right) * span0) / jnp.sum(span0**2), 0)
    up = unit(up) * jnp.maximum(length(up), 0.5 * length(up0))
    inverse = jnp.array([[up[1], -up[0]], [-span[1], span[0]]]) / (span[0] * up[1] - span[1] * up[0])
    chest = jnp.outer(left0 - right0, inverse[0]) + jnp.outer(up0, inverse[1])
    nod = rotation(head - neck + 0.3 * up, head0 - neck0 + 0.3 * up0)
    axis, tall = unit(neck - pelvis), length(neck - pelvis)
    arms = ~rig.body.grounded
    shoulders = keypoints[rig.body.limb_joints[:, 0]] + shrugs
    armpits, pulls = shoulders + _sided(rig) * _ARMPIT[None], _raised(rig, keypoints, 0.5, 0.0) * _ARMPIT_PULL[None]
    drags = [
        *zip(shoulders[arms], shrugs[arms], [0.4, 0.4], strict=True),
        *zip(armpits[arms], pulls[arms], [0.33, 0.33], strict=True),
    ]
    # The head turns with the shoulders, and a little the way that it tilts. Its middle slides; its outline stays.
    twist = (depth - rig.depth)[names[4:]]
    turn = rig.torso * _HEAD_TURN * jnp.clip(twist[0] - twist[1] + 1.2 * nod[0, 1], -0.5, 0.5)

    def to_photo(x: Array, y: Array) -> tuple[Array, Array]:
        height = bone_frame(pelvis, axis, x, y)[0] / tall
        upper, top = (
            smoothstep(-0.25, 0.85, height) * smoothstep(-0.1, 0.2, height),
            smoothstep(1.05, 1.27, height),
        )

        def apart(point: Array) -> Array:
            return ((x - point[0]) ** 2 + (y - point[1]) ** 2) / rig.torso**2

        # A shoulder that is raised beside the head does not go with it.
        top *= smoothstep(0.08, 0.0, apart(head) - jnp.minimum(*map(apart, shoulders[arms])))
        bulges = [(smoothstep(reach**2, 0.0, apart(at)), pull) for at, pull, reach in drags]
        sources = []
        for n, by_hips in enumerate(_by_hips(rig, keypoints, x, y)):
            by_chest = neck0[n] + chest[n, 0] * (x - neck[0]) + chest[n, 1] * (y - neck[1])
            by_chest -= sum(bulge * pull[n] for bulge, pull in bulges)
            by_head = head0[n] + nod[n, 0] * (x - head[0]) + nod[n, 1] * (y - head[1])
            if n == 0:
                by_head -= turn * smoothstep(
                    0.2**2, 0.0, ((x - head[0]) ** 2 + 0.5 * (y - head[1]) ** 2) / rig.torso**2
                )
            sources.append(mix(mix(by_hips, by_chest, upper), by_head, top))
        return sources[0], sources[1]

    def shader(x: Array, y: Array, before: Array) -> Array:
        x, y = to_photo(x, y)
        *colour, alpha = lookup(rig.textures, 0, x, y)
        mixed = [mix(old, new, alpha / 255) for old, new in zip(unpack(before), colour, strict=False)]
        return covered(mixed, alpha / 255, jnp.zeros_like(alpha))

    def reaches(x: Array, y: Array, margin: float) -> Array:
        sideways = bone_frame(pelvis0, unit(neck0 - pelvis0), *to_photo(x, y))
        return is_within(rig.extents[0], *sideways, 2 * margin)

    return paint(canvas, shader, reaches)


def warp(
    rig: Rig, keypoints: Float[AnyArray, "joint 2"], depth: Float[AnyArray, "joint"]
) -> UInt32[Array, "side side"]:
    """The layers over the background. `depth`, in torso lengths, decides what covers what and how large hands look."""
    rig, keypoints, depth = jax.tree.map(jnp.asarray, (rig, keypoints, depth))
    shrugs = _raised(rig, keypoints, 0.4, -0.5) * _SHRUG[None]
    trunk = _paint_body(rig, keypoints, depth, shrugs, jnp.asarray(rig.background))
    return paint_limbs(rig, keypoints, depth, shrugs, trunk)
