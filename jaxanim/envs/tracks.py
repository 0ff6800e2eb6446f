"""Training episodes, drawn in bulk on the host, so that a reset on the device is only a lookup."""

import itertools
from collections.abc import Sequence
from functools import partial

import jax
import numpy as np
from flax import struct
from jaxtyping import Bool, Float, Int

from jaxanim.arrays import AnyArray, minimum_jerk, singles
from jaxanim.config import Task
from jaxanim.control.character import Portrait
from jaxanim.control.goal import Posture, within_reach
from jaxanim.control.paths import reach_paths
from jaxanim.envs.faults import Faults
from jaxanim.motion import variety
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.figure import Dynamics, Figure, State, film
from jaxanim.motion.kinematics import keypoints_of_motion
from jaxanim.motion.retarget import Clip

TRACK_STEPS = 4 * CONTROL_HZ
"""In an episode that is longer, the last targets are held."""
_KINDS = RECORDED, GENERATED, REACHING, STILL, CLICKED = range(5)
_IDLE = np.array([0.08, 0.2, 0.2, 0.5, 0.35])
_PLANTED = np.array([0.25, 0.25, 0.25, 0.25, 0.45])
"""How much more often than a hand a foot is idle. Its target is then where it stands."""
_FIDELITY = singles([1.5, 0.6, 0.6, 2.0, 0.4])
_MIXES: dict[Task, tuple[tuple[float, ...], tuple[float, ...]]] = {
    # each kind's share of the episodes, and the share of each kind that is pushed
    "all": ((0.38, 0.13, 0.11, 0.12, 0.26), (0.15, 0.25, 0.25, 0.65, 0.2)),
    "tracking": ((1, 0, 0, 0, 0), (0,) * 5),
    "reaching": ((0, 0, 1, 0, 0), (0,) * 5),
    "recovery": ((0, 0, 0, 1, 0), (1,) * 5),
}
_JUMPS = 0.2
"""The share of generated moves in which the target leaps, as a dragged one may."""
_SECONDS = np.arange(TRACK_STEPS + 1) / CONTROL_HZ
_REACH_FRAMES = (0, TRACK_STEPS // 2, TRACK_STEPS)
"""A reaching episode is at rest in these frames, and reaches once between each two."""
_CLICK_RADII, _CLICKED_AGAIN, _ENDS_A_PATH = (1.3, 3.0), 0.4, 0.15
"""Clicks fall within either radius of a limb's root; how often a second follows; how often it is drawn in less."""
_POSTURED, _POSTURE_ERROR, _BENDING = 0.45, 0.05, 0.17
"""The share of moving episodes with posture goals; their largest steady error; how far each trunk hinge then swings."""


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
    free: Bool[AnyArray, "*track effector"]
    push: Float[AnyArray, "*track dof"]
    """N·m."""
    push_time: Float[AnyArray, "*track"]
    steps: Int[AnyArray, "*track"]
    posture: Posture | None
    """With a row for every frame."""
    faults: Faults | None = None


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


def _bending(rng: np.random.Generator, body: Body, count: int) -> variety.Motions:
    """Slow bows and leans, from upright."""
    low, high = body.of_hinges("span").T
    axes = rng.normal(0, _BENDING, (count, 2, 3))[..., body.of_hinges("index").astype(int)]
    progress = minimum_jerk(
        (_SECONDS[:, None] - rng.uniform(0, [1, 3], (count, 1, 2))) / rng.uniform(0.6, 1.5, (count, 1, 2))
    )
    return singles(progress @ np.diff(axes.clip(0.7 * low, 0.8 * high), axis=1, prepend=0) * ~body.limbs.any(0))


def _clicks(
    rng: np.random.Generator, body: Body, scales: np.ndarray, pose: Float[np.ndarray, "joint 2"]
) -> Float[np.ndarray, "frame effector 2"]:
    """Reaches for places anywhere about the person, whether or not a limb can get there."""
    path, shape, pose = np.empty((len(_SECONDS), len(body.effectors), 2)), len(body.effectors), pose.copy()
    for first in _REACH_FRAMES[: 1 + (rng.random() < _CLICKED_AGAIN)]:
        places = rng.choice(_CLICK_RADII, shape) * np.sqrt(rng.random(shape)) * np.exp(2j * np.pi * rng.random(shape))
        places = pose[body.limb_joints[:, 0]] + np.column_stack([places.real, places.imag])
        end = within_reach(body, scales, pose, places[None], held=rng.random() > _ENDS_A_PATH)[0]
        path[first:] = reach_paths(body, scales, pose, end, _SECONDS[: len(path) - first])
        pose[body.effector_index] = end
    return path


def _targets(
    rng: np.random.Generator,
    body: Body,
    kinds: np.ndarray,
    scales: np.ndarray,
    pose: Float[np.ndarray, "track frame joint 2"],
    postured: Bool[np.ndarray, "track"],
) -> tuple[Float[np.ndarray, "track frame effector 2"], Bool[np.ndarray, "track"]]:
    """The effectors' paths, and which tracks' lead out of reach."""
    count, roots, targets = len(kinds), pose[:, :, body.limb_joints[:, 0]], pose[:, :, body.effector_index]
    for track in np.flatnonzero((kinds == REACHING) & ~postured):
        for first, last in itertools.pairwise(_REACH_FRAMES):
            start, end = pose[track, first], targets[track, last]
            targets[track, first:last] = reach_paths(body, scales[track], start, end, _SECONDS[: last - first])
    for track in np.flatnonzero(kinds == CLICKED):
        targets[track] = _clicks(rng, body, scales[track], pose[track, 0])
    may_be_far = np.isin(kinds, (GENERATED, REACHING)) & ~postured
    far = (rng.random((count, len(body.effectors))) < 0.09) & may_be_far[:, None]
    onset = minimum_jerk(_SECONDS - rng.uniform(0, 2, (count, 1)))
    targets = targets + (targets - roots) * (onset[:, :, None] * (far * rng.random(far.shape))[:, None])[..., None]
    shaky = (rng.random(count) < 0.15) & (kinds <= GENERATED)
    targets[shaky] += rng.normal(
        0, rng.uniform(0, 1.2 * variety.DETECTOR_ERROR, (shaky.sum(), 1, 1, 1)), targets[shaky].shape
    )
    near = np.where(postured[:, None, None, None], targets, within_reach(body, scales, pose[:, 0], targets))
    return singles(near), far.max(axis=1)


def _posture(
    rng: np.random.Generator,
    body: Body,
    pose: Float[np.ndarray, "track frame joint 2"],
    moving: Bool[np.ndarray, "track effector"],
    postured: Bool[np.ndarray, "track"],
) -> Posture:
    """Mostly for every keypoint whose limb moves. Another person's never fit exactly, and a detector's jitter."""
    targets, count = pose[:, :, body.posture_index], len(pose)
    sizes = rng.uniform(-0.5, 1, (2, count, 1, 1, 1)).clip(0)
    targets = targets + sizes[0] * _POSTURE_ERROR * rng.normal(size=targets[:, :1].shape)
    targets += sizes[1] ** 3 * variety.DETECTOR_ERROR * rng.standard_normal(targets.shape, np.float32)
    asked = (rng.random((count, 1)) < 0.6) | (rng.random((count, 3))[:, [0] * len(body.effectors) + [1, 2]] < 0.6)
    return Posture(singles(targets), asked & postured[:, None] & np.pad(moving, [(0, 0), (0, 2)], constant_values=True))


def draw_tracks(
    rng: np.random.Generator, dynamics: Dynamics, clips: Sequence[Clip], task: Task, count: int, posture: bool = False
) -> Tracks:
    body, (shares, pushed) = dynamics.body, _MIXES[task]
    kinds = rng.choice(_KINDS, count, p=shares)
    moving = rng.random((count, len(body.effectors))) >= _IDLE[kinds, None] + _PLANTED[kinds, None] * body.grounded
    postured = posture & (kinds <= REACHING) & (rng.random(count) < _POSTURED)
    motions, bent = _motions(rng, body, clips, kinds), postured & (kinds != RECORDED)
    motions = np.where((~moving @ body.limbs)[:, None], motions[:, :1], motions)
    motions[bent] += _bending(rng, body, int(bent.sum()))
    figure = variety.figures(rng, body, count)
    reference = keypoints_of_motion(body, figure.scales, motions)
    pose, free = np.asarray(film(figure.camera, reference)), moving & (kinds == CLICKED)[:, None]
    targets, far = _targets(rng, body, kinds, np.asarray(figure.scales), pose, postured)
    targets = np.where(
        (~moving & (kinds == CLICKED)[:, None])[:, None, :, None], pose[:, :, body.effector_index], targets
    )
    push_time = rng.uniform(0.1, 2.8, count).astype(np.float32)
    forces = variety.forces(rng, body, count) * (rng.random(count) < np.array(pushed)[kinds])[:, None, None]
    push = variety.push_torques(
        body, figure.scales, motions[np.arange(count), (push_time * CONTROL_HZ).astype(int)], forces
    )
    start, portrait = _starts(dynamics, figure, motions[:, 0], *_misjudge(rng, body, figure, motions[:, 0]))
    goals = targets, moving | body.grounded, rng.random(count) < 0.75
    shown = reference, np.where(far, singles(0.1), _FIDELITY[kinds]), free
    steps, asked = (
        np.full(count, TRACK_STEPS, np.int32),
        _posture(rng, body, pose, moving, postured) if posture else None,
    )
    return Tracks(figure, portrait, start, *goals, *shown, push, push_time, steps, asked)
