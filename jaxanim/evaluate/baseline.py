"""The paper's "3D simulation" baseline: lift the 2D paths to 3D, track them in the simulator, and project.

It is given more than the policy is: the true bone lengths, camera and start angles, the exact dynamics, and the
simulator's joint angles and velocities at every step.
"""

from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, flat
from jaxanim.data.simulate import reproduce
from jaxanim.motion import fit, posture
from jaxanim.motion.body import Body
from jaxanim.motion.figure import Figure, film
from jaxanim.motion.kinematics import keypoints, keypoints_of_motion


class Weights(NamedTuple):
    wrist_error: float
    """The targets' standard error, in torso lengths."""
    trust: float
    """In the pose prior."""
    inertia: float
    """The cost of a radian's change between frames."""
    anchor: float
    """The cost of a radian from the start pose."""


BALANCED = Weights(0.005, 1.5, 5.0, 3.0)
"""Tuned on the validation split, for the least sum of wrist and elbow error."""
FOR_WRISTS = Weights(0.005, 0.7, 3.0, 1.0)
"""Tuned there for the least wrist error alone."""


@partial(jax.jit, static_argnums=(0, 1))
def _lift_paths(
    body: Body, weights: Weights, figure: Figure, angles: AnyArray, paths: AnyArray
) -> Float[Array, "trial frame dof"]:
    def lift_path(figure: Figure, start: AnyArray, path: AnyArray) -> Array:
        def misfit(angles: Array, targets: AnyArray) -> Array:
            points = keypoints(body, figure.scales, angles)
            gaps = figure.camera.project(points)[body.effector_index] - targets
            intrusion = posture.intrusion(body, points) / fit.RANGE_TOLERANCE
            return flat(gaps / weights.wrist_error, intrusion, weights.anchor * (angles - start))

        return fit.follow(body, misfit, start, path, weights.trust, weights.inertia)

    return jax.vmap(lift_path)(figure, angles, paths)


def simulate_3d(
    body: Body,
    figure: Figure,
    angles: Float[np.ndarray, "trial dof"],
    paths: Float[np.ndarray, "trial frame effector 2"],
    weights: Weights,
) -> Float[np.ndarray, "trial frame joint 2"]:
    motions = np.array(_lift_paths(body, weights, figure, angles, paths))
    motions[:, 0] = angles
    reached, _, _ = reproduce(body, np.asarray(figure.scales), motions)
    return np.asarray(film(figure.camera, keypoints_of_motion(body, figure.scales, reached)))
