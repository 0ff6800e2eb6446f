"""Workloads that train: our PPO, Brax's at the same settings, the dynamics model and the GAN."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxanim import envs
from jaxanim.bench.stepping import TRACKS, bench_env
from jaxanim.bench.timing import Row, Workload, compiled, row_of
from jaxanim.config import DatasetConfig, DynamicsConfig, GeneratorConfig, PolicyConfig
from jaxanim.data.pairing import synthetic
from jaxanim.data.pairs import Pairs
from jaxanim.data.simulate import dataset_from
from jaxanim.runtime.sharding import Sharding
from jaxanim.train import dynamics
from jaxanim.train.generator import training as generator
from jaxanim.train.generator.crops import Crops
from jaxanim.train.policy import training as policy


def _continuing(program: Callable, state: object) -> tuple[Callable[[], tuple], list[dict]]:
    """A call that goes on from the last one's state, and the metrics of all so far."""
    states, history = [state], []

    def call() -> tuple:
        states[0], metrics = program(states[0])
        history.append(metrics)
        return jax.tree.leaves(states[0])[0], metrics

    return call, history


def ppo(name: str, body: str, config: PolicyConfig, sharding: Sharding) -> Workload:
    """Collecting and learning. It is correct if the updates raise PPO's objective."""
    env = sharding.put(bench_env(body))
    run = sharding.put(policy.new_run(bench_env(body), config))
    given = env, *sharding.put((policy.ppo_hyperparameters(config, sharding), policy.Moment(0, 0, False)))
    program, facts = compiled(partial(policy.iterate, policy.by_ppo), *given, run)
    call, history = _continuing(partial(program, *given), run)

    def correct(_: object) -> np.bool_:
        return np.mean([metrics["loss/policy"] for metrics in history]) < 0

    steps = config.envs * config.unroll
    return Workload(name, config.envs, "steps", steps, call, correct, sharding.size, config.precision, facts)


def brax_settings(config: PolicyConfig, body: str) -> dict[str, Any]:
    """For Brax's PPO: the same environments, rollouts, epochs and minibatches, and networks with as many weights."""
    from brax.training.agents.ppo.networks import make_ppo_networks

    ours = jax.eval_shape(partial(policy.new_run, config=config), bench_env(body)).learner.policy
    weights, ends = sum(leaf.size for leaf in jax.tree.leaves(ours.params)), ours.normaliser.mean.size
    width = np.roots([2, ends + 2 * ours.log_std.size, -weights]).max()
    return {
        "num_envs": config.envs,
        "unroll_length": config.unroll,
        "num_updates_per_batch": config.epochs,
        "num_minibatches": config.minibatches,
        "batch_size": config.envs // config.minibatches,
        "learning_rate": config.learning_rate,
        "discounting": config.discount,
        "gae_lambda": config.gae_lambda,
        "clipping_epsilon": config.clip,
        "normalize_observations": True,
        "network_factory": partial(
            make_ppo_networks,
            policy_hidden_layer_sizes=(int(width // 16 * 16),) * 3,
            value_hidden_layer_sizes=(config.width,) * 2,
        ),
    }


def brax_ppo(body: str, backend: str, config: PolicyConfig, sharding: Sharding, samples: int, repeats: int) -> Row:
    """With Brax's own wrappers and clock. A sample is an epoch of `repeats` iterations, after two to warm up."""
    env = envs.make("all", backend, body=body, tracks=TRACKS)
    from brax.training.agents.ppo import train

    steps, logs, began = repeats * config.envs * config.unroll, [], time.perf_counter()
    train.train(
        env,
        num_timesteps=(samples + 2) * steps,
        num_evals=samples + 3,
        run_evals=False,
        episode_length=env.episode_length,
        max_devices_per_host=sharding.size,
        progress_fn=lambda step, metrics: logs.append((step, time.perf_counter() - began, metrics)),
        **brax_settings(config, body),
    )
    name = "brax_ppo" + "_mjx" * (backend == "mjx")
    workload = Workload(name, config.envs, "steps", steps, dict, lambda _: logs[0][0] == steps, sharding.size)
    return row_of(workload, [float(metrics["training/sps"]) for _, _, metrics in logs[2:]], logs[1][1], logs[-1][2])


def dynamics_epoch(body: str, batch: int, sharding: Sharding) -> Workload:
    """Updates of the dynamics model; a sample is one step of the model. It is correct if the loss falls."""
    table, config = bench_env(body).dynamics.body, DynamicsConfig(updates=100, batch=batch, windows=batch // 16)
    dataset = dataset_from(table, None, DatasetConfig(episodes=64, steps=16))
    given = sharding.put((dataset.episodes["train"], dataset.episodes["validation"], jax.random.PRNGKey(0)))
    run = sharding.put(dynamics.dynamics_training(config, dataset, sharding).state)
    program, facts = compiled(partial(dynamics.epoch, config, sharding), run, *given)
    call, history = _continuing(lambda run: program(run, *given), run)

    def correct(_: object) -> bool:
        return bool(history[-1]["loss/velocity"] < history[0]["loss/velocity"])

    steps = config.updates * (config.batch + config.windows * config.horizon)
    return Workload("dynamics_training", batch, "samples", steps, call, correct, sharding.size, facts=facts)


def gan_update(config: GeneratorConfig, sharding: Sharding) -> Workload:
    """A step of the generator and its discriminators, on one batch. It is correct if the latter learn."""
    pairs = Pairs.joined(synthetic(1))
    crops = Crops.choose(np.random.default_rng(0), pairs, config.batch, generator.frames_of(config), config.patch, 0)
    run, *given = sharding.put((generator.untrained(config), None, pairs.pictures, crops, np.ones((), np.float32)))
    program, facts = compiled(partial(generator.update, config, sharding), run, *given)
    call, history = _continuing(lambda run: program(run, *given), run)

    def correct(_: object) -> bool:
        return bool(history[-1]["loss/fine_judge"] < history[0]["loss/fine_judge"])

    name = f"gan_training_{config.patch}"
    return Workload(name, config.batch, "samples", config.batch, call, correct, sharding.size, config.precision, facts)
