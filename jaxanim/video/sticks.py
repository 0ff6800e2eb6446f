"""A pose as a stick figure, and the dots that mark targets and wrists."""

import cv2
import numpy as np
from jaxtyping import Float

from jaxanim.motion.body import Body
from jaxanim.rig.raster import Picture, mark

TARGET_GREEN, WRIST_RED, _SLATE = (40, 220, 70), (240, 40, 40), (60, 70, 90)
_TORSOS, _HEAD = 3.8, 0.16
"""Across the picture's shorter side, and the head's radius."""


def stick_figure(
    body: Body, pose: Float[np.ndarray, "joint 2"], targets: Float[np.ndarray, "target 2"], size: tuple[int, int]
) -> Picture:
    picture, torso = np.full((*size[::-1], 3), 250, np.uint8), min(size) / _TORSOS
    origin = np.array([0.5, 0.54 if body.grounded.any() else 0.76]) * size
    points = np.nan_to_num(pose).clip(-9, 9) * torso + origin
    bones = np.round(16 * np.stack([points[body.parents], points[1:]], axis=1)).astype(np.int32)
    cv2.polylines(picture, list(bones), False, _SLATE, 3, cv2.LINE_AA, shift=4)
    mark(picture, points[body.index("head")], _SLATE, _HEAD * torso)
    mark(picture, targets * torso + origin, TARGET_GREEN, 7)
    mark(picture, points[body.effector_index], WRIST_RED, 4)
    return picture
