"""Writing and reading video with PyAV."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from jaxanim.errors import InputError
from jaxanim.formats.files import reason, staged
from jaxanim.formats.photo import write_png

if TYPE_CHECKING:
    from av.container import InputContainer

Frame = UInt8[np.ndarray, "height width channel"]
"""RGB, or RGBA if it is transparent."""
Writer = Callable[[Frame], None]
VIDEOS = (".mp4", ".mkv", ".webm", ".avi", ".mov", ".m4v", ".gif")
SYNTHETIC = "Synthetic video, made by jaxanim from a single photo."
_ENCODERS = {
    ".mp4": ("libx264", {"crf": "18", "preset": "veryfast"}, {"movflags": "+faststart"}),
    ".webm": (
        "libvpx-vp9",
        {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "7", "row-mt": "1"},
        {},
    ),
}
_BT709 = 1
MAX_FRAME_PIXELS = 8192 * 4320
GIF_FPS = 50
"""Browsers slow down any GIF that is faster."""


def check_output(path: Path, fps: float, transparent: bool = False) -> None:
    if transparent and path.suffix.lower() not in (".webm", ""):
        raise InputError("Only .webm files and folders of PNG frames can be transparent. Name one of those.")
    if path.suffix.lower() not in (*_ENCODERS, ".gif", ""):
        raise InputError(
            f"Cannot write {path.suffix} files. Name an .mp4, .webm or .gif file, or a folder for PNG frames."
        )
    if path.suffix.lower() == ".gif" and fps > GIF_FPS:
        raise InputError(
            f"A GIF cannot play over {GIF_FPS} frames a second. Lower the frame rate, or write an .mp4 file."
        )


def write_video(
    path: Path, chunks: Iterable[Iterable[Frame]], size: tuple[int, int], fps: float, transparent: bool = False
) -> None:
    """Each chunk is encoded on a thread while the next is computed. `path` changes only on success."""
    check_output(path, fps, transparent)
    suffix = path.suffix.lower()
    with (
        staged(path, folder=not suffix) as draft,
        (partial(_movie, alpha=transparent) if suffix in _ENCODERS else _gif if suffix else _pngs)(
            draft, size, fps
        ) as write,
        ThreadPoolExecutor(1) as thread,
    ):

        def encode(chunk: Iterable[Frame]) -> None:
            for frame in chunk:
                write(frame)

        pending = thread.submit(encode, ())
        for chunk in chunks:
            pending.result()
            pending = thread.submit(encode, chunk)
        pending.result()


@contextmanager
def _movie(path: Path, size: tuple[int, int], fps: float, alpha: bool) -> Iterator[Writer]:
    import av

    codec, options, container_options = _ENCODERS[path.suffix.lower()]
    with av.open(str(path), "w", options=container_options) as container:
        container.metadata["comment"] = SYNTHETIC
        stream = container.add_stream(codec, Fraction(fps).limit_denominator(1001), options)
        assert isinstance(stream, av.VideoStream)
        # Players need even sides, and guess the colours unless they are told.
        stream.width, stream.height = (side + side % 2 for side in size)
        context = stream.codec_context
        context.colorspace = context.color_primaries = context.color_trc = _BT709
        stream.pix_fmt = layout = "yuva420p" if alpha else "yuv420p"
        converter = av.video.reformatter.VideoReformatter()

        def write(frame: Frame) -> None:
            if size != (stream.width, stream.height):
                frame = np.pad(frame, ((0, size[1] % 2), (0, size[0] % 2), (0, 0)), mode="edge")
            picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgba" if alpha else "rgb24")
            container.mux(stream.encode(converter.reformat(picture, format=layout, dst_colorspace=_BT709)))

        yield write
        container.mux(stream.encode())


@contextmanager
def _gif(path: Path, size: tuple[int, int], fps: float) -> Iterator[Writer]:
    """The first frame's palette serves all: every colour is already in the photo, and still parts stay still."""
    import av

    with av.open(str(path), "w") as container:
        stream = container.add_stream("gif", Fraction(fps).limit_denominator(1001))
        assert isinstance(stream, av.VideoStream)
        (stream.width, stream.height), stream.pix_fmt = size, "pal8"
        palettes: list[Image.Image] = []

        def write(frame: Frame) -> None:
            image = Image.fromarray(frame)
            palettes[:] = palettes or [image.quantize(255, kmeans=2)]
            indexed = image.quantize(palette=palettes[0], dither=Image.Dither.NONE)
            argb = np.zeros((256, 4), np.uint8)
            colours = np.reshape(indexed.getpalette() or [], (-1, 3))[:255]
            argb[: len(colours)] = np.insert(colours, 0, 255, axis=1)
            picture = av.VideoFrame.from_ndarray((np.asarray(indexed), argb), "pal8")  # type: ignore[arg-type]
            container.mux(stream.encode(picture))

        yield write
        container.mux(stream.encode())


@contextmanager
def _pngs(folder: Path, size: tuple[int, int], fps: float) -> Iterator[Writer]:
    numbers = itertools.count()
    yield lambda frame: write_png(folder / f"{next(numbers):06d}.png", frame, SYNTHETIC)


@contextmanager
def _opened(path: Path) -> Iterator["InputContainer"]:
    import av

    try:
        with path.open("rb") as file, av.open(file, "r", options={"protocol_whitelist": "none"}) as container:
            yield container
    except (OSError, av.FFmpegError, IndexError) as error:
        raise InputError(f"Cannot read {path} as a video: {reason(error)}. Check the path and the file.") from error


def read_timed(path: Path, longest: float = math.inf) -> Iterator[tuple[float, Frame]]:
    """Frames as a player shows them, each with its time since the first, which need not be evenly spaced."""
    with _opened(path) as container:
        first, last, stream = None, -1.0, container.streams.video[0]
        if (container.duration or 0) / 1e6 > longest or stream.width * stream.height > MAX_FRAME_PIXELS:
            raise InputError(f"{path} is over {longest:g} s long, or its frames are over 8K. Cut it down.")
        for number, frame in enumerate(container.decode(stream)):
            time = number / float(stream.guessed_rate or 30) if frame.time is None else frame.time
            first = time if first is None else first
            if time - first > last:
                last, pixels = time - first, frame.to_ndarray(format="rgb24")
                yield last, np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))


def read_video(path: Path) -> Iterator[Frame]:
    return (frame for _, frame in read_timed(path))


def frame_rate(path: Path) -> float:
    with _opened(path) as container:
        stream = container.streams.video[0]
        return float(stream.average_rate or stream.guessed_rate or 30)
