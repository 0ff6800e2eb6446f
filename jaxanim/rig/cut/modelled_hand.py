"""A relaxed open hand, modelled as a relief and lit, for photos that show none well."""

from functools import cache
from itertools import pairwise

import cv2
import numpy as np
from jaxtyping import Float

from jaxanim.rig.cut.layer import Layer
from jaxanim.rig.raster import Field, Picture, Point, across, along, blur, ramp, stroke, unit

HAND_LENGTH = 0.35
"""Torso lengths. The tables below are in hand lengths from the wrist: along it, then towards the thumb."""
_PX, _SHAPE, _WRIST = 200, (160, 250), np.array([40.0, 70.0])
"""The relief's pixels in a hand length, its size, and the wrist's place in it."""
_Chain = tuple[tuple[float, float, float], ...]
"""Places, each with the flesh's radius there."""
_DIGITS: tuple[_Chain, ...] = (
    ((0.12, 0.07, 0.105), (0.29, 0.195, 0.074), (0.435, 0.262, 0.058), (0.565, 0.295, 0.044)),
    ((0.50, 0.145, 0.062), (0.71, 0.165, 0.054), (0.815, 0.163, 0.048), (0.885, 0.155, 0.042)),
    ((0.52, 0.042, 0.062), (0.75, 0.047, 0.055), (0.87, 0.045, 0.049), (0.945, 0.040, 0.043)),
    ((0.50, -0.060, 0.059), (0.72, -0.069, 0.052), (0.83, -0.068, 0.046), (0.900, -0.062, 0.041)),
    ((0.45, -0.152, 0.055), (0.61, -0.183, 0.046), (0.70, -0.187, 0.042), (0.765, -0.182, 0.037)),
)
_PALM: tuple[_Chain, ...] = (
    ((-0.2, 0.0, 0.145), (0.02, 0.0, 0.14), (0.3, 0.0, 0.16)),
    ((0.13, -0.07, 0.1), (0.3, -0.105, 0.1), (0.45, -0.125, 0.082)),
    ((0.15, 0.06, 0.11), (0.48, 0.115, 0.09)),
    ((0.49, 0.11, 0.09), (0.505, 0.0, 0.09), (0.455, -0.12, 0.085)),
)
_CREASES = (
    ((0.39, -0.2), (0.41, -0.08), (0.46, 0.03), (0.52, 0.09)),
    ((0.42, 0.19), (0.37, 0.07), (0.3, -0.04), (0.25, -0.1)),
    ((0.4, 0.17), (0.31, 0.06), (0.19, 0.0), (0.07, 0.0)),
)
_MOUNDS = ((0.19, 0.11, 0.085, 0.05), (0.2, -0.11, 0.08, 0.03), (0.33, -0.01, 0.09, -0.045))
"""The place, breadth and height of the palm's two cushions and of its hollow."""
_LIGHT = np.array([0.35, 0.4, 0.85])
_SHEEN = 70
"""Highlights are the lamp's colour, not the skin's."""


def _depth(x: Field, y: Field, chain: _Chain) -> Field:
    """Inside the flesh about a chain."""
    depths = []
    for (x0, y0, first), (x1, y1, last) in pairwise(chain):
        share = np.clip(((x - x0) * (x1 - x0) + (y - y0) * (y1 - y0)) / ((x1 - x0) ** 2 + (y1 - y0) ** 2), 0, 1)
        depths.append(first + share * (last - first) - np.hypot(x - x0 - share * (x1 - x0), y - y0 - share * (y1 - y0)))
    return np.max(depths, axis=0)


def _creases() -> Field:
    lines = [np.array(line) for line in _CREASES]
    for digit in np.array(_DIGITS)[1:]:
        for joint in (0.6 * digit[0] + 0.4 * digit[1], digit[1], digit[2]):
            lines.append(joint[:2] + np.outer([-0.7, 0.7], across(digit[2, :2] - digit[0, :2])) * joint[2])
    return blur(np.any([stroke(_SHAPE, _WRIST + _PX * line, 1) for line in lines], axis=0), 0.011 * _PX)


@cache
def _relief() -> Float[np.ndarray, "height width 4"]:
    """What multiplies the skin's colour in each channel, then the opacity."""
    x, y = (along(_SHAPE, _WRIST, axis) / _PX for axis in np.eye(2))
    palm = np.logaddexp.reduce([_depth(x, y, chain) * 70 for chain in _PALM]) / 70 - 0.006
    blends = [(chain, 45 if number == 0 else 110) for number, chain in enumerate(_DIGITS)]  # the thumb has a wide web
    depth = np.max([np.logaddexp(palm * firm, _depth(x, y, chain) * firm) / firm for chain, firm in blends], axis=0)
    depth += 0.004
    inside = depth.clip(0)
    height = 0.11 * np.sqrt(1 - np.exp(-inside / 0.07))
    for along_it, across_it, breadth, rise in _MOUNDS:
        height += (
            rise * np.exp(-((x - along_it) ** 2 + (y - across_it) ** 2) / (2 * breadth**2)) * ramp(inside, 0, 0.06)
        )
    height = blur(height + 0.9 * (x - 0.6).clip(0) ** 2, 0.008 * _PX)  # the fingers curl a little
    slopes = np.gradient(height * _PX)
    facing = (_LIGHT[2] - _LIGHT[0] * slopes[1] - _LIGHT[1] * slopes[0]) / np.sqrt(1 + slopes[0] ** 2 + slopes[1] ** 2)
    hemmed_in = ramp(blur(depth > 0, 0.035 * _PX), 0.5, 0.95) * ramp(depth, 0.03, 0)
    mottle = blur(np.random.default_rng(0).normal(size=_SHAPE), 0.018 * _PX)
    light = (0.58 + 0.49 * facing.clip(0)) * (1 - 0.3 * hemmed_in) * (1 - 0.16 * _creases()) * (1 + 0.25 * mottle)
    flush = 0.07 * ramp(x, 0.5, 0.95) + 0.35 * np.roll(mottle, 30, axis=1)
    # Light that has passed through skin is red, so shadows are warmer than what is lit.
    tint = light[..., None] ** np.array([0.85, 1.05, 1.12]) * (1 - flush[..., None] * np.array([0, 1, 0.8]))
    return np.dstack([tint, ramp(depth * _PX, -1, 1) * ramp(x, -0.1, 0.04)]).astype(np.float32)


def modelled_hand(
    image: Picture, skin: Float[np.ndarray, "3"], elbow: Point, wrist: Point, torso: float, side: str
) -> Layer:
    """With its palm to the camera."""
    size, direction = HAND_LENGTH * torso, unit(wrist - elbow)
    thumb = across(direction) * (1 if side == "right" else -1)
    turn = np.column_stack([direction, thumb]) * size / _PX
    relief = cv2.warpAffine(
        blur(_relief(), 0.35 * _PX / size), np.column_stack([turn, wrist - turn @ _WRIST]), image.shape[1::-1]
    )
    paint = skin * relief[..., :3] + _SHEEN * (relief[..., 1:2] - 0.95).clip(0)
    bone = np.stack([wrist, wrist + 0.5 * size * direction])
    return Layer.cut(image, relief[..., 3], np.zeros(image.shape[:2], bool), bone, paint)
