"""Where clips come from, and which split each belongs to."""

import hashlib
from pathlib import Path

import numpy as np

from jaxanim import console
from jaxanim.errors import InputError
from jaxanim.formats.mocap import find_recordings, read_recording
from jaxanim.motion import variety
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.kinematics import keypoints_of_motion
from jaxanim.motion.retarget import Clip, retarget

ARM_WORK_SECONDS = 5
ARM_WORK_TRAVEL = 0.35
"""Mean distance of the wrists from where they began, seen from the front, in torso lengths."""
_DEALING = ("train", "train", "test", "validation", *["train"] * 6)


def is_arm_work(body: Body, clip: Clip) -> bool:
    """Long enough, and so busy that standing still would track it badly."""
    wrists = clip.points[:, body.effector_index, :2]
    travel = np.linalg.norm(wrists - wrists[0], axis=-1).mean()
    return bool(len(wrists) >= ARM_WORK_SECONDS * CONTROL_HZ and travel >= ARM_WORK_TRAVEL)


def split(body: Body, clips: list[Clip]) -> dict[str, list[Clip]]:
    """80/10/10 by clip. Clips are dealt in the order of their names' hashes, arm work first, so each split has some."""
    order = sorted(clips, key=lambda clip: (not is_arm_work(body, clip), hashlib.sha256(clip.name.encode()).digest()))
    dealt = list(zip(np.resize(_DEALING, len(order)), order, strict=True))
    return {name: [clip for own, clip in dealt if own == name] for name in set(_DEALING)}


def read_clips(body: Body, folder: Path) -> list[Clip]:
    """Every usable recording below `folder`. The others are reported and skipped."""
    clips = []
    for path, fps in console.track(list(find_recordings(folder).items()), "Retargeting"):
        name = path.relative_to(folder).as_posix()
        try:
            clips.append(retarget(body, name, read_recording(path, fps)))
        except InputError as error:
            console.say(f"Skipped {name}: {error}")
    if not clips:
        raise InputError(f"No recording in {folder} could be used. Each one's reason is above.")
    return clips


def generate_clips(body: Body, count: int = 100, seconds: int = 10, seed: int = 0) -> list[Clip]:
    """A fixed set of generated motions, which stands in where there are no recordings."""
    rng = np.random.default_rng(seed)
    motions = variety.generated(rng, body, variety.poses(rng, body), count, seconds * CONTROL_HZ, jumps=0)
    scales = variety.figures(rng, body, count).scales
    points = np.asarray(keypoints_of_motion(body, scales, motions))
    return [Clip(f"generated_{n}", np.asarray(scales[n]), motions[n], points[n]) for n in range(count)]


def clips_by_split(body: Body, mocap: Path | None) -> dict[str, list[Clip]]:
    return split(body, generate_clips(body) if mocap is None else read_clips(body, mocap))
