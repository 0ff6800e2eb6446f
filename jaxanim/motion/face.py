"""A face as OpenPose's 70 points, in 3D: the 68 of iBUG 300-W, then the right and the left pupil."""

from itertools import pairwise

import numpy as np
from jaxtyping import Float

from jaxanim.motion.hand import normalised

POINTS = 70
JAW, NOSE_TIP, PUPILS = np.arange(17), 30, np.array([68, 69])
BROWS = np.arange(17, 27).reshape(2, 5)
EYES = np.arange(36, 48).reshape(2, 6)
"""From the picture's left. Each goes from its left corner over the upper lid, and back along the lower."""
_STROKES = (
    JAW,
    *BROWS,
    range(27, 31),
    range(31, 36),
    *([*eye, eye[0]] for eye in EYES),
    [*range(48, 60), 48],
    [68, 68],
    [69, 69],
)
FACE_LINES = np.array([pair for stroke in _STROKES for pair in pairwise(stroke)])
_RIGID = np.array([0, 1, 2, 14, 15, 16, *range(27, 36), 36, 39, 42, 45])
"""What neither speech nor a blink moves."""
Face = Float[np.ndarray, "*batch 70 3"]


def head_angles(face: Face) -> Float[np.ndarray, "*batch 3"]:
    """How it is turned, in radians: to the picture's right, down, and clockwise. The second has an offset."""
    across = normalised((face[..., [16, 15, 45], :] - face[..., [0, 1, 36], :]).sum(axis=-2))
    down = normalised(face[..., [31, 33, 35, 2, 14], :].mean(axis=-2) - face[..., [36, 27, 45, 0, 16], :].mean(axis=-2))
    roll = np.arctan2(across[..., 1], across[..., 0])
    return np.stack([np.arcsin(across[..., 2]), np.arcsin(down[..., 2]), roll], axis=-1)


def middle(face: Face) -> Float[np.ndarray, "*batch 2"]:
    return face[..., _RIGID, :2].mean(axis=-2)


def openness(face: Face) -> Float[np.ndarray, "*batch"]:
    """The eyes' height over their width."""
    eyes = face[..., EYES, :2]
    heights = np.linalg.norm(eyes[..., 1:3, :].mean(axis=-2) - eyes[..., 4:, :].mean(axis=-2), axis=-1)
    widths = np.linalg.norm(eyes[..., 3, :] - eyes[..., 0, :], axis=-1).clip(1e-6)
    return np.asarray((heights / widths).mean(axis=-1))


def glance(face: Face) -> Float[np.ndarray, "*batch"]:
    """How far right of their eyes' middles the pupils are, in half widths."""
    first, last = face[..., EYES[:, 0], :2], face[..., EYES[:, 3], :2]
    along = ((face[..., PUPILS, :2] - first) * (last - first)).sum(-1) / ((last - first) ** 2).sum(-1).clip(1e-6)
    return np.asarray(2 * along.mean(axis=-1) - 1)
