"""One person's poses through a video."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.ndimage import find_objects, gaussian_filter1d, label

from jaxanim.arrays import interpolate, singles
from jaxanim.errors import InputError
from jaxanim.motion.body import Body
from jaxanim.motion.face import POINTS
from jaxanim.motion.hand import palm_length
from jaxanim.rig.detect.people import Follower
from jaxanim.rig.marks import LEG_MARKS, SIDES
from jaxanim.rig.raster import Picture

_SMOOTHING_SECONDS = {"wrist": 0.015, "ankle": 0.03, "elbow": 0.03, "knee": 0.04, "pelvis": 0.3, "hip": 0.3}
"""Against the detector's jitter."""
_TRUNK_SECONDS, _JUMPING_SECONDS = 0.08, 0.04
"""For joints that are not listed; and the most for any if the legs count, or the pelvis would lag behind them."""
_TURNING_SECONDS, _SEEN_AS_A_BACK = 0.3, 0.1
_CUT, _RECENT = (0.6, 0.22), 8
"""Between two frames: the neck's move in torso lengths, and the logarithm of the torso's growth. And some frames."""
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
    seconds: float = 0.0
    """The time of the video's last frame, whoever is in it."""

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


def _chosen(sizes: Float[np.ndarray, "frame"], switches: list[int]) -> Bool[np.ndarray, "frame"]:
    """Where two people were seen together, the one who fills less of the video is left out of all of it."""
    kept, runs = np.ones(len(sizes), bool), np.split(sizes, switches)
    for before, after in pairwise(runs):
        levels = np.median(before[-_RECENT:]), np.median(after[:_RECENT])
        theirs = [
            np.abs(np.log(sizes / level)) < np.abs(np.log(sizes / other)) for level, other in (levels, levels[::-1])
        ]
        kept &= ~min(theirs, key=lambda frames: (sizes[frames] ** 2).sum())
    return kept


def shots(necks: Float[np.ndarray, "frame 2"], sizes: Float[np.ndarray, "frame"]) -> list[Int[np.ndarray, "_"]]:
    """The frames between cuts."""
    jumps = np.linalg.norm(np.diff(necks, axis=0), axis=-1) / sizes[1:], np.abs(np.diff(np.log(sizes)))
    return np.split(np.arange(len(sizes)), 1 + np.flatnonzero((jumps[0] > _CUT[0]) | (jumps[1] > _CUT[1])))


def _unswapped(
    body: Body, points: Float[np.ndarray, "frame joint 3"], faceless: Bool[np.ndarray, "frame"], period: float
) -> Float[np.ndarray, "frame joint 3"]:
    """The detector often takes a back for a front, and so left for right. A back stays one until the face returns."""
    left, right = body.limb_joints[:2, 0]
    away = points[:, left, 0] < points[:, right, 0]
    truly = gaussian_filter1d(1.0 * away, _TURNING_SECONDS / period, mode="nearest") > 0.5
    for (run,) in find_objects(label(faceless)[0]) if not faceless.all() else ():
        truly[run] |= away[run].mean() > _SEEN_AS_A_BACK
    return np.where((away != truly)[:, None, None], points[:, np.append(0, body.mirror_bones + 1)], points)


def _steady(body: Body, points: Float[np.ndarray, "frame joint 3"], hips_shown: bool, period: float) -> np.ndarray:
    """Of one shot."""
    neck = body.joints.index("neck")
    if not hips_shown:  # the detector's guess at hips beyond the frame wanders
        drift = points[:, 0] - np.median(points[:, 0], axis=0)
        points[:, :neck] -= drift[:, None] * (1 - body.heights[:neck, None])
    for number, joint in enumerate(body.joints):
        seconds = _SMOOTHING_SECONDS.get(joint.rpartition("_")[2], _TRUNK_SECONDS)
        seconds = min(seconds, _JUMPING_SECONDS) if body.grounded.any() else seconds
        points[:, number] = gaussian_filter1d(points[:, number], seconds / period, 0, mode="nearest")
    return points


def filmed(body: Body, timed: Iterable[tuple[float, Picture]]) -> Film:
    follow, rows, switches, time = Follower(), list[tuple](), [], 0.0
    for time, frame in timed:
        marks = follow(frame)
        switches += [len(rows)] * (follow.switched and bool(rows))
        if marks and (not body.grounded.any() or LEG_MARKS[0] in marks.points):
            hands = singles([marks.fingers.get(side, np.full((21, 3), np.nan)) for side in SIDES])
            face = singles(np.full((POINTS, 3), np.nan) if marks.face is None else marks.face)
            points, hips_shown = (
                np.column_stack([marks.keypoints(body), marks.depths(body)]),
                marks.point("pelvis")[1] < len(frame) - 0.1 * marks.torso,
            )
            rows.append((time, points.astype(float), hands, face, hips_shown, max(marks.torso, 1)))
    kept = _chosen(np.array([row[-1] for row in rows]), sorted({*switches} - {len(rows)}))
    if kept.sum() < 2:
        what = "from head to ankles" if body.grounded.any() else "from head to hips"
        raise InputError(f"Fewer than two frames show a person {what}. Use another video.")
    times, points, hands, faces, hips, sizes = (np.array(column)[kept] for column in zip(*rows, strict=True))
    period = float(np.median(np.diff(times)))
    points = _unswapped(body, points, np.isnan(faces[:, 0, 0]), period)
    for shot in shots(points[:, body.joints.index("neck"), :2], sizes):
        points[shot] = _steady(body, points[shot], bool(hips[shot].mean() >= 0.5), period)
        hands[shot] = _plausible(hands[shot])
    return Film(times, points, hands, faces, time)
