"""A recording on any skeleton becomes joint angles of our body, at the control rate."""

from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
from jaxtyping import Array, Float
from scipy.ndimage import gaussian_filter1d

from jaxanim.arrays import AnyArray, flat
from jaxanim.formats.recording import Recording
from jaxanim.motion import fit
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.kinematics import keypoints
from jaxanim.motion.landmarks import recorded_keypoints, sighted_keypoints

_ERRORS = {
    "spine": np.inf,
    "chest": np.inf,
    "head": 0.04,
    "neck": 0.03,
}
"""Standard errors in torso lengths, 0.02 if not listed and 0.01 for effectors. Spines differ too much to use."""
_SMOOTHING_SECONDS = 1 / 60
"""Gaussian low-pass before resampling, against aliasing and marker jitter."""
_CHUNK = 128


@dataclass(frozen=True)
class Clip:
    """A motion about its pelvis, turned to face the front, in torso lengths, at the control rate."""

    name: str
    scales: Float[np.ndarray, "bone"]
    angles: Float[np.ndarray, "time dof"]
    points: Float[np.ndarray, "time joint 3"]
    """As recorded, which the body's own keypoints match only as well as it can."""
    sightings: Float[np.ndarray, "sample 2 joint 2"] | None = None
    """The ideal projection and the real 2D keypoints of some frames, if the recording has any."""


def recorded_motion(body: Body, recording: Recording, rises: bool = False) -> Float[np.ndarray, "time joint 3"]:
    """The recorded keypoints at the control rate."""
    points, fps = recorded_keypoints(body, recording, rises), recording.fps
    jumps = np.linalg.norm(np.diff(points[:3], axis=0), axis=-1).max(axis=-1)
    if len(jumps) == 2 and jumps[0] > 0.1 + 5 * jumps[1]:  # many exporters put a T pose first
        points = points[1:]
    smooth = gaussian_filter1d(points, _SMOOTHING_SECONDS * fps, axis=0, mode="nearest")
    frames = np.arange(0, len(points) - 1 + 1e-6, fps / CONTROL_HZ)
    resampled = np.apply_along_axis(partial(np.interp, frames, np.arange(len(points))), 0, smooth)
    return resampled.astype(np.float32)


@partial(jax.jit, static_argnums=0)
def _fit_chunk(
    body: Body, scales: Float[AnyArray, "bone"], guesses: Float[AnyArray, "guess dof"], points: AnyArray
) -> Float[Array, "time dof"]:
    errors = np.array([_ERRORS.get(joint, 0.02 / (1 + (joint in body.effectors))) for joint in body.joints], np.float32)

    def misfit(angles: Array, target: AnyArray) -> Array:
        return (keypoints(body, scales, angles) - target) / errors[:, None]

    def residuals(angles: AnyArray) -> Array:
        angles = jax.numpy.asarray(angles)
        return flat(misfit(angles, points[0]), fit.unnatural(body, angles, trust=0.3))

    return fit.follow(body, misfit, fit.best_of(residuals, guesses, 20), points, trust=0.3, inertia=4.0)


def retarget(body: Body, name: str, recording: Recording) -> Clip:
    points = recorded_motion(body, recording)
    lengths = np.median(np.linalg.norm(points[:, 1:] - points[:, body.parents], axis=-1), axis=0)
    measured = lengths / np.linalg.norm(body.of_bones("offset"), axis=-1)
    scales = np.where(body.of_bones("variation") > 0, measured, 1).astype(np.float32)
    # Fixed chunks compile once, and each begins with a wide search, which frees a limb stuck in a wrong basin.
    padded = np.pad(points, ((0, -len(points) % _CHUNK), (0, 0), (0, 0)), mode="edge")
    guesses = fit.varied_poses(body)
    chunks: list[np.ndarray] = []
    for chunk in np.split(padded, len(padded) // _CHUNK):
        last = chunks[-1][-1:] if chunks else guesses[:1]
        chunks.append(np.asarray(_fit_chunk(body, scales, np.concatenate([last, guesses]), chunk)))
    sightings = sighted_keypoints(body, recording) if recording.views else None
    return Clip(name, scales, np.concatenate(chunks)[: len(points)], points, sightings)


def sightings_of(clips: list[Clip]) -> Float[np.ndarray, "sample 2 joint 2"]:
    """Of all the clips together; none if they have no real keypoints."""
    found = [clip.sightings for clip in clips if clip.sightings is not None]
    return np.concatenate(found) if found else np.zeros((0, 2, 0, 2), np.float32)
