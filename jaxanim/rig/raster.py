"""Small operations on masks and images. Pixel centres are at whole coordinates, as in OpenCV."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Bool, Float, Shaped

Mask = Bool[np.ndarray, "height width"]
Field = Float[np.ndarray, "height width"]
Picture = Shaped[np.ndarray, "height width 3"]
Points = Float[np.ndarray, "_ 2"]
Point = Float[np.ndarray, "2"]
DOWN = np.array([0.0, 1.0])
_SUBPIXEL_BITS = 4


def depth_inside(mask: Mask) -> Field:
    """Signed distance to the mask's edge in pixels: positive inside."""
    inside, outside = (cv2.distanceTransform(part.astype(np.uint8), cv2.DIST_L2, 5) for part in (mask, ~mask))
    return np.where(mask, inside - 0.5, 0.5 - outside).clip(-1e4, 1e4)


def grow(mask: Mask, pixels: float) -> Mask:
    """Shrinks if `pixels` is negative."""
    box, grown = box_of(mask, int(max(pixels, 0)) + 2), np.zeros_like(mask)
    source = ~mask[box] if pixels > 0 else mask[box]
    grown[box] = (cv2.distanceTransform(source.view(np.uint8), cv2.DIST_L2, 5) > abs(pixels) + 0.5) != (pixels > 0)
    return grown


def box_of(mask: Mask, margin: int) -> tuple[slice, slice]:
    """The rows and columns that hold the mask, and this many more on each side."""
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.s_[max(y - margin, 0) : y + height + margin, max(x - margin, 0) : x + width + margin]


def blur(
    values: Shaped[np.ndarray, "height width *channel"], sigma: float
) -> Float[np.ndarray, "height width *channel"]:
    return cv2.GaussianBlur(values.astype(np.float32), (0, 0), max(sigma, 0.3))


def magnitude(vectors: Shaped[np.ndarray, "*batch axis"]) -> Float[np.ndarray, "*batch"]:
    """Several times faster than `np.linalg.norm`, over so short an axis."""
    return np.sqrt(np.einsum("...c,...c", vectors, vectors))


def ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """0 at `low`, rising evenly to 1 at `high`."""
    return np.clip((values - low) / (high - low), 0, 1)


def _fixed(points: Points) -> list[np.ndarray]:
    return [np.round(points * 2**_SUBPIXEL_BITS).astype(np.int32)]


def stroke(shape: tuple[int, ...], points: Points, radius: float) -> Mask:
    """A line with round ends through the points; a disc if there is one."""
    canvas = np.zeros(shape[:2], np.uint8)
    cv2.polylines(
        canvas,
        _fixed(np.vstack([points, points[-1:]])),
        False,
        1,
        max(1, round(2 * radius)),
        shift=_SUBPIXEL_BITS,
    )
    return canvas > 0


def polygon(shape: tuple[int, ...], points: Points) -> Mask:
    canvas = np.zeros(shape[:2], np.uint8)
    cv2.fillPoly(canvas, _fixed(points), 1, shift=_SUBPIXEL_BITS)
    return canvas > 0


def touching(mask: Mask, seed: Mask) -> Mask:
    """The connected parts of `mask` that overlap `seed`."""
    count, labels = cv2.connectedComponents(mask.astype(np.uint8))
    return (np.bincount(labels[seed & mask].astype(int), minlength=count) > 0)[np.asarray(labels, np.int32)]


def specks(mask: Mask, area: float) -> Mask:
    """Its connected parts of fewer pixels than that."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return mask & (stats[:, cv2.CC_STAT_AREA] < area)[np.asarray(labels, np.int32)]


def closed(mask: Mask, radius: float) -> Mask:
    """With every gap filled that a disc of this radius does not fit in."""
    return grow(grow(mask, radius), -radius) | mask


def hull(mask: Mask) -> Mask:
    if not mask.any():
        return mask
    return polygon(mask.shape, cv2.convexHull(cv2.findNonZero(mask.view(np.uint8))).reshape(-1, 2).astype(float))


def iou(first: Mask, second: Mask) -> float:
    return float((first & second).sum() / max((first | second).sum(), 1))


def along(shape: tuple[int, ...], origin: Point, direction: Point) -> Field:
    """Each pixel's coordinate along a direction."""
    x, y = unit(direction)
    columns, rows = np.arange(shape[1]) - origin[0], np.arange(shape[0]) - origin[1]
    return np.add.outer(rows * y, columns * x, dtype=np.float32)


def distance_from(shape: tuple[int, ...], point: Point) -> Field:
    return cv2.magnitude(along(shape, point, np.array([1.0, 0])), along(shape, point, np.array([0, 1.0])))


def distance_to(shape: tuple[int, ...], lines: Sequence[Points]) -> Field:
    """From each pixel to the nearest of these lines, where it lies in the picture."""
    drawn = np.any([stroke(shape, line, 0.5) for line in lines] or [np.zeros(shape[:2], bool)], axis=0)
    return distance_outside(drawn)


def distance_outside(mask: Mask) -> Field:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5).clip(max=1e4)


def unit(vector: Point) -> Point:
    size = np.linalg.norm(vector)
    return vector / size if size > 1e-6 else np.array([0.0, 1.0])


def across(vector: Point) -> Point:
    """The unit vector a quarter turn clockwise on screen."""
    return unit(vector)[::-1] * [-1, 1]


def sample(values: np.ndarray, points: Float[np.ndarray, "rows columns 2"]) -> np.ndarray:
    return cv2.remap(
        values,
        points[..., 0].astype("f4"),
        points[..., 1].astype("f4"),
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )


def mark(picture: np.ndarray, points: Points, colour: tuple[int, int, int], radius: float) -> None:
    """Draw an opaque dot at each point that is given and near the picture."""
    for point in _fixed(points[(np.abs(points) < 1e5).all(axis=1)])[0].tolist():
        size = round(radius * 2**_SUBPIXEL_BITS)
        cv2.circle(picture, point, size, (*colour, 255), -1, cv2.LINE_AA, shift=_SUBPIXEL_BITS)
