"""A cut-out becomes a rig: fixed-size textures at the video's scale, in a square window around the person."""

from functools import lru_cache

import cv2
import numpy as np
from jaxtyping import Float, Int, UInt8, UInt32

from jaxanim.arrays import singles, stack
from jaxanim.motion.face import POINTS
from jaxanim.picture.capsules import Skin
from jaxanim.picture.pixels import TILE, pack_pixels
from jaxanim.picture.rig import FIRST_PIECE, HEAD, INVENTED, TRUNK, Rig
from jaxanim.rig.cut.cutout import Cutout
from jaxanim.rig.cut.layer import Layer
from jaxanim.rig.marks import Marks, chain
from jaxanim.rig.parts import LEGS, Part, spread
from jaxanim.rig.raster import Field, Picture, Points, across, along, distance_from, distance_outside, unit
from jaxanim.rig.transform import Transform

WINDOWS = (256, 512, 768, 1024, 1280, 1536, 2048, 2560)
"""Each is one compiled program."""
_BARED = 0.15
"""Paint within this many torso lengths of a limb is there because of that limb."""
_ROOM = 0.85
"""Beyond a straight arm, for the hand and a lean, in torso lengths."""


def reach_box(marks: Marks, roots: Points, lengths: Float[np.ndarray, "_"]) -> Float[np.ndarray, "2 2"]:
    """The corners of everything that limbs of these lengths, in pixels, can cover from their roots."""
    radii = lengths[:, None] + _ROOM * marks.torso
    return np.stack([(roots - radii).min(axis=0), (roots + radii).max(axis=0)])


def choose_window(
    box: Float[np.ndarray, "2 2"], size: tuple[int, int], least: int = 0
) -> tuple[Int[np.ndarray, "2"], int]:
    """The corner and side of the smallest window that holds the part of `box` inside a picture of `size`."""
    low, high = np.clip(box, 0, size)
    side = next((side for side in WINDOWS if side >= max(*(high - low), least)), WINDOWS[-1])
    return np.clip(np.round((low + high - side) / 2), 0, np.maximum(np.subtract(size, side), 0)).astype(int), side


@lru_cache(maxsize=4)
def _owners(cutout: Cutout) -> UInt8[np.ndarray, "height width"]:
    """For each pixel, the keypoint whose motion changes what should be seen there, plus `INVENTED` if that is paint."""
    body, shape = cutout.body, cutout.background.alpha.shape
    keypoints = cutout.marks.keypoints(body)
    trunk = np.setdiff1d(np.arange(len(keypoints)), body.limb_joints[:, 1:])
    owners = trunk[np.argmin([distance_from(shape, keypoints[joint]) for joint in trunk], axis=0)]
    owners[(body.heights[owners] == 0) & (along(shape, keypoints[0], keypoints[1] - keypoints[0]) > 0)] = 1
    claims = [
        claim | (layer.alpha > 0) & claim.any() & (not layer.mirrored)
        for claim, layer in zip(cutout.claims, cutout.layers, strict=True)
    ]
    depths = np.array([-distance_outside(claim) for claim in claims])
    wrists = body.effector_index[~body.grounded]
    limbs = np.concatenate([body.limb_joints[:, [1, 2, 2]].ravel(), wrists])[depths[FIRST_PIECE:].argmax(axis=0)]
    owners[depths[HEAD] > depths[TRUNK]] = body.joints.index("head")
    nearest = depths[FIRST_PIECE:].max(axis=0)
    repainted = (cutout.layers[0].seen < 1) & (cutout.background.seen < 1)
    near = (nearest > np.minimum(depths[:FIRST_PIECE].max(axis=0), -1)) | (
        repainted & (nearest > -_BARED * cutout.marks.torso)
    )
    near |= body.grounded.any() & (along(shape, keypoints[0], keypoints[1] - keypoints[0]) < 0)  # legs carry the seat
    return (np.where(near, limbs, owners) + INVENTED * (repainted & near)).astype(np.uint8)


def _extent(layer: Layer) -> Float[np.ndarray, "2 2"]:
    base, tip = layer.bone
    points = np.vstack([np.argwhere(layer.alpha > 0)[:, ::-1], base, tip]) - base
    coordinates = points @ np.stack([unit(tip - base), across(tip - base) * (-1) ** layer.mirrored], axis=1)
    return np.stack([coordinates.min(axis=0) - 1, coordinates.max(axis=0) + 1])


