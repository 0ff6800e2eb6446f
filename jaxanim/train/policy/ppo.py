"""Proximal policy optimisation: one compiled iteration collects a rollout and learns from it."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxanim.arrays import AnyArray, flat, singles, total
from jaxanim.envs.env import Env, Episode, StepResult
from jaxanim.motion.body import Body
from jaxanim.runtime.sharding import Sharding
from jaxanim.train.optimise import OPTIMISERS, descend
from jaxanim.train.policy.learner import Learner, depth_error, hidden_state, unseen_pose
from jaxanim.train.run import Metrics

_GROUPS = 64
"""Samples are shuffled within this many groups of environments, so none crosses between devices, however many."""
_TRUNK_NOISE = 0.7
_GEOMETRIC_MEAN = 0.53
"""Of the sizes of standard normal values."""
_KL_BAND, _KL_STEP, _ADAPTATIONS = 1.5, 1.2, (0.01, 20.0)
"""The rate changes by a step once KL is beyond a band about its target, and stays within these multiples."""


class Hyperparameters(struct.PyTreeNode):
    """Only the sizes are static, so new rates compile nothing."""

    unroll: int = struct.field(pytree_node=False)
    epochs: int = struct.field(pytree_node=False)
    minibatches: int = struct.field(pytree_node=False)
    precision: str = struct.field(pytree_node=False)
    sharding: Sharding = struct.field(pytree_node=False)
    learning_rate: float
    noise: float
    """The standard deviation to act with; 0 leaves it to be learned."""
    target_kl: float
    discount: float
    gae_lambda: float
    clip: float
    entropy: float
    advantage_clip: float
    limb_credit: float
    depth_loss: float
    recall: float
    """Iterations, of the normaliser."""


class Samples(struct.PyTreeNode):
    seen: Float[Array, "*batch feature"]
    """The normalised observation, then what only the critic sees."""
    memory: Float[AnyArray, "*batch memory"]
    """PPO takes this as given; only fine-tuning follows gradients through it."""
    persisting: Float[Array, "*batch term part"]
    depths: Float[Array, "*batch known"]
    action: Float[Array, "*batch dof"]
    """The network's part of it."""
    log_prob: Float[Array, "*batch part"]
    value: Float[Array, "*batch part"]


def _log_prob(body: Body, noise: Float[Array, "dof"], log_std: Float[AnyArray, "dof"]) -> Float[Array, "part"]:
    return jnp.dot(-0.5 * noise**2 - log_std, singles(np.eye(len(body.limbs) + 1)[body.hinge_parts]))


def _critic_input(hyper: Hyperparameters, episode: Episode, observation: Array) -> tuple[Array, Array]:
    """And what each term would be worth if it stayed as it last was."""
    return flat(observation, hidden_state(episode)), episode.earned / jnp.maximum(1 - hyper.discount, 0.01)


def collect(
    env: Env, hyper: Hyperparameters, learner: Learner, episodes: Episode, key: PRNGKeyArray
) -> tuple[Episode, tuple[Samples, StepResult]]:
    policy, body = learner.policy, env.dynamics.body

    def act(episode: Episode, noise: Array, track: Array) -> tuple[Episode, tuple[Samples, StepResult]]:
        observation, character = policy.normaliser(env.observe(episode)), episode.character
        action, written = policy.decide(observation, character.policy_memory)
        action += jnp.exp(policy.log_std) * noise
        seen, persisting = _critic_input(hyper, episode, observation)
        judged = _log_prob(body, noise, policy.log_std), learner.value(seen, persisting)
        sample = Samples(seen, character.policy_memory, persisting, unseen_pose(env, episode), action, *judged)
        action += policy.residual * character.mean_action
        episode, result = env.step_or_reset(episode.with_policy_memory(written), action, track)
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


def _credited(hyper: Hyperparameters, advantage: Float[Array, "time env part"]) -> Float[Array, "time env part"]:
    """What each part's torques are judged by, standardised. One limb can do little about another's reward."""
    limbs = np.arange(advantage.shape[-1]) < advantage.shape[-1] - 1
    credit = advantage @ (1 - hyper.limb_credit * singles(np.outer(limbs, limbs) & ~np.eye(len(limbs), dtype=bool)))
    credit -= credit.mean(axis=(0, 1), keepdims=True)
    # A few episodes go wild. Unlike a standard deviation, a geometric mean is not swollen by them.
    limit = hyper.advantage_clip * jnp.exp(jnp.log(jnp.abs(credit) + 1e-5).mean()) / _GEOMETRIC_MEAN
    credit = credit.clip(-limit, limit)
    return (credit - credit.mean(axis=(0, 1), keepdims=True)) / (credit.std() + 1e-8)


def _losses(
    learner: Learner,
    hyper: Hyperparameters,
    batch: Samples,
    advantage: Float[Array, "sample part"],
    credit: Float[Array, "sample part"],
) -> tuple[Metrics, Metrics]:
    """And how far the policy has moved from the one that acted."""
    policy = learner.policy

    def reconsidered(sample: Samples) -> tuple[Array, Array]:
        mean, written = policy.decide(sample.seen[: len(policy.normaliser.mean)], sample.memory)
        noise = (sample.action - mean) * jnp.exp(-policy.log_std)
        return _log_prob(learner.symmetry.body, noise, policy.log_std) - sample.log_prob, depth_error(
            written, sample.depths
        )

    log_ratio, depth = jax.vmap(reconsidered)(batch)
    ratio, values = jnp.exp(log_ratio.clip(-10, 10)), jax.vmap(learner.value)(batch.seen, batch.persisting)
    gain = jnp.minimum(ratio * credit, ratio.clip(1 - hyper.clip, 1 + hyper.clip) * credit)
    losses = {
        "loss/policy": -gain.sum() / len(gain),
        "loss/value": optax.huber_loss(values, batch.value + advantage).sum() / len(gain),
        "loss/entropy": -hyper.entropy * policy.log_std.sum(),
        "loss/depth": hyper.depth_loss * depth.mean(),
    }
    kl = jnp.minimum(ratio - 1 - log_ratio, 1).sum() / len(gain)
    return losses, {"kl": kl, "clip_fraction": (jnp.abs(ratio - 1) > hyper.clip).mean()}


