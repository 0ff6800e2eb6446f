"""Where clips come from: recordings, or generated motion."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from jaxanim.data.splits import Splits, deal, split
from jaxanim.errors import InputError
from jaxanim.formats.mocap import find_recordings, read_recordings
from jaxanim.motion import variety
from jaxanim.motion.bias import Bias
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.kinematics import keypoints_of_motion
from jaxanim.motion.retarget import Clip, retarget, sightings_of
from jaxanim.runtime import console
from jaxanim.runtime.devices import cores

SHORTEST_FRAMES = 4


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
        clips = [clip for found in files for clip in found]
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
    name = f"generated_{seed}" if seed else "generated"
    return [Clip(f"{name}_{n}", np.asarray(scales[n]), motions[n], points[n]) for n in range(count)]


def clips_by_split(body: Body, mocap: Path | None) -> tuple[Splits, dict[str, str]]:
    """Recorded or generated; and why any recordings were skipped."""
    if mocap is None:
        return deal(body, generate_clips(body)), {}
    clips, skipped = read_clips(body, mocap)
    return split(clips), skipped