def parts_in_window(
    cutout: Cutout, from_photo: Transform, side: int, outline: Field
) -> UInt32[np.ndarray, "3 side side"]:
    """For `Rig.parts`. `from_photo` leads to the window, in which `outline` is the person's matte."""
    assert cutout.marks.parsing
    parts, to_window = cutout.marks.parsing.parts, cutout.from_photo.inverse.then(from_photo)
    everywhere, in_trunk = np.ones(parts.shape, bool), (Part.TRUNK, *(() if cutout.body.grounded.any() else LEGS))
    trunk = spread(np.where(np.isin(parts, in_trunk), parts, 0), everywhere).clip(Part.TRUNK)
    trunk = np.where(cutout.claims[TRUNK] & (parts == Part.CARRIED), parts, trunk)
    head = spread(np.where(np.isin(parts, (Part.FACE, Part.HAIR)), parts, 0), everywhere).clip(Part.FACE)
    planes = [to_window.relabel(plane.astype(np.uint8), (side, side)) for plane in (trunk, head)]
    return np.stack([*planes, np.round(255 * outline)]).astype(np.uint32)


def assemble(
    cutout: Cutout,
    picture: Picture,
    from_photo: Transform,
    corner: Int[np.ndarray, "2"],
    side: int,
    backdrop: Picture | None = None,
) -> Rig:
    """`from_photo` leads to `picture`, in which the window's first pixel is at `corner`.

    If the picture's background has been replaced, `backdrop` is the new one, at the same size.
    """
    to_window = cutout.from_photo.inverse.then(from_photo).then(Transform.of(1, corner))
    zoom, body, marks = to_window.scale, cutout.body, cutout.marks

    def from_working(values: np.ndarray, origin: np.ndarray, outside: int = cv2.BORDER_CONSTANT) -> np.ndarray:
        return to_window.then(Transform.of(1, origin)).resample(values, (side, side), outside)

    def window(image: Picture, origin: np.ndarray) -> UInt8[np.ndarray, "side side 3"]:
        return Transform.of(1, corner + origin).resample(image, (side, side))

    def colours(layer: Layer, origin: np.ndarray, paint: Picture | None = None) -> np.ndarray:
        painted = from_working(1 - layer.seen, origin)
        paint = from_working(layer.paint, origin, cv2.BORDER_REPLICATE) if paint is None else window(paint, origin)
        return cv2.blendLinear(window(picture, origin), paint, 1 - painted, painted)

    # Each texture but the trunk's is centred on its bone, so that it holds what lies beyond the window too.
    bones = to_window(np.array([layer.bone for layer in cutout.layers]))
    origins = np.round(bones.mean(axis=1) - side / 2) * (np.arange(len(bones)) != TRUNK)[:, None]
    textures = [
        pack_pixels(colours(layer, origin), np.round(255 * from_working(layer.alpha, origin)))
        for layer, origin in zip(cutout.layers, origins, strict=True)
    ]
    rows, columns = (np.round(np.arange(side) / zoom + start).astype(int) for start in to_window.corner[::-1])
    owners = _owners(cutout).take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")
    photo = pack_pixels(window(picture, origins[0]), owners)
    pixel = max(cutout.from_photo.scale, 1 / zoom) / marks.torso
    return Rig(
        body,
        textures=np.stack(textures),
        bones=singles(bones - origins[:, None]),
        extents=singles(zoom * np.stack([_extent(layer) for layer in cutout.layers])),
        slack=singles([layer.slack for layer in cutout.layers]),
        mirrored=np.array([layer.mirrored for layer in cutout.layers]),
        holds=np.array(cutout.holds),
        grips=singles(bones[-2:, 0]),
        skins=stack([Skin(singles(hand.tone), singles(hand.light), singles(pixel)) for hand in cutout.hands]),
        sleeved=singles([hand.sleeved for hand in cutout.hands]),
        face=singles(
            to_window(np.tile(marks.points["head"], (POINTS, 1)) if marks.face is None else marks.face[:, :2])
        ),
        turns=singles(marks.face is not None),
        blinks=singles(cutout.blinks),
        radii=singles(zoom * cutout.radii),
        keypoints=singles(to_window(marks.keypoints(body))),
        depth=marks.depths(body),
        knuckles=singles(to_window(np.array([marks.points[chain(effector)[3]] for effector in body.effectors]))),
        torso=np.array(marks.torso * zoom, np.float32),
        background=pack_pixels(colours(cutout.background, origins[0], backdrop), np.zeros((side, side))),
        photo=photo,
        rest=photo,
        restored=np.zeros((side // TILE,) * 2, bool),
    )
