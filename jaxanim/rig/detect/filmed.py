"""One person's poses through a video."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d

from jaxanim.arrays import interpolate, singles
from jaxanim.errors import InputError
from jaxanim.motion.body import Body
from jaxanim.motion.face import POINTS
from jaxanim.motion.hand import palm_length
from jaxanim.rig.detect.people import Follower
from jaxanim.rig.marks import LEG_MARKS, SIDES
from jaxanim.rig.raster import Picture

_SMOOTHING_SECONDS = {"wrist": 0.015, "ankle": 0.03, "elbow": 0.03, "knee": 0.04, "pelvis": 0.3, "hip": 0.3}
"""Against the detector's jitter; 0.08 if not listed."""
_LONGEST_GAP_SECONDS, _LONGEST_END_SECONDS = 0.7, 0.1
_SWOLLEN = 1.5
"""Times its usual size in the video. The model makes that of a hand that is half out of the frame."""


@dataclass(frozen=True)
class Film:
    """The frames that show the body, in pixels."""

    times: Float[np.ndarray, "frame"]
    points: Float[np.ndarray, "frame joint 3"]
    """Their depths are in torso lengths."""
    hands: Float[np.ndarray, "frame 2 21 3"]
    faces: Float[np.ndarray, "frame 70 3"]
    """Both are NaN where they were not found."""

    def bridged(self, values: Float[np.ndarray, "frame ..."], smoothing: float) -> Float[np.ndarray, "frame ..."]:
        """Short gaps are filled from either side, and all is smoothed over so many seconds. Long gaps stay NaN."""
        found = np.flatnonzero(np.isfinite(values).reshape(len(values), -1).all(axis=1))
        if not found.size:
            return values
        places = np.interp(self.times, self.times[found], range(len(found)))
        before, after = (self.times[found][side(places).astype(int)] for side in (np.floor, np.ceil))
        filled = np.asarray(interpolate(values[found], places))
        filled = gaussian_filter1d(filled, smoothing / np.median(np.diff(self.times)), 0, mode="nearest")
        gaps = np.maximum(after, self.times) - np.minimum(before, self.times)
        filled[gaps > np.where(before == after, _LONGEST_END_SECONDS, _LONGEST_GAP_SECONDS)] = np.nan
        return filled


def _plausible(hands: Float[np.ndarray, "frame 2 21 3"]) -> Float[np.ndarray, "frame 2 21 3"]:
    sizes = np.asarray(palm_length(hands))
    if np.isfinite(sizes).any():
        hands[sizes > _SWOLLEN * np.nanmedian(sizes)] = np.nan
    return hands


def filmed(body: Body, timed: Iterable[tuple[float, Picture]]) -> Film:
    follow, rows, hips_shown, hands, faces = Follower(), {}, [], {}, {}
    for time, frame in timed:
        marks = follow(frame)
        if marks and (not body.grounded.any() or LEG_MARKS[0] in marks.points):
            rows[time] = np.column_stack([marks.keypoints(body), marks.depths(body)])
            hands[time] = singles([marks.fingers.get(side, np.full((21, 3), np.nan)) for side in SIDES])
            faces[time] = singles(np.full((POINTS, 3), np.nan) if marks.face is None else marks.face)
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
    return Film(times, points, _plausible(np.array(list(hands.values()))), np.array(list(faces.values())))
