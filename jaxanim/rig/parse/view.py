"""What the parser sees of a photo: a crop about one person, with their keypoints drawn beside it."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from jaxanim.rig.marks import SIDES, Marks
from jaxanim.rig.parse.backbone import COLUMNS, PATCH, ROWS, features, load_backbone
from jaxanim.rig.parse.decoder import STRIDE
from jaxanim.rig.raster import Field, Picture, distance_to
from jaxanim.rig.transform import Transform

CELL = 16
"""The decoder's pixels for each token."""
SIZE = (CELL * COLUMNS, CELL * ROWS)
OUTPUT_SIZE = (SIZE[0] // STRIDE, SIZE[1] // STRIDE)
_MARGIN, _LEAST_WIDTH, _FURTHEST = 0.22, 1.9, 0.8
"""In torso lengths: room about the person, the crop's least width, and how far beyond keypoints their mask counts."""
_NEARNESS = 0.15
"""Torso lengths over which a bone's channel falls to 1/e."""


def _crop(marks: Marks) -> Transform:
    points, (x, y, width, height) = (
        np.stack(list(marks.points.values())),
        cv2.boundingRect((marks.mask > 0.5).view(np.uint8)),
    )
    legless = np.array([0, 2.0 * ("left_knee" not in marks.points)])
    reach = points.min(axis=0) - _FURTHEST * marks.torso, points.max(axis=0) + (_FURTHEST + legless) * marks.torso
    corners = np.vstack([points, np.clip([(x, y), (x + width, y + height)], *reach) if width else points])
    corners = corners.clip(0, marks.mask.shape[::-1])
    low, high = corners.min(axis=0) - _MARGIN * marks.torso, corners.max(axis=0) + _MARGIN * marks.torso
    scale = min(*(SIZE / (high - low)), SIZE[0] / (_LEAST_WIDTH * marks.torso))
    return Transform.of(scale, (low + high - np.divide(SIZE, scale)) / 2)


def _nearness(marks: Marks, chains: list[list[str]]) -> Field:
    lines = [np.stack([marks.point(name) for name in chain]) for chain in chains]
    return np.exp(-distance_to(marks.mask.shape, lines) / (_NEARNESS * marks.torso))


@dataclass(frozen=True)
class View:
    from_photo: Transform
    guides: UInt8[np.ndarray, "576 384 8"]
    """Colour (3), the detector's mask, and nearness to the arms, the hands, the trunk and the legs."""

    @classmethod
    def of(cls, photo: Picture, marks: Marks) -> "View":
        crop = _crop(marks)
        seen = marks.moved(crop, SIZE, cv2.BORDER_CONSTANT)

        def sides(*links: str) -> list[list[str]]:
            return [[f"{side}_{link}" for link in links] for side in SIDES if f"{side}_{links[-1]}" in marks.points]

        trunk = [
            ["head", "neck"],
            *sides("shoulder", "hip"),
            *([f"{side}_{link}" for side in SIDES] for link in ("shoulder", "hip")),
        ]
        groups = (
            sides("shoulder", "elbow", "wrist"),
            sides("wrist", "hand"),
            trunk,
            sides("hip", "knee", "ankle", "foot"),
        )
        drawn = np.dstack([seen.mask, *(_nearness(seen, chains) for chains in groups)])
        return cls(crop, np.dstack([crop.resample(photo, SIZE), np.round(255 * drawn).astype(np.uint8)]))

    @property
    def to_output(self) -> Transform:
        """From the photo to the decoder's pixels."""
        return self.from_photo.then(Transform(1 / STRIDE, ((STRIDE - 1) / 2,) * 2))

    def features(self) -> Float[np.ndarray, "36 24 1152"]:
        picture = cv2.resize(self.guides[..., :3], (PATCH * COLUMNS, PATCH * ROWS), interpolation=cv2.INTER_AREA)
        return np.asarray(features(load_backbone(), picture), np.float16)
