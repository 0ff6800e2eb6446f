"""How real 2D keypoints differ from the projected joints, as a function of the pose.

Recordings give real keypoints only for their own frames. This carries them over to every simulated episode, and so
to the dynamics model.
"""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, singles
from jaxanim.motion.learned import LARGEST_OFFSET

_FEATURES = 192
_RIDGE = 1e-3


class Bias(struct.PyTreeNode):
    """A ridge regression on fixed random features of the projected pose."""

    directions: Float[AnyArray, "coordinate feature"]
    shifts: Float[AnyArray, "feature"]
    weights: Float[AnyArray, "feature coordinate"]

    @classmethod
    def fit(cls, sightings: Float[np.ndarray, "sample 2 joint 2"]) -> "Bias":
        rng = np.random.default_rng(0)
        ideal, real = sightings[:: len(sightings) // 200_000 + 1].reshape(-1, 2, sightings[0, 0].size).swapaxes(0, 1)
        directions = rng.normal(0, 0.3, (ideal.shape[1], _FEATURES))
        shifts = rng.normal(0, 0.7, _FEATURES) - ideal.mean(axis=0) @ directions
        features = np.tanh(ideal @ directions + shifts)
        gaps = (real - ideal).clip(-2 * LARGEST_OFFSET, 2 * LARGEST_OFFSET)  # a detector's blunders are no bias
        normal = features.T @ features + _RIDGE * len(ideal) * np.eye(_FEATURES)
        return cls(singles(directions), singles(shifts), singles(np.linalg.solve(normal, features.T @ gaps)))

    def __call__(self, pose: Float[AnyArray, "*batch joint 2"]) -> Float[Array, "*batch joint 2"]:
        features = jnp.tanh(pose.reshape(-1, len(self.directions)) @ self.directions + self.shifts[None])
        return jnp.clip(features @ self.weights, -LARGEST_OFFSET, LARGEST_OFFSET).reshape(pose.shape) + pose


def as_detected(bias: Bias | None, pose: Float[AnyArray, "*batch joint 2"]) -> Float[np.ndarray, "*batch joint 2"]:
    return np.asarray(pose if bias is None else bias(pose))
