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
from jaxanim.control.policy import MEMORY_SIZE, Normaliser, Policy, PolicyNetwork
from jaxanim.envs.env import Env, Episode, StepResult
from jaxanim.runtime.sharding import Sharding
from jaxanim.train.optimise import OPTIMISERS, descend
from jaxanim.train.run import Metrics

_INITIAL_STD = 0.3
_GROUPS = 64
"""Samples are shuffled within this many groups of environments, so none crosses between devices, however many."""


class Hyperparameters(struct.PyTreeNode):
    """Only the sizes are static, so new rates compile nothing."""

    unroll: int = struct.field(pytree_node=False)
    epochs: int = struct.field(pytree_node=False)
    minibatches: int = struct.field(pytree_node=False)
    precision: str = struct.field(pytree_node=False)
    sharding: Sharding = struct.field(pytree_node=False)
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
        actor, blank = PolicyNetwork(actions, width), jnp.zeros(observations)
        log_std = jnp.full(actions, jnp.log(_INITIAL_STD), jnp.float32)
        policy = Policy(
            actor,
            actor.init(actor_key, blank, jnp.zeros(MEMORY_SIZE))["params"],
            log_std,
            Normaliser.empty(observations),
        )
        learner = cls(policy, Critic(width).init(critic_key, blank, jnp.zeros(terms))["params"], (), method)
        return learner.replace(optimiser=OPTIMISERS[method].init(learner.trainable))

    @property
    def trainable(self) -> tuple:
        return self.policy.params, self.policy.log_std, self.critic

    def trained(self, trainable: tuple) -> "Learner":
        params, log_std, critic = trainable
        return self.replace(policy=self.policy.replace(params=params, log_std=log_std), critic=critic)

    def value(self, observation: Float[Array, "observation"], persisting: Float[Array, "term"]) -> Float[Array, ""]:
        critic = Critic(self.policy.network.width)
        return cast(Array, critic.apply({"params": self.critic}, observation, persisting))


class Samples(struct.PyTreeNode):
    observation: Float[Array, "*batch observation"]
    """Normalised."""
    memory: Float[AnyArray, "*batch memory"]
    """PPO takes this as given; only fine-tuning teaches the policy what to write."""
    persisting: Float[Array, "*batch term"]
    action: Float[Array, "*batch dof"]
    log_prob: Float[Array, "*batch"]
    value: Float[Array, "*batch"]


def _log_prob(noise: Float[Array, "dof"], log_std: Float[AnyArray, "dof"]) -> Float[Array, ""]:
    return jnp.sum(-0.5 * noise**2 - log_std)


def _persisting(hyper: Hyperparameters, episode: Episode) -> Float[Array, "term"]:
    """What each term would be worth if it stayed as it last was."""
    return episode.earned / jnp.maximum(1 - hyper.discount, 0.01)


def collect(
    env: Env, hyper: Hyperparameters, learner: Learner, episodes: Episode, key: PRNGKeyArray
) -> tuple[Episode, tuple[Samples, StepResult]]:
    policy = learner.policy

    def act(episode: Episode, noise: Array, track: Array) -> tuple[Episode, tuple[Samples, StepResult]]:
        observation, persisting = policy.normaliser(env.observe(episode)), _persisting(hyper, episode)
        memory = episode.character.policy_memory
        action, written = policy.decide(observation, memory)
        action += jnp.exp(policy.log_std) * noise
        episode, result = env.step_or_reset(episode.with_policy_memory(written), action, track)
        sample = Samples(
            observation,
            memory,
            persisting,
            action,
            _log_prob(noise, policy.log_std),
            learner.value(observation, persisting),
        )
        return episode, (sample, result)

    noise_key, track_key = jax.random.split(key)
    shape = (hyper.unroll, len(episodes.track))
    randomness = jax.random.normal(noise_key, (*shape, len(policy.log_std))), env.draw(track_key, *shape)
    return jax.lax.scan(
        lambda episodes, drawn: jax.vmap(act)(episodes, *drawn), episodes, hyper.sharding.split(randomness, 1)
    )


def advantages(
    rewards: Float[Array, "time env"],
    values: Float[Array, "time+1 env"],
    fell: Bool[Array, "time env"],
    timed_out: Bool[Array, "time env"],
    discount: float | Array,
    gae_lambda: float | Array,
) -> Float[Array, "time env"]:
    """Generalised advantage estimates. Nothing follows a fall; a time-out hides what follows, so teaches nothing."""
    td_errors = (rewards + discount * values[1:] * ~fell - values[:-1]) * ~timed_out

    def back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        td_error, goes_on = step
        advantage = td_error + discount * gae_lambda * later * goes_on
        return advantage, advantage

    return jax.lax.scan(back, jnp.zeros_like(values[0]), (td_errors, ~(fell | timed_out)), reverse=True)[1]


