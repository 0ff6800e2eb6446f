"""Random people, cameras, motions and pushes, for datasets and training episodes. NumPy, on the host."""

from collections.abc import Sequence
from functools import partial

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, minimum_jerk, singles
from jaxanim.motion import posture
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.figure import Camera, Figure
from jaxanim.motion.fit import DEPTH_ERROR, Sighting
from jaxanim.motion.kinematics import keypoints, torque_of_forces
from jaxanim.motion.retarget import Clip

Motions = Float[np.ndarray, "episode time dof"]
PUSH_SECONDS = 0.15
FIRM_PUSH = {"chest": 300.0, "head": 60.0, "elbow": 100.0, "wrist": 50.0, "knee": 200.0, "ankle": 90.0}
"""Newtons that shove each part well off its course."""
DETECTOR_ERROR = 0.015
"""Standard deviation of a detected keypoint, in torso lengths."""


def figures(rng: np.random.Generator, body: Body, count: int) -> Figure:
    """Children to long-limbed adults, seen from the front to three-quarters, from 2 m to far away."""
    build = np.clip(rng.normal(size=(count, len(body.bones))), -2.5, 2.5)
    build = (build + build[:, body.mirror_bones]) / np.where(body.mirror_bones == np.arange(len(body.bones)), 2, 2**0.5)
    scales = np.exp(body.of_bones("variation") * (1.4 * build + 0.15 * rng.normal(size=build.shape)))
    camera = Camera(
        yaw=np.clip(rng.normal(0, 0.35, count), -0.9, 0.9),
        pitch=rng.normal(0, 0.08, count),
        nearness=rng.uniform(0.03, 0.22, count),
    )
    return jax.tree.map(singles, Figure(scales, camera))


@partial(jax.jit, static_argnums=0)
def _settle(body: Body, angles: Float[AnyArray, "pose dof"]) -> tuple[Array, Array]:
    def settle(angles: AnyArray) -> tuple[Array, Array]:
        angles = posture.usual_angles(body, angles) + angles - body.of_hinges("usual")[:, 0]
        points = keypoints(body, np.ones(len(body.bones), np.float32), angles)
        return angles, posture.overreach(body, angles).max() + posture.intrusion(body, points).max() == 0

    return jax.vmap(settle)(angles)


def poses(rng: np.random.Generator, body: Body, clips: Sequence[Clip] = ()) -> Float[np.ndarray, "pose dof"]:
    """A pool of human poses. Raised and straight limbs, which recordings seldom hold, get a large share."""
    count = 16_384 * len(body.limbs)
    (centre, spread), (low, high) = body.of_hinges("usual").T, body.of_hinges("span").T
    angles = rng.normal(centre, spread, (count, body.dof))
    legs = body.limbs[body.grounded].any(0) & (spread >= 0.3)
    wide = rng.random(angles.shape) < 0.7 * (spread > 0.8) + 0.4 * legs
    angles = np.where(wide, low + (high - low) * rng.beta(1.1, 1.4, angles.shape), angles)
    hanging = (rng.random((count, len(body.limbs))) < np.where(body.grounded, 0.4, 0.15)) @ body.limbs
    angles = np.where(
        hanging,
        rng.normal(0.18 * (spread > 0.8) + 0.6 * centre * legs, np.minimum(0.25 * spread, 0.12), angles.shape),
        angles,
    )
    settled, human = map(np.asarray, _settle(body, angles.astype(np.float32)))
    pool = settled[human]
    if clips:
        frames = recorded(rng, body, clips, len(pool) // 2, steps=1)[:, 0]
        pool[: len(frames)] = np.where(body.limbs.any(0), frames, pool[: len(frames)])
    return pool


def recorded(
    rng: np.random.Generator, body: Body, clips: Sequence[Clip], count: int, steps: int, augment: bool = True
) -> Motions:
    """Windows of the clips, busier arms more often. A short clip plays back and forth."""
    lengths = np.array([len(clip.angles) for clip in clips])
    chances = lengths * [0.02 + clip.points[:, body.effector_index].std(axis=0).mean() for clip in clips]
    chosen = rng.choice(len(clips), (count, 1), p=chances / chances.sum())
    last = lengths[chosen] - 1
    speed = rng.uniform(0.6, 1.25, (count, 1)) if augment else 1.0
    times = np.floor(rng.random((count, 1)) * np.maximum(last - speed * steps, 0)) + speed * np.arange(steps)
    times = np.abs((times + last) % np.maximum(2 * last, 1) - last)
    frames, first = np.concatenate([clip.angles for clip in clips]), (np.cumsum(lengths) - lengths)[chosen]
    # Catmull-Rom, since linear interpolation would add jerk that no recording has.
    a, b, c, d = (frames[first + np.clip(times.astype(int) + shift, 0, last)] for shift in (-1, 0, 1, 2))
    t = (times % 1)[..., None].astype(np.float32)
    motions = b + t / 2 * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))
    return np.where(augment & (rng.random((count, 1, 1)) < 0.5), body.mirror(motions), motions)


