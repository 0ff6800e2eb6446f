"""What each frame shows, for training other models: parts, boxes, keypoints, 3D joints and torques."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from jaxtyping import Float, Int, UInt8

from jaxanim.arrays import stack
from jaxanim.formats.coco import run_lengths
from jaxanim.formats.video import SYNTHETIC
from jaxanim.motion.body import TORSO_METRES, Body
from jaxanim.rig.parts import ARMS, LEGS, Part
from jaxanim.video.stage import Stage, Window

OUTSIDE, HIDDEN, VISIBLE = range(3)
"""As COCO numbers them."""
_NEAR_TORSOS, _HALF_OPAQUE = 0.03, 127


@dataclass(frozen=True)
class Labels:
    """In the video's pixels, for one frame or many. People are in the cast's order."""

    parts: UInt8[np.ndarray, "*frame height width"]
    """Numbered as in parts.png."""
    people: UInt8[np.ndarray, "*frame height width"]
    """From 1; 0 where there is nobody."""
    boxes: Int[np.ndarray, "*frame person 4"]
    """Left, top, width and height of what shows of each."""
    keypoints: Float[np.ndarray, "*frame person joint 3"]
    """x, y and whether it is outside the frame, hidden or visible."""
    joints_3d: Float[np.ndarray, "*frame person joint 3"]
    torques: Float[np.ndarray, "*frame person dof"]


def _showing(joint: str) -> list[Part]:
    """The parts under which a keypoint counts as visible."""
    side, _, name = joint.rpartition("_")
    arm, leg = ARMS[side == "right"], LEGS[side == "right"]
    by_name = {"head": [Part.FACE, Part.HAIR], "neck": [Part.FACE, Part.TRUNK], "shoulder": [Part.TRUNK, arm]}
    by_name |= {"elbow": [arm], "wrist": [arm], "hip": [Part.TRUNK, leg], "knee": [leg], "ankle": [leg]}
    return by_name.get(name, [Part.TRUNK, *LEGS])


class Labeller:
    def __init__(self, body: Body, size: tuple[int, int], stages: Sequence[Stage]) -> None:
        self._stages, self._size = stages, size
        self._showing = np.array([[part in _showing(joint) for part in Part] for joint in body.joints])

    def _keypoints(self, number: int, pose: np.ndarray, parts: np.ndarray, people: np.ndarray) -> np.ndarray:
        around = _NEAR_TORSOS * float(self._stages[number].actor.torso) * (np.indices((3, 3)).reshape(2, -1).T - 1)
        x, y = np.round(pose[:, None] + around).astype(int).clip(0, np.subtract(self._size, 1)).transpose(2, 0, 1)
        shows = (np.take_along_axis(self._showing, parts[y, x], axis=1) & (people[y, x] == number + 1)).any(axis=1)
        inside = ((pose >= -0.5) & (pose < np.subtract(self._size, 0.5))).all(axis=1)
        return np.column_stack([pose, np.where(inside, np.where(shows, VISIBLE, HIDDEN), OUTSIDE)])

    def __call__(self, windows: Sequence[Window]) -> Labels:
        parts, people = np.zeros((2, *self._size[::-1]), np.uint8)
        for number, (stage, window) in enumerate(zip(self._stages, windows, strict=True), 1):
            opacity, own = window.matte_planes()
            place, covered = stage.under(parts, (opacity > _HALF_OPAQUE) & (own > 0))
            np.copyto(place, stage.under(parts, own)[1], where=covered)
            np.copyto(stage.under(people, own)[0], number, where=covered)
        boxes = [cv2.boundingRect((people == number + 1).view(np.uint8)) for number in range(len(windows))]
        motions = [window.motion for window in windows if window.motion]
        keypoints = [
            self._keypoints(number, stage.actor.to_pixels(motion.pose) + stage.corner, parts, people)
            for number, (stage, motion) in enumerate(zip(self._stages, motions, strict=True))
        ]
        motion = stack(motions)
        points, torques = (np.asarray(each, float) for each in (TORSO_METRES * motion.points, motion.torque))
        return Labels(parts, people, np.array(boxes), np.array(keypoints), points, torques)


def header(body: Body) -> dict[str, Any]:
    bones = [[int(parent) + 1, bone + 2] for bone, parent in enumerate(body.parents)]
    person = {"id": 1, "name": "person", "supercategory": "person", "keypoints": body.joints, "skeleton": bones}
    return {
        "info": {"description": SYNTHETIC},
        "licenses": [],
        "categories": [person],
        "parts": [part.name.lower() for part in Part],
    }


def annotations(body: Body, labels: Labels) -> list[dict[str, Any]]:
    """COCO's, for each person of whom anything shows in one frame."""
    found, size = [], (labels.parts.shape[1], labels.parts.shape[0])
    for number, (left, top, width, height) in enumerate(labels.boxes.tolist()):
        mask, points = labels.people[top : top + height, left : left + width] == number + 1, labels.keypoints[number]
        rows = [[round(x, 2), round(y, 2), int(seen)] if seen else [0, 0, OUTSIDE] for x, y, seen in points.tolist()]
        found += [
            {
                "person": number + 1,
                "bbox": [left, top, width, height],
                "area": int(np.count_nonzero(mask)),
                "segmentation": run_lengths(mask, (left, top), size),
                "keypoints": [value for row in rows for value in row],
                "num_keypoints": int(np.count_nonzero(points[:, 2])),
                "joints_3d": labels.joints_3d[number].round(4).tolist(),
                "torques": dict(zip(body.hinge_names, labels.torques[number].round(2).tolist(), strict=True)),
            }
        ] * bool(width)
    return found
