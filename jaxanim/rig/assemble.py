"""A cut-out becomes a rig: fixed-size textures at the video's scale, in a square window around the person."""

from functools import lru_cache
from itertools import pairwise

import cv2
import numpy as np
from jaxtyping import Float, Int, UInt8, UInt32

from jaxanim.arrays import singles
from jaxanim.motion.body import Body
from jaxanim.picture.warp import Rig
from jaxanim.rig.cutout import Cutout, Layer
from jaxanim.rig.marks import SIDES, Marks
from jaxanim.rig.raster import Picture, Point, across, along, depth_inside, distance_from, resample, unit

WINDOWS = (256, 512, 768, 1024, 1280, 2560)
"""Each is one compiled program."""
_ROOM = 0.85
"""Beyond a straight arm, for the hand and a lean, in torso lengths."""


def reach_box(marks: Marks, arm: float) -> Float[np.ndarray, "2 2"]:
    """The corners of everything that a person with arms this long, in pixels, can cover."""
    shoulders = np.stack([marks.points[f"{side}_shoulder"] for side in SIDES])
    radius = arm + _ROOM * marks.torso
    return np.stack([shoulders.min(axis=0) - radius, shoulders.max(axis=0) + radius])


def choose_window(box: Float[np.ndarray, "2 2"], size: tuple[int, int]) -> tuple[Int[np.ndarray, "2"], int]:
    """The corner and side of the smallest window that holds the part of `box` inside a picture of `size`."""
    low, high = np.clip(box, 0, size)
    side = next((side for side in WINDOWS if side >= (high - low).max()), WINDOWS[-1])
    return np.clip(np.round((low + high - side) / 2), 0, np.maximum(np.subtract(size, side), 0)).astype(int), side


def pack_pixels(colour: np.ndarray, fourth: np.ndarray) -> UInt32[np.ndarray, "side side"]:
    return cv2.merge([colour, fourth.astype(np.uint8)]).view(np.uint32)[..., 0]


@lru_cache(maxsize=4)
def _owners(body: Body, cutout: Cutout) -> UInt8[np.ndarray, "height width"]:
    """For each pixel, the keypoint whose motion changes what should be seen there."""
    shape, keypoints = cutout.background.alpha.shape, cutout.marks.keypoints(body)
    trunk = np.setdiff1d(np.arange(len(keypoints)), body.limb_joints[:, 1:])
    owners = trunk[np.argmin([distance_from(shape, keypoints[joint]) for joint in trunk], axis=0)]
    owners[(owners == 0) & (along(shape, keypoints[0], keypoints[1] - keypoints[0]) > 0)] = 1
    depths = np.array([depth_inside(layer.alpha > 0.05) for layer in cutout.layers])
    limbs = body.limb_joints[:, [1, 2, 2]].ravel()[depths[1:].argmax(axis=0)]
    nearest = depths[1:].max(axis=0)
    repainted = (cutout.layers[0].own < 1) & (cutout.background.own < 1)
    near = (nearest > np.minimum(depths[0], -1)) | (repainted & (nearest > -0.2 * cutout.marks.girth))
    return np.where(near, limbs, owners).astype(np.uint8)


def _extent(layer: Layer, base: Point, tip: Point) -> Float[np.ndarray, "2 2"]:
    points = np.vstack([np.argwhere(layer.alpha > 0)[:, ::-1], base, tip]) - base
    coordinates = points @ np.stack([unit(tip - base), across(tip - base)], axis=1)
    return np.stack([coordinates.min(axis=0) - 1, coordinates.max(axis=0) + 1])


def assemble(
    body: Body,
    cutout: Cutout,
    picture: Picture,
    scale: float,
    shift: Point,
    corner: Int[np.ndarray, "2"],
    side: int,
) -> Rig:
    """`picture` shows the photo's point p at `p * scale + shift`. The window's first pixel is at `corner` in it."""
    zoom = scale / cutout.scale
    first = cutout.corner * scale + shift - corner  # of the working picture, in the window

    def from_working(values: np.ndarray, origin: np.ndarray, outside: int = cv2.BORDER_CONSTANT) -> np.ndarray:
        return resample(values, zoom, (origin - first) / zoom, (side, side), outside)

    def colours(layer: Layer, origin: np.ndarray) -> np.ndarray:
        photo = resample(picture, 1.0, corner + origin.astype(float), (side, side))
        painted = from_working(1 - layer.own, origin)
        return cv2.blendLinear(photo, from_working(layer.paint, origin, cv2.BORDER_REPLICATE), 1 - painted, painted)

    marks = cutout.marks
    chains = [[marks.points[f"{side}_{part}"] for part in ("shoulder", "elbow", "wrist", "hand")] for side in SIDES]
    bones = [(marks.point("pelvis"), marks.point("neck"))] + [pair for chain in chains for pair in pairwise(chain)]
    # A limb's texture is centred on it, so that it holds what lies beyond the window too.
    origins = np.array([np.zeros(2)] + [np.round((a + b) / 2 * zoom + first - side / 2) for a, b in bones[1:]])
    textures = [
        pack_pixels(colours(layer, origin), np.round(255 * from_working(layer.alpha, origin)))
        for layer, origin in zip(cutout.layers, origins, strict=True)
    ]
    rows, columns = (np.round((np.arange(side) - start) / zoom).astype(int) for start in first[::-1])
    owners = _owners(body, cutout).take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")
    background = pack_pixels(colours(cutout.background, origins[0]), np.zeros((side, side)))
    photo = pack_pixels(resample(picture, 1.0, corner.astype(float), (side, side)), owners)
    return Rig(
        body,
        textures=np.stack(textures),
        origins=origins.astype(np.float32),
        extents=singles(
            zoom * np.stack([_extent(layer, *bone) for layer, bone in zip(cutout.layers, bones, strict=True)])
        ),
        radii=singles(zoom * cutout.radii),
        keypoints=singles(marks.keypoints(body) * zoom + first),
        depth=marks.depths(body),
        knuckles=singles(np.array(chains)[:, 3] * zoom + first),
        unseen=np.array([not layer.own.any() for layer in cutout.layers]),
        torso=np.array(marks.torso * zoom, np.float32),
        background=background,
        photo=photo,
        rest=photo,
    )
