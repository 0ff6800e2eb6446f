"""Recordings as 3D joint positions in .npz files: our own layout, and Human3.6M as VideoPose3D and mmpose keep it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxanim.errors import InputError
from jaxanim.formats.npz import read_npz
from jaxanim.formats.recording import Recording, View

H36M_FPS = 50.0
H36M_JOINTS = (
    "pelvis",
    *(f"{side}_{part}" for side in ("right", "left") for part in ("hip", "knee", "ankle")),
    *("spine", "thorax", "head", "crown"),
    *(f"{side}_{part}" for side in ("left", "right") for part in ("shoulder", "elbow", "wrist")),
)
"""Its joint 9, at the nose, is the nearest to our head keypoint."""
_OF_32 = [0, 1, 2, 3, 6, 7, 8, 12, 13, 14, 15, 17, 18, 19, 25, 26, 27]
_COCO = {"head": 0} | {
    f"{side}_{part}": 5 + 2 * row + column
    for row, part in enumerate(("shoulder", "elbow", "wrist", "hip", "knee", "ankle"))
    for column, side in enumerate(("left", "right"))
}
_MPII = [[6, 2, 1, 0, 3, 4, 5, 6, 7, head, 9, 13, 14, 15, 12, 11, 10] for head in (8, 9)]
"""Stacked Hourglass gives MPII's 16 joints, where the head lies midway between the upper neck and the crown."""
_LARGEST_STEP = 10
"""mmpose's files may keep every fifth frame. A longer gap ends a clip."""
Named = Iterator[tuple[str, Recording]]


def _points(values: Any, *shape: int) -> np.ndarray:
    """With at least `shape[-1]` columns, of which the others, such as a confidence, are dropped."""
    points = np.asarray(values, float)[..., : shape[-1]]
    if points.ndim != len(shape) or any(want not in (-1, have) for want, have in zip(shape, points.shape, strict=True)):
        raise ValueError(f"an array has shape {np.shape(values)}")
    return points


def _named_joints(arrays: dict[str, Any]) -> Named:
    names = tuple(map(str, np.asarray(arrays["names"], str)))
    positions = _points(arrays["positions"], -1, len(names), 3)
    keypoints = np.asarray(arrays.get("keypoints", np.zeros((0, *positions.shape))))
    keypoints = _points(keypoints[None] if keypoints.ndim == 3 else keypoints, -1, *positions.shape[:2], 2)
    cameras = np.reshape(arrays["cameras"], (len(keypoints), 3, 4)) if "cameras" in arrays else [None] * len(keypoints)
    yield "", Recording(names, positions, float(arrays["fps"]), views=tuple(map(View, keypoints, cameras)))


def _detections(path: Path) -> tuple[dict, bool]:
    """From the data_2d file beside a data_3d one, and whether they are in COCO's order. Detected ones come first."""
    stem = path.stem.replace("data_3d", "data_2d")
    found = sorted(path.parent.glob("data_2d*.npz"), key=lambda file: (file.stem.endswith("_gt"), file.name))
    if not (found := [file for file in found if file.stem.startswith(stem)]):
        return {}, False
    arrays = read_npz(found[0])
    return arrays["positions_2d"], arrays.get("metadata", {}).get("layout_name") == "coco"


def _in_h36m_order(view: np.ndarray, coco: bool) -> np.ndarray:
    """The joints that a layout lacks are never read."""
    if np.shape(view)[1] == 16:
        return _points(view, -1, 16, 2)[:, _MPII].mean(axis=1)
    return _points(view, -1, 17, 2)[:, [_COCO.get(joint, 0) for joint in H36M_JOINTS] if coco else slice(None)]


def _videopose(path: Path, subjects: dict[str, dict[str, np.ndarray]]) -> Named:
    detections, coco = _detections(path)
    for subject, actions in subjects.items():
        for action, stored in actions.items():
            positions = _points(stored[:, _OF_32] if stored.shape[1] == 32 else stored, -1, 17, 3)
            found = [_in_h36m_order(view, coco) for view in detections.get(subject, {}).get(action, ())]
            frames = min(map(len, [positions, *found]))  # some videos outlast their recordings
            views = tuple(View(view[:frames]) for view in found)
            yield f"{subject}/{action}", Recording(H36M_JOINTS, positions[:frames], H36M_FPS, views=views)


def _mmpose(arrays: dict[str, Any]) -> Named:
    """Rows are frames, named as S1_Directions_1.54138969_000001.jpg, each in its own camera's coordinates."""
    positions, keypoints = _points(arrays["S"], -1, 17, 3), _points(arrays["part"], -1, 17, 2)
    videos: dict[str, dict[int, int]] = defaultdict(dict)
    for row, name in enumerate(np.asarray(arrays["imgname"], str)):
        video, _, frame = Path(name).stem.rpartition("_")
        videos[video][int(frame)] = row
    for video, rows in videos.items():
        frames = np.array(sorted(rows))
        for part in np.split(frames, np.flatnonzero(np.diff(frames) > _LARGEST_STEP) + 1):
            chosen, step = [rows[frame] for frame in part.tolist()], np.median(np.diff(part)) if len(part) > 1 else 1
            take, _, camera = video.partition(".")
            recording = Recording(
                H36M_JOINTS, positions[chosen], H36M_FPS / float(step), views=(View(keypoints[chosen]),)
            )
            yield f"{take}@{camera}_{part[0]}", recording


def read_positions(path: Path) -> Named:
    """Each recording in the file, with a name. Those that differ only after an @ show the same performance."""
    if re.match(r"data_2d", path.name):  # it is read with its data_3d file
        return
    arrays = read_npz(path)
    try:
        if "positions_3d" in arrays:
            yield from _videopose(path, arrays["positions_3d"])
        else:
            yield from _mmpose(arrays) if "imgname" in arrays else _named_joints(arrays)
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is in no known layout ({error}). Save `positions`, `names` and `fps`, as the docs show."
        ) from error
