"""MediaPipe's face mesh and iris model, reduced to 70 points."""

import numpy as np
from scipy.special import expit

from jaxanim.motion.face import EYES, PUPILS, Face
from jaxanim.rig.detect.networks import Crop, network
from jaxanim.rig.raster import Picture, Point, across

_SIDE, _EYE_SIDE = 192, 64
_MESH = np.array(
    [
        *(127, 234, 93, 132, 58, 136, 149, 148, 152, 377, 378, 365, 288, 361, 323, 454, 356),
        *(70, 63, 105, 66, 107, 336, 296, 334, 293, 300),
        *(168, 197, 5, 4, 75, 97, 2, 326, 305),
        *(33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380),
        *(61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87),
        *(159, 386),
    ]
)
_LIDS = np.array([[0, 11, 13, 8, 5, 3], [8, 13, 11, 0, 3, 5]])
"""Each eye's six points among the iris model's, which sees the second eye mirrored."""
_AROUND_HEAD, _AROUND_FACE, _AROUND_EYE, _LEAST_CROP = 2.0, 1.5, 2.3, 0.55
"""Crops: over the distance of the ears, the mesh's size and an eye's width; and the least in torso lengths."""
_BROW = 0.3
"""How much further up than the 70 points the mesh goes, over their height."""


def _look(photo: Picture, centre: Point, up: Point, side: float) -> Face | None:
    crop = Crop(photo, centre, up, side, _SIDE)
    rows, present = network("face_landmark")(crop.pixels)
    rows = rows.reshape(-1, 3)[_MESH]
    face = np.column_stack([crop.to_photo(rows[:, :2]), rows[:, 2] * side / _SIDE])
    return face if expit(present.item()) > 0.5 else None


def _with_eyes(photo: Picture, face: Face) -> Face:
    for eye, pupil, lids, flip in zip(EYES, PUPILS, _LIDS, (1, -1), strict=True):
        first, last = face[eye[[0, 3]], :2]
        side = _AROUND_EYE * float(np.linalg.norm(last - first))
        crop = Crop(photo, (first + last) / 2, -across(last - first), side, _EYE_SIDE)
        contour, iris = network("iris_landmark")(np.ascontiguousarray(crop.pixels[:, ::flip]))
        found = np.vstack([contour.reshape(-1, 3)[lids, :2], iris.ravel()[:2]])
        face[[*eye, pupil], :2] = crop.to_photo((found - _EYE_SIDE / 2) * [flip, 1] + _EYE_SIDE / 2)
    return face


def look_again(photo: Picture, face: Face) -> Face | None:
    """At a crop that fits where it was."""
    up, (low, high) = -across(face[EYES[1, 3], :2] - face[EYES[0, 0], :2]), np.quantile(face[:, :2], [0, 1], axis=0)
    size = high - low
    centre = (low + high + _BROW * size[1] * up) / 2
    found = _look(photo, centre, up, _AROUND_FACE * max(size[0], (1 + _BROW) * size[1]))
    return None if found is None else _with_eyes(photo, found)


def find_face(photo: Picture, nose: Point, left_ear: Point, right_ear: Point, torso: float) -> Face | None:
    """Where the body model has one."""
    side = max(_AROUND_HEAD * float(np.linalg.norm(left_ear - right_ear)), _LEAST_CROP * torso)
    face = _look(photo, (2 * nose + left_ear + right_ear) / 4, -across(left_ear - right_ear), side)
    return None if face is None else look_again(photo, face)
