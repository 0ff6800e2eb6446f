"""A stand-in for a hand that the photo does not show whole: in a pocket, behind the back or beyond the frame."""

from typing import Literal

import cv2
import numpy as np
from jaxtyping import Float

from jaxanim.rig.layer import Layer
from jaxanim.rig.marks import Marks
from jaxanim.rig.raster import (
    Mask,
    Picture,
    Point,
    across,
    along,
    blur,
    ramp,
    stroke,
    unit,
)

# A relaxed hand, in hand lengths: from (along, across) to (along, across), and the radius at each end.
_SHAPE = (
    ((-0.10, 0.00), (0.12, 0.00), 0.135, 0.150),
    ((0.14, -0.04), (0.46, -0.10), 0.130, 0.115),
    ((0.14, 0.04), (0.48, 0.09), 0.130, 0.120),
    ((0.48, -0.165), (0.78, -0.19), 0.052, 0.040),
    ((0.50, -0.06), (0.91, -0.075), 0.057, 0.044),
    ((0.52, 0.05), (0.96, 0.04), 0.058, 0.045),
    ((0.50, 0.155), (0.89, 0.16), 0.057, 0.044),
    ((0.14, 0.08), (0.34, 0.22), 0.095, 0.068),
    ((0.34, 0.22), (0.56, 0.32), 0.066, 0.048),
)
HAND_LENGTH = 0.33
"""Torso lengths."""


def skin_colour(image: Picture, marks: Marks) -> Float[np.ndarray, "3"]:
    """The lighter part of the middle of the face, which leaves out eyes, brows, shadows and most beards."""
    face = image[stroke(image.shape, marks.points["head"][None], 0.08 * marks.torso)].astype(np.float32)
    return np.median(face[face.sum(axis=1) >= np.quantile(face.sum(axis=1), 0.65)], axis=0)


def condition(
    image: Picture, in_frame: Mask, marks: Marks, side: str, hand: Mask
) -> Literal["whole", "poor", "hidden"]:
    """A poor hand is cut by the frame, or mixed up with what it holds. A hidden one is in a pocket or behind."""
    wrist, knuckle = marks.points[f"{side}_wrist"], marks.points[f"{side}_hand"]
    line = stroke(hand.shape, np.stack([wrist, wrist + 0.85 * HAND_LENGTH * marks.torso * unit(knuckle - wrist)]), 2)
    if not line.any() or in_frame[line].mean() < 0.95 or (hand & ~in_frame).sum() > 0.08 * hand.sum():
        return "poor"
    if marks.exact:
        return "whole"
    skin = cv2.cvtColor(skin_colour(image, marks).astype(np.uint8)[None, None], cv2.COLOR_RGB2LAB).astype(float)
    unlike = np.linalg.norm((cv2.cvtColor(image, cv2.COLOR_RGB2LAB) - skin) * [0.17, 1, 1], axis=-1)
    area, skinlike = (own.sum() / (HAND_LENGTH * marks.torso) ** 2 for own in (hand, hand & (unlike < 14)))
    if side in marks.fingers:
        return "poor" if area < 0.2 or skinlike < 0.25 * area else "whole"
    return "hidden" if skinlike < 0.1 else "poor" if skinlike < 0.27 else "whole"


def is_open(marks: Marks, side: str) -> bool:
    """Whether the hand is seen flat and whole, so that its mirror image would pass for the other."""
    if side not in marks.fingers:
        return False
    fingers = marks.fingers[side]
    length, width = (np.linalg.norm(fingers[a] - fingers[b]) / marks.torso for a, b in ((12, 0), (5, 17)))
    return bool(length > 0.8 * HAND_LENGTH and width > 0.2 * HAND_LENGTH)


def drawn_hand(image: Picture, marks: Marks, side: str, wrist: Point, direction: Point) -> Layer:
    shape, size, thumb = image.shape, HAND_LENGTH * marks.torso, 1.0 if side == "right" else -1.0
    x, y = along(shape, wrist, direction) / size, along(shape, wrist, thumb * across(direction)) / size
    height = np.zeros(shape[:2], np.float32)
    depth = np.full(shape[:2], -np.inf, np.float32)
    for (x0, y0), (x1, y1), first, last in _SHAPE:
        share = np.clip(((x - x0) * (x1 - x0) + (y - y0) * (y1 - y0)) / ((x1 - x0) ** 2 + (y1 - y0) ** 2), 0, 1)
        radius, gap = (
            first + share * (last - first),
            np.hypot(x - x0 - share * (x1 - x0), y - y0 - share * (y1 - y0)),
        )
        depth, height = (
            np.maximum(depth, radius - gap),
            np.maximum(height, np.sqrt(np.maximum(radius**2 - gap**2, 0))),
        )
    light = 0.66 + 0.34 * blur(ramp(height, 0, 0.075), 0.012 * size)
    paint = skin_colour(image, marks) * light[..., None] ** np.array([0.85, 1.0, 1.05], np.float32)
    alpha = ramp(depth * size, -0.7, 0.7) * ramp(x, -0.05, 0.08)
    bone = np.stack([wrist, wrist + 0.5 * size * direction])
    return Layer.cut(image, alpha, np.zeros(shape[:2], bool), bone, paint)
