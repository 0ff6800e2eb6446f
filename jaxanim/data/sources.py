"""From users' videos and photos to training pairs, in a process for each core."""

import itertools
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from pathlib import Path

from jaxanim.data import pairing
from jaxanim.data.pairs import Pairs, split
from jaxanim.errors import InputError
from jaxanim.formats.files import files_in
from jaxanim.formats.photo import PHOTOS
from jaxanim.formats.video import VIDEOS, read_video
from jaxanim.rig.plate import plate_of
from jaxanim.rig.raster import Picture
from jaxanim.runtime import console
from jaxanim.runtime.memory import check_memory
from jaxanim.runtime.workers import results_of
from jaxanim.video.canvas import Canvas

_PLATE_FRAMES = 48
_STILLS = 8
"""Of one person, that are paired with each other."""
_PAIR_BYTES = 256 * 256 * 15
Job = tuple[Hashable, Callable[[int], list[Pairs]]]
"""Its group, which is trained on or held out whole, and its work, given a seed."""


def _shots(path: Path) -> range:
    return range(0, sum(1 for _ in read_video(path)) - 8, pairing.SHOT_FRAMES)


def _make(jobs: list[Job], seed: int) -> tuple[Pairs, Pairs]:
    groups: dict[Hashable, list[Pairs]] = {}
    seeded = [partial(work, (seed << 32) + number) for number, (_, work) in enumerate(jobs)]
    for (group, _), result in zip(jobs, results_of(seeded, "Making pairs"), strict=True):
        if isinstance(result, str):
            console.say(f"Skipped part of {group}: {result}")
        else:
            groups.setdefault(group, []).extend(result)
    return split(list(groups.values()))


def general_pairs(paths: Sequence[Path], stills: Sequence[Path], people: int, seed: int) -> tuple[Pairs, Pairs]:
    """`paths` are videos and photos, or folders of them; each of `stills` is a folder of one person in one outfit.

    To those, this many synthetic `people` are added.
    """
    check_memory(people * _PAIR_BYTES, f"{people:,} synthetic people", "Lower --synthetic")
    jobs: list[Job] = [
        (group, partial(pairing.from_video, path=path, first=first, personal=False))
        for group, path in files_in(paths, VIDEOS)
        for first in _shots(path)
    ]
    for folder in stills:
        photos = [path for _, path in files_in([folder], PHOTOS)]
        sets = -(-len(photos) // _STILLS)
        jobs += [(folder, partial(pairing.from_photos, paths=photos[first::sets])) for first in range(sets)]
    jobs += [(group, partial(pairing.from_photos, paths=[path])) for group, path in files_in(paths, PHOTOS)]
    return _make(jobs + [(number, pairing.synthetic) for number in range(people)], seed)


def _spread(videos: Sequence[Path], every: int) -> list[Picture]:
    frames = itertools.islice(itertools.chain.from_iterable(map(read_video, videos)), 0, None, max(every, 1))
    return [Canvas.of(frame.shape[1::-1], None).shown(frame) for frame in frames]


def personal_pairs(videos: Sequence[Path]) -> tuple[Pairs, Pairs, Picture | None]:
    """From one person's videos, or folders of them; and their background. They repeat, so a run on them can resume."""
    shots = [(path, first) for _, path in files_in(videos, VIDEOS) for first in _shots(path)]
    if len(shots) < 2:
        raise InputError(f"There is too little video. Give at least {2 * pairing.SHOT_FRAMES} frames, or two clips.")
    plate = plate_of(
        _spread([path for path, first in shots if not first], len(shots) * pairing.SHOT_FRAMES // _PLATE_FRAMES)
    )
    jobs: list[Job] = [
        (f"{path} from frame {first}", partial(pairing.from_video, path=path, first=first, personal=True, plate=plate))
        for path, first in shots
    ]
    return *_make(jobs, 0), plate
