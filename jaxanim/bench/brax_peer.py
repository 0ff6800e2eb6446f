"""Brax's PPO on our environments, at the settings of one of our configs."""

from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp

from jaxanim.config import PolicyConfig
from jaxanim.control.brax_env import BraxEnv


def _replicate(tree: Any, devices: list) -> Any:
    return jax.tree.map(lambda leaf: jnp.stack([leaf] * len(devices)), tree)


def brax_ppo(env: BraxEnv, config: PolicyConfig, **options: Any) -> tuple[Callable, Any, dict]:
    """What Brax's `train` returns: a maker of policies, their weights, and metrics. `options` go to it too."""
    from brax.training.agents.ppo import networks, train

    layers = (config.width, config.width)
    # Brax 0.14 still calls this function, which JAX has removed.
    with mock.patch.object(jax, "device_put_replicated", _replicate, create=True):
        return train.train(
            env,
            num_timesteps=config.iterations * config.envs * config.unroll,
            wrap_env_fn=env.wrap,
            episode_length=env.episode_length,
            num_envs=config.envs,
            unroll_length=config.unroll,
            num_minibatches=config.minibatches,
            batch_size=config.envs // config.minibatches,
            num_updates_per_batch=config.epochs,
            learning_rate=config.learning_rate,
            discounting=config.discount,
            gae_lambda=config.gae_lambda,
            clipping_epsilon=config.clip,
            entropy_cost=config.entropy,
            normalize_observations=True,
            network_factory=partial(
                networks.make_ppo_networks, policy_hidden_layer_sizes=layers, value_hidden_layer_sizes=layers
            ),
            run_evals=False,
            seed=config.seed,
            **options,
        )
