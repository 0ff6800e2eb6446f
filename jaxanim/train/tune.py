"""Fine-tuning a policy by the reward's gradient through the learned model, over short horizons."""

from functools import partial

import jax
import optax
from jaxtyping import Array, PRNGKeyArray

from jaxanim.control.env import Env, Episode, Outcome
from jaxanim.control.policy import Policy
from jaxanim.train.optimise import MUON, descend
from jaxanim.train.ppo import summarise
from jaxanim.train.run import Metrics

_NOISE = 0.02
"""On each action, so that the policy learns to correct small errors, such as the model's own."""


@partial(jax.jit, static_argnames=("updates", "horizon"))
def iterate(
    env: Env,
    policy: Policy,
    optimiser: optax.OptState,
    episodes: Episode,
    key: PRNGKeyArray,
    rate: float,
    damping: float,
    updates: int,
    horizon: int,
) -> tuple[Policy, optax.OptState, Episode, Metrics]:
    def act(policy: Policy, episode: Episode, noise: Array, track: Array) -> tuple[Episode, Outcome]:
        # Undamped, gradients through many steps of feedback explode.
        held = jax.lax.stop_gradient(episode.character)
        character = jax.tree.map(lambda live, held: held + damping * (live - held), episode.character, held)
        episode = episode.replace(character=character)
        return env.step_or_reset(episode, policy(env.observe(episode)) + _NOISE * noise, track)

    def loss(params: optax.Params, episodes: Episode, key: PRNGKeyArray) -> tuple[Array, tuple[Episode, Outcome]]:
        noise_key, track_key = jax.random.split(key)
        shape = (horizon, len(episodes.track))
        chance = jax.random.normal(noise_key, (*shape, len(policy.log_spread))), env.draw(track_key, *shape)
        step = jax.vmap(partial(act, policy.replace(params=params)))
        episodes, outcomes = jax.lax.scan(lambda episodes, drawn: step(episodes, *drawn), episodes, chance)
        return -outcomes.reward.mean(), (episodes, outcomes)

    def update(carry: tuple, key: PRNGKeyArray) -> tuple[tuple, Metrics]:
        params, optimiser, episodes = carry
        gradient, (episodes, outcomes) = jax.grad(loss, has_aux=True)(params, episodes, key)
        params, optimiser = descend(MUON, gradient, optimiser, params, rate)
        return (params, optimiser, episodes), summarise(outcomes) | {"gradient": optax.tree.norm(gradient)}

    carry = (policy.params, optimiser, episodes)
    (params, optimiser, episodes), metrics = jax.lax.scan(update, carry, jax.random.split(key, updates))
    return policy.replace(params=params), optimiser, episodes, jax.tree.map(jax.numpy.mean, metrics)
