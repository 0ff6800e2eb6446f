"""Algorithm 1 from the host, in chunks of one size, so that one compiled program serves any length and frame rate."""

from collections.abc import Iterator
from dataclasses import dataclass

import jax
import numpy as np
from jaxtyping import Array, Float, UInt8

from jaxanim.algorithm import Models, Motion, draw, move, synthesize
from jaxanim.arrays import singles, take
from jaxanim.control.advance import Cue
from jaxanim.control.policy import Character, Portrait
from jaxanim.picture.generator import Generator
from jaxanim.picture.rig import Rig, with_rest
from jaxanim.rig.actor import Actor
from jaxanim.runtime.devices import on_cpu
from jaxanim.runtime.sharding import Sharding

STEPS = 32
"""Control steps in a chunk: enough to reach the next frame at one frame a second."""


@dataclass(frozen=True)
class Chunk:
    step: int
    """The control step at which it starts."""
    frames: range
    times: Float[np.ndarray, "slot"]
    """Of those frames, in steps from its start, spread evenly among the devices' slots. The other slots are NaN."""


def _slots(sharding: Sharding) -> int:
    return sharding.size * (4 if on_cpu() else 16)


def _steps(slots: int) -> int:
    return max(STEPS, slots + 1)


def schedule(times: Float[np.ndarray, "frame"], sharding: Sharding) -> list[Chunk]:
    """For frames at these rising times, in control steps."""
    chunks, slots, step, first = list[Chunk](), _slots(sharding), 0, 0
    while first < len(times):
        offsets = singles(times[first : first + slots] - step)
        count = int((offsets <= _steps(slots) - 1).sum())
        spread = np.full(slots, np.nan, np.float32)
        spread[np.arange(count) * slots // count] = offsets[:count]
        chunks.append(Chunk(step, range(first, first + count), spread))
        step, first = step + int(offsets[count - 1]), first + count
    return chunks


def _cues_from(cues: Cue, step: int, count: int) -> Cue:
    return take(cues, np.arange(step, step + count).clip(max=len(cues.noise) - 1))


def synthesize_chunks(
    models: Models, actor: Actor, start: Character, cues: Cue, chunks: list[Chunk], sharding: Sharding
) -> Iterator[Iterator[UInt8[np.ndarray, "side side 3"]]]:
    """Each chunk's windows, from one call of `synthesize`. A chunk waits for its devices only when it is read."""

    def windows(frames: Array, chunk: Chunk) -> Iterator[np.ndarray]:
        drawn = np.asarray(frames)
        yield from (drawn[slot] for slot in np.flatnonzero(~np.isnan(chunk.times)))

    models, actor, start = sharding.put((models, actor, start))
    for chunk in chunks:
        window = _cues_from(cues, chunk.step, _steps(len(chunk.times)))
        footage = synthesize(models, actor, start, window, chunk.times, sharding)
        start = footage.end
        yield windows(footage.frames, chunk)


def move_chunks(models: Models, portrait: Portrait, start: Character, cues: Cue, sharding: Sharding) -> Motion:
    """The motion alone, at every control step."""
    # Placed as for `synthesize`, so that the two share one trace.
    *given, start, until = sharding.put((models.policy, models.dynamics, portrait, start, np.int32(STEPS)))
    parts = []
    for step in range(0, len(cues.noise), STEPS):
        motion, start = move(*given, start, _cues_from(cues, step, STEPS), until)
        parts.append(jax.tree.map(np.array, motion))
    return jax.tree.map(lambda *chunks: np.concatenate(chunks), *parts)


def draw_chunks(
    generator: Generator | None,
    rig: Rig,
    keypoints: Float[np.ndarray, "frame joint 2"],
    depths: Float[np.ndarray, "frame joint"],
    sharding: Sharding,
) -> UInt8[np.ndarray, "frame side side 3"]:
    """The pictures alone, for poses that are known already. `rig` is fresh from `assemble`."""

    def frames(rig: Rig, *poses: np.ndarray) -> np.ndarray:
        placed, count, slots = sharding.put((generator, rig)), len(poses[0]), _slots(sharding)
        padded = [np.concatenate([part, np.full((-count % slots, *part.shape[1:]), np.nan)]) for part in poses]
        chunks = zip(*(np.split(singles(part), len(part) // slots) for part in padded), strict=True)
        return np.concatenate([draw(*placed, *chunk, sharding) for chunk in chunks])[:count]

    rest = frames(rig, np.asarray(rig.keypoints)[None], np.asarray(rig.depth)[None])[0]
    return frames(with_rest(rig, rest), keypoints, depths)
