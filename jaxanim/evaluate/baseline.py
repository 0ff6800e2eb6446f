"""The paper's "3D simulation" baseline: lift the 2D paths to 3D, track them in the simulator, and project.

It is given more than the policy is: the true bone lengths, camera and start angles, the exact dynamics, and the
simulator's joint angles and velocities at every step.
"""

from functools import partial

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, flat
from jaxanim.data.simulate import reproduce
from jaxanim.motion import fit, posture
from jaxanim.motion.body import Body
from jaxanim.motion.figure import Figure, film
from jaxanim.motion.kinematics import keypoints, keypoints_of_motion

# The prior and inertia are tuned on the validation split, for the least wrist error.
WRIST_ERROR = 0.005
TRUST = 0.7
INERTIA = 3.0


@partial(jax.jit, static_argnums=0)
def _lift_paths(body: Body, figure: Figure, angles: AnyArray, paths: AnyArray) -> Float[Array, "trial frame dof"]:
    def lift_path(figure: Figure, start: AnyArray, path: AnyArray) -> Array:
        def misfit(angles: Array, targets: AnyArray) -> Array:
            points = keypoints(body, figure.scales, angles)
            gaps = figure.camera.project(points)[body.effector_index] - targets
            return flat(gaps / WRIST_ERROR, posture.intrusion(body, points) / fit.RANGE_TOLERANCE)

        return fit.follow(body, misfit, start, path, TRUST, INERTIA)

    return jax.vmap(lift_path)(figure, angles, paths)


def simulate_3d(
    body: Body,
    figure: Figure,
    angles: Float[np.ndarray, "trial dof"],
    paths: Float[np.ndarray, "trial frame effector 2"],
) -> Float[np.ndarray, "trial frame joint 2"]:
    motions = np.array(_lift_paths(body, figure, angles, paths))
    motions[:, 0] = angles
    reached, _, _ = reproduce(body, np.asarray(figure.scales), motions)
    return np.asarray(film(figure.camera, keypoints_of_motion(body, figure.scales, reached)))
