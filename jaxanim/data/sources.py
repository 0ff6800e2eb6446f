"""From users' videos and photos to training pairs, in a process for each core."""

import multiprocessing
import os
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import cv2

from jaxanim.data import pairing
from jaxanim.data.pairs import Pairs, split
from jaxanim.errors import InputError
from jaxanim.formats.photo import PHOTOS
from jaxanim.formats.video import VIDEOS, read_video
from jaxanim.runtime import console, devices
from jaxanim.runtime.cache import keep_compiled_programs
from jaxanim.runtime.memory import check_memory

_STILLS = 8
"""Of one person, that are paired with each other."""
_PAIR_BYTES = 256 * 256 * 12
Job = tuple[Hashable, Callable[[int], list[Pairs]]]
"""Its group, which is trained on or held out whole, and its work, given a seed."""


def _visible(folder: Path) -> list[Path]:
    """The files below it but hidden ones, such as the `._clip.mp4` that macOS leaves beside a clip."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(file for file in files if not any(part[0] == "." for part in file.relative_to(folder).parts))


def _files(paths: Sequence[Path], suffixes: tuple[str, ...]) -> list[tuple[Path, Path]]:
    """Each with its group: the subfolder that holds it, which is taken to show one person, or else itself."""
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"{missing[0]} does not exist. Check the path.")
    found = [(path, file) for path in paths for file in ([path] if path.is_file() else _visible(path))]
    return [
        (file if path in (file, file.parent) else file.parent, file)
        for path, file in found
        if file.suffix.lower() in suffixes
    ]


def _shots(path: Path) -> range:
    return range(0, sum(1 for _ in read_video(path)) - 8, pairing.SHOT_FRAMES)


def _prepare_worker() -> None:
    os.environ["JAX_PLATFORMS"] = "cpu"
    cv2.setNumThreads(1)
    devices.use_device("cpu", 1)
    keep_compiled_programs()


def _attempt(work: Callable[[int], list[Pairs]], seed: int) -> list[Pairs] | str:
    try:
        return work(seed)
    except InputError as error:
        return str(error)


def _make(jobs: list[Job], seed: int) -> tuple[Pairs, Pairs]:
    groups: dict[Hashable, list[Pairs]] = {}
    with ExitStack() as held:
        each: Callable = map
        if len(jobs) > 8:  # fewer are done before workers could start
            pool = ProcessPoolExecutor(devices.cores(), multiprocessing.get_context("spawn"), _prepare_worker)
            held.callback(pool.shutdown, cancel_futures=True)
            each = pool.map
        results = each(_attempt, [work for _, work in jobs], range(seed << 32, (seed << 32) + len(jobs)))
        for (group, _), result in zip(jobs, console.track(results, "Making pairs", len(jobs)), strict=True):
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
        for group, path in _files(paths, VIDEOS)
        for first in _shots(path)
    ]
    for folder in stills:
        photos = [path for _, path in _files([folder], PHOTOS)]
        sets = -(-len(photos) // _STILLS)
        jobs += [(folder, partial(pairing.from_photos, paths=photos[first::sets])) for first in range(sets)]
    jobs += [(group, partial(pairing.from_photos, paths=[path])) for group, path in _files(paths, PHOTOS)]
    return _make(jobs + [(number, pairing.synthetic) for number in range(people)], seed)


def personal_pairs(videos: Sequence[Path]) -> tuple[Pairs, Pairs]:
    """From one person's videos, or folders of them. They are the same each time, so a run on them can resume."""
    shots = [(path, first) for _, path in _files(videos, VIDEOS) for first in _shots(path)]
    if len(shots) < 2:
        raise InputError(f"There is too little video. Give at least {2 * pairing.SHOT_FRAMES} frames, or two clips.")
    jobs: list[Job] = [
        (f"{path} from frame {first}", partial(pairing.from_video, path=path, first=first, personal=True))
        for path, first in shots
    ]
    return _make(jobs, 0)
