"""Google's BlazePose networks under LiteRT: people, their landmarks and mask, and hands."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from jaxtyping import Float
from scipy.special import expit

from jaxanim.formats.downloads import Wheel
from jaxanim.rig.raster import Field, Picture, Point, Points, unit

MODELS = Wheel(
    "mediapipe==0.10.21",
    {
        "mediapipe/modules/pose_detection/pose_detection.tflite": (
            "9ba9dd3d42efaaba86b4ff0122b06f29c4122e756b329d89dca1e297fd8f866c"
        ),
        "mediapipe/modules/pose_landmark/pose_landmark_full.tflite": (
            "e9a5c5cb17f736fafd4c2ec1da3b3d331d6edbe8a0d32395855aeb2cdfd64b9f"
        ),
        "mediapipe/modules/hand_landmark/hand_landmark_full.tflite": (
            "11c272b891e1a99ab034208e23937a8008388cf11ed2a9d776ed3d01d0ba00e3"
        ),
    },
)
_ONE_AT_A_TIME = threading.Lock()
_PAIRS = {"ear": 7, "mouth": 9, "shoulder": 11, "elbow": 13, "wrist": 15, "pinky": 17, "index": 19, "hip": 23}
_PAIRS |= {"knee": 25, "ankle": 27, "foot": 31}
LANDMARKS = {"nose": 0} | {
    f"{side}_{part}": first + offset for part, first in _PAIRS.items() for offset, side in enumerate(("left", "right"))
}
_ANCHORS = 224 * np.array(
    [
        ((x + 0.5) / n, (y + 0.5) / n)
        for n, k in ((28, 2), (14, 2), (7, 6))
        for y, x in np.ndindex(n, n)
        for _ in range(k)
    ]
)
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


@contextmanager
def _quiet_stderr() -> Iterator[None]:
    """LiteRT announces its delegate from C++, with no setting against it."""
    with open(os.dup(2), "w") as saved, open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved.fileno(), 2)


@cache
def _network(name: str) -> Callable[[np.ndarray], list[np.ndarray]]:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=MODELS.read(f"{name}.tflite"), num_threads=1)
    with _ONE_AT_A_TIME, _quiet_stderr():
        interpreter.allocate_tensors()

    def run(crop: np.ndarray) -> list[np.ndarray]:
        with _ONE_AT_A_TIME:
            interpreter.set_tensor(interpreter.get_input_details()[0]["index"], crop[None])
            interpreter.invoke()
            return [interpreter.get_tensor(output["index"])[0] for output in interpreter.get_output_details()]

    return run


class _Crop:
    """A turned square of the photo, as a network's input."""

    def __init__(self, photo: Picture, centre: Point, up: Point, side: float, pixels: int) -> None:
        x, y = unit(up)
        self.linear = np.array([[-y, -x], [x, -y]]) * side / pixels
        self.shift = centre - self.linear @ [pixels / 2, pixels / 2]
        self.matrix = np.column_stack([self.linear, self.to_photo(np.array([[0.5, 0.5]]))[0]])
        shrink, matrix = min(2 * pixels / max(side, 1), 1), self.matrix
        if shrink < 1:  # or a large photo aliases
            size = np.array(photo.shape[1::-1])
            smaller = np.maximum(np.round(size * shrink), 1)
            photo = cv2.resize(photo, smaller.astype(int).tolist(), interpolation=cv2.INTER_AREA)
            matrix = (matrix + [0, 0, 0.5]) * (smaller / size)[:, None] - [0, 0, 0.5]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        self.pixels = cv2.warpAffine(photo, matrix, (pixels, pixels), flags=flags).astype(np.float32) / 255

    def to_photo(self, points: Points) -> Points:
        return points @ self.linear.T + self.shift


def find_people(photo: Picture, zoom: float = 1.0, place: tuple[float, float] = (0.5, 0.5)) -> list[Region]:
    """Most prominent first, in a square about `place`, which is in shares of the photo's width and height."""
    size = np.array(photo.shape[1::-1])
    crop = _Crop(photo, (size - 1) * place, np.array([0.0, -1.0]), float(size.max() / zoom), 224)
    boxes, logits = _network("pose_detection")(2 * crop.pixels - 1)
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
    crop = _Crop(photo, region[0], up, 2.5 * float(np.linalg.norm(up)), 256)
    rows, present, mask, heat, world = _network("pose_landmark_full")(crop.pixels)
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


def find_hand(photo: Picture, wrist: Point, knuckles: Point, torso: float) -> Float[np.ndarray, "21 2"] | None:
    """The wrist, then four points along each finger from the thumb on."""
    centre, up = knuckles, knuckles - wrist
    side = max(4.5 * float(np.linalg.norm(up)), 0.66 * torso)
    for _ in range(2):  # the second look is at a better crop
        crop = _Crop(photo, centre, up, side, 224)
        rows, present, *_ = _network("hand_landmark_full")(crop.pixels)
        points = crop.to_photo(rows.reshape(21, 3)[:, :2])
        centre, up, side = (
            (points.min(0) + points.max(0)) / 2,
            points[9] - points[0],
            2 * float(np.ptp(points, axis=0).max()),
        )
    return points if present[0] >= 0.5 and np.linalg.norm(points[0] - wrist) < 0.25 * torso else None
