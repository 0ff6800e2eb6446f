"""The generator's training pairs: what the warp drew for a pose, and a real picture of that pose."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Array, UInt8

from jaxanim.arrays import AnyArray
from jaxanim.errors import InputError
from jaxanim.formats.files import read_label, staged
from jaxanim.motion.body import UPPER
from jaxanim.person import Person
from jaxanim.picture.draw import generator_input, layers
from jaxanim.picture.generator import CHANNELS
from jaxanim.picture.pixels import rgb
from jaxanim.picture.warp import Rig, coverage
from jaxanim.restage import Crop, detected_pose
from jaxanim.rig.assemble import pack_pixels
from jaxanim.rig.fill import smooth_fill
from jaxanim.rig.marks import SIDES, Marks
from jaxanim.rig.raster import Picture, grow, unit

VERSION = 1
Pair = UInt8[np.ndarray, "256 256 11"]
"""The generator's input, then the real picture."""
_SPANS = (2.4, 5.2)
"""The crop's side in torso lengths: from a close-up to the widest window that `animate` uses."""
_LEAST_MOTION = 150
"""Pixels that the generator may paint, for a pair to be worth keeping."""


@jax.jit
def _warped(rig: Rig, keypoints: AnyArray, depth: AnyArray) -> tuple[Array, Array]:
    canvas = layers(rig, keypoints, depth)
    given = jax.numpy.round(255 * generator_input(rig, keypoints, canvas)).astype(np.uint8)
    return given, jax.numpy.maximum(*coverage(canvas))


def _pair(rig: Rig, keypoints: np.ndarray, marks: Marks, real: Picture) -> Pair:
    return np.concatenate([_warped(rig, keypoints, marks.depths(UPPER))[0], real], axis=-1)


def from_video(rng: np.random.Generator, source: Person, frames: list[tuple[Picture, Marks]]) -> Iterator[Pair]:
    """One frame moved to the poses of others from the same, fixed, camera."""
    for frame, marks in frames:
        crop = Crop.around(source.marks, rng.uniform(*_SPANS))
        yield _pair(crop.rig(source), crop.points(detected_pose(source, marks)), marks, crop(frame))


def from_stills(rng: np.random.Generator, source: Person, target: Person) -> Pair:
    """One still moved to the pose of another of the same person, and laid over that one's background."""
    span = rng.uniform(*_SPANS)
    crop, real = Crop.around(target.marks, span), Crop.around(target.marks, span)(target.photo)
    rig = Crop.around(source.marks, span).rig(source)
    empty = smooth_fill(real, ~grow(crop(target.marks.mask) > 0.3, 2)).round().astype(np.uint8)
    rig = rig.replace(background=pack_pixels(empty, np.zeros(real.shape[:2])), rest=rig.photo)
    return _pair(rig, crop.points(target.keypoints(UPPER)), target.marks, real)


def there_and_back(rng: np.random.Generator, person: Person) -> Pair:
    """A photo moved to a common pose, cut up again and moved back. The real picture then matches pixel for pixel."""
    crop = Crop.around(person.marks, rng.uniform(3.2, _SPANS[1]))
    rig = crop.rig(person)
    home = np.asarray(rig.keypoints)
    away, marks = (
        home.copy(),
        person.cutout.marks.moved(
            crop.scale / person.cutout.scale,
            (crop.corner - person.cutout.corner) * person.cutout.scale,
            crop(person.marks.mask),
        ),
    )
    points = dict(marks.points)
    for side, outwards, (root, middle, end) in zip(SIDES, (1, -1), UPPER.limb_joints, strict=True):
        bearing = rng.choice([0.15, 0.3, 0.6, 1.3]) + rng.normal(0, 0.08)
        for base, tip, turn in ((root, middle, bearing), (middle, end, bearing + rng.normal(0, 0.3))):
            size = max(np.linalg.norm(home[tip] - home[base]), 0.4 * marks.torso)
            away[tip] = points[UPPER.joints[tip]] = away[base] + size * np.array(
                [outwards * np.sin(turn), np.cos(turn)]
            )
        points[f"{side}_hand"] = away[end] + 0.16 * marks.torso * unit(away[end] - away[middle])
    given, covered = map(np.asarray, _warped(rig, away, np.zeros(len(home), np.float32)))
    plate = np.asarray(rgb(jax.numpy.asarray(rig.background)))
    moved = Person(
        np.ascontiguousarray(given[..., :3]),
        replace(marks, points=points, fingers={}, mask=covered, exact=False),
        plate,
    )
    return _pair(Crop(1.0, np.zeros(2)).rig(moved), home, person.marks, crop(person.photo))


@dataclass(frozen=True)
class Pairs:
    train: UInt8[np.ndarray, "_ 256 256 11"]
    validation: UInt8[np.ndarray, "_ 256 256 11"]

    @classmethod
    def split(cls, sources: Iterable[Iterable[Pair]]) -> "Pairs":
        """A tenth of the sources, each with all its pairs, is held out."""
        groups = [
            [pair for pair in source if (pair[..., CHANNELS - 2] > 127).sum() >= _LEAST_MOTION] for source in sources
        ]
        groups = [group for group in groups if group]
        if len(groups) < 2:
            raise InputError("Fewer than two sources gave pairs. Give more photos, or videos in which the arms move.")
        held = np.arange(len(groups)) % 10 == 1
        return cls(
            *(
                np.stack([pair for group, own in zip(groups, held, strict=True) if own == out for pair in group])
                for out in (False, True)
            )
        )

    @classmethod
    def of_example(cls, count: int = 12) -> "Pairs":
        rng, person = np.random.default_rng(0), Person.example()
        return cls.split([there_and_back(rng, person)] for _ in range(count))

    def save(self, folder: Path) -> None:
        with staged(folder, folder=True) as draft:
            (draft / "pairs.json").write_text(json.dumps({"format": "pairs", "version": VERSION}) + "\n")
            for name, pairs in vars(self).items():
                np.save(draft / f"{name}.npy", pairs)

    @classmethod
    def load(cls, folder: Path) -> "Pairs":
        read_label(folder / "pairs.json", "pairs", VERSION, remedy="`jaxanim pairs`")
        try:
            return cls(*(np.load(folder / f"{name}.npy", mmap_mode="r") for name in ("train", "validation")))
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"{folder} has missing or damaged arrays. Make it again.") from error
