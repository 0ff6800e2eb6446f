"""Someone's motion in a video, a recording, saved poses or OpenPose's JSON, as a frontal camera would see it."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import maximum_filter1d, median_filter

from jaxanim.arrays import interpolate
from jaxanim.errors import InputError
from jaxanim.formats import mocap
from jaxanim.formats.openpose_reader import read_openpose
from jaxanim.formats.tables import read_paths
from jaxanim.formats.video import read_timed
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.retarget import recorded_motion
from jaxanim.rig.detect.filmed import Film, filmed, shots
from jaxanim.rig.raster import ramp
from jaxanim.scene.options import MAX_SECONDS

_SHOULDERS, _SIDE_ON, _TOPPLED = 0.68, 0.3, np.radians(55)
"""Their usual width, and the least that is followed, in torso lengths; and the lean of a sideways clip."""
_ZOOM_SECONDS, _FLOOR_SECONDS, _NOTABLE_SECONDS = 0.7, 1.2, 0.4
_LEAVING_THE_FLOOR = (0.03, 0.08)


@dataclass(frozen=True)
class Source:
    """At the control rate, from the clip's start. What could not be followed is bridged."""

    points: Float[np.ndarray, "step joint 2"]
    """Torso lengths from the pelvis. NaN for a joint that the clip lacks."""
    flight: Float[np.ndarray, "step"]
    """How far the lower foot is off the floor."""
    first: float
    """When the person first shows."""
    unfollowed: list[tuple[float, float]]
    exact: bool
    """Whether the trunk's length is free of a detector's error."""
    film: Film | None


def _filled(times: np.ndarray, rows: Float[np.ndarray, "frame 2"]) -> Float[np.ndarray, "frame 2"]:
    known = np.isfinite(rows).all(axis=1)
    return np.column_stack([np.interp(times, times[known], axis[known]) for axis in rows.T]) if known.any() else rows


def _saved(path: Path, body: Body) -> tuple[np.ndarray, np.ndarray]:
    paths = read_paths(path, body.joints)
    if missing := [joint for joint in np.array(body.joints)[[0, *body.limb_joints.ravel()]] if joint not in paths]:
        raise InputError(f"{path} has no {missing[0]}_x column. Give poses from --save-poses, or use --track.")
    times = paths[body.effectors[0]][:, 0]
    if any((np.diff(rows[:, 0]) <= 0).any() for rows in paths.values()):
        raise InputError(f"The times in {path} must rise from row to row.")
    tables = [paths.get(joint, np.full((1, 3), np.nan)) for joint in body.joints]
    points = [[np.interp(times, table[:, 0], table[:, axis]) for axis in (1, 2)] for table in tables]
    return times - times[0], np.transpose(points, (2, 0, 1))


def _estimated(path: Path, body: Body, fps: float | None) -> tuple[np.ndarray, np.ndarray, float]:
    """And the time of its last frame. Hips that never show are taken to be straight below."""
    joints, stated = read_openpose(path)
    times = np.arange(len(joints["neck"])) / (fps or stated or CONTROL_HZ)
    across = joints["left_shoulder"] - joints["right_shoulder"]
    if not (shown := np.isfinite(across).all(axis=1)).any() or times[-1] > MAX_SECONDS:
        raise InputError(f"{path} never shows both shoulders, or is over {MAX_SECONDS} s long. Use other poses.")
    found = {name: _filled(times[shown], rows[shown]) for name, rows in joints.items()}
    below = (
        found["left_shoulder"] - across[shown] / 2 + [0, np.median(np.linalg.norm(across[shown], axis=1)) / _SHOULDERS]
    )
    pelvis, head = ((found[f"left_{part}"] + found[f"right_{part}"]) / 2 for part in ("hip", "ear"))
    found |= {
        "pelvis": np.where(np.isnan(pelvis), below, pelvis),
        "head": np.where(np.isnan(head), found["nose"], head),
    }
    if body.grounded.any() and np.isnan([found[body.joints[joint]] for joint in body.limb_joints[2:].ravel()]).any():
        raise InputError(f"{path} does not show both legs. Leave out --body full.")
    return times[shown], np.stack([found.get(joint, np.nan * below) for joint in body.joints], axis=1), float(times[-1])


def _sizes(
    times: np.ndarray, torsos: np.ndarray, widths: np.ndarray, cuts: list[np.ndarray]
) -> Float[np.ndarray, "frame"]:
    """The torso's true length through zooms and cuts. A bow shortens it, and a turn the shoulders, but seldom both."""
    frames = 2 * round(_ZOOM_SECONDS / 2 / np.median(np.diff(times, append=times[-1] + 1))) + 1
    sizes = np.maximum(torsos, widths / np.clip(np.median(widths / torsos), 0.8 * _SHOULDERS, 1.3 * _SHOULDERS))
    return np.concatenate([median_filter(sizes[shot], frames, mode="nearest") for shot in cuts])


