"""Proximal policy optimisation: one compiled iteration collects a rollout and learns from it."""

import math
from typing import Any, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxanim.arrays import AnyArray, total
from jaxanim.control.env import Env, Episode, Outcome
from jaxanim.control.policy import NOTES, Actor, Normaliser, Policy
from jaxanim.fleet import Fleet
from jaxanim.train.optimise import OPTIMISERS, descend
from jaxanim.train.run import Metrics

_FIRST_SPREAD = 0.3
_DECKS = 64
"""Samples are shuffled within this many groups of environments, so none crosses between devices, however many."""


class Sizes(struct.PyTreeNode):
    """Only the sizes are static, so new rates compile nothing."""

    unroll: int = struct.field(pytree_node=False)
    epochs: int = struct.field(pytree_node=False)
    minibatches: int = struct.field(pytree_node=False)
    precision: str = struct.field(pytree_node=False)
    fleet: Fleet = struct.field(pytree_node=False)
    learning_rate: float
    discount: float
    gae_lambda: float
    clip: float
    entropy: float


class Critic(nn.Module):
    """Starts from the guess that the last reward goes on, and learns the rest.

    The terms tell it what the observation hides, such as the reference pose. Advantages then measure how an
    action changed the errors, not how large they happened to be.
    """

    width: int

    @nn.compact
    def __call__(self, observation: Float[Array, "observation"], persisting: Float[Array, "term"]) -> Float[Array, ""]:
        hidden = nn.silu(nn.Dense(self.width)(nn.silu(nn.Dense(self.width)(observation))))
        shares = self.param("shares", nn.initializers.ones, persisting.shape)
        return jnp.sum(shares * persisting) + nn.Dense(1, kernel_init=nn.initializers.zeros)(hidden)[0]


class Learner(struct.PyTreeNode):
    policy: Policy
    critic: dict[str, Any]
    optimiser: optax.OptState
    method: str = struct.field(pytree_node=False)

    @classmethod
    def create(
        cls, key: PRNGKeyArray, observations: int, terms: int, actions: int, width: int, method: str
    ) -> "Learner":
        actor_key, critic_key = jax.random.split(key)
        actor, blank = Actor(actions, width), jnp.zeros(observations)
        spread = jnp.full(actions, jnp.log(_FIRST_SPREAD), jnp.float32)
        policy = Policy(
            actor, actor.init(actor_key, blank, jnp.zeros(NOTES))["params"], spread, Normaliser.empty(observations)
        )
        learner = cls(policy, Critic(width).init(critic_key, blank, jnp.zeros(terms))["params"], (), method)
        return learner.replace(optimiser=OPTIMISERS[method].init(learner.trainable))

    @property
    def trainable(self) -> tuple:
        return self.policy.params, self.policy.log_spread, self.critic

    def trained(self, trainable: tuple) -> "Learner":
        params, log_spread, critic = trainable
        return self.replace(policy=self.policy.replace(params=params, log_spread=log_spread), critic=critic)

    def value(self, observation: Float[Array, "observation"], persisting: Float[Array, "term"]) -> Float[Array, ""]:
        critic = Critic(self.policy.network.width)
        return cast(Array, critic.apply({"params": self.critic}, observation, persisting))


class Samples(struct.PyTreeNode):
    observation: Float[Array, "*batch observation"]
    """Normalised."""
    notes: Float[AnyArray, "*batch note"]
    """PPO takes these as given; only fine-tuning teaches the policy what to write."""
    persisting: Float[Array, "*batch term"]
    action: Float[Array, "*batch dof"]
    log_chance: Float[Array, "*batch"]
    value: Float[Array, "*batch"]


def _log_chance(noise: Float[Array, "dof"], log_spread: Float[AnyArray, "dof"]) -> Float[Array, ""]:
    return jnp.sum(-0.5 * noise**2 - log_spread)


def _persisting(sizes: Sizes, episode: Episode) -> Float[Array, "term"]:
    """What each term would be worth if it stayed as it last was."""
    return episode.earned / jnp.maximum(1 - sizes.discount, 0.01)


def collect(
    env: Env, sizes: Sizes, learner: Learner, episodes: Episode, key: PRNGKeyArray
) -> tuple[Episode, tuple[Samples, Outcome]]:
    policy = learner.policy

    def act(episode: Episode, noise: Array, track: Array) -> tuple[Episode, tuple[Samples, Outcome]]:
        observation, persisting = policy.normaliser(env.observe(episode)), _persisting(sizes, episode)
        notes = episode.character.notes
        action, written = policy.decide(observation, notes)
        action += jnp.exp(policy.log_spread) * noise
        episode, outcome = env.step_or_reset(episode.with_notes(written), action, track)
        sample = Samples(
            observation,
            notes,
            persisting,
            action,
            _log_chance(noise, policy.log_spread),
            learner.value(observation, persisting),
        )
        return episode, (sample, outcome)

    noise_key, track_key = jax.random.split(key)
    shape = (sizes.unroll, len(episodes.track))
    chance = jax.random.normal(noise_key, (*shape, len(policy.log_spread))), env.draw(track_key, *shape)
    return jax.lax.scan(lambda episodes, drawn: jax.vmap(act)(episodes, *drawn), episodes, sizes.fleet.split(chance, 1))


