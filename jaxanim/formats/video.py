"""Writing and reading video with PyAV."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from jaxtyping import UInt8

from jaxanim.errors import InputError
from jaxanim.formats.audio import Sound, sound_track
from jaxanim.formats.files import staged
from jaxanim.formats.media import opened
from jaxanim.formats.palette import Palette
from jaxanim.formats.photo import HDR_TRANSFERS, write_png

if TYPE_CHECKING:
    from av import VideoFrame

Frame = UInt8[np.ndarray, "height width channel"]
"""RGB, or RGBA if it is transparent."""
Writer = Callable[[Frame], None]
VIDEOS = (".mp4", ".mkv", ".webm", ".avi", ".mov", ".m4v", ".gif")
SYNTHETIC = "Synthetic video, made by jaxanim from a single photo."
_ENCODERS = {
    ".mp4": (
        "libx264",
        {"crf": "17", "preset": "superfast", "mbtree": "1", "rc-lookahead": "10"},
        {"movflags": "+faststart"},
    ),
    ".webm": (
        "libvpx-vp9",
        {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "7", "row-mt": "1"},
        {},
    ),
}
"""x264's preset turns off its macroblock tree, which halves the size of a video whose background is still."""
_BT709, _LUMA = 1, np.array([0.2126, 0.7152, 0.0722])
_CHROMA = (np.eye(3) - _LUMA)[[2, 0]] / (2 - 2 * _LUMA[[2, 0], None])
_TO_YUV = np.column_stack([np.vstack([219 * _LUMA, 224 * _CHROMA]) / 255, (16, 128, 128)])
"""From RGB and 1, in BT.709's limited range."""
_TO_SDR = "out_primaries=bt709:out_transfer=bt709:intent=relative_colorimetric"
"""Keeps every colour up to the reference white. FFmpeg's perceptual intent would turn that white grey."""
_UNORDERED = ("avi", "asf")
"""These containers store no presentation times."""
MAX_FRAME_PIXELS = 8192 * 4320
GIF_FPS = 50
"""Browsers slow down any GIF that is faster."""


