"""One least-squares fitter for 2D and 3D targets. It lifts photos, retargets recordings and serves the baseline."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, flat, stack, take
from jaxanim.motion import posture
from jaxanim.motion.body import Body
from jaxanim.motion.figure import Camera, Figure
from jaxanim.motion.kinematics import keypoints

RANGE_TOLERANCE = 0.02
"""Radians beyond the human range, or torso lengths into the trunk, that cost as much as one standard error."""
PHOTO_NEARNESS = 1 / 8
"""A photo does not tell its distance, so it is taken to be from 4 m."""
DEPTH_ERROR = 0.15
"""Standard error of a detector's depth along one bone, in torso lengths."""
YAW_SPREAD = 0.35
SYMMETRY_SPREAD = 0.03
"""Left and right bones agree in length to about this share."""


def least_squares[Tree](residuals: Callable[[Tree], Array], guess: Tree, iterations: int) -> tuple[Tree, Array]:
    """Levenberg-Marquardt over any pytree. Returns the solution and its sum of squares."""
    start, unravel = ravel_pytree(guess)

    def linearise(values: Array) -> tuple[Array, Array]:
        return jax.jacfwd(lambda values: (residuals(unravel(values)),) * 2, has_aux=True)(values)

    def improve(iteration: Array, search: tuple[Array, ...]) -> tuple[Array, ...]:
        trial, damping, *best = search
        jacobian, errors = linearise(trial)
        normal = jnp.matmul(jacobian.T, jacobian, precision="highest")
        found = [jnp.sum(errors**2), trial, normal, jnp.sum(jacobian * errors[:, None], axis=0)]
        better = found[0] < best[0]
        best = [jnp.where(better, new, old) for new, old in zip(found, best, strict=True)]
        _, values, normal, slope = best
        damping *= jnp.where(better, 0.3, 6.0)
        step = jax.scipy.linalg.solve(normal + damping * jnp.eye(start.size), slope, assume_a="pos")
        return values - step, damping, *best

    search = (start, jnp.float32(300), jnp.float32(np.inf), start, jnp.eye(start.size), jnp.zeros_like(start))
    cost, values = jax.lax.fori_loop(0, iterations + 1, improve, search)[2:4]
    return unravel(values), cost


def best_of[Tree](residuals: Callable[[Tree], Array], guesses: Tree, iterations: int) -> Tree:
    """The best of several searches; every array in `guesses` has a leading axis over them."""
    solutions, costs = jax.vmap(partial(least_squares, residuals, iterations=iterations))(guesses)
    return take(solutions, jnp.argmin(costs))


def unnatural(body: Body, angles: Float[Array, "dof"], trust: float = 1.0) -> Float[Array, "residual"]:
    return flat(trust * posture.oddness(body, angles), posture.overreach(body, angles) / RANGE_TOLERANCE)


def varied_poses(body: Body) -> Float[np.ndarray, "guess dof"]:
    """Starts for a search: every pairing of low, level and high limbs, so that each can find its own basin."""
    usual, span = body.of_hinges("usual"), body.of_hinges("span")
    poses = np.tile(usual[:, 0], (9, 1))
    for number, limb in enumerate(body.limbs):
        first = limb.argmax()
        heights = np.interp([0.25, 0.5, 0.8], [0, 1], span[first])
        poses[:, first] = heights[np.arange(9) // 3 ** (number % 2) % 3]
    return poses


def follow[Tree](
    body: Body,
    misfit: Callable[[Array, Tree], Array],
    start: Float[AnyArray, "dof"],
    targets: Tree,
    trust: float,
    inertia: float,
) -> Float[Array, "time dof"]:
    """Angles that fit a sequence of targets, each frame starting from the last.

    `misfit(angles, target)` is in standard errors, `trust` weighs the pose prior, and `inertia` is the cost of a
    radian's change between frames.
    """

    def advance(last: Array, target: Tree) -> tuple[Array, Array]:
        def residuals(angles: Array) -> Array:
            return flat(misfit(angles, target), unnatural(body, angles, trust), inertia * (angles - last))

        angles, _ = least_squares(residuals, last, iterations=4)
        return angles, angles

    return jax.lax.scan(advance, jnp.asarray(start), targets)[1]


def swell(nearer: Float[AnyArray, "..."]) -> Float[Array, "..."]:
    """How much larger something looks once it has come this many torso lengths nearer."""
    return 1 + PHOTO_NEARNESS * jnp.clip(nearer, -1, 1.2)


class Sighting(struct.PyTreeNode):
    """What a detector reports, in units of roughly one torso length."""

    pose: Float[AnyArray, "*batch joint 2"]
    depth: Float[AnyArray, "*batch joint"]
    error: Float[AnyArray, "*batch joint"]
    """Standard error of each keypoint; infinite where it was not seen."""


class Lift(struct.PyTreeNode):
    """A body that explains a sighting: `origin + size * pose` lands on the sighted keypoints."""

    figure: Figure
    angles: Float[AnyArray, "*batch dof"]
    origin: Float[AnyArray, "*batch 2"]
    size: Float[AnyArray, "*batch"]


@partial(jax.jit, static_argnums=0)
def lift(body: Body, sighting: Sighting) -> Lift:
    """Joint angles, bone lengths and a camera from one picture's keypoints."""
    variation = body.of_bones("variation")
    seen = jnp.isfinite(sighting.error)
    has_depth = seen[1:] & seen[body.parents]

    def explain(angles: Array, build: Array, yaw: Array, origin: Array, size: Array) -> Lift:
        camera = Camera(yaw, jnp.zeros_like(yaw), jnp.full_like(yaw, PHOTO_NEARNESS))
        return Lift(Figure(jnp.exp(build * variation), camera), angles, origin, size)

    def residuals(unknowns: tuple[Array, ...]) -> Array:
        found = explain(*unknowns)
        angles, build, yaw, _, _ = unknowns
        points = keypoints(body, found.figure.scales, angles)
        pose = found.origin[None] + found.size * found.figure.camera.project(points)
        depth = found.figure.camera.view(points)[:, 2] - sighting.depth
        return flat(
            (pose - sighting.pose) / sighting.error[:, None],
            has_depth * (depth[1:] - depth[body.parents]) / DEPTH_ERROR,
            unnatural(body, angles),
            posture.intrusion(body, points) / RANGE_TOLERANCE,
            build,
            (build - build[body.mirror_bones]) * variation / SYMMETRY_SPREAD,
            yaw / YAW_SPREAD,
        )

    poses = varied_poses(body)
    rest = (jnp.zeros(len(body.bones)), jnp.zeros(()), jnp.asarray(sighting.pose[0]), jnp.ones(()))
    guesses = (jnp.asarray(poses), *(jnp.broadcast_to(part, (len(poses), *part.shape)) for part in rest))
    return explain(*best_of(residuals, guesses, iterations=30))


def lift_each(body: Body, sightings: Sighting) -> Lift:
    """A batch, one at a time: a single compiled program serves every batch size."""
    return stack([lift(body, take(sightings, index)) for index in range(len(sightings.pose))])