def advantages(
    rewards: Float[Array, "time env"],
    values: Float[Array, "time+1 env"],
    fell: Bool[Array, "time env"],
    timed_out: Bool[Array, "time env"],
    discount: float | Array,
    gae_lambda: float | Array,
) -> Float[Array, "time env"]:
    """Generalised advantage estimates. Nothing follows a fall; a time-out hides what follows, so teaches nothing."""
    surprises = (rewards + discount * values[1:] * ~fell - values[:-1]) * ~timed_out

    def back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        surprise, goes_on = step
        advantage = surprise + discount * gae_lambda * later * goes_on
        return advantage, advantage

    return jax.lax.scan(back, jnp.zeros_like(values[0]), (surprises, ~(fell | timed_out)), reverse=True)[1]


def _losses(
    learner: Learner, sizes: Sizes, batch: Samples, advantage: Float[Array, "sample"], scaled: Float[Array, "sample"]
) -> Metrics:
    policy = learner.policy

    def log_chance(observation: Array, notes: AnyArray, action: Array) -> Array:
        return _log_chance(
            (action - policy.decide(observation, notes)[0]) * jnp.exp(-policy.log_spread), policy.log_spread
        )

    ratio = jnp.exp(jax.vmap(log_chance)(batch.observation, batch.notes, batch.action) - batch.log_chance)
    return {
        "loss/policy": -jnp.minimum(ratio * scaled, ratio.clip(1 - sizes.clip, 1 + sizes.clip) * scaled).mean(),
        "loss/value": optax.huber_loss(
            jax.vmap(learner.value)(batch.observation, batch.persisting), batch.value + advantage
        ).mean(),
        "loss/entropy": -sizes.entropy * policy.log_spread.sum(),
    }


def improve(
    learner: Learner, sizes: Sizes, samples: Samples, advantage: Float[Array, "time env"], key: PRNGKeyArray
) -> tuple[Learner, Metrics]:
    steps, count = advantage.shape
    decks = math.gcd(count, advantage.size // sizes.minibatches, _DECKS)

    scaled = (advantage - advantage.mean()) / (advantage.std() + 1e-8)

    def deal(leaf: Array, chosen: Array) -> Array:
        by_deck = leaf.reshape(steps, decks, -1, *leaf.shape[2:])
        hands = jax.vmap(lambda deck, own: deck[own % steps, own // steps], (1, 0))(by_deck, chosen)
        return sizes.fleet.split(hands.reshape(-1, *leaf.shape[2:]))

    def gradients(common: tuple[Learner, Sizes], batch: tuple) -> tuple[tuple, None]:
        learner, sizes = common

        def loss(trainable: tuple) -> tuple[Array, Metrics]:
            terms = _losses(learner.trained(trainable), sizes, *batch)
            return total(terms.values()), terms

        with jax.default_matmul_precision("BF16_BF16_F32" if sizes.precision == "bfloat16" else "highest"):
            return jax.grad(loss, has_aux=True)(learner.trainable), None

    def update(learner: Learner, chosen: Array) -> tuple[Learner, Metrics]:
        batch = jax.tree.map(lambda leaf: deal(leaf, chosen), (samples, advantage, scaled))
        (gradient, terms), _ = sizes.fleet.map(gradients, (learner, sizes), batch)
        trainable, optimiser = descend(
            OPTIMISERS[learner.method], gradient, learner.optimiser, learner.trainable, sizes.learning_rate
        )
        return learner.trained(trainable).replace(optimiser=optimiser), terms

    orders = jnp.argsort(sizes.fleet.split(jax.random.bits(key, (sizes.epochs, decks, advantage.size // decks)), 1))
    orders = orders.reshape(sizes.epochs, decks, sizes.minibatches, -1).swapaxes(1, 2)
    learner, terms = jax.lax.scan(update, learner, orders.reshape(-1, *orders.shape[2:]))
    return learner, jax.tree.map(jnp.mean, terms)


def summarise(outcomes: Outcome) -> Metrics:
    terms = {f"reward/{name}": value.mean() for name, value in outcomes.terms.items()}
    return terms | {"reward/total": outcomes.reward.mean(), "falls": outcomes.fell.mean()}


def iterate(
    env: Env, sizes: Sizes, learner: Learner, episodes: Episode, key: PRNGKeyArray
) -> tuple[Learner, Episode, Metrics]:
    act_key, shuffle_key = jax.random.split(key)
    episodes, (samples, outcomes) = collect(env, sizes, learner, sizes.fleet.split(episodes), act_key)
    normaliser, seen = learner.policy.normaliser, jax.vmap(env.observe)(episodes)
    last = jax.vmap(lambda own, episode: learner.value(normaliser(own), _persisting(sizes, episode)))(seen, episodes)
    values = jnp.concatenate([samples.value, last[None]])
    advantage = advantages(outcomes.reward, values, outcomes.fell, outcomes.timed_out, sizes.discount, sizes.gae_lambda)
    advantage *= samples.persisting.any(axis=-1)  # an episode's first step has no last reward, so no fair baseline
    learner, losses = improve(learner, sizes, samples, advantage, shuffle_key)
    policy = learner.policy.replace(normaliser=normaliser.updated(seen))
    metrics = summarise(outcomes) | losses | {"spread": jnp.exp(policy.log_spread).mean()}
    return learner.replace(policy=policy), episodes, metrics
