"""Training a policy: PPO, then fine-tuning through the learned model."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import optax
from flax import struct

from jaxanim import devices, envs
from jaxanim.config import PolicyConfig
from jaxanim.control.env import Env, Episode
from jaxanim.control.policy import Policy
from jaxanim.control.task import Recipe
from jaxanim.control.tracks import EPISODE_STEPS
from jaxanim.errors import InputError
from jaxanim.formats.checkpoint import fingerprint
from jaxanim.motion.learned import Learned
from jaxanim.train import ppo, tune
from jaxanim.train.optimise import MUON
from jaxanim.train.run import Metrics, Training, run

if TYPE_CHECKING:
    from jaxanim.control.brax_env import BraxEnv

_WEAR = 3
"""Tracks are redrawn after each has been played about this often."""
reset_many = jax.jit(Env.reset_many, static_argnums=2)


class Run(struct.PyTreeNode):
    learner: ppo.Learner
    episodes: Episode
    tuner: optax.OptState
    tune_episodes: Episode


def ppo_sizes(config: PolicyConfig, progress: float = 0.0) -> ppo.Sizes:
    rate = config.learning_rate * (1 - 0.9 * progress)
    return ppo.Sizes(
        config.unroll,
        config.epochs,
        config.minibatches,
        rate,
        config.discount,
        config.gae_lambda,
        config.clip,
        config.entropy,
    )


def new_learner(config: PolicyConfig, env: Env) -> ppo.Learner:
    size = jax.eval_shape(lambda env: env.observe(env.reset(jax.numpy.int32(0))), env).size
    create = jax.jit(ppo.Learner.create, static_argnums=(1, 2, 3, 4))
    return create(jax.random.key(config.seed), size, len(env.terms), env.dynamics.body.dof, config.width)


def policy_training(config: PolicyConfig, recipe: Recipe) -> Training[Run]:
    learned = recipe.dynamics if isinstance(recipe.dynamics, Learned) else None
    if config.tune_iterations and learned is None:
        raise InputError("Fine-tuning needs the learned model. Set tune_iterations to 0 to train on the simulator.")

    @lru_cache(maxsize=1)
    def draw(first_step: int) -> Env:
        return recipe.draw((config.seed, first_step), config.tracks)

    def stage(step: int, first: int, samples: int, episodes: Episode) -> tuple[Env, Episode, jax.Array]:
        """The environment in use at `step` of a stage that began at `first` and takes `samples` steps each time."""
        age = (step - first) % max(_WEAR * max(config.tracks, len(episodes.track)) * EPISODE_STEPS // samples, 1)
        env = draw(step - age)
        reset_key, key = jax.random.split(jax.random.fold_in(jax.random.key(config.seed), step))
        return env, episodes if age else reset_many(env, reset_key, len(episodes.track)), key

    def iterate(run: Run, step: int) -> tuple[Run, Metrics]:
        if step < config.iterations:
            env, episodes, key = stage(step, 0, config.envs * config.unroll, run.episodes)
            sizes = ppo_sizes(config, step / config.iterations)
            learner, episodes, metrics = ppo.iterate(env, sizes, run.learner, episodes, key)
            return run.replace(learner=learner, episodes=episodes), metrics
        samples = config.tune_envs * config.tune_horizon * config.tune_updates
        env, episodes, key = stage(step, config.iterations, samples, run.tune_episodes)
        left = 1 - (step - config.iterations) / config.tune_iterations
        rate = config.tune_learning_rate * min(left / 0.8, 1, (step - config.iterations + 1) / 4)
        policy, tuner, episodes, metrics = tune.iterate(
            env,
            run.learner.policy,
            run.tuner,
            episodes,
            key,
            rate,
            config.tune_damping,
            config.tune_updates,
            config.tune_horizon,
        )
        return run.replace(learner=run.learner.replace(policy=policy), tuner=tuner, tune_episodes=episodes), metrics

    def weights(run: Run) -> dict[str, Any]:
        return run.learner.policy.weights() | ({"dynamics": learned.weights()} if learned else {})

    env, key = draw(0), jax.random.key(config.seed)
    learner = new_learner(config, env)
    tuner = MUON.init(learner.policy.params)
    label = {
        "kind": "policy",
        "config": config.model_dump()
        | {"task": recipe.task, "reward": {n: w for n, (w, _) in recipe.weighted_terms().items()}},
        "skeleton": recipe.dynamics.body.describe(),
        "dynamics": learned and learned.label() | {"fingerprint": fingerprint(learned.weights())},
        "dataset": fingerprint({"angles": np.concatenate([clip.angles for clip in recipe.clips])}),
    }
    state = Run(learner, reset_many(env, key, config.envs), tuner, reset_many(env, key, config.tune_envs))
    steps = config.iterations + config.tune_iterations
    return Training(label, state, steps, iterate, weights, ("reward/total", "reward/task", "reward/imitate", "falls"))


def train_policy(
    config: PolicyConfig, env: "BraxEnv | None" = None, output: Path | str | None = None, resume: bool = False
) -> Policy:
    """Train in `env`, from `jaxanim.envs.make`, whose task and rewards then replace the config's.

    The run is written to `output`, if one is named, for `--policy` or `Models.load`.
    """
    devices.keep_compiled_programs()
    recipe = env.recipe if env else envs.recipe(config.task, rewards=config.reward.model_dump())
    return run(policy_training(config, recipe), Path(output) if output else None, resume).learner.policy