def _losses(
    learner: Learner,
    hyper: Hyperparameters,
    batch: Samples,
    advantage: Float[Array, "sample"],
    scaled: Float[Array, "sample"],
) -> Metrics:
    policy = learner.policy

    def log_prob(observation: Array, memory: AnyArray, action: Array) -> Array:
        return _log_prob((action - policy.decide(observation, memory)[0]) * jnp.exp(-policy.log_std), policy.log_std)

    ratio = jnp.exp(jax.vmap(log_prob)(batch.observation, batch.memory, batch.action) - batch.log_prob)
    return {
        "loss/policy": -jnp.minimum(ratio * scaled, ratio.clip(1 - hyper.clip, 1 + hyper.clip) * scaled).mean(),
        "loss/value": optax.huber_loss(
            jax.vmap(learner.value)(batch.observation, batch.persisting), batch.value + advantage
        ).mean(),
        "loss/entropy": -hyper.entropy * policy.log_std.sum(),
    }


def improve(
    learner: Learner, hyper: Hyperparameters, samples: Samples, advantage: Float[Array, "time env"], key: PRNGKeyArray
) -> tuple[Learner, Metrics]:
    steps, count = advantage.shape
    groups = math.gcd(count, advantage.size // hyper.minibatches, _GROUPS)

    scaled = (advantage - advantage.mean()) / (advantage.std() + 1e-8)

    def deal(leaf: Array, chosen: Array) -> Array:
        by_group = leaf.reshape(steps, groups, -1, *leaf.shape[2:])
        dealt = jax.vmap(lambda group, rows: group[rows % steps, rows // steps], (1, 0))(by_group, chosen)
        return hyper.sharding.split(dealt.reshape(-1, *leaf.shape[2:]))

    def gradients(common: tuple[Learner, Hyperparameters], batch: tuple) -> tuple[tuple, None]:
        learner, hyper = common

        def loss(trainable: tuple) -> tuple[Array, Metrics]:
            terms = _losses(learner.trained(trainable), hyper, *batch)
            return total(terms.values()), terms

        with jax.default_matmul_precision("BF16_BF16_F32" if hyper.precision == "bfloat16" else "highest"):
            return jax.grad(loss, has_aux=True)(learner.trainable), None

    def update(learner: Learner, chosen: Array) -> tuple[Learner, Metrics]:
        batch = jax.tree.map(lambda leaf: deal(leaf, chosen), (samples, advantage, scaled))
        (gradient, terms), _ = hyper.sharding.map(gradients, (learner, hyper), batch)
        trainable, optimiser = descend(
            OPTIMISERS[learner.method], gradient, learner.optimiser, learner.trainable, hyper.learning_rate
        )
        return learner.trained(trainable).replace(optimiser=optimiser), terms

    orders = jnp.argsort(
        hyper.sharding.split(jax.random.bits(key, (hyper.epochs, groups, advantage.size // groups)), 1)
    )
    orders = orders.reshape(hyper.epochs, groups, hyper.minibatches, -1).swapaxes(1, 2)
    learner, terms = jax.lax.scan(update, learner, orders.reshape(-1, *orders.shape[2:]))
    return learner, jax.tree.map(jnp.mean, terms)


def summarise(results: StepResult) -> Metrics:
    terms = {f"reward/{name}": value.mean() for name, value in results.terms.items()}
    return terms | {"reward/total": results.reward.mean(), "falls": results.fell.mean()}


def iterate(
    env: Env, hyper: Hyperparameters, learner: Learner, episodes: Episode, key: PRNGKeyArray
) -> tuple[Learner, Episode, Metrics]:
    act_key, shuffle_key = jax.random.split(key)
    episodes, (samples, results) = collect(env, hyper, learner, hyper.sharding.split(episodes), act_key)
    normaliser, seen = learner.policy.normaliser, jax.vmap(env.observe)(episodes)
    last = jax.vmap(lambda observation, episode: learner.value(normaliser(observation), _persisting(hyper, episode)))(
        seen, episodes
    )
    values = jnp.concatenate([samples.value, last[None]])
    advantage = advantages(results.reward, values, results.fell, results.timed_out, hyper.discount, hyper.gae_lambda)
    advantage *= samples.persisting.any(axis=-1)  # an episode's first step has no last reward, so no fair baseline
    learner, losses = improve(learner, hyper, samples, advantage, shuffle_key)
    policy = learner.policy.replace(normaliser=normaliser.updated(seen))
    metrics = summarise(results) | losses | {"spread": jnp.exp(policy.log_std).mean()}
    return learner.replace(policy=policy), episodes, metrics
