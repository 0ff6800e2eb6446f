"""What people stand before, other than their photo: a colour, a picture or a video."""

import itertools
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Shaped
from PIL import Image, ImageOps

from jaxanim.errors import InputError
from jaxanim.formats.hashes import status_of
from jaxanim.formats.photo import read_photo
from jaxanim.formats.video import VIDEOS, frame_rate, read_timed, read_video
from jaxanim.rig.raster import Picture
from jaxanim.scene.options import PHOTO, TRANSPARENT, is_file

_BLURRED_SIDE = 8


def is_video(background: str) -> bool:
    return Path(background).suffix.lower() in VIDEOS


@lru_cache
def _size(name: str, _status: tuple[int, ...] | None) -> tuple[int, int]:
    picture = next(read_video(Path(name)), None) if is_video(name) else read_photo(Path(name))
    if picture is None:
        raise InputError(f"The background {name} has no frames. Check the file.")
    return picture.shape[1], picture.shape[0]


def size_of(background: str) -> tuple[int, int] | None:
    """None for a colour. This checks it, once however many scenes share it."""
    if is_file(background):
        if not Path(background).is_file():
            raise InputError(f"The background {background} does not exist. Check the path.")
        return _size(background, status_of(Path(background)))
    try:
        backdrop("black" if background in (PHOTO, TRANSPARENT) else background, (1, 1), whole=True)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"The background {background!r} is not {TRANSPARENT}, a colour such as '#00ff00', a picture or a video."
        ) from error
    return None


def _fitted(picture: Shaped[np.ndarray, "_ _ 3"], size: tuple[int, int], whole: bool) -> Picture:
    """Cropped to cover this size; or `whole`, in the middle of a blur of itself."""
    if not whole:
        return np.array(ImageOps.fit(Image.fromarray(picture), size))
    scale = min(np.divide(size, picture.shape[1::-1]))
    width, height = np.round(scale * np.array(picture.shape[1::-1])).astype(int).clip(1, size).tolist()
    shown = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    if (width, height) == size:
        return shown
    frame = cv2.resize(cv2.blur(cv2.resize(picture, (_BLURRED_SIDE,) * 2, interpolation=cv2.INTER_AREA), (3, 3)), size)
    frame[(size[1] - height) // 2 :, (size[0] - width) // 2 :][:height, :width] = shown
    return frame


def backdrop(background: str, size: tuple[int, int], whole: bool) -> Picture:
    """Of a colour or a picture."""
    if is_file(background):
        return _fitted(read_photo(Path(background)), size, whole)
    return np.array(Image.new("RGB", size, background))


def playing(path: Path, size: tuple[int, int], whole: bool, fps: float) -> Iterator[Picture]:
    """A video at this frame rate, over and over."""

    def endless() -> Iterator[tuple[float, Picture]]:
        start, period = 0.0, 1 / frame_rate(path)
        while True:
            for time, frame in read_timed(path):
                yield start + time, frame
            start += time + period

    shown = 0
    for (_, frame), (until, _) in itertools.pairwise(endless()):
        if count := max(int(np.ceil(until * fps - 0.25)) - shown, 0):
            yield from itertools.repeat(_fitted(frame, size, whole), count)
            shown += count
