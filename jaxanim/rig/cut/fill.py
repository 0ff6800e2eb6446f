"""Painting what the photo does not show."""

import itertools

import cv2
import numpy as np
from jaxtyping import Float

from jaxanim.rig.raster import Field, Mask, Picture, blur, grow, magnitude, ramp, sample

_REACH_PX = 90
"""A mirror image that is this far from its border counts as much as the smooth fill."""
_BORDER_PX = 14
_PLAIN = 1.2, 3.5
"""Grey levels of texture. Below the first, a mirror image would only fold a wall's shading over."""
_STRANGEST = 18
"""What differs from the smooth fill by this many times the texture is some other thing, and is not mirrored."""


def smooth_fill(image: Picture, known: Mask) -> Float[np.ndarray, "height width 3"]:
    """The known pixels, spread smoothly over the rest by push-pull."""

    def spread(colour: np.ndarray, weight: np.ndarray) -> np.ndarray:
        if min(weight.shape) <= 2:
            return np.full_like(colour, colour.sum((0, 1)) / max(weight.sum(), 1e-8))
        coarse = cv2.pyrUp(spread(cv2.pyrDown(colour), cv2.pyrDown(weight)), dstsize=weight.shape[::-1])
        trust = np.minimum(4 * weight, 1)
        return colour * (trust / np.maximum(weight, 1e-8))[..., None] + (1 - trust)[..., None] * coarse

    weight = known.astype(np.float32)
    return spread(image.astype(np.float32) * weight[..., None], weight)


def _run_up(known: Mask, axis: int, step: int) -> Field:
    """Pixels from the last known one, along an axis in one direction. Very many if there was none."""
    if step < 0:
        return np.flip(_run_up(np.flip(known, axis), axis, 1), axis)
    places = np.indices(known.shape, np.float32)[axis]
    return places - np.maximum.accumulate(np.where(known, places, -1e4), axis)


def _texture(filled: Picture, known: Mask) -> Field:
    """In grey levels, along the gaps' borders alone: a thing that stands clear of them does not make a wall rough."""
    rough = blur(magnitude(filled - blur(filled, 3)), 2) + 0.1
    return smooth_fill(np.dstack([rough] * 3), grow(known, -2) & grow(~known, _BORDER_PX))[..., 0]


def mirror_fill(
    image: Picture, known: Mask, levelness: float, unique: Mask | None = None
) -> Float[np.ndarray, "height width 3"]:
    """A gap shows the mirror images of its four borders, the nearest most, so that texture and lines go on in it.

    A border above or below counts as `levelness` times further away than it is. What is `unique` is not mirrored.
    """
    filled = smooth_fill(image, known)
    texture = _texture(filled, known)
    grid, trusted = np.indices(known.shape, np.float32)[::-1].transpose(1, 2, 0), blur(known, 2)
    copied = filled if unique is None or not unique.any() else smooth_fill(image, known & ~unique)
    changes, weights = np.zeros_like(filled), np.full(known.shape, _REACH_PX**-3.0, np.float32)
    for axis, step in itertools.product((0, 1), (1, -1)):
        gap, source = _run_up(known, axis, step), grid.copy()
        source[..., 1 - axis] -= 2 * step * blur(gap.clip(max=2 * _REACH_PX), 2.5)
        change = sample(copied, source) - filled
        weight = blur(sample(trusted, source) ** 2 / (3 + gap * levelness ** (1 - axis)) ** 3 * ~known, 1.5)
        fits = blur(ramp(blur(magnitude(change), 3) / texture, _STRANGEST, 0.5 * _STRANGEST), 2)
        weight, change = weight * (fits + 0.02), change * fits[..., None] ** 2
        changes, weights = changes + weight[..., None] * change, weights + weight
    return filled + (ramp(texture, *_PLAIN) * ~known / weights)[..., None] * changes
