"""Where clips come from, and which split each belongs to."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from jaxanim import console
from jaxanim.devices import cores
from jaxanim.errors import InputError
from jaxanim.formats.mocap import find_recordings, read_recordings
from jaxanim.motion import variety
from jaxanim.motion.bias import Bias
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.kinematics import keypoints_of_motion
from jaxanim.motion.retarget import Clip, retarget, sightings_of

ARM_WORK_SECONDS = 5
ARM_WORK_TRAVEL = 0.35
"""Mean distance of the wrists from where they began, seen from the front, in torso lengths."""
SHORTEST_FRAMES = 4
_DEALING = ("train", "train", "test", "validation", *["train"] * 6)


def is_arm_work(body: Body, clip: Clip) -> bool:
    """Long enough, and so busy that standing still would track it badly."""
    wrists = clip.points[:, body.effector_index[~body.grounded], :2]
    travel = np.linalg.norm(wrists - wrists[0], axis=-1).mean()
    return bool(len(wrists) >= ARM_WORK_SECONDS * CONTROL_HZ and travel >= ARM_WORK_TRAVEL)


def split(body: Body, clips: list[Clip]) -> dict[str, list[Clip]]:
    """80/10/10 by performance, dealt in the order of their names' hashes, arm work first, so each split has some."""
    takes: dict[str, list[Clip]] = {}
    for clip in clips:  # one performance, seen by several cameras, must not reach two splits
        takes.setdefault(clip.name.partition("@")[0], []).append(clip)
    busy = {name for name, own in takes.items() if any(is_arm_work(body, clip) for clip in own)}
    order = sorted(takes, key=lambda name: (name not in busy, hashlib.sha256(name.encode()).digest()))
    dealt = list(zip(np.resize(_DEALING, len(order)), order, strict=True))
    return {name: [clip for own, take in dealt if own == name for clip in takes[take]] for name in set(_DEALING)}


def read_clips(body: Body, folder: Path) -> tuple[list[Clip], dict[str, str]]:
    """Every usable recording below `folder`, and why each of the others was skipped."""
    skipped = {}

    def read(path: Path, fps: float | None) -> list[Clip]:
        file, clips = path.relative_to(folder).as_posix(), []
        try:
            for part, recording in read_recordings(path, fps):
                name = f"{file}/{part}" if part else file
                try:
                    if len(recording.positions) < SHORTEST_FRAMES:
                        raise InputError(f"It has only {len(recording.positions)} frames in a row.")
                    clips.append(retarget(body, name, recording))
                except InputError as error:
                    skipped[name] = str(error)
        except InputError as error:
            skipped[file] = str(error).replace(str(path), file)
        return clips

    found, pool = find_recordings(folder), ThreadPoolExecutor(cores())
    try:
        files = console.track(pool.map(read, found, found.values()), "Retargeting", len(found))
        clips = [clip for own in files for clip in own]
    finally:
        pool.shutdown(cancel_futures=True)
    for name in sorted(skipped):
        console.say(f"Skipped {name}: {skipped[name]}")
    if not clips:
        raise InputError(f"No recording in {folder} could be used. Each one's reason is above.")
    return clips, dict(sorted(skipped.items()))


def bias_of(clips: list[Clip]) -> Bias | None:
    """Of their real 2D keypoints, if they have any."""
    return Bias.fit(sightings) if len(sightings := sightings_of(clips)) else None


def generate_clips(body: Body, count: int = 100, seconds: int = 10, seed: int = 0) -> list[Clip]:
    """A fixed set of generated motions, which stands in where there are no recordings."""
    rng = np.random.default_rng(seed)
    motions = variety.generated(rng, body, variety.poses(rng, body), count, seconds * CONTROL_HZ, jumps=0)
    scales = variety.figures(rng, body, count).scales
    points = np.asarray(keypoints_of_motion(body, scales, motions))
    return [Clip(f"generated_{n}", np.asarray(scales[n]), motions[n], points[n]) for n in range(count)]


def clips_by_split(body: Body, mocap: Path | None) -> dict[str, list[Clip]]:
    return split(body, generate_clips(body) if mocap is None else read_clips(body, mocap)[0])
