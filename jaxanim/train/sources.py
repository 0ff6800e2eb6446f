"""Finding people in users' videos and photos, to make training pairs from."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from jaxanim import console
from jaxanim.errors import InputError
from jaxanim.formats.video import read_video
from jaxanim.person import Person
from jaxanim.rig import detect
from jaxanim.rig.fill import smooth_fill
from jaxanim.rig.marks import SIDES
from jaxanim.rig.raster import grow
from jaxanim.train.pairs import Pair, Pairs, from_stills, from_video, there_and_back

_VIDEOS = (".mp4", ".mkv", ".webm", ".avi", ".mov")
_PHOTOS = (".jpg", ".jpeg", ".png", ".webp", ".heic")
_SHOT = 120
"""Frames of a video that are paired with each other."""
_PAIRS_PER_SOURCE = 16


def _files(paths: Sequence[Path], suffixes: tuple[str, ...]) -> list[Path]:
    found = (file for path in paths for file in ([path] if path.is_file() else sorted(path.rglob("*"))))
    return [file for file in found if file.suffix.lower() in suffixes]


def _video_pairs(rng: np.random.Generator, path: Path) -> Iterator[Pair]:
    video = read_video(path)
    while frames := list(itertools.islice(video, 0, _SHOT, 2)):
        found = [(frame, marks) for frame, marks in zip(frames, detect.follow(frames), strict=True) if marks]
        for frame, _ in found[:1] + found[-1:]:
            with contextlib.suppress(InputError):  # a frame that could not be animated is no source
                source = Person.from_photo(frame)
                # The warp moves only the upper body, so a person who has walked off is no target.
                near = [
                    own
                    for own in found
                    if np.linalg.norm(own[1].point("pelvis") - source.marks.point("pelvis")) < 0.25 * source.marks.torso
                ]
                yield from from_video(rng, source, [near[n] for n in rng.permutation(len(near))[:_PAIRS_PER_SOURCE]])


def _photo_pairs(rng: np.random.Generator, path: Path, likenesses: list[Person]) -> Iterator[Pair]:
    person = Person.from_photo(path)
    person = Person(
        person.photo,
        person.marks,
        plate=smooth_fill(person.photo, ~grow(person.marks.mask > 0.5, 0.08 * person.marks.torso)).astype(np.uint8),
    )
    for _ in range(2):
        with contextlib.suppress(InputError):  # the new pose can put an elbow out of the crop
            yield there_and_back(rng, person)
    for index in rng.permutation(len(likenesses))[:3]:
        yield from_stills(rng, likenesses[index], person)


def _arms_down(paths: list[Path]) -> list[Person]:
    """The stills that are most like the photos that people bring."""
    people = []
    for path in paths:
        with contextlib.suppress(InputError):
            people.append(Person.from_photo(path))
    return sorted(
        people,
        key=lambda own: (
            -sum(own.marks.points[f"{side}_wrist"][1] - own.marks.point("neck")[1] for side in SIDES) / own.marks.torso
        ),
    )[:4]


def make_pairs(paths: Sequence[Path], stills: Sequence[Path], seed: int) -> Pairs:
    """`paths` are videos and photos, or folders of them. Each of `stills` is a folder of one person in one outfit."""
    if missing := [path for path in (*paths, *stills) if not path.exists()]:
        raise InputError(f"{missing[0]} does not exist. Check the path.")
    rng = np.random.default_rng(seed)
    sources = [(path, _video_pairs(rng, path)) for path in _files(paths, _VIDEOS)]
    sources += [(path, _photo_pairs(rng, path, [])) for path in _files(paths, _PHOTOS)]
    for folder in stills:
        photos = _files([folder], _PHOTOS)
        likenesses = _arms_down(photos)
        sources += [(path, _photo_pairs(rng, path, likenesses)) for path in photos]
    made = []
    for path, pairs in console.track(sources, "Making pairs"):
        try:
            made.append(list(pairs))
        except InputError as error:
            console.say(f"Skipped {path}: {error}")
    return Pairs.split(made)