def _flight(body: Body, points: Float[np.ndarray, "frame joint 2"], frames: int) -> Float[np.ndarray, "frame"]:
    """Of one shot. Feet that rise under a pelvis that never does are a squat in a clip that was pinned there."""
    if not body.grounded.any():
        return np.zeros(len(points))
    feet, pelvis = (
        maximum_filter1d(y, frames, mode="nearest") - y
        for y in (points[:, body.effector_index[2:], 1].max(axis=1), points[:, 0, 1])
    )
    return feet * ramp(np.minimum(feet, pelvis), *_LEAVING_THE_FLOOR)


def _frontal(
    path: Path, body: Body, times: np.ndarray, points: np.ndarray, exact: bool
) -> tuple[np.ndarray, np.ndarray, Bool[np.ndarray, "frame"], Bool[np.ndarray, "frame"]]:
    """The points from the pelvis, the flight, and which frames are usable and which of those faced away."""
    left, right = (points[:, joint] for joint in body.limb_joints[:2, 0])
    up, across = (left + right) / 2 - points[:, 0], left - right
    torsos, widths = np.linalg.norm(up, axis=1), np.linalg.norm(across, axis=1)
    if not np.median(torsos) > 0:
        raise InputError(f"In {path}, the shoulders are at the pelvis. Check its columns.")
    if exact:  # a recording is in torso lengths, and faces front
        usable = np.ones(len(times), bool)
        return points - points[:, :1], _flight(body, points, round(_FLOOR_SECONDS * CONTROL_HZ)), usable, ~usable
    if np.median(np.abs(np.arctan2(up[:, 0], -up[:, 1]))) > _TOPPLED:
        raise InputError(
            f"The person in {path} is not upright. Use a clip of someone standing or sitting up, or rotate it."
        )
    torsos = torsos.clip(1e-6)
    cuts = shots((left + right) / 2, np.maximum(torsos, widths))
    sizes, rate = _sizes(times, torsos, widths, cuts), len(times) / max(np.ptp(times), 1e-3)
    frames = min(max(round(_FLOOR_SECONDS * rate), 1), len(times))
    flight = np.concatenate([_flight(body, points[shot] / np.median(sizes[shot]), frames) for shot in cuts])
    facing = (up[:, 0] * across[:, 1] - up[:, 1] * across[:, 0]) / torsos / sizes
    points = (points - points[:, :1]) / sizes[:, None, None]
    points[..., 0] *= np.where(facing < 0, -1, 1)[:, None]
    return points, flight, np.abs(facing) > _SIDE_ON, facing < 0


def read_source(
    path: Path, body: Body, start: float = 0.0, end: float | None = None, fps: float | None = None
) -> Source:
    """Between two of its times, which then count from `start`."""
    film, exact, end = None, mocap.kind_of(path) in mocap.KINDS, math.inf if end is None else end
    if exact:
        recording = mocap.read_recording(path, fps or mocap.indexed_rate(path), MAX_SECONDS)
        try:
            points = recorded_motion(body, recording, rises=True)[..., :2].astype(float)
        except InputError as error:
            raise InputError(f"Cannot follow {path}. {error}") from error
        times = np.arange(len(points)) / CONTROL_HZ
        last = float(times[-1])
    elif path.suffix.lower() in (".csv", ".tsv", ".txt"):
        times, points = _saved(path, body)
        last = float(times[-1])
    elif path.suffix.lower() == ".json" or path.is_dir():
        times, points, last = _estimated(path, body, fps)
    else:
        timed = takewhile(
            lambda timed: timed[0] <= end, read_timed(path, math.inf if end - start <= MAX_SECONDS else MAX_SECONDS)
        )
        film = filmed(body, (both for both in timed if both[0] >= start))
        times, points, last = film.times, film.points[..., :2], film.seconds
    longest = max(_NOTABLE_SECONDS, 2 * np.median(np.diff(times, prepend=times[0])))
    points, flight, usable, away = _frontal(path, body, times, points, exact)
    if not (usable := usable & (times >= start - 1e-6) & (times <= end + 1e-6)).any():
        raise InputError(f"From {start:g} s on, {path} shows nobody but from the side. Use another part or clip.")
    if film:
        hands, faces = (
            np.where((usable & ~away).reshape(-1, *[1] * (part.ndim - 1)), part, np.nan)
            for part in (film.hands, film.faces)
        )
        film = replace(film, times=film.times - start, hands=hands, faces=faces)
    times, seconds = times[usable] - start, min(last, end) - start
    places = np.interp(np.arange(round(seconds * CONTROL_HZ) + 1) / CONTROL_HZ, times, range(len(times)))
    points, flight = (np.asarray(interpolate(values[usable], places)) for values in (points, flight))
    gaps = [
        (start + first, start + stop)
        for first, stop in pairwise([0.0, *times.tolist(), seconds])
        if stop - first > longest
    ]
    return Source(points, flight, float(times[0]), gaps, exact, film)
