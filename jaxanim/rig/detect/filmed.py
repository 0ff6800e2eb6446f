"""One person's poses through a video."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d

from jaxanim.errors import InputError
from jaxanim.motion.body import Body
from jaxanim.rig.detect.people import Follower
from jaxanim.rig.marks import LEG_MARKS
from jaxanim.rig.raster import Picture

_SMOOTHING_SECONDS = {"wrist": 0.015, "ankle": 0.03, "elbow": 0.03, "knee": 0.04, "pelvis": 0.3, "hip": 0.3}
"""Against the detector's jitter; 0.08 if not listed."""


def filmed(
    body: Body, timed: Iterable[tuple[float, Picture]]
) -> tuple[Float[np.ndarray, "frame"], Float[np.ndarray, "frame joint 3"]]:
    """The times of the frames that show the body, and in each its keypoints in pixels and their depths."""
    follow, rows, hips_shown = Follower(), {}, []
    for time, frame in timed:
        marks = follow(frame)
        if marks and (not body.grounded.any() or LEG_MARKS[0] in marks.points):
            rows[time] = np.column_stack([marks.keypoints(body), marks.depths(body)])
            hips_shown.append(marks.point("pelvis")[1] < len(frame) - 0.1 * marks.torso)
    if len(rows) < 2:
        what = "from head to ankles" if body.grounded.any() else "from head to hips"
        raise InputError(f"Fewer than two frames show a person {what}. Use another video.")
    times, points = np.array(list(rows), float), np.array(list(rows.values()), float)
    if np.mean(hips_shown) < 0.5:  # the detector's guess at hips beyond the frame wanders
        drift = points[:, 0] - np.median(points[:, 0], axis=0)
        points -= (
            drift[:, None]
            * (np.arange(len(body.joints)) < body.joints.index("neck"))[:, None]
            * (1 - body.heights)[:, None]
        )
    for number, joint in enumerate(body.joints):
        seconds = _SMOOTHING_SECONDS.get(joint.rpartition("_")[2], 0.08)
        points[:, number] = gaussian_filter1d(points[:, number], seconds / np.median(np.diff(times)), 0, mode="nearest")
    return times, points
