"""The photo's own pixels, moved to a pose. Every warp runs backwards, from the frame to a texture, in closed form."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, length, settled, smoothstep
from jaxanim.motion.expression import HEAD_RANGE
from jaxanim.picture.face import Relief, eyes_to_photo, with_eyes
from jaxanim.picture.hand_generator import HandGenerator
from jaxanim.picture.limbs import paint_limbs
from jaxanim.picture.pixels import Channels, Planes, lookup, mix, nearest, paint, unpack
from jaxanim.picture.plane import bone_frame, is_within, rotated, rotation, turned, unit
from jaxanim.picture.rig import HEAD, TRUNK, Pose, Rig, coverage, covered, outwards

_SHRUG = np.array([-0.03, -0.09], np.float32)
"""How far a shoulder moves outwards and down, in torso lengths, when its arm is overhead."""
_ARMPIT, _ARMPIT_PULL = np.array([0.05, 0.06], np.float32), np.array([0.07, -0.01], np.float32)
"""Where the armpit lies from the shoulder, outwards and down, and how far a raised arm pulls the cloth there."""
_SHRUG_REACH, _ARMPIT_REACH = 0.4, 0.33
_NARROWEST = 0.55
"""The share of its width or height that the chest keeps, however it turns."""
_WAIST, _FAN = (-0.05, 0.85), 0.8
"""The heights between which the trunk bends, and how much that widens with the lean and the distance from the spine."""
_NECK, _NECK_GIVE = 0.22, 0.035
"""In torso lengths: how far below the chin the head's motion reaches, and how far the neck stretches."""
_STEADYING = 0.3
"""How much of the chest's direction is in the head's, whose own bone may point at the camera."""
_WITH_SHOULDERS = 0.5
"""Radians that the head turns as one shoulder goes a torso length behind the other."""
Map = Callable[[Array, Array], list[Array]]
"""From the x and y of pixels in the frame, to where they lie in the photo."""


def _raised(rig: Rig, keypoints: AnyArray, low: float, high: float) -> Float[Array, "effector 2"]:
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


def trunk_map(rig: Rig, keypoints: Array, shrugs: Array) -> tuple[Map, Float[Array, "2 2"]]:
    """The hips and the chest each have a map back to the photo, blended by height. And the chest's linear part."""
    names = rig.body.index("pelvis", "spine", "neck", "left_shoulder", "right_shoulder")
    _, spine0, neck0, left0, right0 = rig.keypoints[names]
    pelvis, spine, neck, left, right = keypoints[names]
    up0, up = neck0 - spine0, neck - spine
    # A twisting trunk narrows, but a flat picture must not close up or flip.
    span0 = turned(rotation(up0, up), left0 - right0)
    span = left - right + span0 * jnp.maximum(_NARROWEST - jnp.sum((left - right) * span0) / jnp.sum(span0**2), 0)
    up = unit(up) * jnp.maximum(length(up), _NARROWEST * length(up0))
    to_bones = _inverse(jnp.stack([span, up], axis=1))
    chest = jnp.outer(left0 - right0, to_bones[0]) + jnp.outer(up0, to_bones[1])
    axis, tall, lean = unit(neck - pelvis), length(neck - pelvis), length(unit(up) - unit(up0))
    arms = ~rig.body.grounded
    shoulders = keypoints[rig.body.limb_joints[:, 0]] + shrugs
    armpits, pulls = shoulders + _sided(rig) * _ARMPIT[None], _raised(rig, keypoints, 0.5, 0.0) * _ARMPIT_PULL[None]
    risen = (left + right) / 2 - neck - turned(rotation(up0, up), (left0 + right0) / 2 - neck0)
    drags = [
        *zip(shoulders[arms], shrugs[arms] + risen[None], [_SHRUG_REACH] * 2, strict=True),
        *zip(armpits[arms], pulls[arms], [_ARMPIT_REACH] * 2, strict=True),
    ]

    def to_photo(x: Array, y: Array) -> list[Array]:
        height, aside = (part / tall for part in bone_frame(pelvis, axis, x, y))
        # Beside the spine a bend has further to go, so it is spread wider there, or the inner side would fold.
        fan = _FAN * lean * jnp.abs(aside)
        upper = smoothstep(_WAIST[0] - fan, _WAIST[1] + fan, height)
        bulges = [
            (smoothstep(reach**2, 0.0, ((x - at[0]) ** 2 + (y - at[1]) ** 2) / rig.torso**2), pull)
            for at, pull, reach in drags
        ]
        sources = []
        for n, by_hips in enumerate(_by_hips(rig, keypoints, x, y)):
            by_chest = neck0[n] + chest[n, 0] * (x - neck[0]) + chest[n, 1] * (y - neck[1])
            sources.append(mix(by_hips, by_chest - sum(bulge * pull[n] for bulge, pull in bulges), upper))
        return sources

    return to_photo, chest


def _inverse(matrix: Float[Array, "2 2"]) -> Float[Array, "2 2"]:
    (a, b), (c, d) = matrix
    return jnp.array([[d, -b], [-c, a]]) / (a * d - b * c)


def shoulder_turn(rig: Rig, depth: Float[AnyArray, "*frame joint"]) -> Float[AnyArray, "*frame"]:
    """How far the shoulders turn the head."""
    left, right = rig.body.index("left_shoulder", "right_shoulder")
    return _WITH_SHOULDERS * (depth[..., left] - depth[..., right] - rig.depth[left] + rig.depth[right]).clip(-0.5, 0.5)


