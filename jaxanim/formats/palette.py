"""A GIF's colours. They change only when a frame needs others, so that still parts stay still and files small."""

import numpy as np
from jaxtyping import Bool, UInt8
from PIL import Image, ImageChops

_MAIN, _SPARE = 231, 24
"""Colours for the picture as a whole, and for what those miss. The last of the 256 is for transparency."""
_MISS = 40
"""Levels by which a channel is off where a colour is missing."""
_FEW_PIXELS = 12
_NEW_PICTURE = 0.1
"""The share of missed pixels from which the main colours are chosen again."""
Colours = UInt8[np.ndarray, "_ 3"]


def _commonest(pixels: UInt8[np.ndarray, "height width 3"], count: int) -> Colours:
    return np.array(Image.fromarray(pixels).quantize(count, kmeans=2).getpalette(), np.uint8).reshape(-1, 3)[:count]


def _nearest(
    frame: UInt8[np.ndarray, "height width 3"], colours: Colours
) -> tuple[UInt8[np.ndarray, "height width"], Bool[np.ndarray, "height width"]]:
    """Each pixel's colour, and whether that misses it."""
    palette, image = Image.new("P", (1, 1)), Image.fromarray(frame)
    palette.putpalette(colours.tobytes())
    indexed = image.quantize(palette=palette, dither=Image.Dither.NONE)
    off = np.asarray(ImageChops.difference(indexed.convert("RGB"), image)) > _MISS
    return np.asarray(indexed), off[..., 0] | off[..., 1] | off[..., 2]


class Palette:
    def __init__(self) -> None:
        self.main = self.colours = np.zeros((0, 3), np.uint8)
        self.changes = 0

    def index(
        self, frame: UInt8[np.ndarray, "height width 3"]
    ) -> tuple[UInt8[np.ndarray, "height width"], UInt8[np.ndarray, "256 4"]]:
        """The frame's indices, and their colours as ARGB."""
        indices, missed = _nearest(frame, self.colours) if self.changes else (None, np.ones(frame.shape[:2], bool))
        if indices is None or missed.sum() > _FEW_PIXELS:
            if missed.mean() > _NEW_PICTURE:
                self.main = _commonest(frame, _MAIN)
            rare = frame[_nearest(frame, self.main)[1]]
            self.colours = np.concatenate([self.main, _commonest(rare[None], _SPARE) if len(rare) else rare])
            indices, self.changes = _nearest(frame, self.colours)[0], self.changes + 1
        argb = np.zeros((256, 4), np.uint8)
        argb[:-1, 0], argb[: len(self.colours), 1:] = 255, self.colours
        # FFmpeg skips unchanged indices whenever a palette equals the first, whatever came between. So none does.
        argb[-1, -1] = self.changes > 1
        return indices, argb
