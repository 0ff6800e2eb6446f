"""Workloads that make frames, from the shipped weights and the bundled example."""

import tempfile
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import jax
import numpy as np

from jaxanim.algorithm import Footage, Models, synthesize
from jaxanim.arrays import take
from jaxanim.bench.timing import Workload, compiled
from jaxanim.formats.video import read_video
from jaxanim.rig.person import Person
from jaxanim.rig.transform import Transform
from jaxanim.runtime.sharding import Sharding
from jaxanim.scene.scene import Scene
from jaxanim.video.video import Video

_FRAMES = 40


@cache
def _square_example() -> Person:
    example = Person.example()
    margin = (example.size[0] - example.size[1]) // 2
    square = np.s_[:, margin : margin + example.size[1]]
    marks = example.marks.moved(Transform(1, (margin, 0)), (example.size[1],) * 2)
    plate = None if example.plate is None else example.plate[square]
    return replace(example, photo=example.photo[square], marks=marks, plate=plate)


def _wave(body: str, size: int, generator: bool, sharding: Sharding) -> Video:
    models = Models.load(generator=None if generator else "none", body=body)
    person = Person.example(body) if models.dynamics.body.grounded.any() else _square_example()
    return Video(person, Scene(size=size), models, sharding)


def algorithm(body: str, size: int, batch: int, sharding: Sharding) -> Workload:
    """`synthesize` under `vmap`, as a hand rises to wave. The frames stay on the device, and must be `animate`'s."""
    video = _wave(body, size, True, sharding)
    one = jax.device_get((video.actor, video.start, take(video.cues, slice(_FRAMES))))
    many = jax.jit(lambda one: sharding.split(jax.tree.map(lambda leaf: jax.numpy.stack([leaf] * batch), one)))(one)
    arguments = sharding.put(video.models), many

    def share(models: Models, clips: tuple) -> tuple[None, Footage]:
        return None, jax.vmap(partial(synthesize, models))(*clips)

    program, facts = compiled(lambda models, clips: sharding.map(share, models, clips)[1], *arguments)

    def correct(footage: Footage) -> np.bool_:
        frames = np.asarray(footage.frames[-1], int)[::13]
        return np.abs(frames - video.frames[:_FRAMES:13]).mean() < 0.1 < np.abs(frames[-1] - frames[0]).mean()

    call = partial(program, *arguments)
    return Workload(f"synthesize_{size}", batch, "frames", batch * _FRAMES, call, correct, sharding.size, facts=facts)


def encoded_video(body: str, size: int, generator: bool, sharding: Sharding) -> Workload:
    """The default 4 s wave in a square picture: its motion, drawing and MP4 encoding. It must decode to the frames."""
    scratch = tempfile.TemporaryDirectory()
    video = _wave(body, size, generator, sharding)

    def save() -> None:
        video.again(video.scene).save(Path(scratch.name, "wave.mp4"))

    def correct(_: None) -> bool:
        frames = list(read_video(Path(scratch.name, "wave.mp4")))
        expected = next(frame for number, frame in enumerate(video) if number == _FRAMES)
        return len(frames) == len(video) and bool(np.abs(frames[_FRAMES].astype(int) - expected).mean() < 3)

    name = f"video_{size}" + "_layers" * (not generator)
    return Workload(name, 1, "frames", len(video), save, correct, sharding.size)