def generated(
    rng: np.random.Generator,
    body: Body,
    pool: Float[np.ndarray, "pose dof"],
    count: int,
    steps: int,
    jumps: float,
) -> Motions:
    """Each limb moves between poses of the pool, rests, and sometimes waves. A share `jumps` of moves take no time."""
    seconds = np.arange(steps) / CONTROL_HZ
    motions = np.repeat(rng.choice(pool, (count, 1)), steps, axis=1)
    low, high = body.of_hinges("span").T
    for limb in body.limbs:
        pose = motions[:, :1, limb]
        path = motions[..., limb]
        rest = rng.choice([0.0, 0.6, 2.0], (count, 1))
        clock = rng.uniform(0, 0.5, (count, 1))
        while clock.min(initial=np.inf) < seconds[-1]:
            move = (rng.choice(pool[:, limb], (count, 1)) - pose) * rng.uniform(0.3, 2, (count, 1, 1)).clip(max=1)
            duration = rng.uniform(0.7, 1.6, (count, 1)) * (0.4 + 0.25 * np.abs(move).max(axis=-1))
            taken = np.where(rng.random((count, 1)) < jumps, 1e-3, duration)
            live = clock[:, 0] < seconds[-1]
            path[live] += move[live] * minimum_jerk((seconds - clock[live]) / taken[live])[..., None]
            pose, clock = pose + move, clock + duration * 0.85 + rest * rng.uniform(0.5, 1.5, (count, 1))
        swing = rng.normal(0, 0.22, pose.shape) * (rng.random((count, 1, 1)) < 0.2)
        phase = 2 * np.pi * (rng.uniform(0.3, 2, (count, 1, 1)) * seconds[:, None] + rng.random(pose.shape))
        path += swing * minimum_jerk(seconds)[:, None] * np.sin(phase)
        motions[..., limb] = np.clip(path, low[limb], high[limb])
    return motions


def firm_pushes(body: Body) -> Float[np.ndarray, "joint"]:
    return np.array([FIRM_PUSH.get(joint.rpartition("_")[2], 0.0) for joint in body.joints], np.float32)


def forces(rng: np.random.Generator, body: Body, count: int) -> Float[np.ndarray, "episode joint 3"]:
    """One force each, at one keypoint, up to a little over a firm push, mostly in the frontal plane."""
    firm = firm_pushes(body)
    joints = rng.choice(np.flatnonzero(firm), count)
    directions = rng.normal(0, [1, 1, 0.4], (count, 3))
    sizes = firm[joints] * rng.uniform(0.1, 1.4, count) / np.linalg.norm(directions, axis=1)
    return (np.eye(len(firm))[joints, :, None] * (sizes[:, None] * directions)[:, None]).astype(np.float32)


@partial(jax.jit, static_argnums=0)
def push_torques(
    body: Body,
    scales: Float[AnyArray, "episode bone"],
    angles: Float[AnyArray, "episode dof"],
    forces: Float[AnyArray, "episode joint 3"],
) -> Float[Array, "episode dof"]:
    return jax.vmap(partial(torque_of_forces, body))(scales, angles, forces)


def sightings(
    rng: np.random.Generator,
    body: Body,
    pose: Float[np.ndarray, "episode joint 2"],
    depth: Float[np.ndarray, "episode joint"],
) -> Sighting:
    """What a detector would report: noisy keypoints, much noisier depth, and nothing along the spine."""
    error = np.where(np.isin(body.joints, ["spine", "chest"]), np.inf, DETECTOR_ERROR)
    depth = depth + rng.normal(0, DEPTH_ERROR, (len(depth), len(body.bones))) @ body.chains.T
    sighting = Sighting(pose + rng.normal(0, DETECTOR_ERROR, pose.shape), depth, np.tile(error, (len(pose), 1)))
    return jax.tree.map(singles, sighting)
