"""`evaluate pictures`: a clip's first frame, redrawn in its later poses, against the real frames."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np
from jaxtyping import UInt8

from jaxanim.algorithm import Models
from jaxanim.errors import InputError
from jaxanim.formats.video import frame_rate, read_video
from jaxanim.person import Person
from jaxanim.picture.draw import draw_each
from jaxanim.restage import Crop, detected_pose
from jaxanim.rig import detect
from jaxanim.scene import Scene, Track
from jaxanim.train.lpips import LPIPS
from jaxanim.video import Video

CROP_TORSOS = 3.0
METHODS = {
    "": "generator",
    "_layers": "layers alone",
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
        figures = {}
        for suffix, frames in self.drawn.items():
            drawn = frames[chosen] / np.float32(255)
            gaps = [
                _between(lpips, _features(lpips, own[None]), truth) for own, truth in zip(drawn, truths, strict=True)
            ]
            figures[f"psnr{suffix}"] = float(-10 * np.log10(np.mean((drawn - real) ** 2) + 1e-10))
            figures[f"lpips{suffix}"] = float(np.mean(gaps))
        return figures


def compare(models: Models, clip: Path, seconds: float) -> Comparison:
    """Over the clip's first `seconds`, leaving out frames in which nobody is found."""
    fps, body = frame_rate(clip), models.dynamics.body
    frames = list(itertools.islice(read_video(clip), math.ceil(seconds * fps)))
    person = Person.from_photo(frames[0])
    found = {number: marks for number, marks in enumerate(detect.follow(frames)) if marks}
    if len(found) < 2:
        raise InputError("The person is in only one frame. Give a longer clip.")
    numbers, crop = np.array(list(found)), Crop.around(person.marks, CROP_TORSOS, inside=True)
    poses = np.stack([detected_pose(person, marks) for marks in found.values()])
    depths = [marks.depths(body) for marks in found.values()]
    paths = (np.column_stack([numbers / fps, poses[:, wrist]]) for wrist in body.effector_index)
    video = Video(person, Scene(Track(*paths), seconds=len(frames) / fps, fps=fps), models)
    rig, real = crop.rig(person), np.stack([crop(frames[number]) for number in numbers])
    given = {
        "": (models.generator, poses, depths),
        "_layers": (None, poses, depths),
        "_wrists": (models.generator, video.poses[numbers], video.depths[numbers]),
    }
    drawn = {
        suffix: np.concatenate(
            [
                draw_each(rig, generator, crop.points(pose[None]), depth[None])
                for pose, depth in zip(*motion, strict=True)
            ]
        )
        for suffix, (generator, *motion) in given.items()
    }
    return Comparison(real, drawn | {"_frozen": np.broadcast_to(real[0], real.shape)}, fps)
