"""The learned dynamics: a 2D state and 3D torques in, the next 2D state out."""

from pathlib import Path
from typing import Any, cast

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, flat, sincos
from jaxanim.config import DynamicsConfig
from jaxanim.formats.checkpoint import open_checkpoint
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.figure import Figure, Memory, State, at_rest
from jaxanim.motion.kinematics import keypoints

TOP_SPEED = 50.0
"""rad/s. With this bound, and angles that enter only bounded functions, no push can make the model diverge."""
LARGEST_OFFSET = 0.1
"""How far a learned 2D keypoint may lie from the projected one, in torso lengths."""
_ZERO = nn.initializers.zeros


class TypicalSizes(struct.PyTreeNode):
    """Typical sizes in the training data."""

    velocity: Float[AnyArray, "dof"]
    acceleration: Float[AnyArray, "dof"]
    """The change of velocity in one step."""
    torque: Float[AnyArray, "dof"]
    change: Float[AnyArray, ""]


class AngleModel(nn.Module):
    """A recurrent cell whose memory is joint angles and their velocities.

    The memory carries the depth that a 2D state lacks. Keypoints are decoded from it through the person's own
    bones, so limbs cannot stretch.
    """

    body: Body
    width: int
    offset_width: int

    def setup(self) -> None:
        self.summary = nn.Dense(4)
        self.first, self.second = nn.Dense(self.width), nn.Dense(self.width)
        self.resistance = nn.Dense(self.body.dof, kernel_init=_ZERO)
        self.modes, self.mobility = nn.Dense(self.width // 2), nn.Dense(self.width // 2)
        self.response = nn.Dense(2 * self.body.dof, kernel_init=_ZERO)
        self.offset_features = nn.Dense(self.offset_width)
        self.offset = nn.Dense(2 * len(self.body.joints), kernel_init=_ZERO)

    def decode(self, figure: Figure, angles: Float[AnyArray, "dof"]) -> tuple[Array, Array]:
        points = keypoints(self.body, figure.scales, angles)
        projected = figure.camera.project(points)
        offset = self.offset(nn.tanh(self.offset_features(flat(projected))))
        return points, projected + LARGEST_OFFSET * nn.tanh(0.1 * offset).reshape(-1, 2)

    def start(self, figure: Figure, angles: Float[AnyArray, "dof"]) -> State:
        points, pose = self.decode(figure, angles)
        return State(pose, jnp.zeros_like(pose), Memory(angles, jnp.zeros_like(angles), points))

    def __call__(self, sizes: TypicalSizes, figure: Figure, state: State, torque: Float[AnyArray, "dof"]) -> State:
        angles, velocity = state.memory.angles, state.memory.velocity
        sine, cosine = sincos(angles)
        spread = self.body.of_hinges("usual")[:, 1]
        limbs = np.flatnonzero(self.body.limbs.any(0))
        pace, bends = velocity / sizes.velocity, sine / np.minimum(2 * spread, 0.7)
        seen = 0.2 * self.summary(flat(state.pose, state.change / sizes.change))
        build = 4 * (figure.scales[self.body.of_bones("variation") > 0] - 1)
        hidden = nn.silu(self.first(flat(seen, bends, 2 * cosine[limbs] - 1, 0.5 * pace, build)))
        hidden = nn.silu(self.second(hidden))
        # As in mechanics, the body answers linearly to the torque left over after gravity, tone and inertia.
        spring = self.body.of_hinges("stiffness") * jnp.clip(angles, -2 * np.pi, 2 * np.pi)
        spare = (torque - spring) / sizes.torque + self.resistance(flat(hidden, bends, pace))
        response = self.response(flat(self.modes(spare) * self.mobility(hidden), spare, pace))
        by_end, on_average = response.reshape(2, -1)
        travel = jnp.clip(velocity + sizes.acceleration * on_average, -TOP_SPEED, TOP_SPEED) / CONTROL_HZ
        velocity = jnp.clip(velocity + sizes.acceleration * by_end, -TOP_SPEED, TOP_SPEED)
        points, pose = self.decode(figure, angles + travel)
        return State(pose, pose - state.pose, Memory(angles + travel, velocity, points))


class PlainModel(nn.Module):
    """The ablation: an LSTM over 2D keypoints, which knows nothing of bones or depth."""

    body: Body
    width: int

    def start(self, figure: Figure, angles: Float[AnyArray, "dof"]) -> State:
        state = at_rest(self.body, figure, angles)
        return state.replace(memory=state.memory.replace(hidden=jnp.zeros((2, self.width))))

    @nn.compact
    def __call__(self, sizes: TypicalSizes, figure: Figure, state: State, torque: Float[AnyArray, "dof"]) -> State:
        assert state.memory.hidden is not None
        given = flat(2 * state.pose, state.change / sizes.change, torque / sizes.torque, figure.camera.yaw)
        features = nn.silu(nn.Dense(self.width)(given))
        cell, output = nn.OptimizedLSTMCell(self.width)((state.memory.hidden[0], state.memory.hidden[1]), features)
        features = nn.silu(nn.Dense(self.width)(flat(output, features)))
        kick = sizes.change * nn.Dense(state.pose.size, kernel_init=_ZERO)(features).reshape(-1, 2)
        pose = jnp.clip(state.pose + 0.5 * state.change + kick, -4, 4)
        return State(pose, pose - state.pose, state.memory.replace(hidden=jnp.stack(cell)))


class Learned(struct.PyTreeNode):
    """A network with its weights, as `Dynamics`."""

    network: AngleModel | PlainModel = struct.field(pytree_node=False)
    params: dict[str, Any]
    normaliser: TypicalSizes

    @staticmethod
    def network_for(body: Body, config: DynamicsConfig) -> AngleModel | PlainModel:
        plain = config.memory == "plain"
        return PlainModel(body, config.width) if plain else AngleModel(body, config.width, config.offset_width)

    @classmethod
    def load(cls, path: Path | str | None = None, body: str | None = None) -> "Learned":
        checkpoint = open_checkpoint("dynamics", path, body)
        return cls.from_weights(checkpoint.label, checkpoint.arrays())

    @classmethod
    def from_weights(cls, label: dict[str, Any], weights: dict[str, Any]) -> "Learned":
        network = cls.network_for(Body.from_description(label["skeleton"]), DynamicsConfig(**label["config"]))
        return cls(network, weights["params"], TypicalSizes(**weights["normaliser"]))

    def label(self) -> dict[str, Any]:
        """What `from_weights` needs beside the weights."""
        network = self.network
        kind = {"offset_width": network.offset_width} if isinstance(network, AngleModel) else {"memory": "plain"}
        return {"skeleton": self.body.describe(), "config": {"width": network.width} | kind}

    def weights(self) -> dict[str, Any]:
        return {"params": self.params, "normaliser": dict(vars(self.normaliser))}

    @property
    def body(self) -> Body:
        return self.network.body

    def start(self, figure: Figure, angles: Float[AnyArray, "dof"]) -> State:
        return cast(State, self.network.apply({"params": self.params}, figure, angles, method="start"))

    def step(self, figure: Figure, state: State, torque: Float[AnyArray, "dof"]) -> State:
        return cast(State, self.network.apply({"params": self.params}, self.normaliser, figure, state, torque))
