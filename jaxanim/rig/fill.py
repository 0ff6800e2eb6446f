"""Painting what the photo does not show."""

import threading

import cv2
import numpy as np
from jaxtyping import Float

from jaxanim.rig.raster import Mask, Picture, blur, box_of, grow, magnitude, ramp, sample

_ONE_AT_A_TIME = threading.Lock()
"""PatchMatch seeds one random generator for the whole process."""
_PLAIN = 2.0
"""Below this much texture, in grey levels, a smooth fill looks better than copied patches."""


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


def level_fill(image: Picture, known: Mask) -> Float[np.ndarray, "height width 3"]:
    """As `smooth_fill`, but what is alike on both sides of a gap goes on across it, as floors and horizons do."""
    filled, width, box = smooth_fill(image, known), known.shape[1], box_of(~known, 0)
    if known.all():
        return filled
    columns, gaps = np.arange(width), ~known[box]
    left = np.maximum.accumulate(np.where(known, columns, -1), axis=1)[box].astype(np.float32)
    right = np.minimum.accumulate(np.where(known, columns, width)[:, ::-1], axis=1)[:, ::-1][box].astype(np.float32)
    (rows, columns), calm = np.mgrid[box].astype(np.float32), cv2.blur(filled, (5, 3))
    first, last = (sample(calm, np.dstack([own, rows])) for own in (left - 2, right + 2))
    share = (columns - left) / np.maximum(right - left, 1)
    trust = blur(ramp(magnitude(first - last), 55, 25) * (left >= 0) * (right < width), 3) * gaps
    change = blur(first + share[..., None] * (last - first), 1) - filled[box]
    trust *= blur(ramp(magnitude(change), 10, 30), 2)  # on a plain wall it would only draw streaks
    filled[box] += trust[..., None] * change
    return filled


def textured_fill(image: Picture, known: Mask, wanted: Mask, pixels: int) -> Float[np.ndarray, "height width 3"]:
    """As `level_fill`, but where the surroundings have texture, `wanted` is filled with patches of them.

    That takes long, so it is done in a copy of at most this many `pixels`.
    """
    filled, wanted = level_fill(image, known), wanted & ~known
    ring = known & grow(wanted, 10)
    if not ring.any() or np.abs(blur(filled, 1) - blur(filled, 6))[ring].mean() < _PLAIN:
        return filled
    from patchmatch import patch_match

    box = box_of(wanted, round(0.2 * max(wanted[box_of(wanted, 0)].shape)))
    height, width = wanted[box].shape
    scale = min(1, (pixels / (width * height)) ** 0.5)

    def small(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values[box].astype(np.float32), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)

    hole = small(wanted) > 0
    barred = (small(~known) > 0) & ~hole
    if not grow(~hole & ~barred, -4).any():  # no whole patch to copy
        return filled
    with _ONE_AT_A_TIME:
        patches = patch_match.inpaint(
            small(filled).round().astype("u1"), hole.astype("u1"), global_mask=barred.astype("u1"), patch_size=3
        )
    patches = cv2.resize(
        np.where(barred[..., None], small(filled), patches), (width, height), interpolation=cv2.INTER_CUBIC
    )
    filled[box] = np.where(wanted[box][..., None], patches.clip(0, 255), filled[box])
    return filled
