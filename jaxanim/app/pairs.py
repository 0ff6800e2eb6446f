"""What a study shows: pairs of namesake videos from different methods, and the targets to draw on both."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from jaxanim.errors import InputError
from jaxanim.formats.photo import PHOTOS, read_photo
from jaxanim.formats.video import read_video
from jaxanim.motion.body import CONTROL_HZ
from jaxanim.runtime import console
from jaxanim.scene.options import MAX_SECONDS

QUESTIONS = {
    "real": "Which looks more real?",
    "tracks": "Which follows the green targets better?",
    "recovers": "Which recovers from the push better?",
}
_PADDING_PX = 1
"""An encoder adds this to an odd side."""


@dataclass(frozen=True)
class Pair:
    left: Path
    right: Path
    targets: Sequence[list] = ()
    """For each limb, its target at each control step, as shares of the picture's width and height."""

    @property
    def questions(self) -> list[str]:
        return ["real"] + (["recovers"] if "push" in self.left.stem.lower() else ["tracks"] * bool(self.targets))

    @property
    def key(self) -> tuple[str, ...]:
        """The video and the methods, whichever side each is on."""
        return self.left.stem, *sorted([self.left.parent.name, self.right.parent.name])


def _files(folder: Path, suffixes: Sequence[str]) -> dict[str, Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Check its name.")
    paths = sorted(folder.resolve().glob("[!.]*"))
    return {path.stem: path for path in paths if path.suffix.lower() in suffixes and path.is_file()}


def _video_size(path: Path) -> np.ndarray:
    for frame in read_video(path):
        return np.array(frame.shape[1::-1])
    raise InputError(f"{path} has no frames. Make it again, or take it out.")


def _targets(table: Path, video: Path, size: np.ndarray) -> list[list]:
    from jaxanim.scene.moves import Track, curve_through

    photos = _files(table.parent, PHOTOS)
    photo = next(iter(photos.values())) if len(photos) == 1 else photos.get(table.stem)
    if not photo:
        raise InputError(f"{table} is in a photo's pixels. Put that photo beside it, as {table.stem}.jpg or .png.")
    extent = np.array(read_photo(photo).shape[1::-1])
    if np.abs(extent * size.max() / extent.max() - size).max() > 2 * _PADDING_PX + 1:
        raise InputError(
            f"{video} is not the shape of {photo}, so targets would be misplaced. Make it without --extend or a crop."
        )
    paths = Track.from_csv(table).rows().values()
    steps = [
        curve_through(rows)(np.arange(min(rows[-1, 0], MAX_SECONDS) * CONTROL_HZ + 1) / CONTROL_HZ) for rows in paths
    ]
    return [((points + 0.5) / extent[None]).round(4).tolist() for points in steps]


def pairs_in(folders: Sequence[Path], targets: Path | None = None) -> list[Pair]:
    """A folder is a method, and videos of one name are compared. `targets` holds a path file of that name."""
    if len({folder.resolve().name for folder in folders}) < max(len(folders), 2):
        raise InputError("Give two or more folders with different names, one for each method.")
    methods = [_files(folder, (".mp4", ".webm")) for folder in folders]
    tables, size_of, pairs = _files(targets, (".csv",)) if targets else {}, cache(_video_size), []
    for folder, videos in zip(folders, methods, strict=True):
        alone = [name for name in videos if sum(name in other for other in methods) == 1]
        if len(alone) == len(videos):
            raise InputError(
                f"No .mp4 or .webm file in {folder} has a namesake in another folder. "
                "Give each method's videos the same names."
            )
        if alone:
            console.say(f"Left out of {folder}, since no other folder has a namesake: {', '.join(alone)}.")
    for first, second in itertools.combinations(methods, 2):
        for name in sorted(first.keys() & second.keys()):
            left, right = first[name], second[name]
            if np.abs(size_of(left) - size_of(right)).max() > _PADDING_PX:
                sizes = " but ".join("{} is {}×{}".format(path, *size_of(path)) for path in (left, right))
                raise InputError(f"{sizes}, which tells them apart. Make both at one size, as with --size.")
            pairs.append(Pair(left, right, _targets(tables[name], left, size_of(left)) if name in tables else ()))
    if targets and not any(pair.targets for pair in pairs):
        raise InputError(f"No .csv file in {targets} is named after a video. Give each path file its video's name.")
    if bare := sorted({pair.left.stem for pair in pairs if pair.questions == ["real"]}):
        console.say(f"With no path file in --targets, visitors are asked only which looks real in: {', '.join(bare)}.")
    return pairs
