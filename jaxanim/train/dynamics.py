"""Training the learned dynamics, with the paper's schedule: Adam, and a tenth of the rate at each plateau."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxanim.arrays import AnyArray, length, take, total
from jaxanim.config import DynamicsConfig
from jaxanim.data.dataset import Dataset, Episodes
from jaxanim.data.splits import performances
from jaxanim.errors import InputError
from jaxanim.formats.checkpoint import fingerprint
from jaxanim.motion.body import CONTROL_HZ
from jaxanim.motion.figure import Figure, Memory, State, rollout
from jaxanim.motion.learned import Learned, TypicalSizes
from jaxanim.runtime.sharding import Sharding
from jaxanim.train.optimise import descend
from jaxanim.train.run import Metrics, Training

_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())
MEMORY_SETTINGS = ("batch", "windows")
_DROPS = 3
_LIFTED_WEIGHT = 0.05
"""Lifted starts are wrong in ways that no model can know, so their error is mostly noise."""
Draws = dict[str, list[Int[Array, "_"]]]
"""For each kind of loss, the episodes and frames that it is taken at."""


class Run(struct.PyTreeNode):
    model: Learned
    optimiser: optax.OptState
    best: Learned
    best_loss: Float[Array, ""]
    stale_epochs: Int[Array, ""]
    drops: Int[Array, ""]


def _state_at(data: Episodes, episode: Array, frame: Array) -> State:
    pose = data.pose[episode, frame]
    memory = Memory(data.angles[episode, frame], data.velocity[episode, frame], jnp.zeros((len(pose), 3)))
    return State(pose, pose - data.pose[episode, jnp.maximum(frame - 1, 0)], memory)


def _one_step(model: Learned, data: Episodes, episode: Array, frame: Array) -> Metrics:
    state = model.step(take(data.figure, episode), _state_at(data, episode, frame), data.torque[episode, frame])
    truth, size = _state_at(data, episode, frame + 1), model.normaliser.acceleration
    return {
        "velocity": jnp.mean(jnp.abs(state.memory.velocity - truth.memory.velocity) / size),
        "angles": jnp.mean(jnp.abs(state.memory.angles - truth.memory.angles) * CONTROL_HZ / size),
    }


def _drift(
    model: Learned, data: Episodes, horizon: int, figure: Figure, start: State, episode: Array, frame: Array
) -> Float[Array, ""]:
    """2D error over a rollout, relative to how far keypoints typically move in that time."""
    frames = frame + jnp.arange(horizon)
    moved = rollout(model, figure, start, data.torque[episode, frames]).pose
    error = length(moved - data.pose[episode, frames + 1], floor=1e-5).mean(axis=1)
    return jnp.mean(error / (model.normaliser.change * jnp.arange(1, horizon + 1)))


def _draws(config: DynamicsConfig, data: Episodes, key: PRNGKeyArray, repeats: int = 1) -> Draws:
    count, steps, _ = data.torque.shape
    keys = iter(jax.random.split(key, 5))

    def draw(size: int, *below: int) -> list[Array]:
        return [jax.random.randint(next(keys), (repeats * size,), 0, bound) for bound in below]

    if config.memory == "plain":  # its memory cannot be set from the data, so it always starts from rest
        return {"starts": draw(config.windows, count)}
    return {
        "steps": draw(config.batch, count, steps),
        "windows": draw(config.windows, count, steps - config.horizon + 1),
        "lifted": draw(max(config.windows // 8, 1), len(data.lifted_angles)),
    }


def _losses(config: DynamicsConfig, model: Learned, data: Episodes, draws: Draws) -> Metrics:
    def from_anywhere(episode: Array, frame: Array) -> Array:
        start = _state_at(data, episode, frame)
        return _drift(model, data, config.horizon, take(data.figure, episode), start, episode, frame)

    def from_start(figures: Figure, angles: AnyArray, episode: Array) -> Array:
        figure = take(figures, episode)
        start = model.start(figure, angles[episode])
        return _drift(model, data, config.horizon, figure, start, episode, jnp.zeros_like(episode))

    if config.memory == "plain":
        return {"drift": jax.vmap(partial(from_start, data.figure, data.angles[:, 0]))(*draws["starts"]).mean()}
    terms = jax.vmap(partial(_one_step, model, data))(*draws["steps"])
    terms["drift"] = jax.vmap(from_anywhere)(*draws["windows"])
    lifted = jax.vmap(partial(from_start, data.lifted_figure, data.lifted_angles))(*draws["lifted"])
    terms["lifted"] = _LIFTED_WEIGHT * lifted
    return jax.tree.map(jnp.mean, terms)


@partial(jax.jit, static_argnames=("config", "sharding"))
def epoch(
    config: DynamicsConfig, sharding: Sharding, run: Run, train: Episodes, validation: Episodes, key: AnyArray
) -> tuple[Run, Metrics]:
    rate = config.learning_rate * 0.1**run.drops

    def gradients(common: tuple[Learned, Episodes], draws: Draws) -> tuple[tuple, None]:
        model, data = common

        def loss(params: optax.Params) -> tuple[Array, Metrics]:
            terms = _losses(config, model.replace(params=params), data, draws)
            return total(terms.values()), terms

        return jax.grad(loss, has_aux=True)(model.params), None

    def update(carry: tuple, key: PRNGKeyArray) -> tuple[tuple, Metrics]:
        params, optimiser = carry
        (gradient, terms), _ = sharding.map(
            gradients, (run.model.replace(params=params), train), _draws(config, train, key)
        )
        return descend(_ADAM, gradient, optimiser, params, rate), terms

    keys = jax.random.split(key, config.updates)
    (params, optimiser), terms = jax.lax.scan(update, (run.model.params, run.optimiser), keys)
    model = run.model.replace(params=params)
    held_out, _ = sharding.map(
        lambda common, draws: (_losses(config, common[0], common[1], draws), None),
        (model, validation),
        _draws(config, validation, jax.random.key(0), repeats=16),
    )
    score = total(held_out.values())
    better = score < run.best_loss
    stale = jnp.where(better, 0, run.stale_epochs + 1)
    drop = stale >= config.patience
    best = jax.tree.map(partial(jnp.where, better), model, run.best)
    metrics = {f"loss/{name}": value.mean() for name, value in terms.items()}
    metrics |= {f"validation/{name}": value for name, value in held_out.items()}
    run = Run(model, optimiser, best, jnp.minimum(score, run.best_loss), stale * ~drop, run.drops + drop)
    return sharding.whole((run, metrics | {"validation/total": score, "learning_rate": rate}))


def untrained(config: DynamicsConfig, dataset: Dataset) -> Learned:
    data = dataset.episodes["train"]

    def size(values: np.ndarray) -> np.ndarray:
        return np.asarray(values.std(axis=(0, 1), dtype=np.float64) + 1e-3, np.float32)

    spare = np.asarray(data.torque - dataset.body.of_hinges("stiffness") * data.angles[:, :-1])
    change = size(np.diff(data.pose, axis=1)).mean(keepdims=True).reshape(())
    normaliser = TypicalSizes(
        size(np.asarray(data.velocity)), size(np.diff(data.velocity, axis=1)), size(spare), change
    )
    network, figure = Learned.network_for(dataset.body, config), take(jax.device_put(data.figure), 0)

    def step(network: nn.Module) -> State:
        return network(normaliser, figure, network.start(figure, data.angles[0, 0]), data.torque[0, 0])

    return Learned(network, jax.jit(nn.init(step, network))(jax.random.key(config.seed))["params"], normaliser)


def dynamics_training(config: DynamicsConfig, dataset: Dataset, sharding: Sharding) -> Training[Run]:
    train, validation = (sharding.put(dataset.episodes[split]) for split in ("train", "validation"))
    if config.horizon > train.torque.shape[1]:
        raise InputError(f"The dataset's episodes have {train.torque.shape[1]} steps. Lower --horizon to that.")
    model, key = untrained(config, dataset), jax.random.PRNGKey(config.seed)
    return Training(
        labels=[
            {
                "kind": "dynamics",
                "config": config.model_dump(),
                "skeleton": dataset.body.describe(),
                "dataset": fingerprint({"torque": train.torque}),
                "clips": performances(dataset.clips["train"]),
            }
        ],
        state=Run(model, _ADAM.init(model.params), model, jnp.float32(np.inf), jnp.int32(0), jnp.int32(0)),
        steps=config.epochs,
        iterate=lambda run, step: epoch(
            config, sharding, run, train, validation, np.asarray(jax.random.fold_in(key, step))
        ),
        weights=lambda run: run.best.weights(),
        headline=("validation/total", "validation/velocity", "validation/drift", "learning_rate"),
        sharding=sharding,
        finished=lambda run: bool(run.drops >= _DROPS),
    )
