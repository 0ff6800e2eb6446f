"""Fine-tuning a policy by the reward's gradient through the learned model, over short horizons."""

from functools import partial

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from jaxanim.arrays import length, take, total
from jaxanim.control.policy import Character, Policy
from jaxanim.envs.env import Env, Episode, StepResult
from jaxanim.runtime.sharding import AXIS, Sharding
from jaxanim.train.optimise import MUON, descend
from jaxanim.train.policy.ppo import summarise
from jaxanim.train.run import Metrics

_OUTLIER = 4.0
_DEPTH_WEIGHT = 0.23
"""Over the weight of the task."""


class Hyperparameters(struct.PyTreeNode):
    updates: int = struct.field(pytree_node=False)
    horizon: int = struct.field(pytree_node=False)
    sharding: Sharding = struct.field(pytree_node=False)
    learning_rate: float
    damping: float
    noise: float


@jax.custom_vjp
def _damped(characters: Character, damping: float | Array) -> Character:
    """The identity. On the way back, each character's gradient is damped, and cut to a few times the batch's median.

    Feedback makes a rare episode chaotic. Its gradient grows with every step, and would drown all the others'.
    """
    return characters


def _damp(damping: Array, gradients: Character) -> tuple[Character, None]:
    sizes = jnp.sqrt(total((leaf**2).reshape(len(leaf), -1).sum(axis=1) for leaf in jax.tree.leaves(gradients)))
    shares = damping * jnp.minimum(_OUTLIER * jnp.median(jax.lax.all_gather(sizes, AXIS)) / (sizes + 1e-20), 1)
    return jax.vmap(lambda share, gradient: jax.tree.map(lambda leaf: share * leaf, gradient))(shares, gradients), None


_damped.defvjp(lambda characters, damping: (characters, damping), _damp)


def _depth_error(env: Env, episode: Episode, memory: Float[Array, "memory"]) -> Float[Array, ""]:
    """How far the first values of the policy's memory are from each bone's true depth. Reward teaches that slower."""
    depth = take(env.tracks.figure.camera, episode.track).view(episode.character.state.memory.points)[:, 2]
    truth = jax.lax.stop_gradient(1.4 * (depth[1:] - depth[env.dynamics.body.parents]))
    return length((memory[: len(truth)] - truth)[:, None], floor=0.02).mean()


def _gradients(
    common: tuple[Env, Hyperparameters, Policy], batch: tuple[Episode, Array, Array]
) -> tuple[tuple, Episode]:
    """Of one device's episodes, given each one's noise and fresh tracks through time; and those episodes after it."""
    (env, hyper, policy), (episodes, *randomness) = common, batch

    def act(policy: Policy, episode: Episode, noise: Array, track: Array) -> tuple[Episode, StepResult]:
        action, memory = policy(env.observe(episode), episode.character.policy_memory)
        depth_error = _depth_error(env, episode, memory)
        episode, result = env.step_or_reset(episode.with_policy_memory(memory), action + hyper.noise * noise, track)
        return episode, result.replace(
            reward=result.reward - _DEPTH_WEIGHT * env.weights.get("task", 0) * depth_error,
            terms=result.terms | {"notes": -depth_error},
        )

    def loss(params: optax.Params) -> tuple[Array, tuple[Episode, StepResult]]:
        def step(episodes: Episode, drawn: list[Array]) -> tuple[Episode, StepResult]:
            episodes = episodes.replace(character=_damped(episodes.character, hyper.damping))
            return jax.vmap(partial(act, policy.replace(params=params)))(episodes, *drawn)

        after, results = jax.lax.scan(step, episodes, [draws.swapaxes(0, 1) for draws in randomness])
        return -results.reward.mean(), (after, results)

    gradient, (after, results) = jax.grad(loss, has_aux=True)(policy.params)
    return (gradient, summarise(results)), after


def iterate(
    env: Env, hyper: Hyperparameters, policy: Policy, optimiser: optax.OptState, episodes: Episode, key: PRNGKeyArray
) -> tuple[Policy, optax.OptState, Episode, Metrics]:
    def update(carry: tuple, key: PRNGKeyArray) -> tuple[tuple, Metrics]:
        params, optimiser, episodes = carry
        noise_key, track_key = jax.random.split(key)
        shape = (hyper.horizon, len(episodes.track))
        randomness = jax.random.normal(noise_key, (*shape, len(policy.log_std))), env.draw(track_key, *shape)
        batch = episodes, *(draws.swapaxes(0, 1) for draws in randomness)
        (gradient, metrics), episodes = hyper.sharding.map(
            _gradients, (env, hyper, policy.replace(params=params)), batch
        )
        params, optimiser = descend(MUON, gradient, optimiser, params, hyper.learning_rate)
        return (params, optimiser, episodes), metrics | {"gradient": optax.tree.norm(gradient)}

    carry = (policy.params, optimiser, hyper.sharding.split(episodes))
    (params, optimiser, episodes), metrics = jax.lax.scan(update, carry, jax.random.split(key, hyper.updates))
    return policy.replace(params=params), optimiser, episodes, jax.tree.map(jnp.mean, metrics)
