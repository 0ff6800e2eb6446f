"""Fine-tuning a policy by the reward's gradient through the learned model, over short horizons."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxanim.arrays import length, total
from jaxanim.control.character import ACTION_SCALE, Character
from jaxanim.control.goal import WINDOW
from jaxanim.control.policy import Policy
from jaxanim.envs.env import Env, Episode, StepResult
from jaxanim.envs.tracks import TRACK_STEPS
from jaxanim.motion.body import CONTROL_HZ
from jaxanim.runtime.sharding import AXIS, Sharding
from jaxanim.train.optimise import MUON, descend
from jaxanim.train.policy.learner import Learner, depth_error, unseen_pose
from jaxanim.train.policy.ppo import summarise
from jaxanim.train.run import Metrics

_OUTLIER = 4.0
_DEPTH_WEIGHT = 0.23
"""Over the weight of the task."""
_CALM_STEPS, _RECOVERY_SECONDS, _LEAST_SPEED = 10, 1.0, 2e-4
"""The body should be still once its targets have been for so long, and so long after a push."""
_LEVER = 0.4
"""Torso lengths that a radian counts for. The twist of a straight limb moves no keypoint."""
_RESTING_SPEED, _HASTE = 0.25, 7
"""While no hinge turns faster than so many radians a second, a hold ends so many steps sooner with each step."""


class Hyperparameters(struct.PyTreeNode):
    updates: int = struct.field(pytree_node=False)
    horizon: int = struct.field(pytree_node=False)
    sharding: Sharding = struct.field(pytree_node=False)
    learning_rate: float
    damping: float
    noise: float
    rest: float
    ease: float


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


def with_holds(rng: np.random.Generator, env: Env, steps: int) -> Env:
    """Episodes whose targets have come to rest go on for about so many more steps, if the body does not."""
    last = np.asarray(env.tracks.targets)[:, -_CALM_STEPS:]
    holds = rng.uniform(0, 2 * steps, len(last)) * (np.ptp(last, axis=1).max(axis=(1, 2)) < _LEAST_SPEED)
    return env.replace(tracks=env.tracks.replace(steps=env.tracks.steps + holds.astype(np.int32)))


def _hastened(episode: Episode) -> Episode:
    """Most holds are quiet, and teach little. This leaves the time to the few that are not."""
    rests = (jnp.abs(episode.character.state.memory.velocity).max() < _RESTING_SPEED) & (episode.step > TRACK_STEPS)
    return episode.replace(deadline=episode.deadline - _HASTE * rests)


def _is_recovering(env: Env, episode: Episode) -> Bool[Array, ""]:
    since = episode.step / CONTROL_HZ - env.tracks.push_time[episode.track]
    return env.tracks.push[episode.track].any() & (since > -1 / CONTROL_HZ) & (since < _RECOVERY_SECONDS)


def _unrest(env: Env, before: Episode, after: Episode) -> Float[Array, ""]:
    """The speed of the keypoints in 3D and of the hinges, while nothing asks them to move."""
    tracks, track = env.tracks, before.track
    frames = jnp.clip(after.step + np.array([-_CALM_STEPS, -_CALM_STEPS // 2, 0, WINDOW[-1]]), 0, TRACK_STEPS)
    asked = tracks.targets[track, frames] * tracks.active[track][None, :, None], tracks.reference[track, frames]
    calm = (jnp.maximum(*(jnp.abs(rows - rows[:1]).max() for rows in asked)) < _LEAST_SPEED) & ~_is_recovering(
        env, before
    )
    moves = after.character.state.memory.points - before.character.state.memory.points
    turns = _LEVER * (after.character.state.memory.angles - before.character.state.memory.angles)
    speed = length(moves, _LEAST_SPEED).mean() + length(turns[:, None], _LEAST_SPEED).mean()
    return calm * (after.step > _CALM_STEPS) * speed


def _stiffness(env: Env, episode: Episode, action: Float[Array, "dof"]) -> Float[Array, ""]:
    """How hard idle arms are corrected, beyond what has been holding them."""
    idle = ~env.tracks.active[episode.track] @ env.dynamics.body.limbs
    return jnp.sum(idle * (ACTION_SCALE * (action - episode.character.mean_action)) ** 2)


def _gradients(
    common: tuple[Env, Hyperparameters, Policy], batch: tuple[Episode, Array, Array]
) -> tuple[tuple, Episode]:
    """Of one device's episodes, given each one's noise and fresh tracks through time; and those episodes after it."""
    (env, hyper, policy), (episodes, *randomness) = common, batch

    def act(policy: Policy, episode: Episode, noise: Array, track: Array) -> tuple[Episode, StepResult]:
        action, memory = policy(*env.senses(episode))
        after, result = env.step(episode.with_policy_memory(memory), action + hyper.noise * noise)
        notes, unrest = depth_error(memory, unseen_pose(env, episode)), _unrest(env, episode, after)
        stiffness = _stiffness(env, episode, action)
        costs = _DEPTH_WEIGHT * env.weights.get("task", 0) * notes + hyper.rest * unrest + hyper.ease * stiffness
        terms = result.terms | {"notes": -notes, "rest": -unrest, "ease": -stiffness}
        return env.restarted(_hastened(after), result, track), result.replace(reward=result.reward - costs, terms=terms)

    def loss(params: optax.Params) -> tuple[Array, tuple[Episode, StepResult]]:
        def step(episodes: Episode, drawn: list[Array]) -> tuple[Episode, StepResult]:
            episodes = episodes.replace(character=_damped(episodes.character, hyper.damping))
            return jax.vmap(partial(act, policy.replace(params=params)))(episodes, *drawn)

        after, results = jax.lax.scan(step, episodes, [draws.swapaxes(0, 1) for draws in randomness])
        return -results.reward.mean(), (after, results)

    gradient, (after, results) = jax.grad(loss, has_aux=True)(policy.params)
    return (gradient, summarise(results)), after


def iterate(
    env: Env, hyper: Hyperparameters, learner: Learner, optimiser: optax.OptState, episodes: Episode, key: PRNGKeyArray
) -> tuple[Policy, optax.OptState, Episode, Metrics]:
    env, policy = env.replace(overreach=None), learner.policy

    def update(carry: tuple, key: PRNGKeyArray) -> tuple[tuple, Metrics]:
        params, optimiser, episodes = carry
        noise_key, track_key = jax.random.split(key)
        shape = (hyper.horizon, len(episodes.track))
        randomness = jax.random.normal(noise_key, (*shape, len(policy.log_std))), env.draw(track_key, *shape)
        batch = episodes, *(draws.swapaxes(0, 1) for draws in randomness)
        (gradient, metrics), episodes = hyper.sharding.map(
            _gradients, (env, hyper, policy.replace(params=params)), batch
        )
        params, optimiser = descend(MUON, learner.symmetry.of_policy(gradient), optimiser, params, hyper.learning_rate)
        return (params, optimiser, episodes), metrics | {"gradient": optax.tree.norm(gradient)}

    carry = (policy.params, optimiser, hyper.sharding.split(episodes))
    (params, optimiser, episodes), metrics = jax.lax.scan(update, carry, jax.random.split(key, hyper.updates))
    return policy.replace(params=params), optimiser, episodes, jax.tree.map(jnp.mean, metrics)