class Head(struct.PyTreeNode):
    """Where the head lies in a frame."""

    place: Float[Array, "2"]
    back: Float[Array, "2 2"]
    """Of its keypoint; and the rotation from the frame to the photo."""
    relief: Relief

    @classmethod
    def of(cls, rig: Rig, pose: Pose, chest: Float[Array, "2 2"]) -> "Head":
        names = rig.body.index("spine", "neck", "head")
        (spine0, neck0, head0), (spine, neck, head) = rig.keypoints[names], pose.keypoints[names]
        to_chin, (yaw, pitch, roll) = rig.bones[HEAD, 0] - rig.bones[HEAD, 1], pose.expression.head
        up = rotated(head - neck + _STEADYING * (neck - spine), roll)
        back = rotation(up, head0 - neck0 + _STEADYING * (neck0 - spine0))
        # The head may stray only a little from where the neck would carry it.
        carried = neck + turned(_inverse(chest), head0 + to_chin - neck0) - turned(back.T, to_chin)
        head = carried + (head - carried) * jnp.minimum(_NECK_GIVE * rig.torso / length(head - carried), 1)
        turn = jnp.stack([yaw + shoulder_turn(rig, pose.depth), pitch])
        relief = Relief.of(rig.face, rig.turns * jnp.clip(turn, -HEAD_RANGE, HEAD_RANGE))
        return cls(head + turned(back.T, relief.shift), back, relief)


def head_map(rig: Rig, head: Head, by_trunk: Map) -> Map:
    """Rigid down to the chin, but for its relief. Below that, the neck and long hair pass over to the trunk's map."""
    home, to_chin = rig.keypoints[rig.body.joints.index("head")], rig.bones[HEAD, 0] - rig.bones[HEAD, 1]

    def to_photo(x: Array, y: Array) -> list[Array]:
        x0, y0 = x - head.place[0], y - head.place[1]
        rigid = [home[n] + head.back[n, 0] * x0 + head.back[n, 1] * y0 for n in (0, 1)]
        down, aside = bone_frame(home, unit(to_chin), *rigid)
        lower = smoothstep(0.0, _NECK * rig.torso + jnp.abs(aside), down - length(to_chin))
        return [settled(mix(*both, lower)) for both in zip(head.relief.to_photo(*rigid), by_trunk(x, y), strict=True)]

    return to_photo


def _shrugs(rig: Rig, pose: Pose) -> Float[Array, "effector 2"]:
    return _raised(rig, pose.keypoints, 0.4, -0.5) * _SHRUG[None]


def _eyes(rig: Rig, pose: Pose) -> tuple[AnyArray, AnyArray, AnyArray]:
    return rig.face, rig.blinks * pose.expression.gaze, rig.blinks * pose.expression.lids


def face_points(rig: Rig, pose: Pose) -> Float[Array, "70 2"]:
    """Where the face's points are drawn."""
    rig, pose = jax.tree.map(jnp.asarray, (rig, pose))
    head = Head.of(rig, pose, trunk_map(rig, pose.keypoints, _shrugs(rig, pose))[1])
    slid = head.relief.from_photo(with_eyes(*_eyes(rig, pose))) - rig.keypoints[rig.body.index("head")]
    return head.place[None] + slid @ head.back


faces_in = jax.jit(jax.vmap(face_points, (None, 0)))


def _paint_layer(
    rig: Rig, layer: int, to_photo: Map, read: Callable[..., Channels], offset: Array, canvas: Planes
) -> Planes:
    """`read` gives its colours at places in the photo's window. Its texture lies `offset` from those."""
    bone = rig.bones[layer]

    def shader(x: Array, y: Array, before: Array) -> tuple:
        places = to_photo(x, y) if rig.parts is None else list(map(settled, to_photo(x, y)))
        (*colour, alpha), part = read(*places), 0 if rig.parts is None else nearest(rig.parts, layer, *places)
        body, limb = coverage(before)
        mixed = [mix(old, new, alpha / 255) for old, new in zip(unpack(before), colour, strict=False)]
        return covered(mixed, mix(body, 1, alpha / 255), limb * (1 - alpha / 255)), alpha / 255, part

    def reaches(x: Array, y: Array, margin: float) -> Array:
        places = bone_frame(bone[0] - offset, unit(bone[1] - bone[0]), *to_photo(x, y))
        return is_within(rig.extents[layer], *places, 2 * margin)

    return paint(canvas, shader, reaches)


def warp(rig: Rig, generator: HandGenerator | None, pose: Pose) -> Planes:
    """The layers over the background, with any hand that is drawn."""
    rig, pose = jax.tree.map(jnp.asarray, (rig, pose))
    shrugs, offset = _shrugs(rig, pose), rig.bones[HEAD, 1] - rig.keypoints[rig.body.joints.index("head")]
    by_trunk, chest = trunk_map(rig, pose.keypoints, shrugs)

    def read_head(x: Array, y: Array) -> Channels:
        *places, shut, light = eyes_to_photo(*_eyes(rig, pose), x, y)
        eye, lid = (lookup(rig.textures, HEAD, x + offset[0], y + offset[1]) for x, y in places)
        return [*(mix(bare, light * skin, shut) for bare, skin in zip(eye[:3], lid, strict=False)), eye[3]]

    canvas = Planes(jnp.asarray(rig.background), None if rig.parts is None else jnp.zeros_like(rig.background))
    canvas = _paint_layer(rig, TRUNK, by_trunk, partial(lookup, rig.textures, TRUNK), jnp.zeros(2), canvas)
    paint_head = partial(_paint_layer, rig, HEAD, head_map(rig, Head.of(rig, pose, chest), by_trunk), read_head, offset)
    return paint_limbs(rig, generator, pose, shrugs, canvas, paint_head)
