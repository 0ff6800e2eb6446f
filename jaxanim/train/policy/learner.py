"""What PPO trains: the policy, a critic, and their optimiser."""

from typing import Any, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from jaxanim.arrays import AnyArray, flat, length, take, total
from jaxanim.control.character import MEMORY_SIZE
from jaxanim.control.policy import Normaliser, Policy, PolicyNetwork
from jaxanim.envs.env import Env, Episode
from jaxanim.motion.body import Body
from jaxanim.train.optimise import OPTIMISERS
from jaxanim.train.policy import mirror

_LARGEST_ANGLE, _LARGEST_SPEED, _DEPTH_SCALE, _ANGLE_SCALE = 4.0, 15.0, 1.4, 3.0
_ERROR_SCALE = 0.1


class Critic(nn.Module):
    """For each limb's reward, and the trunk's. It starts from the guess that the last one goes on, and learns the rest.

    The terms tell it what the observation hides, such as the reference pose. Advantages then measure how an
    action changed the errors, not how large they happened to be.
    """

    width: int

    @nn.compact
    def __call__(self, seen: Float[Array, "feature"], persisting: Float[Array, "term part"]) -> Float[Array, "part"]:
        hidden = nn.silu(nn.Dense(self.width)(seen))
        hidden = nn.silu(nn.Dense(self.width)(hidden))
        shares = self.param("shares", nn.initializers.ones, (len(persisting),))
        return total(shares[:, None] * persisting) + nn.Dense(persisting.shape[1], kernel_init=nn.initializers.zeros)(
            hidden
        )


def hidden_state(episode: Episode) -> Float[Array, "feature"]:
    """The joints' angles and speeds, which only the critic sees."""
    memory = episode.character.state.memory
    return flat(
        memory.angles.clip(-_LARGEST_ANGLE, _LARGEST_ANGLE), memory.velocity.clip(-_LARGEST_SPEED, _LARGEST_SPEED) / 2
    )


def unseen_pose(env: Env, episode: Episode) -> Float[Array, "known"]:
    """Each bone's depth, then the arms' angles, left and right in turn."""
    depth = take(env.tracks.figure.camera, episode.track).view(episode.character.state.memory.points)[:, 2]
    body = env.dynamics.body
    arms = np.flatnonzero(body.limbs[:2].any(axis=0)).reshape(2, -1).T.ravel()
    angles = jnp.tanh(
        (episode.character.state.memory.angles - body.of_hinges("span").mean(axis=1))[arms] / _ANGLE_SCALE
    )
    return jax.lax.stop_gradient(flat(_DEPTH_SCALE * (depth[1:] - depth[body.parents]), angles))


def depth_error(memory: Float[Array, "memory"], depths: Float[Array, "known"]) -> Float[Array, ""]:
    """How far the first values of the policy's memory are from `unseen_pose`. Reward teaches that slower."""
    return length((memory[: len(depths)] - depths)[:, None], floor=0.02).sum() * _ERROR_SCALE


class Symmetry(struct.PyTreeNode):
    """Whether left and right share weights, and what is needed to know which those are."""

    body: Body = struct.field(pytree_node=False)
    posture: bool = struct.field(pytree_node=False)
    tied: bool = struct.field(pytree_node=False)

    def of_policy(self, params: dict[str, Any]) -> dict[str, Any]:
        return mirror.tied_policy(self.body, self.posture, params) if self.tied else params

    def of_trainable(self, trainable: tuple) -> tuple:
        params, log_std, critic = trainable
        if not self.tied:
            return trainable
        log_std = (log_std + log_std[mirror.of_hinges(self.body).order]) / 2
        return self.of_policy(params), log_std, mirror.tied_critic(self.body, self.posture, critic)

    def with_images(self, seen: Float[Array, "sample observation"]) -> Float[Array, "_ observation"]:
        return jnp.vstack([seen, mirror.of_observations(self.body, self.posture)(seen)]) if self.tied else seen


class Learner(struct.PyTreeNode):
    policy: Policy
    critic: dict[str, Any]
    optimiser: optax.OptState
    adaptation: Float[AnyArray, ""]
    """What a target KL has multiplied the learning rate by."""
    symmetry: Symmetry
    method: str = struct.field(pytree_node=False)

    @classmethod
    def create(cls, key: PRNGKeyArray, env: Env, width: int, method: str, tied: bool) -> "Learner":
        (actor_key, critic_key), episode, body = jax.random.split(key), env.reset(jnp.int32(0)), env.dynamics.body
        actor, blank = PolicyNetwork(body.dof, width), jnp.zeros(jax.eval_shape(env.observe, episode).shape)
        params = actor.init(actor_key, blank, jnp.zeros(MEMORY_SIZE))["params"]
        critic = Critic(width).init(critic_key, flat(blank, hidden_state(episode)), episode.earned)["params"]
        symmetry = Symmetry(body, env.tracks.posture is not None, tied)
        # Averaging two independent weights halves their variance.
        scaled = jax.tree.map(
            lambda leaf: leaf * (1 + tied * (leaf.ndim == 2)) ** 0.5, (params, jnp.zeros(body.dof), critic)
        )
        params, log_std, critic = trainable = symmetry.of_trainable(scaled)
        policy = Policy(actor, params, log_std, Normaliser.empty(blank.size), jnp.zeros(()), symmetry.posture)
        return cls(policy, critic, OPTIMISERS[method].init(trainable), jnp.ones(()), symmetry, method)

    @property
    def trainable(self) -> tuple:
        return self.policy.params, self.policy.log_std, self.critic

    def trained(self, trainable: tuple) -> "Learner":
        params, log_std, critic = trainable
        return self.replace(policy=self.policy.replace(params=params, log_std=log_std), critic=critic)

    def value(self, seen: Float[Array, "feature"], persisting: Float[Array, "term part"]) -> Float[Array, "part"]:
        return cast(Array, Critic(self.policy.network.width).apply({"params": self.critic}, seen, persisting))
