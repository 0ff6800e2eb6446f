"""Painting what the photo does not show."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from jaxanim.rig.raster import Mask, Picture, blur, box_of, grow, magnitude

_SHIFTS, _LEVEL_SHIFTS, _MIRROR_SPACING = np.unique(np.geomspace(2, 56, 20).round()), 14, 8
"""In cells: the moves that are tried sideways, how many of them also up and down, and the gap between mirrors."""
_CONTEXT, _COHERENCE, _FEATHER = 5.0, 2.5, 1.0
"""In cells: over what a move's fit is judged, how alike neighbours' choices are, and how they blend."""
_GUESS_TRUST, _TEXTURE_WEIGHT = 0.03, 3
"""Beside a known pixel's colour: the weight of the smooth fill's, and of how rough it is."""
_NO_MATCH, _NO_SOURCE, _PER_CELL, _PER_CELL_UP = 25, 300, 0.08, 0.24
"""Costs, in grey levels. Things stand side by side, so a move up or down costs more."""
_BORDER_PX = 5
Move = tuple[int, int, int]
"""The pixel (x, y) is copied from (sign * x + dx, y + dy)."""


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


def _best_moves(
    filled: Picture, known: Mask, cell: int, nearness: float
) -> tuple[list[Move], UInt8[np.ndarray, "row column"]]:
    """Some moves, and for each cell the one that best matches what is known about it."""
    size = max(known.shape[1] // cell, 1), max(known.shape[0] // cell, 1)
    rough = _TEXTURE_WEIGHT * magnitude(filled - blur(filled, cell / 2))
    look, whole = (
        cv2.resize(plane, size, interpolation=cv2.INTER_AREA)
        for plane in (np.dstack([filled, rough]), known.astype(np.float32))
    )
    whole = np.floor(whole + 1e-3)
    moves = [(1, int(sign * step), 0) for step in _SHIFTS for sign in (1, -1)]
    moves += [(1, 0, int(sign * step)) for step in _SHIFTS[:_LEVEL_SHIFTS] for sign in (1, -1)]
    moves += [(-1, axis, 0) for axis in range(0, 2 * size[0], max(_MIRROR_SPACING, size[0] // 32))]
    trust = np.maximum(whole, _GUESS_TRUST)
    total, costs = blur(trust, _CONTEXT), []
    for sign, dx, dy in moves:
        matrix, flags = np.array([[sign, 0, dx], [0, 1, dy]], float), cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        missing = 1 - cv2.warpAffine(whole, matrix, size, flags=flags)
        errors = magnitude(cv2.warpAffine(look, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE) - look)
        misfit = blur(np.maximum(errors, _NO_MATCH * missing) * trust, _CONTEXT) / total
        distance = nearness * (_PER_CELL * np.abs((sign - 1) * np.arange(size[0]) + dx) + _PER_CELL_UP * abs(dy))
        costs.append(blur(misfit + _NO_SOURCE * missing * (1 - whole), _COHERENCE) + distance)
    return moves, cv2.medianBlur(np.argmin(costs, axis=0).astype(np.uint8), 3)


def shift_fill(
    image: Picture, known: Mask, wanted: Mask, cell: int, nearness: float = 1
) -> Float[np.ndarray, "height width 3"]:
    """What is `wanted` shows moved or mirrored copies of the `known` pixels, so that texture and lines go on in it.

    Moves are whole numbers of cells, which are this many pixels wide. `nearness` scales what their length costs.
    """
    filled, (height, width) = smooth_fill(image, known), known.shape
    moves, chosen = _best_moves(filled, known, cell, nearness)
    chosen = cv2.resize(chosen, (width, height), interpolation=cv2.INTER_NEAREST)
    copied, weights = np.zeros_like(filled), np.zeros(known.shape, np.float32)
    around = grow(wanted, _BORDER_PX + 2 * _FEATHER * cell)
    for number in np.unique(chosen[around]):
        (sign, dx, dy), place = moves[number], around & (chosen == number)
        box = box_of(place, round(3 * _FEATHER * cell))
        rows, columns = np.arange(height)[box[0]] + cell * dy, sign * np.arange(width)[box[1]] + cell * dx
        weight = blur(place[box], _FEATHER * cell)
        copied[box] += weight[..., None] * filled.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
        weights[box] += weight
    copied /= np.maximum(weights, 1e-6)[..., None]
    # Whatever differs at the border is spread inwards, so no seam shows.
    copied += smooth_fill(filled - copied, known & grow(wanted, _BORDER_PX))
    return np.where((wanted & ~known)[..., None], copied, filled)
