"""What a person stands before: the photo's own background, a colour, another picture, or nothing."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from jaxanim.errors import InputError
from jaxanim.formats.hashes import status_of
from jaxanim.formats.photo import read_photo
from jaxanim.rig.raster import Picture
from jaxanim.scene.options import PHOTO, TRANSPARENT, is_picture


@lru_cache
def _check_picture(path: Path, _status: tuple[int, ...] | None) -> None:
    """Once, however many scenes share it."""
    read_photo(path)


def check_background(background: Path | str) -> None:
    if is_picture(background):
        if not Path(background).is_file():
            raise InputError(f"The background {background} does not exist. Check the path.")
        _check_picture(Path(background), status_of(Path(background)))
    elif background not in (PHOTO, TRANSPARENT):
        try:
            backdrop(background, (1, 1))
        except (ValueError, OverflowError) as error:
            raise InputError(
                f"The background {str(background)!r} is not {TRANSPARENT}, a colour such as '#00ff00', or a picture."
            ) from error


def backdrop(background: Path | str, size: tuple[int, int]) -> Picture:
    """A colour, or a picture that is cropped to cover this size."""
    if is_picture(background):
        return np.array(ImageOps.fit(Image.fromarray(read_photo(Path(background))), size))
    return np.array(Image.new("RGB", size, str(background)))


def unmixed(on_black: Picture, on_white: Picture) -> np.ndarray:
    """RGBA, from one frame drawn over both."""
    alpha = 255 - (on_white.astype(np.int16) - on_black).mean(axis=-1, keepdims=True, dtype=np.float32).clip(0, 255)
    colour = np.minimum(on_black * (255 / np.maximum(alpha, 1)), 255)
    return np.concatenate([colour, alpha], axis=-1).round().astype(np.uint8)
