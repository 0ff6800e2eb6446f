"""Training episodes, drawn in bulk on the host, so that a reset on the device is only a lookup."""

from collections.abc import Sequence
from functools import partial

import jax
import numpy as np
from flax import struct
from jaxtyping import Bool, Float

from jaxanim.arrays import AnyArray, minimum_jerk
from jaxanim.config import Task
from jaxanim.control.goal import within_reach
from jaxanim.control.policy import Portrait
from jaxanim.motion import variety
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.figure import Dynamics, Figure, State, film
from jaxanim.motion.kinematics import keypoints_of_motion, torque_of_forces
from jaxanim.motion.retarget import Clip

EPISODE_STEPS = 4 * CONTROL_HZ
_MIXES: dict[Task, tuple[float, float, float, float]] = {
    # shares of episodes: recorded, holding still, pushed; and the share of moves in which the target jumps
    "all": (0.45, 0.06, 0.3, 0.15),
    "tracking": (1.0, 0.0, 0.0, 0.0),
    "reaching": (0.0, 0.0, 0.0, 1.0),
    "recovery": (0.0, 1.0, 1.0, 0.0),
}


class Tracks(struct.PyTreeNode):
    figure: Figure
    portrait: Portrait
    """The figure and start as a photo would show them: with errors."""
    start: State
    targets: Float[AnyArray, "*track frame effector 2"]
    active: Bool[AnyArray, "*track effector"]
    known: Bool[AnyArray, "*track"]
    reference: Float[AnyArray, "*track frame joint 3"]
    """How a person meets those targets."""
    push: Float[AnyArray, "*track dof"]
    """N·m."""
    push_time: Float[AnyArray, "*track"]


@jax.jit
def _starts(
    dynamics: Dynamics, figure: Figure, angles: AnyArray, guessed: Figure, guessed_angles: AnyArray
) -> tuple[State, Portrait]:
    start = jax.vmap(dynamics.start)(figure, angles)
    return start, jax.vmap(partial(Portrait.of, dynamics.body))(guessed, guessed_angles).replace(pose=start.pose)


@partial(jax.jit, static_argnums=0)
def _push_torques(body: Body, scales: AnyArray, angles: AnyArray, forces: AnyArray) -> jax.Array:
    return jax.vmap(partial(torque_of_forces, body))(scales, angles, forces)


def _misjudge(
    rng: np.random.Generator, body: Body, figure: Figure, angles: Float[np.ndarray, "track dof"]
) -> tuple[Figure, Float[np.ndarray, "track dof"]]:
    """Errors of the size that lifting makes, from none to half as much again."""
    doubt = rng.uniform(-0.5, 1.5, len(angles)).clip(0)

    def blur(values: AnyArray, spread: np.ndarray | float) -> np.ndarray:
        return (values + (doubt * (spread * rng.normal(size=values.shape)).T).T).astype(np.float32)

    camera = figure.camera.replace(yaw=blur(figure.camera.yaw, 0.15), nearness=blur(figure.camera.nearness, 0.05))
    guessed = Figure(blur(figure.scales, 0.4 * body.of_bones("variation")), camera)
    return guessed, blur(angles, np.minimum(0.4 * body.of_hinges("usual")[:, 1], 0.25))


def draw_tracks(
    rng: np.random.Generator, dynamics: Dynamics, clips: Sequence[Clip], task: Task, count: int
) -> Tracks:
    body, frames = dynamics.body, EPISODE_STEPS + 1
    recorded, holding, pushed, jumps = _MIXES[task]

    def some(share: float, *shape: int) -> np.ndarray:
        return rng.random((count, *shape)) < share

    copied = some(recorded)
    motions = np.empty((count, frames, body.dof), np.float32)
    if copied.any():
        motions[copied] = variety.recorded(rng, body, clips, copied.sum(), frames)
    if not copied.all():
        pool = variety.poses(rng, body, clips)
        motions[~copied] = variety.generated(rng, body, pool, (~copied).sum(), frames, jumps)
    still = some(holding)
    active = ~some(np.where(still, 0.5, np.where(copied, 0.08, 0.2))[:, None], len(body.effectors))
    frozen = (~active @ body.limbs) | still[:, None]
    motions = np.where(frozen[:, None], motions[:, :1], motions)

    figure = variety.figures(rng, body, count)
    reference = np.asarray(keypoints_of_motion(body, figure.scales, motions))
    pose = np.asarray(film(figure.camera, reference))
    roots, targets = pose[:, :, body.limb_joints[:, 0]], pose[:, :, body.effector_index]
    # Some targets drift out of reach, and some shake as a detector's do.
    stretch = some(0.1, 1, len(body.effectors), 1) * (~copied & ~still)[:, None, None, None]
    onset = minimum_jerk(np.arange(frames) / CONTROL_HZ - rng.uniform(0, 2, (count, 1)))[..., None, None]
    targets = targets + (targets - roots) * stretch * rng.uniform(0, 1, stretch.shape) * onset
    shake = some(0.12, 1, 1, 1) * rng.uniform(0, variety.DETECTOR_ERROR, (count, 1, 1, 1))
    targets = within_reach(body, np.asarray(figure.scales), pose[:, 0], targets + shake * rng.normal(size=targets.shape))

    push_time = rng.uniform(0.1, 2.8, count).astype(np.float32)
    at_push = motions[np.arange(count), (push_time * CONTROL_HZ).astype(int)]
    push = _push_torques(body, figure.scales, at_push, variety.forces(rng, body, count) * some(pushed, 1, 1))
    start, portrait = _starts(dynamics, figure, motions[:, 0], *_misjudge(rng, body, figure, motions[:, 0]))
    tracks = Tracks(figure, portrait, start, targets.astype(np.float32), active, some(0.75), reference, push, push_time)
    return jax.device_put(tracks)
