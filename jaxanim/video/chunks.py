"""Algorithm 1 from the host, in chunks of one size, so that one compiled program serves any length and frame rate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
from jaxtyping import Float, UInt8

from jaxanim.algorithm import Models, Motion, draw, move, pose_together, synthesize
from jaxanim.arrays import in_batches, singles, stack, take
from jaxanim.control.advance import Cue
from jaxanim.control.character import Character
from jaxanim.motion.expression import Expression
from jaxanim.picture.draw import Generators
from jaxanim.picture.rig import Pose, Rig, with_rest
from jaxanim.rig.actor import Actor
from jaxanim.runtime.devices import on_cpu
from jaxanim.runtime.sharding import Sharding, row_on_host
from jaxanim.video.stage import Window

STEPS = 32
"""Control steps in a chunk: enough to reach the next frame at one frame a second."""
Member = tuple[Actor, Character, Cue]
"""Of a cast: how they start, and their cues."""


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


def _cues_of(cues: Cue, chunk: Chunk) -> Cue:
    return _cues_from(cues, chunk.step, _steps(len(chunk.times)))


def _alone(models: Models, member: Member, chunks: list[Chunk], sharding: Sharding) -> Iterator[list[tuple]]:
    actor, start = sharding.put(member[:2])
    for chunk in chunks:
        footage = synthesize(models, actor, start, _cues_of(member[2], chunk), chunk.times, sharding)
        start = footage.end
        yield [(footage.frames, footage.mattes, footage.motion)]


def _together(models: Models, cast: Sequence[Member], chunks: list[Chunk], sharding: Sharding) -> Iterator[list[tuple]]:
    """Their rigs stay apart: a program would copy each out of a stack, at every call."""
    rigs = sharding.put([actor.rig for actor, _, _ in cast])
    actors, starts = sharding.put(stack([(actor.replace(rig=None), start) for actor, start, _ in cast]))
    for chunk in chunks:
        cues = stack([_cues_of(member[2], chunk) for member in cast])
        poses, motions, starts = pose_together(models, actors, starts, cues, chunk.times)
        yield [
            (*draw(models.generators, rig, posed, sharding), motion)
            for rig, posed, motion in zip(rigs, poses, motions, strict=True)
        ]


def synthesize_chunks(
    models: Models, cast: Sequence[Member], chunks: list[Chunk], sharding: Sharding
) -> Iterator[Iterator[list[Window]]]:
    """Each frame's windows, chunk by chunk. A chunk waits for its devices only when it is read."""

    def windows(drawn: list[tuple], chunk: Chunk) -> Iterator[list[Window]]:
        for slot in np.flatnonzero(~np.isnan(chunk.times)).tolist():
            yield [Window(*planes) for planes in jax.tree.map(partial(row_on_host, number=slot), drawn)]

    models = sharding.put(models)
    drawn = _alone(models, cast[0], chunks, sharding) if len(cast) == 1 else _together(models, cast, chunks, sharding)
    return map(windows, drawn, chunks)


def move_chunks(models: Models, actor: Actor, start: Character, cues: Cue, sharding: Sharding) -> Motion:
    """The motion alone, at every control step."""
    # Placed as for `synthesize`, so that the two share one trace.
    *given, start, until = sharding.put(
        (models.policy, models.dynamics, actor.portrait, actor.features, start, np.int32(STEPS))
    )
    parts = []
    for step in range(0, len(cues.noise), STEPS):
        motion, start = move(*given, start, _cues_from(cues, step, STEPS), until)
        parts.append(jax.tree.map(np.array, motion))
    return jax.tree.map(lambda *chunks: np.concatenate(chunks), *parts)


def draw_chunks(
    generators: Generators, rig: Rig, poses: Pose, sharding: Sharding
) -> UInt8[np.ndarray, "frame side side 3"]:
    """The pictures alone, for poses that are known already. `rig` is fresh from `assemble`."""

    def frames(rig: Rig, poses: Pose) -> np.ndarray:
        count, slots = len(poses.depth), _slots(sharding)
        padded = jax.tree.map(lambda part: singles([*part, *[np.nan * part[0]] * (-count % slots)]), poses)
        drawing = partial(draw, *sharding.put((generators, rig)), sharding=sharding)
        return np.asarray(in_batches(drawing, (padded,), slots)[0])[:count]

    rest = frames(rig, Pose(np.asarray(rig.keypoints)[None], np.asarray(rig.depth)[None], Expression.plain(1)))[0]
    return frames(with_rest(rig, rest), poses)
