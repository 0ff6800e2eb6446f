"""Poses in OpenPose's 18-point COCO layout with face and hands, as JSON and as DWPose draws them."""

import colorsys
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from jaxanim.formats.files import staged

_LIMBS = [
    f"{side}_{part}"
    for parts in ("shoulder elbow wrist", "hip knee ankle")
    for side in ("right", "left")
    for part in parts.split()
]
_FACE = {
    "nose": (0, 0.02),
    "right_eye": (-0.06, -0.04),
    "left_eye": (0.06, -0.04),
    "right_ear": (-0.14, 0),
    "left_ear": (0.14, 0),
}
"""Across and down from the head keypoint, in torso lengths."""
JOINTS = ("nose", "neck", *_LIMBS, *list(_FACE)[1:])
_BONES = (
    (1, 2),
    (1, 5),
    (2, 3),
    (3, 4),
    (5, 6),
    (6, 7),
    (1, 8),
    (8, 9),
    (9, 10),
    (1, 11),
    (11, 12),
    (12, 13),
    (1, 0),
    (0, 14),
    (14, 16),
    (0, 15),
    (15, 17),
)
_COLOURS = 255 * np.array([colorsys.hsv_to_rgb(number / len(JOINTS), 1, 1) for number in range(len(JOINTS))])
HAND_BONES = np.array([(0 if tip % 4 == 1 else tip - 1, tip) for tip in range(1, 21)])
_FINGER_COLOURS = 255 * np.array([colorsys.hsv_to_rgb(tip / 20, 1, 1) for tip in range(20)])
_KNUCKLE_BLUE, _FACE_WHITE = (0, 0, 255), (255, 255, 255)


@dataclass(frozen=True)
class Skeleton:
    """Under OpenPose's names. NaN where a point is unknown."""

    pose: Float[np.ndarray, "18 2"]
    face: Float[np.ndarray, "70 2"]
    hand_left: Float[np.ndarray, "21 2"]
    hand_right: Float[np.ndarray, "21 2"]

    def shown(self, size: tuple[int, int]) -> dict[str, Float[np.ndarray, "_ 2"]]:
        """Each part, with NaN outside the picture too."""
        return {
            name: np.where(((points >= 0) & (points < size)).all(axis=1, keepdims=True), points, np.nan)
            for name, points in vars(self).items()
        }


def body_points(joints: Mapping[str, np.ndarray], torso: float) -> Float[np.ndarray, "frame 18 2"]:
    """From points or paths by name. What they lack of the face is a frontal one's, tilted with the head."""
    down = joints["neck"] - joints["head"]
    down = down / np.linalg.norm(down, axis=-1, keepdims=True).clip(1e-6)
    face = {name: joints["head"] + torso * (x * down[:, ::-1] * [1, -1] + y * down) for name, (x, y) in _FACE.items()}
    return np.stack([np.broadcast_to({**face, **joints}.get(name, np.nan), down.shape) for name in JOINTS], axis=1)


def write_openpose(path: Path, poses: Iterable[Sequence[Skeleton]], size: tuple[int, int], fps: float) -> None:
    """From each frame's people, to a .json file of all frames; or with no suffix, to a folder with one for each."""

    def rows(points: np.ndarray) -> list[float]:
        sure = np.column_stack([points.astype(float).round(2), np.ones(len(points))])
        return np.where(np.isnan(points[:, :1]), 0, sure).ravel().tolist()

    def frame(cast: Sequence[Skeleton]) -> str:
        people = [{f"{name}_keypoints_2d": rows(points) for name, points in pose.shown(size).items()} for pose in cast]
        return json.dumps(
            {"version": 1.3, "people": people, "canvas_width": size[0], "canvas_height": size[1], "fps": fps}
        )

    with staged(path, folder=not path.suffix) as draft:
        if path.suffix:
            with draft.open("w") as file:
                file.write("[")
                file.writelines(", " * bool(number) + frame(pose) for number, pose in enumerate(poses))
                file.write("]")
        else:
            for number, pose in enumerate(poses):
                (draft / f"{number:012d}_keypoints.json").write_text(frame(pose))


def draw_skeleton(frame: UInt8[np.ndarray, "height width 3"], skeleton: Skeleton) -> None:
    size = frame.shape[1], frame.shape[0]
    radius = max(max(size) / 128, 1)

    def oval(start: np.ndarray, end: np.ndarray, width: float, colour: Iterable[float]) -> None:
        """Between two points, or about one."""
        x, y = end - start
        if np.isfinite(x):
            box = (
                ((start + end) / 2).tolist(),
                (max(float(np.hypot(x, y)), width), width),
                float(np.degrees(np.arctan2(y, x))),
            )
            cv2.ellipse(frame, box, [float(level) for level in colour], -1, cv2.LINE_AA)

    pose, face, *hands = skeleton.shown(size).values()
    for colour, (a, b) in zip(_COLOURS, _BONES, strict=False):
        oval(pose[a], pose[b], 2 * radius, 0.6 * colour)
    for colour, point in zip(_COLOURS, pose, strict=True):
        oval(point, point, 2 * radius, colour)
    for hand in hands:
        for colour, (a, b) in zip(_FINGER_COLOURS, HAND_BONES, strict=True):
            oval(hand[a], hand[b], radius / 2, colour)
        for point in hand:
            oval(point, point, 0.75 * radius, _KNUCKLE_BLUE)
    for point in face:
        oval(point, point, radius / 2, _FACE_WHITE)
