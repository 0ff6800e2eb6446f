"""Poses in OpenPose's 18-point COCO layout, as JSON and as the drawing that pose-guided diffusion models take."""

import colorsys
import json
from collections.abc import Iterable, Mapping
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
Skeletons = Float[np.ndarray, "frame 18 2"]
"""NaN where a joint is unknown."""


def skeletons(joints: Mapping[str, np.ndarray], torso: float) -> Skeletons:
    """From points or paths by name. The face is a frontal one, tilted with the head."""
    down = joints["neck"] - joints["head"]
    down = down / np.linalg.norm(down, axis=-1, keepdims=True).clip(1e-6)
    face = {name: joints["head"] + torso * (x * down[:, ::-1] * [1, -1] + y * down) for name, (x, y) in _FACE.items()}
    return np.stack([np.broadcast_to({**joints, **face}.get(name, np.nan), down.shape) for name in JOINTS], axis=1)


def write_openpose(path: Path, poses: Iterable[Float[np.ndarray, "18 2"]], size: tuple[int, int]) -> None:
    """A .json file holds a list of frames. A name with no suffix becomes a folder with a file for each."""

    def frame(pose: np.ndarray) -> str:
        rows = np.where(np.isnan(pose[:, :1]), 0, np.column_stack([pose.astype(float).round(2), np.ones(len(pose))]))
        people = [{"pose_keypoints_2d": rows.ravel().tolist()}]
        return json.dumps({"version": 1.3, "people": people, "canvas_width": size[0], "canvas_height": size[1]})

    with staged(path, folder=not path.suffix) as draft:
        if path.suffix:
            with draft.open("w") as file:
                file.write("[")
                file.writelines(", " * bool(number) + frame(pose) for number, pose in enumerate(poses))
                file.write("]")
        else:
            for number, pose in enumerate(poses):
                (draft / f"{number:012d}_keypoints.json").write_text(frame(pose))


def draw_skeleton(pose: Float[np.ndarray, "18 2"], size: tuple[int, int]) -> UInt8[np.ndarray, "height width 3"]:
    frame, radius = np.zeros((size[1], size[0], 3), np.uint8), max(max(size) / 128, 1)
    known = (np.abs(pose) < 1e5).all(axis=1)
    for colour, (a, b) in zip(_COLOURS, _BONES, strict=False):
        if known[a] and known[b]:
            x, y = pose[b] - pose[a]
            box = (
                ((pose[a] + pose[b]) / 2).tolist(),
                (float(np.hypot(x, y)), 2 * radius),
                float(np.degrees(np.arctan2(y, x))),
            )
            cv2.ellipse(frame, box, (0.6 * colour).tolist(), -1, cv2.LINE_AA)
    for colour, point in zip(_COLOURS[known], pose[known], strict=True):
        cv2.ellipse(frame, (point.tolist(), (2 * radius, 2 * radius), 0), colour.tolist(), -1, cv2.LINE_AA)
    return frame