def check_output(path: Path, fps: float, transparent: bool = False, audible: bool = False) -> None:
    if audible and path.suffix.lower() not in _ENCODERS:
        raise InputError("Only .mp4 and .webm files have sound. Name one of those, or leave out the audio.")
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
    path: Path,
    chunks: Iterable[Iterable[Frame]],
    size: tuple[int, int],
    fps: float,
    transparent: bool = False,
    sounds: Sequence[Sound] = (),
) -> None:
    """Each chunk is encoded on a thread while the next is computed. `path` changes only on success."""
    check_output(path, fps, transparent, bool(sounds))
    suffix = path.suffix.lower()
    with (
        staged(path, folder=not suffix) as draft,
        (partial(_movie, alpha=transparent, sounds=sounds) if suffix in _ENCODERS else _gif if suffix else _pngs)(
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


def _fill_planes(picture: "VideoFrame", frame: Frame) -> None:
    """Luma, both chromas at half the size, and any alpha. OpenCV does this in under half of FFmpeg's time."""
    whole = cv2.transform(np.ascontiguousarray(frame[..., :3]), _TO_YUV)
    half = cv2.resize(whole, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    for number, (plane, source) in enumerate(zip(picture.planes, (whole, half, half, frame), strict=False)):
        rows = np.frombuffer(plane, np.uint8).reshape(plane.height, plane.line_size)
        rows[:, : plane.width] = cv2.extractChannel(source, number)


@contextmanager
def _movie(path: Path, size: tuple[int, int], fps: float, alpha: bool, sounds: Sequence[Sound]) -> Iterator[Writer]:
    import av

    codec, options, container_options = _ENCODERS[path.suffix.lower()]
    with av.open(str(path), "w", options=container_options) as container:
        container.metadata["comment"] = SYNTHETIC
        stream = container.add_stream(codec, Fraction(fps).limit_denominator(1001), options)
        assert isinstance(stream, av.VideoStream)
        # Players need even sides, and guess the colours unless they are told.
        context = stream.codec_context
        context.width, context.height = (side + side % 2 for side in size)
        context.colorspace = context.color_primaries = context.color_trc = _BT709
        context.pix_fmt = layout = "yuva420p" if alpha else "yuv420p"
        context.thread_type, numbers = "AUTO", itertools.count(1)
        play_until = sound_track(container, path.suffix.lower(), sounds) if sounds else lambda _: None

        def write(frame: Frame) -> None:
            if size != (context.width, context.height):
                frame = np.pad(frame, ((0, size[1] % 2), (0, size[0] % 2), (0, 0)), mode="edge")
            picture = av.VideoFrame(context.width, context.height, layout)
            _fill_planes(picture, frame)
            container.mux(stream.encode(picture))
            play_until(next(numbers) / fps)

        yield write
        play_until(None)
        container.mux(stream.encode())


@contextmanager
def _gif(path: Path, size: tuple[int, int], fps: float) -> Iterator[Writer]:
    import av

    with av.open(str(path), "w") as container:
        stream = container.add_stream("gif", Fraction(fps).limit_denominator(1001))
        assert isinstance(stream, av.VideoStream)
        context, palette = stream.codec_context, Palette()
        (context.width, context.height), context.pix_fmt = size, "pal8"

        def write(frame: Frame) -> None:
            picture = av.VideoFrame.from_ndarray(palette.index(frame), "pal8")  # type: ignore[arg-type]
            container.mux(stream.encode(picture))

        yield write
        container.mux(stream.encode())


@contextmanager
def _pngs(folder: Path, size: tuple[int, int], fps: float) -> Iterator[Writer]:
    numbers = itertools.count()
    yield lambda frame: write_png(folder / f"{next(numbers):06d}.png", frame, SYNTHETIC)


def _outlasts(path: Path, seconds: float) -> bool:
    """Without decoding. A browser's or a camera's live recording states no duration, so its packets are timed."""
    with opened(path) as container:
        if container.duration:
            return container.duration / 1e6 > seconds
        stream = container.streams.video[0]
        times = (packet.pts - (stream.start_time or 0) for packet in container.demux(stream) if packet.pts)
        return any(time * float(stream.time_base or 0) > seconds for time in times)


def _tone_mapper(first: "VideoFrame") -> Callable[["VideoFrame"], "VideoFrame"]:
    from av.filter import Graph

    graph = Graph()
    source = graph.add_buffer(width=first.width, height=first.height, format=first.format, time_base=Fraction(1))
    graph.link_nodes(source, graph.add("scale", _TO_SDR), graph.add("format", "rgb24"), graph.add("buffersink"))

    def tone_map(frame: "VideoFrame") -> "VideoFrame":
        graph.vpush(frame)
        return graph.vpull()

    return tone_map


def _viewer(first: "VideoFrame", width: int) -> Callable[["VideoFrame"], Frame]:
    """Shows frames like this one as a player does: in standard range, this wide, then turned and mirrored."""
    tone_map = _tone_mapper(first) if first.color_trc in HDR_TRANSFERS else lambda frame: frame
    matrix = first.side_data.get("DISPLAYMATRIX")
    xx, xy, _, yx, yy, *_ = np.frombuffer(bytes(matrix), np.int32).tolist() if matrix else (1, 0, 0, 0, 1)
    turned, height = abs(xy) > abs(xx), first.height
    across, down = (-1 if part < 0 else 1 for part in ((yx, xy) if turned else (xx, yy)))

    def view(frame: "VideoFrame") -> Frame:
        pixels = tone_map(frame).to_ndarray(format="rgb24", width=width, height=height)
        return np.ascontiguousarray((pixels.swapaxes(0, 1) if turned else pixels)[::down, ::across], np.uint8)

    return view


def read_timed(path: Path, longest: float = math.inf) -> Iterator[tuple[float, Frame]]:
    """Frames as a player shows them, each with its time since the first, which need not be evenly spaced."""
    overlong = InputError(f"{path} is over {longest:g} s long. Cut it down.")
    if longest < math.inf and _outlasts(path, longest):
        raise overlong
    with opened(path) as container:
        stream, view, start, time = container.streams.video[0], None, 0.0, -math.inf
        aspect, period = float(stream.sample_aspect_ratio or 1), 1 / float(stream.guessed_rate or 30)
        if stream.codec_context.width * max(aspect, 1) * stream.codec_context.height > MAX_FRAME_PIXELS:
            raise InputError(f"The frames of {path} are over 8K. Scale it down.")
        for frame in container.decode(stream):
            ticks = frame.dts if container.format.name in _UNORDERED else frame.pts
            stamp = None if ticks is None else ticks * float(stream.time_base or 0)
            if view is None:
                view, start = _viewer(frame, max(round(frame.width * aspect), 1)), stamp or 0.0
                time = start
            else:  # a frame with no time, or none later than the last's, is still shown
                time = stamp if stamp is not None and stamp > time else time + period
            if time - start > longest:
                raise overlong
            yield time - start, view(frame)


def read_video(path: Path) -> Iterator[Frame]:
    return (frame for _, frame in read_timed(path))


def frame_rate(path: Path) -> float:
    with opened(path) as container:
        stream = container.streams.video[0]
        return float(stream.average_rate or stream.guessed_rate or 30)
