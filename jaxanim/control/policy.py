"""The policy: 2D keypoints and a goal in, joint torques out."""

from pathlib import Path
from typing import Any, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, flat, length, total
from jaxanim.control.acting import Acting
from jaxanim.control.goal import NOW, WINDOW, Goal, visible_targets
from jaxanim.errors import InputError
from jaxanim.formats.checkpoint import open_checkpoint
from jaxanim.motion.body import Body, body_called
from jaxanim.motion.figure import Figure, State, at_rest
from jaxanim.motion.kinematics import holding_torque
from jaxanim.motion.learned import Learned

ACTION_SCALE = 0.25
"""The share of a motor's strength that an action of 1 asks for."""
MEMORY_SIZE = 24
_MEAN_ACTION_RATE = 0.15
"""Per step. The running mean of its own actions tells the policy what it is holding up, and so how deep it is."""


class Portrait(struct.PyTreeNode):
    """What the policy knows of the person: all of it is estimated from the photo, and none changes."""

    figure: Figure
    pose: Float[AnyArray, "*batch joint 2"]
    depth: Float[AnyArray, "*batch joint"]
    action: Float[AnyArray, "*batch dof"]
    """What holds that pose."""

    @classmethod
    def of(cls, body: Body, figure: Figure, angles: Float[AnyArray, "dof"]) -> "Portrait":
        state = at_rest(body, figure, angles)
        action = holding_torque(body, figure.scales, angles) / (ACTION_SCALE * body.of_hinges("strength"))
        return cls(figure, state.pose, figure.camera.view(state.memory.points)[:, 2], action)


class Character(struct.PyTreeNode):
    """A body in motion, with what its policy recalls of the steps before."""

    state: State
    earlier_change: Float[AnyArray, "*batch joint 2"]
    action: Float[AnyArray, "*batch dof"]
    mean_action: Float[AnyArray, "*batch dof"]
    policy_memory: Float[AnyArray, "*batch memory"]
    """The policy's own recurrent state, in which it keeps track of the depth that it cannot see."""
    acting: Acting | None = None
    """The hands and the head, in a video. Physics does without them."""

    @classmethod
    def still(cls, state: State, portrait: Portrait) -> "Character":
        return cls(state, state.change, portrait.action, portrait.action, jnp.zeros(MEMORY_SIZE))

    def after(self, action: Float[AnyArray, "dof"], state: State) -> "Character":
        action = jnp.clip(action, -1 / ACTION_SCALE, 1 / ACTION_SCALE)
        return Character(
            state,
            self.state.change,
            action,
            self.mean_action + _MEAN_ACTION_RATE * (action - self.mean_action),
            self.policy_memory,
        )


def motor_torque(body: Body, action: Float[AnyArray, "dof"]) -> Float[Array, "dof"]:
    return jnp.clip(ACTION_SCALE * action, -1, 1) * body.of_hinges("strength")


def _soften(vectors: Float[AnyArray, "*batch 2"], knee: float) -> Float[Array, "*batch 2"]:
    """Keeps direction and small sizes, and levels off at 1 beyond `knee`, so fine control gets a fair scale."""
    return jnp.divide(vectors, length(vectors, floor=knee)[..., None])


def observe(body: Body, portrait: Portrait, character: Character, goal: Goal) -> Float[Array, "observation"]:
    """Everything that the policy sees. The dynamics' memory is not in it."""
    state, effectors, camera = character.state, body.effector_index, portrait.figure.camera

    def bones(points: AnyArray) -> AnyArray:
        return points[1:] - points[body.parents]

    targets = visible_targets(goal)
    targets = jnp.where(goal.active[None, :, None], targets, portrait.pose[None, effectors])
    gap = targets[NOW] - state.pose[effectors]
    others = WINDOW != 0
    drifts = (targets[others] - targets[NOW, None]) / WINDOW[others, None, None]
    limbs = body.limb_joints[:, 1:].ravel()
    return flat(
        bones(state.pose) / portrait.figure.scales[:, None],
        _soften(bones(state.change), 0.15),
        _soften((state.change - character.earlier_change)[limbs], 0.05),
        _soften((portrait.pose - state.pose)[1:], 0.15),
        bones(portrait.pose)[limbs - 1],
        state.pose[effectors],
        length(_soften(targets[NOW] - portrait.pose[effectors], 0.1)),
        bones(portrait.depth)[limbs - 1],
        character.action - character.mean_action,
        character.mean_action,
        portrait.action[~body.limbs.any(0)],
        _soften(gap, 0.6),
        _soften(gap - state.change[effectors], 0.08),
        _soften(drifts, 0.15),
        goal.active,
        goal.known,
        portrait.figure.scales[body.of_bones("variation") > 0],
        camera.yaw,
        camera.nearness,
    )


class Normaliser(struct.PyTreeNode):
    """Running moments of the observations."""

    count: Float[AnyArray, ""]
    mean: Float[AnyArray, "observation"]
    variance: Float[AnyArray, "observation"]

    @classmethod
    def empty(cls, size: int) -> "Normaliser":
        return cls(jnp.zeros(()), jnp.zeros(size), jnp.ones(size))

    def updated(self, observations: Float[Array, "sample observation"]) -> "Normaliser":
        count = self.count + len(observations)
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

    def __call__(
        self, observation: Float[AnyArray, "observation"], memory: Float[AnyArray, "memory"]
    ) -> tuple[Float[Array, "dof"], Float[Array, "memory"]]:
        """The mean action, and the memory for the next step."""
        return self.decide(self.normaliser(observation), memory)

    def decide(self, normalised: Float[Array, "observation"], memory: Float[AnyArray, "memory"]) -> tuple[Array, Array]:
        return cast(tuple, self.network.apply({"params": self.params}, normalised, memory))

    def weights(self) -> dict[str, Any]:
        return {
            "params": self.params,
            "log_spread": self.log_std,
            "normaliser": dict(vars(self.normaliser)),
        }


def load_controller(
    path: Path | str | None = None, dynamics: Path | str | None = None, body: str | None = None
) -> tuple[Policy, Learned]:
    """A policy with the dynamics model that it was trained in, which its checkpoint carries.

    `dynamics` must be that same model, unless the policy was trained on the simulator; it then defaults to the
    shipped one.
    """
    checkpoint = open_checkpoint("policy", path, body and body_called(body).name)
    weights, label = checkpoint.arrays(), checkpoint.label
    network = PolicyNetwork(len(weights["log_spread"]), label["config"]["width"])
    policy = Policy(network, weights["params"], weights["log_spread"], Normaliser(**weights["normaliser"]))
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
