"""`evaluate pictures`: a clip's first frame, redrawn in its later poses, against the real frames."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import jax
import numpy as np
from jaxtyping import UInt8

from jaxanim.algorithm import Models
from jaxanim.arrays import singles, take
from jaxanim.data.true_poses import true_poses
from jaxanim.data.video_pairs import Crop, Shot
from jaxanim.evaluate.lpips import LPIPS
from jaxanim.formats.video import frame_rate, read_timed
from jaxanim.picture.draw import Generators
from jaxanim.picture.generator import SIDE
from jaxanim.rig.person import Person
from jaxanim.rig.plate import with_plate
from jaxanim.rig.raster import sample
from jaxanim.runtime.sharding import Sharding
from jaxanim.scene.moves import Track
from jaxanim.scene.scene import Scene
from jaxanim.video.chunks import draw_chunks
from jaxanim.video.video import Video

CROP_TORSOS = 3.0
METHODS = {
    "": "generator",
    "_layers": "no generator",
    "_wrists": "wrist paths only",
    "_frozen": "frozen frame",
}
"""By the suffix of their figures' names."""
_features, _between = jax.jit(LPIPS.features), jax.jit(LPIPS.between)
Frames = UInt8[np.ndarray, "frame 256 256 3"]


@dataclass(frozen=True)
class Comparison:
    real: Frames
    drawn: dict[str, Frames]
    fps: float

    def side_by_side(self) -> Iterator[np.ndarray]:
        """The real frame, then each of `METHODS`."""
        return (np.hstack(row) for row in zip(self.real, *self.drawn.values(), strict=True))

    def score(self, lpips: LPIPS, samples: int) -> dict[str, float]:
        """Means over `samples` evenly spaced frames after the first. PSNR is in floats, of the mean squared error."""
        chosen = np.unique(np.linspace(0, len(self.real) - 1, samples + 1).round().astype(int)[1:].clip(1))
        real = self.real[chosen] / np.float32(255)
        truths = [_features(lpips, frame[None]) for frame in real]
        figures = {"flicker_real": flicker(self.real)}
        for suffix, frames in self.drawn.items():
            drawn = frames[chosen] / np.float32(255)
            gaps = [
                _between(lpips, _features(lpips, frame[None]), truth)
                for frame, truth in zip(drawn, truths, strict=True)
            ]
            figures[f"psnr{suffix}"] = float(-10 * np.log10(np.mean((drawn - real) ** 2) + 1e-10))
            figures[f"lpips{suffix}"] = float(np.mean(gaps))
            figures[f"flicker{suffix}"] = flicker(frames)
        return figures


def flicker(frames: Frames) -> float:
    """The change from frame to frame that optical flow does not explain, in grey levels."""
    finder, grid = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST), np.indices((SIDE, SIDE))[::-1]
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
    errors = [
        np.abs(
            sample(singles(before), finder.calc(after, before, np.empty(0)) + grid.transpose(1, 2, 0)) - after
        ).mean()
        for before, after in itertools.pairwise(greys)
    ]
    return float(np.mean(errors))


def compare(models: Models, clip: Path, seconds: float, sharding: Sharding) -> Comparison:
    """Over the clip's first `seconds`, leaving out frames in which nobody is found."""
    fps, body = frame_rate(clip), models.dynamics.body
    shot = Shot.of(body, itertools.takewhile(lambda timed: timed[0] < seconds, read_timed(clip)))
    person, times = with_plate(Person.from_photo(shot.frames[0]), models.generators.plate), shot.film.times
    crop, times = Crop.around(person.marks, CROP_TORSOS * (1 + body.grounded.any()), inside=True), times - times[0]
    rig, real = crop.rig(person, body), np.stack([crop.picture(frame) for frame in shot.frames])
    poses = true_poses(shot.film, 0, person.cutout(body), rig, crop)
    paths = (np.column_stack([times, crop.inverse(np.asarray(poses.keypoints[:, end]))]) for end in body.effector_index)
    video = Video(person, Scene(Track(*paths), seconds=times[-1] + 2 / fps, fps=fps, still=True), models, sharding)
    moved = take(video.frame_poses(), np.round(times * fps).astype(int))
    given = {
        "": (models.generators, poses),
        "_layers": (Generators(), poses),
        "_wrists": (models.generators, moved.replace(keypoints=crop(np.asarray(moved.keypoints)))),
    }
    drawn = {
        suffix: draw_chunks(generators, rig.replace(depth=singles(frames.depth[0])), frames, sharding)
        for suffix, (generators, frames) in given.items()
    }
    return Comparison(real, drawn | {"_frozen": np.broadcast_to(real[0], real.shape)}, fps)
