"""Reading the bodies in OpenPose's and DWPose's JSON."""

import json
from pathlib import Path

import numpy as np
from jaxtyping import Float
from pydantic import BaseModel, Field

from jaxanim.errors import InputError
from jaxanim.formats.files import files_in, read_text
from jaxanim.formats.openpose import JOINTS
from jaxanim.formats.validation import parsed

_LAYOUTS = {18: range(18), 25: [*range(8), *range(9, 19)]}
"""Where `JOINTS` lie in COCO's layout and in BODY_25."""
_LEAST_CONFIDENCE, _NORMALISED = 0.1, 2.0


class _Person(BaseModel):
    pose_keypoints_2d: list[float | None] | None = None


class _Frame(BaseModel):
    people: list[_Person]
    canvas_width: float = 1.0
    canvas_height: float = 1.0
    fps: float | None = Field(None, ge=1, le=1000)


def _largest(frame: _Frame) -> Float[np.ndarray, "18 2"]:
    found = [np.full((len(JOINTS), 2), np.nan)]
    for numbers in filter(None, (person.pose_keypoints_2d for person in frame.people)):
        if len(numbers) / 3 not in _LAYOUTS:
            raise InputError(f"a person has {len(numbers)} numbers, not 3 for each of 18 or 25 points.")
        rows = np.array(numbers, float).reshape(-1, 3)[_LAYOUTS[len(numbers) // 3]]
        scale = [frame.canvas_width, frame.canvas_height] if np.nan_to_num(rows).max() < _NORMALISED else 1
        found.append(np.where(rows[:, 2:] > _LEAST_CONFIDENCE, rows[:, :2] * scale, np.nan))
    return max(found, key=lambda points: np.nan_to_num(np.abs(points - points[JOINTS.index("neck")])).sum())


def read_openpose(path: Path) -> tuple[dict[str, Float[np.ndarray, "frame 2"]], float | None]:
    """From a file of one frame or many, or a folder of those: the largest person's joints, and any frame rate."""
    frames, points = list[_Frame](), list[np.ndarray]()
    for file in sorted(
        (file for _, file in files_in([path], (".json",))), key=lambda file: (len(file.name), file.name)
    ):
        try:
            given = json.loads(read_text(file))
            frames += [parsed(_Frame, frame) for frame in (given if isinstance(given, list) else [given])]
            points += map(_largest, frames[len(points) :])
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file} is not OpenPose's JSON: {str(error).rstrip('.')}. Export it again.") from error
    if not frames:
        raise InputError(f"{path} holds no frame of OpenPose's JSON. Check the path.")
    return dict(zip(JOINTS, np.stack(points, axis=1), strict=True)), frames[0].fps
