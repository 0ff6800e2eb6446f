"""Training episodes, drawn in bulk on the host, so that a reset on the device is only a lookup."""

import itertools
from collections.abc import Sequence
from functools import partial

import jax
import numpy as np
from flax import struct
from jaxtyping import Bool, Float

from jaxanim.arrays import AnyArray, minimum_jerk, singles
from jaxanim.config import Task
from jaxanim.control.goal import within_reach
from jaxanim.control.paths import reach_paths
from jaxanim.control.policy import Portrait
from jaxanim.motion import variety
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.figure import Dynamics, Figure, State, film
from jaxanim.motion.kinematics import keypoints_of_motion
from jaxanim.motion.retarget import Clip

EPISODE_STEPS = 4 * CONTROL_HZ
_KINDS = RECORDED, GENERATED, REACHING, STILL = range(4)
_IDLE = np.array([0.08, 0.2, 0.2, 0.5])
_PLANTED = 0.25
"""How much more often than a hand a foot is idle. Its target is then where it stands."""
_FIDELITY = singles([1.5, 0.6, 0.6, 2.0])
_MIXES: dict[Task, tuple[tuple[float, ...], tuple[float, ...]]] = {
    # each kind's share of the episodes, and the share of each kind that is pushed
    "all": ((0.44, 0.18, 0.22, 0.16), (0.15, 0.25, 0.25, 0.6)),
    "tracking": ((1, 0, 0, 0), (0, 0, 0, 0)),
    "reaching": ((0, 0, 1, 0), (0, 0, 0, 0)),
    "recovery": ((0, 0, 0, 1), (0, 0, 0, 1)),
}
_JUMPS = 0.2
"""The share of generated moves in which the target leaps, as a dragged one may."""
_SECONDS = np.arange(EPISODE_STEPS + 1) / CONTROL_HZ
_REACH_FRAMES = (0, EPISODE_STEPS // 2, EPISODE_STEPS)
"""A reaching episode is at rest in these frames, and reaches once between each two."""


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
    fidelity: Float[AnyArray, "*track"]
    push: Float[AnyArray, "*track dof"]
    """N·m."""
    push_time: Float[AnyArray, "*track"]


@jax.jit
def _starts(
    dynamics: Dynamics, figure: Figure, angles: AnyArray, guessed: Figure, guessed_angles: AnyArray
) -> tuple[State, Portrait]:
    start = jax.vmap(dynamics.start)(figure, angles)
    return start, jax.vmap(partial(Portrait.of, dynamics.body))(guessed, guessed_angles).replace(pose=start.pose)


def _misjudge(
    rng: np.random.Generator, body: Body, figure: Figure, angles: Float[np.ndarray, "track dof"]
) -> tuple[Figure, Float[np.ndarray, "track dof"]]:
    """Errors of the size that lifting makes, and at times much larger."""
    doubt = (rng.exponential(1.2, len(angles)) - 0.2).clip(0, 4)

    def blur(values: AnyArray, spread: np.ndarray | float) -> np.ndarray:
        return singles(values + (doubt * (spread * rng.normal(size=values.shape)).T).T)

    camera = figure.camera.replace(yaw=blur(figure.camera.yaw, 0.15), nearness=blur(figure.camera.nearness, 0.05))
    guessed = Figure(blur(figure.scales, 0.3 * body.of_bones("variation")).clip(0.4), camera)
    # A lift falls back on its prior where the picture says little, as about a trunk that bends towards the camera.
    kept = np.where(body.limbs.any(0), 1, 1 - (doubt * rng.random(len(doubt))).clip(max=1)[:, None])
    return guessed, blur(kept * angles, np.minimum(0.4 * body.of_hinges("usual")[:, 1], 0.25))


def _motions(rng: np.random.Generator, body: Body, clips: Sequence[Clip], kinds: np.ndarray) -> variety.Motions:
    frames, pool = len(_SECONDS), variety.poses(rng, body, clips)
    motions = np.empty((len(kinds), frames, body.dof), np.float32)
    motions[kinds == RECORDED] = variety.recorded(rng, body, clips, int((kinds == RECORDED).sum()), frames)
    motions[kinds == GENERATED] = variety.generated(rng, body, pool, int((kinds == GENERATED).sum()), frames, _JUMPS)
    # The other kinds go through three poses: from the pool under one trunk, or from anywhere in the recordings.
    posed = kinds >= REACHING
    stops = rng.choice(pool, (posed.sum(), 3))
    stops = np.where(body.limbs.any(0), stops, stops[:, :1])
    stops[::2] = variety.recorded(rng, body, clips, 3 * len(stops[::2]), 1).reshape(-1, 3, body.dof)
    progress = minimum_jerk((_SECONDS[:, None] - _SECONDS[list(_REACH_FRAMES[:2])]) / 0.9)
    motions[posed] = stops[:, :1] + (kinds[posed] == REACHING)[:, None, None] * (progress @ np.diff(stops, axis=1))
    return motions


def _targets(
    rng: np.random.Generator,
    body: Body,
    kinds: np.ndarray,
    scales: np.ndarray,
    pose: Float[np.ndarray, "track frame joint 2"],
) -> tuple[Float[np.ndarray, "track frame effector 2"], Bool[np.ndarray, "track"]]:
    """The effectors' paths, and which tracks' lead out of reach."""
    count, roots, targets = len(kinds), pose[:, :, body.limb_joints[:, 0]], pose[:, :, body.effector_index]
    for track in np.flatnonzero(kinds == REACHING):
        for first, last in itertools.pairwise(_REACH_FRAMES):
            start, end = pose[track, first], targets[track, last]
            targets[track, first:last] = reach_paths(body, scales[track], start, end, _SECONDS[: last - first])
    far = (rng.random((count, len(body.effectors))) < 0.09) & np.isin(kinds, (GENERATED, REACHING))[:, None]
    onset = minimum_jerk(_SECONDS - rng.uniform(0, 2, (count, 1)))
    targets = targets + (targets - roots) * (onset[:, :, None] * (far * rng.random(far.shape))[:, None])[..., None]
    shaky = (rng.random(count) < 0.15) & (kinds <= GENERATED)
    targets[shaky] += rng.normal(
        0, rng.uniform(0, 1.2 * variety.DETECTOR_ERROR, (shaky.sum(), 1, 1, 1)), targets[shaky].shape
    )
    return within_reach(body, scales, pose[:, 0], targets).astype(np.float32), far.max(axis=1)


def draw_tracks(rng: np.random.Generator, dynamics: Dynamics, clips: Sequence[Clip], task: Task, count: int) -> Tracks:
    body, (shares, pushed) = dynamics.body, _MIXES[task]
    kinds = rng.choice(_KINDS, count, p=shares)
    moving = rng.random((count, len(body.effectors))) >= _IDLE[kinds, None] + _PLANTED * body.grounded
    active = moving | body.grounded
    motions = _motions(rng, body, clips, kinds)
    motions = np.where((~moving @ body.limbs)[:, None], motions[:, :1], motions)
    figure = variety.figures(rng, body, count)
    reference = keypoints_of_motion(body, figure.scales, motions)
    targets, far = _targets(rng, body, kinds, np.asarray(figure.scales), np.asarray(film(figure.camera, reference)))
    push_time = rng.uniform(0.1, 2.8, count).astype(np.float32)
    forces = variety.forces(rng, body, count) * (rng.random(count) < np.array(pushed)[kinds])[:, None, None]
    push = variety.push_torques(
        body, figure.scales, motions[np.arange(count), (push_time * CONTROL_HZ).astype(int)], forces
    )
    start, portrait = _starts(dynamics, figure, motions[:, 0], *_misjudge(rng, body, figure, motions[:, 0]))
    known, fidelity = rng.random(count) < 0.75, np.where(far, singles(0.1), _FIDELITY[kinds])
    return jax.device_put(Tracks(figure, portrait, start, targets, active, known, reference, fidelity, push, push_time))
