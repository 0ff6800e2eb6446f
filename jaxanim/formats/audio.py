"""Reading sound, and adding it to a video that is being written."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float

from jaxanim.errors import InputError
from jaxanim.formats.media import opened

if TYPE_CHECKING:
    from av.container import OutputContainer

RATE = 48_000
_ENCODERS, _BIT_RATE = {".mp4": "aac", ".webm": "libopus"}, 160_000
Samples = Float[np.ndarray, "sample 2"]


@dataclass(frozen=True)
class Sound:
    """A file's sound between two of its times, heard from the time `at` on."""

    path: Path
    at: float = 0.0
    start: float = 0.0
    end: float = np.inf


def _decoded(path: Path) -> Iterator[Samples]:
    import av

    with opened(path, "sound") as container:
        if not container.streams.audio:
            raise InputError(f"{path} has no sound. Name another file, or leave out the audio.")
        resampler = av.AudioResampler("fltp", "stereo", RATE)
        for frame in container.decode(audio=0):
            yield from (part.to_ndarray().T for part in resampler.resample(frame))
        yield from (part.to_ndarray().T for part in resampler.resample(None))


def seconds_of(path: Path) -> float:
    return sum(map(len, _decoded(path))) / RATE


def _blocks(sound: Sound) -> Iterator[tuple[int, Samples]]:
    """Each with the video's sample at which it begins."""
    place, first = 0, round(sound.start * RATE)
    for block in _decoded(sound.path):
        if place >= sound.end * RATE:
            return
        kept = block[max(first - place, 0) : int(min(sound.end * RATE - place, len(block)))]
        yield round(sound.at * RATE) + max(place - first, 0), kept
        place += len(block)


def sound_track(container: "OutputContainer", suffix: str, sounds: Sequence[Sound]) -> Callable[[float | None], None]:
    """A function that mixes and writes the sounds up to a time, and with None ends the track."""
    import av

    stream = container.add_stream(_ENCODERS[suffix], RATE, layout="stereo", bit_rate=_BIT_RATE)
    assert isinstance(stream, av.AudioStream)
    sources, reached, written, mixed = (
        [_blocks(sound) for sound in sounds],
        [0] * len(sounds),
        0,
        np.zeros((0, 2), np.float32),
    )

    def write(until: float | None) -> None:
        nonlocal written, mixed
        if until is None:
            return container.mux(stream.encode(None))
        end = round(until * RATE)
        for number, source in enumerate(sources):
            while reached[number] < end and sounds[number].at < until and (block := next(source, None)):
                place, reached[number] = block[0] - written, block[0] + len(block[1])
                mixed = np.pad(mixed, [(0, max(reached[number] - written - len(mixed), 0)), (0, 0)])
                mixed[place : place + len(block[1])] += block[1]
        ready, mixed = np.split(np.pad(mixed, [(0, max(end - written - len(mixed), 0)), (0, 0)]), [end - written])
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(ready.clip(-1, 1).T), "fltp", "stereo")
        frame.sample_rate, frame.time_base, frame.pts, written = RATE, Fraction(1, RATE), written, end
        return container.mux(stream.encode(frame))

    return write
