"""Google's BlazePose: people, their landmarks and their mask."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float
from scipy.special import expit

from jaxanim.rig.detect.networks import Crop, anchors, network
from jaxanim.rig.raster import Field, Picture, Point

_PAIRS = {"ear": 7, "mouth": 9, "shoulder": 11, "elbow": 13, "wrist": 15, "pinky": 17, "index": 19, "hip": 23}
_PAIRS |= {"knee": 25, "ankle": 27, "foot": 31}
LANDMARKS = {"nose": 0} | {
    f"{side}_{part}": first + offset for part, first in _PAIRS.items() for offset, side in enumerate(("left", "right"))
}
_ANCHORS = anchors(224, (28, 2), (14, 2), (7, 6))
Region = Float[np.ndarray, "2 2"]
"""A person's hip centre, and a point above their head."""


@dataclass(frozen=True)
class Landmarks:
    points: dict[str, Point]
    visibility: dict[str, float]
    world: dict[str, Float[np.ndarray, "3"]]
    """Metres; z away from the camera."""
    mask: Field
    region: Region


def find_people(photo: Picture, zoom: float = 1.0, place: tuple[float, float] = (0.5, 0.5)) -> list[Region]:
    """Most prominent first, in a square about `place`, which is in shares of the photo's width and height."""
    size = np.array(photo.shape[1::-1])
    crop = Crop(photo, (size - 1) * place, np.array([0.0, -1.0]), float(size.max() / zoom), 224)
    boxes, logits = network("pose_detection")(2 * crop.pixels - 1)
    scores = expit(logits[:, 0]) * (logits[:, 0] >= 0)
    faces, regions = boxes[:, :2] + _ANCHORS, boxes[:, 4:8].reshape(-1, 2, 2) + _ANCHORS[:, None]
    heights = np.linalg.norm(regions[:, 0] - regions[:, 1], axis=1)
    people = []
    while scores.any():
        best = (scores * heights).argmax()
        gaps = np.linalg.norm(faces - faces[best], axis=1) / max(abs(boxes[best, 2]), 1)
        people.append(crop.to_photo(np.average(regions, 0, scores * (gaps <= 0.5))))
        scores = scores * (gaps > 1)
    return people


def find_landmarks(photo: Picture, region: Region) -> Landmarks | None:
    up = region[1] - region[0]
    crop = Crop(photo, region[0], up, 2.5 * float(np.linalg.norm(up)), 256)
    rows, present, mask, heat, world = network("pose_landmark_full")(crop.pixels)
    if present[0] < 0.5:
        return None
    rows, heat = rows.reshape(39, 5), expit(heat)
    for number, (x, y) in enumerate(np.floor(rows[:, :2] / 4).astype(int)):
        if 0 <= x < 64 and 0 <= y < 64:  # the heat map is finer than the regression, where it is confident
            ys, xs = np.mgrid[max(y - 3, 0) : min(y + 4, 64), max(x - 3, 0) : min(x + 4, 64)]
            near = heat[ys, xs, number]
            if near.max() >= 0.5:
                rows[number, :2] = 4 * np.average(xs, weights=near), 4 * np.average(ys, weights=near)
    points, world = crop.to_photo(rows[:, :2]), world.reshape(39, 3)
    return Landmarks(
        points={name: points[number] for name, number in LANDMARKS.items()},
        visibility={name: float(expit(rows[number, 3])) for name, number in LANDMARKS.items()},
        world={name: world[number] for name, number in LANDMARKS.items()},
        mask=expit(cv2.warpAffine(mask[..., 0], crop.matrix, photo.shape[1::-1], borderValue=-50)),
        region=points[33:35],
    )
