"""Fine-tuning a policy by the reward's gradient through the learned model, over short horizons."""

from functools import partial

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from jaxanim.arrays import length, take, total
from jaxanim.control.env import Env, Episode, Outcome
from jaxanim.control.policy import Character, Policy
from jaxanim.fleet import AXIS, Fleet
from jaxanim.train.optimise import MUON, descend
from jaxanim.train.ppo import summarise
from jaxanim.train.run import Metrics

_OUTLIER = 4.0
_DEPTH_WEIGHT = 0.23
"""Over the weight of the task."""


class Sizes(struct.PyTreeNode):
    updates: int = struct.field(pytree_node=False)
    horizon: int = struct.field(pytree_node=False)
    fleet: Fleet = struct.field(pytree_node=False)
    learning_rate: float
    damping: float
    noise: float


@jax.custom_vjp
def _tamed(characters: Character, damping: float | Array) -> Character:
    """The identity. On the way back, each character's gradient is damped, and cut to a few times the batch's median.

    Feedback makes a rare episode chaotic. Its gradient grows with every step, and would drown all the others'.
    """
    return characters


def _tame(damping: Array, gradients: Character) -> tuple[Character, None]:
    sizes = jnp.sqrt(total((leaf**2).reshape(len(leaf), -1).sum(axis=1) for leaf in jax.tree.leaves(gradients)))
    shares = damping * jnp.minimum(_OUTLIER * jnp.median(jax.lax.all_gather(sizes, AXIS)) / (sizes + 1e-20), 1)
    return jax.vmap(lambda share, own: jax.tree.map(lambda leaf: share * leaf, own))(shares, gradients), None


_tamed.defvjp(lambda characters, damping: (characters, damping), _tame)


def _misjudgement(env: Env, episode: Episode, notes: Float[Array, "note"]) -> Float[Array, ""]:
    """How far the first notes are from each bone's true depth. This teaches memory faster than reward does."""
    depth = take(env.tracks.figure.camera, episode.track).view(episode.character.state.memory.points)[:, 2]
    truth = jax.lax.stop_gradient(1.4 * (depth[1:] - depth[env.dynamics.body.parents]))
    return length((notes[: len(truth)] - truth)[:, None], floor=0.02).mean()


def _gradients(common: tuple[Env, Sizes, Policy], batch: tuple[Episode, Array, Array]) -> tuple[tuple, Episode]:
    """Of one device's episodes, given each one's noise and fresh tracks through time; and those episodes after it."""
    (env, sizes, policy), (episodes, *chance) = common, batch

    def act(policy: Policy, episode: Episode, noise: Array, track: Array) -> tuple[Episode, Outcome]:
        action, notes = policy(env.observe(episode), episode.character.notes)
        misjudged = _misjudgement(env, episode, notes)
        episode, outcome = env.step_or_reset(episode.with_notes(notes), action + sizes.noise * noise, track)
        return episode, outcome.replace(
            reward=outcome.reward - _DEPTH_WEIGHT * env.weights.get("task", 0) * misjudged,
            terms=outcome.terms | {"notes": -misjudged},
        )

    def loss(params: optax.Params) -> tuple[Array, tuple[Episode, Outcome]]:
        def step(episodes: Episode, drawn: list[Array]) -> tuple[Episode, Outcome]:
            episodes = episodes.replace(character=_tamed(episodes.character, sizes.damping))
            return jax.vmap(partial(act, policy.replace(params=params)))(episodes, *drawn)

        after, outcomes = jax.lax.scan(step, episodes, [own.swapaxes(0, 1) for own in chance])
        return -outcomes.reward.mean(), (after, outcomes)

    gradient, (after, outcomes) = jax.grad(loss, has_aux=True)(policy.params)
    return (gradient, summarise(outcomes)), after


def iterate(
    env: Env, sizes: Sizes, policy: Policy, optimiser: optax.OptState, episodes: Episode, key: PRNGKeyArray
) -> tuple[Policy, optax.OptState, Episode, Metrics]:
    def update(carry: tuple, key: PRNGKeyArray) -> tuple[tuple, Metrics]:
        params, optimiser, episodes = carry
        noise_key, track_key = jax.random.split(key)
        shape = (sizes.horizon, len(episodes.track))
        chance = jax.random.normal(noise_key, (*shape, len(policy.log_spread))), env.draw(track_key, *shape)
        batch = episodes, *(own.swapaxes(0, 1) for own in chance)
        (gradient, metrics), episodes = sizes.fleet.map(_gradients, (env, sizes, policy.replace(params=params)), batch)
        params, optimiser = descend(MUON, gradient, optimiser, params, sizes.learning_rate)
        return (params, optimiser, episodes), metrics | {"gradient": optax.tree.norm(gradient)}

    carry = (policy.params, optimiser, sizes.fleet.split(episodes))
    (params, optimiser, episodes), metrics = jax.lax.scan(update, carry, jax.random.split(key, sizes.updates))
    return policy.replace(params=params), optimiser, episodes, jax.tree.map(jnp.mean, metrics)