def improve(
    learner: Learner,
    hyper: Hyperparameters,
    samples: Samples,
    advantage: Float[Array, "time env part"],
    key: PRNGKeyArray,
) -> tuple[Learner, Metrics]:
    steps, count, _ = advantage.shape
    groups, credit = math.gcd(count, steps * count // hyper.minibatches, _GROUPS), _credited(hyper, advantage)

    def deal(leaf: Array, chosen: Array) -> Array:
        by_group = leaf.reshape(steps, groups, -1, *leaf.shape[2:])
        dealt = jax.vmap(lambda group, rows: group[rows % steps, rows // steps], (1, 0))(by_group, chosen)
        return hyper.sharding.split(dealt.reshape(-1, *leaf.shape[2:]))

    def gradients(common: tuple[Learner, Hyperparameters], batch: tuple) -> tuple[tuple, None]:
        learner, hyper = common

        def loss(trainable: tuple) -> tuple[Array, Metrics]:
            terms, drift = _losses(learner.trained(trainable), hyper, *batch)
            return total(terms.values()), terms | drift

        with jax.default_matmul_precision("BF16_BF16_F32" if hyper.precision == "bfloat16" else "highest"):
            return jax.grad(loss, has_aux=True)(learner.trainable), None

    def update(learner: Learner, chosen: Array) -> tuple[Learner, Metrics]:
        batch = jax.tree.map(lambda leaf: deal(leaf, chosen), (samples, advantage, credit))
        (gradient, terms), _ = hyper.sharding.map(gradients, (learner, hyper), batch)
        params, log_std, critic = learner.symmetry.of_trainable(gradient)
        gradient, rate = (params, log_std * (hyper.noise == 0), critic), hyper.learning_rate * learner.adaptation
        trainable, optimiser = descend(OPTIMISERS[learner.method], gradient, learner.optimiser, learner.trainable, rate)
        return learner.trained(trainable).replace(optimiser=optimiser), terms

    orders = jnp.argsort(hyper.sharding.split(jax.random.bits(key, (hyper.epochs, groups, steps * count // groups)), 1))
    orders = orders.reshape(hyper.epochs, groups, hyper.minibatches, -1).swapaxes(1, 2)
    learner, terms = jax.lax.scan(update, learner, orders.reshape(-1, *orders.shape[2:]))
    return learner, jax.tree.map(jnp.mean, terms)


def summarise(results: StepResult) -> Metrics:
    terms = {f"reward/{name}": value.mean() for name, value in results.terms.items()}
    return terms | {"reward/total": results.reward.mean(), "falls": results.fell.mean()}


def with_noise(learner: Learner, noise: float | AnyArray) -> Learner:
    """The trunk's motors are so strong that they get less."""
    shares = jnp.where(learner.symmetry.body.limbs.any(axis=0), 1, _TRUNK_NOISE)
    log_std = jnp.where(noise > 0, jnp.log(noise * shares), learner.policy.log_std)
    return learner.replace(policy=learner.policy.replace(log_std=log_std))


def _adapted(learner: Learner, hyper: Hyperparameters, kl: Array) -> Learner:
    direction = 1.0 * (kl < hyper.target_kl / _KL_BAND) - (kl > hyper.target_kl * _KL_BAND)
    adaptation = learner.adaptation * _KL_STEP ** (direction * (hyper.target_kl > 0))
    return learner.replace(adaptation=jnp.clip(adaptation, *_ADAPTATIONS))


def iterate(
    env: Env, hyper: Hyperparameters, learner: Learner, episodes: Episode, key: PRNGKeyArray
) -> tuple[Learner, Episode, Metrics]:
    (act_key, shuffle_key), learner = jax.random.split(key), with_noise(learner, hyper.noise)
    episodes, (samples, results) = collect(env, hyper, learner, hyper.sharding.split(episodes), act_key)
    normaliser, seen = learner.policy.normaliser, jax.vmap(env.observe)(episodes)
    last = jax.vmap(lambda episode, row: learner.value(*_critic_input(hyper, episode, normaliser(row))))(episodes, seen)
    values, ends = jnp.concatenate([samples.value, last[None]]), (results.fell, results.timed_out)
    of_part = jax.vmap(
        lambda rewards, values: advantages(rewards, values, *ends, hyper.discount, hyper.gae_lambda), -1, -1
    )
    # An episode's first step has no last reward, so no fair baseline.
    advantage = of_part(results.parts, values) * samples.persisting.any(axis=(-1, -2))[..., None]
    rate = hyper.learning_rate * learner.adaptation
    learner, losses = improve(learner, hyper, samples, advantage, shuffle_key)
    policy = learner.policy.replace(normaliser=normaliser.updated(learner.symmetry.with_images(seen), hyper.recall))
    explained = 1 - advantage.sum(axis=-1).var() / ((samples.value + advantage).sum(axis=-1).var() + 1e-8)
    metrics = {"spread": jnp.exp(policy.log_std).mean(), "explained_variance": explained, "learning_rate": rate}
    return (
        _adapted(learner.replace(policy=policy), hyper, losses["kl"]),
        episodes,
        summarise(results) | losses | metrics,
    )
