"""Google's MediaPipe networks under LiteRT, and the crops that they look at."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import cv2
import numpy as np

from jaxanim.formats.downloads import Wheel
from jaxanim.rig.raster import Picture, Point, Points, unit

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
        "mediapipe/modules/palm_detection/palm_detection_full.tflite": (
            "1b14e9422c6ad006cde6581a46c8b90dd573c07ab7f3934b5589e7cea3f89a54"
        ),
        "mediapipe/modules/face_landmark/face_landmark.tflite": (
            "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814"
        ),
        "mediapipe/modules/iris_landmark/iris_landmark.tflite": (
            "d1744d2a09c25f501d39eba4faff47e53ecca8852c5ce19bce8eeac39357521f"
        ),
    },
)
_ONE_AT_A_TIME = threading.Lock()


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
def network(name: str) -> Callable[[np.ndarray], list[np.ndarray]]:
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


class Crop:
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


def anchors(pixels: int, *grids: tuple[int, int]) -> Points:
    """A detector's, from the side of each of its grids and the count in each cell."""
    return pixels * np.array([((x + 0.5) / n, (y + 0.5) / n) for n, k in grids for y, x in np.ndindex(n, n)]).repeat(
        [k for n, k in grids for _ in range(n * n)], axis=0
    )
