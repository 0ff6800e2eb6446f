"""What is timed. Everything runs from the shipped weights and the bundled example."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as Spec
from jaxtyping import Array, Float, Int

from jaxanim.algorithm import Models, synthesize
from jaxanim.arrays import take
from jaxanim.bench.timing import Workload
from jaxanim.config import PolicyConfig
from jaxanim.control.advance import perform
from jaxanim.control.env import Env, Episode
from jaxanim.control.task import Recipe
from jaxanim.motion.simulator import Crowd
from jaxanim.person import Person
from jaxanim.scene import Scene
from jaxanim.train import ppo
from jaxanim.train.policy import new_learner, ppo_sizes, reset_many
from jaxanim.video import Video

_STEPS = 16
_TRACKS = 1024


def _roll(env: Env, episodes: Episode, actions: Float[Array, "time env dof"], tracks: Int[Array, "time env"]) -> tuple:
    def step(carry: tuple[Episode, Array], given: tuple[Array, Array]) -> tuple[tuple[Episode, Array], Array]:
        episodes, _ = carry
        episodes, outcomes = jax.vmap(env.step_or_reset)(episodes, episodes.character.habit + given[0], given[1])
        return (episodes, jax.vmap(env.observe)(episodes)), outcomes.reward

    return jax.lax.scan(step, (episodes, jax.vmap(env.observe)(episodes)), (actions, tracks))


def environment(name: str, recipe: Recipe, batch: int, devices: int = 1) -> Workload:
    """Whole steps: physics, every reward term, resets and observations, under random actions.

    The `batch` environments are shared among `devices` devices.
    """
    env, key = recipe.draw((0,), _TRACKS), jax.random.key(0)
    actions = 0.1 * jax.random.normal(key, (_STEPS, batch, env.dynamics.body.dof))
    arguments = env, reset_many(env, key, batch), actions, env.draw(key, _STEPS, batch)
    if devices == 1:
        return Workload(name, batch, "steps", batch * _STEPS, partial(jax.jit(_roll), *arguments))
    mesh, by_env, by_step = Mesh(np.array(jax.devices()[:devices]), "env"), Spec("env"), Spec(None, "env")
    layout = Spec(), by_env, by_step, by_step
    placed = [jax.device_put(own, NamedSharding(mesh, spec)) for own, spec in zip(arguments, layout, strict=True)]
    roll = jax.jit(jax.shard_map(_roll, mesh=mesh, in_specs=layout, out_specs=(by_env, by_step), check_vma=False))
    return Workload(name, batch, "steps", batch * _STEPS, lambda: roll(*placed), devices)


def mujoco(recipe: Recipe, batch: int) -> Workload:
    """MuJoCo's threaded C rollouts: physics alone, with all torques known in advance."""
    body = recipe.dynamics.body
    crowd, still = Crowd(body, np.ones((batch, len(body.bones)))), np.zeros((batch, body.dof))
    torques = 0.025 * body.of_hinges("strength") * np.random.default_rng(0).normal(size=(batch, 4 * _STEPS, body.dof))
    return Workload("mujoco", batch, "steps", batch * 4 * _STEPS, lambda: crowd.roll(still, still, torques))


def ppo_iteration(recipe: Recipe, batch: int) -> Workload:
    """Collecting and learning, at the default settings."""
    config, env, key = PolicyConfig(envs=batch), recipe.draw((0,), _TRACKS), jax.random.key(0)
    arguments = env, ppo_sizes(config), new_learner(config, env), reset_many(env, key, batch), key
    return Workload("ppo", batch, "steps", batch * config.unroll, lambda: ppo.iterate(*arguments))


def _suffix(models: Models) -> str:
    return "" if models.generator else "_layers"


def algorithm(models: Models, size: int, batch: int) -> Workload:
    """`synthesize` under `vmap`, in a window of this size, in the middle of a wave; the frames stay on the device."""
    video = Video(Person.example(), Scene(size=size), models)
    portrait = video.actor.portrait
    start, _ = jax.jit(perform)(
        models.policy, models.dynamics, portrait.figure, portrait, video.start, take(video.cues, slice(32))
    )
    one = video.actor, start, take(video.cues, slice(32, 32 + _STEPS))
    many = jax.tree.map(lambda leaf: jax.numpy.stack([leaf] * batch), one)
    run = jax.jit(jax.vmap(synthesize, (None, 0, 0, 0)))
    return Workload(f"synthesize_{size}{_suffix(models)}", batch, "frames", batch * _STEPS, lambda: run(models, *many))


def encoded_video(models: Models, size: int) -> Workload:
    """The default 4 s wave in a square picture, written as MP4."""
    example = Person.example()
    margin = (example.size[0] - example.size[1]) // 2
    square = np.s_[:, margin : margin + example.size[1]]
    marks = example.marks.moved(1.0, np.array([margin, 0.0]), example.marks.mask[square])
    person = replace(
        example,
        photo=example.photo[square],
        marks=marks,
        plate=None if example.plate is None else example.plate[square],
    )
    video = Video(person, Scene(size=size), models)

    def save() -> None:
        with tempfile.TemporaryDirectory() as folder:
            video.save(Path(folder) / "wave.mp4")

    return Workload(f"video_{size}{_suffix(models)}", 1, "frames", len(video), save)
