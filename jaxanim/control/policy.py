"""The policy: 2D keypoints and a goal in, joint torques out."""

from pathlib import Path
from typing import Any, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, flat, total
from jaxanim.control.character import MEMORY_SIZE, Character, Portrait
from jaxanim.control.goal import Goal
from jaxanim.control.observation import POSTURE_FEATURES, observe
from jaxanim.errors import InputError
from jaxanim.formats.checkpoint import open_checkpoint
from jaxanim.motion.body import Body, body_called
from jaxanim.motion.learned import Learned

_READ_THE_OBSERVATION = ("Dense_0", "Dense_2", "Dense_4")
"""The layers whose last inputs are the observation and the memory."""


class Normaliser(struct.PyTreeNode):
    """Running moments of the observations."""

    count: Float[AnyArray, ""]
    mean: Float[AnyArray, "observation"]
    variance: Float[AnyArray, "observation"]

    @classmethod
    def empty(cls, size: int) -> "Normaliser":
        return cls(jnp.zeros(()), jnp.zeros(size), jnp.ones(size))

    def updated(self, observations: Float[Array, "sample observation"], batches: float | AnyArray) -> "Normaliser":
        """It recalls about so many `batches`: errors shrink as a policy learns, and must be seen at their new scale."""
        count = jnp.minimum(self.count + len(observations), batches * len(observations))
        share, shift = len(observations) / count, observations.mean(0) - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * observations.var(0)
        return Normaliser(count, self.mean + share * shift, variance)

    def __call__(self, observation: Float[AnyArray, "observation"]) -> Float[Array, "observation"]:
        return (jax.lax.rsqrt(self.variance + 1e-3) * (observation - self.mean)).clip(-10, 10)


class _Heads(nn.Module):
    """One dense layer, applied in blocks: PPO's loss then skips the memory, and the gradient of the observation."""

    actions: int

    @nn.compact
    def __call__(self, *features: Float[Array, "_"]) -> list[Array]:
        outputs, ends = self.actions + 2 * MEMORY_SIZE, np.cumsum([len(feature) for feature in features])
        kernel = self.param("kernel", nn.initializers.normal(0.003), (ends[-1], outputs))
        bias, kernels = self.param("bias", nn.initializers.zeros, (outputs,)), jnp.split(kernel, ends[:-1])
        return [
            bias[part] + total(feature @ weights[:, part] for feature, weights in zip(features, kernels, strict=True))
            for part in np.s_[: self.actions, self.actions :]
        ]


class PolicyNetwork(nn.Module):
    """A gated MLP: a good controller multiplies errors by gains that depend on the pose."""

    actions: int
    width: int

    @nn.compact
    def __call__(
        self, observation: Float[Array, "observation"], memory: Float[AnyArray, "memory"]
    ) -> tuple[Float[Array, "dof"], Float[Array, "memory"]]:
        given = flat(observation, 2 * memory)
        hidden = nn.silu(nn.Dense(self.width)(given))
        gain, signal = jnp.split(nn.Dense(self.width)(hidden), [self.width // 2])
        gated = gain * nn.Dense(self.width // 2)(given)
        hidden = nn.silu(nn.Dense(self.width)(flat(nn.silu(signal), 0.5 * gated)))
        action, gates = _Heads(self.actions, name="Dense_4")(hidden, gated, 0.3 * given)
        written, openness = jnp.split(gates, 2)
        return action, nn.sigmoid(openness - 1) * (nn.tanh(written) - memory) + memory


class Policy(struct.PyTreeNode):
    network: PolicyNetwork = struct.field(pytree_node=False)
    params: dict[str, Any]
    log_std: Float[AnyArray, "dof"]
    """Of the Gaussian that PPO explores with."""
    normaliser: Normaliser
    residual: Float[AnyArray, ""]
    """The share of the running mean of its actions that is added to the network's."""
    holds: bool = struct.field(pytree_node=False, default=False)
    """Whether it was trained with a `Tension`. For any other, the grip never closes."""

    @classmethod
    def from_weights(cls, label: dict[str, Any], weights: dict[str, Any]) -> "Policy":
        network = PolicyNetwork(len(weights["log_spread"]), label["config"]["width"])
        residual = weights.get("residual", np.zeros((), np.float32))
        normaliser, holds = Normaliser(**weights["normaliser"]), label["config"].get("posture", False)
        return cls(network, weights["params"], weights["log_spread"], normaliser, residual, holds)

    def __call__(
        self, body: Body, portrait: Portrait, character: Character, goal: Goal
    ) -> tuple[Float[Array, "dof"], Float[Array, "memory"]]:
        """The mean action, and the memory for the next step."""
        seen = self.normaliser(observe(body, portrait, character, goal))
        action, memory = self.decide(seen, character.policy_memory)
        return action + self.residual * character.mean_action, memory

    def decide(self, normalised: Float[Array, "observation"], memory: Float[AnyArray, "memory"]) -> tuple[Array, Array]:
        return cast(tuple, self.network.apply({"params": self.params}, normalised, memory))

    def widened(self, body: Body) -> "Policy":
        """One that was trained without posture goals sees them, and gives them no weight."""
        added, (count, mean, variance) = POSTURE_FEATURES * len(body.posture_index), vars(self.normaliser).values()
        params = self.params | {
            name: self.params[name] | {"kernel": np.insert(self.params[name]["kernel"], [-MEMORY_SIZE] * added, 0, 0)}
            for name in _READ_THE_OBSERVATION
        }
        normaliser = Normaliser(count, np.pad(mean, (0, added)), np.pad(variance, (0, added), constant_values=1))
        return self.replace(params=params, normaliser=normaliser)

    def weights(self) -> dict[str, Any]:
        normaliser = dict(vars(self.normaliser))
        return {"params": self.params, "log_spread": self.log_std, "normaliser": normaliser, "residual": self.residual}


def load_controller(
    path: Path | str | None = None, dynamics: Path | str | None = None, body: str | None = None
) -> tuple[Policy, Learned]:
    """A policy with the dynamics model that it was trained in, which its checkpoint carries.

    `dynamics` must be that same model, unless the policy was trained on the simulator; it then defaults to the
    shipped one.
    """
    checkpoint = open_checkpoint("policy", path, body and body_called(body).name)
    weights, label = checkpoint.arrays(), checkpoint.label
    policy = Policy.from_weights(label, weights)
    if not label["config"].get("posture"):
        policy = policy.widened(Body.from_description(label["skeleton"]))
    if label["dynamics"]:
        if dynamics and open_checkpoint("dynamics", dynamics).label["fingerprint"] != label["dynamics"]["fingerprint"]:
            raise InputError(
                f"The policy was not trained in the model in {dynamics}. Leave out --dynamics to use its own."
            )
        return policy, Learned.from_weights(label["dynamics"], weights["dynamics"])
    model = Learned.load(dynamics, label["skeleton"]["name"])
    if model.body.describe() != label["skeleton"]:
        raise InputError("The policy and the dynamics model have different bodies. Name a matching --dynamics.")
    return policy, model
