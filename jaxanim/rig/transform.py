"""A scale and an offset between two pictures. Pixel centres are at whole coordinates, as in OpenCV."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from jaxtyping import Float

_ALIASING_SCALE = 0.7
"""Below this, a picture is averaged down before it is sampled."""


@dataclass(frozen=True)
class Transform:
    """Takes the point p to `(p - corner) * scale`, so `corner` is where the new picture's first pixel was."""

    scale: float
    corner: tuple[float, float]

    @classmethod
    def of(cls, scale: float, corner: np.ndarray) -> Self:
        return cls(float(scale), (float(corner[0]), float(corner[1])))

    def __call__(self, points: Float[np.ndarray, "*batch 2"]) -> Float[np.ndarray, "*batch 2"]:
        return (points - self.corner) * self.scale

    def in_3d(self, points: Float[np.ndarray, "*batch 3"]) -> Float[np.ndarray, "*batch 3"]:
        return (points - [*self.corner, 0]) * self.scale

    @property
    def inverse(self) -> "Transform":
        return Transform.of(1 / self.scale, self(np.zeros(2)))

    def then(self, other: "Transform") -> "Transform":
        return Transform.of(self.scale * other.scale, self.inverse(np.array(other.corner)))

    def resample(self, image: np.ndarray, size: tuple[int, int], border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
        """The new picture, of this width and height."""
        factor = np.ones(2)
        if self.scale < _ALIASING_SCALE:
            smaller = np.maximum(np.round(np.array(image.shape[1::-1]) * self.scale), 1)
            factor = smaller / image.shape[1::-1]
            image = cv2.resize(image, smaller.astype(int).tolist(), interpolation=cv2.INTER_AREA)
        matrix = np.column_stack([np.diag(factor / self.scale), np.add(self.corner, 0.5) * factor - 0.5])
        return cv2.warpAffine(image, matrix, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=border)

    def relabel(self, labels: np.ndarray, size: tuple[int, int], outside: int | None = None) -> np.ndarray:
        """As `resample`, for a mask or labels: each pixel takes the nearest one's value."""
        matrix = np.column_stack([np.eye(2) / self.scale, self.corner])
        border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        moved = cv2.warpAffine(
            labels.view(np.uint8), matrix, size, flags=flags, borderMode=border, borderValue=outside or 0
        )
        return moved.view(labels.dtype)
