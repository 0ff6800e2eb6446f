"""A recording on any skeleton becomes joint angles of our body, at the control rate."""

import re
from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
from jaxtyping import Array, Float
from scipy.ndimage import gaussian_filter1d

from jaxanim.arrays import AnyArray, flat
from jaxanim.errors import InputError
from jaxanim.formats.recording import Recording
from jaxanim.motion import fit
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.kinematics import keypoints

# What exporters call the joint at each keypoint, best first: "shoulder" is often the collarbone.
_ALIASES = {
    "shoulder": ("humerus", "upperarm", "uparm", "shldr", "arm", "shoulder"),
    "elbow": ("radius", "forearm", "lowerarm", "loarm", "elbow"),
    "wrist": ("wrist", "hand"),
    "hip": ("femur", "upleg", "upperleg", "thigh", "hip"),
}
_ERRORS = {
    "spine": np.inf,
    "chest": np.inf,
    "head": 0.04,
    "neck": 0.03,
    "left_wrist": 0.01,
    "right_wrist": 0.01,
}
"""Standard errors in torso lengths, 0.02 if not listed. Skeletons divide the spine too differently to use it."""
_SMOOTHING_SECONDS = 1 / 60
"""Gaussian low-pass before resampling, against aliasing and marker jitter."""
_CHUNK = 128


@dataclass(frozen=True)
class Clip:
    """A motion in the frame of its own pelvis, in torso lengths, at the control rate."""

    name: str
    scales: Float[np.ndarray, "bone"]
    angles: Float[np.ndarray, "time dof"]
    points: Float[np.ndarray, "time joint 3"]
    """As recorded, which the body's own keypoints match only as well as it can."""


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.rpartition(":")[2]).lower())


def _find(recording: Recording, side: str, part: str) -> int:
    for alias in _ALIASES[part]:
        spellings = {joined for mark in (side, side[0]) for joined in (mark + alias, alias + mark)}
        for node, name in enumerate(recording.names):
            words = _words(name)
            if not name.startswith("__") and any("".join(words[n:]) in spellings for n in range(len(words))):
                return node
    raise InputError(f"No joint is recognisable as the {side} {part}. Name it {side.title()}{part.title()}.")


def _ancestors(recording: Recording, node: int) -> list[int]:
    return [] if node < 0 else [node, *_ancestors(recording, recording.parents[node])]


def recorded_keypoints(body: Body, recording: Recording) -> Float[np.ndarray, "time joint 3"]:
    """The body's keypoints as a detector would place them, in a frame that rides on the pelvis.

    That frame's up is the trunk's usual direction, so the file's unit, up axis and heading do not matter.
    """
    nodes = {f"{side}_{part}": _find(recording, side, part) for side in ("left", "right") for part in _ALIASES}
    heads = [node for node, name in enumerate(recording.names) if _words(name)[-1:] == ["head"]]
    if not heads:
        raise InputError("No joint is recognisable as the head. Name it Head.")
    found = {name: recording.positions[:, node] for name, node in (nodes | {"head": heads[0]}).items()}
    pelvis = (found["left_hip"] + found["right_hip"]) / 2
    found["neck"] = (found["left_shoulder"] + found["right_shoulder"]) / 2
    carrier = max(set(_ancestors(recording, nodes["left_hip"])) & set(_ancestors(recording, nodes["right_hip"])))
    local = {
        name: np.einsum("tij,ti->tj", recording.rotations[:, carrier], point - pelvis) for name, point in found.items()
    }
    left = np.median(local["left_hip"], axis=0)
    back = np.cross(left, -np.median(local["neck"], axis=0))
    frame = np.stack([left, np.cross(back, left), back])
    torso = np.median(np.linalg.norm(local["neck"], axis=1))
    if not (np.isfinite(recording.positions).all() and np.linalg.norm(back) > 0):
        raise InputError("Its joints are not finite, or its hips and shoulders coincide. Export it again.")
    frame /= np.linalg.norm(frame, axis=1, keepdims=True) * torso
    heights = -(body.chains @ body.of_bones("offset"))[:, 1]
    points = [local.get(joint, height * local["neck"]) for joint, height in zip(body.joints, heights, strict=True)]
    return np.stack(points, axis=1) @ frame.T


def _resampled(points: Float[np.ndarray, "frame joint 3"], fps: float) -> Float[np.ndarray, "time joint 3"]:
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
    errors = np.array([_ERRORS.get(joint, 0.02) for joint in body.joints], np.float32)

    def misfit(angles: Array, target: AnyArray) -> Array:
        return (keypoints(body, scales, angles) - target) / errors[:, None]

    def residuals(angles: AnyArray) -> Array:
        angles = jax.numpy.asarray(angles)
        return flat(misfit(angles, points[0]), fit.unnatural(body, angles, trust=0.3))

    return fit.follow(body, misfit, fit.best_of(residuals, guesses, 20), points, trust=0.3, inertia=4.0)


def retarget(body: Body, name: str, recording: Recording) -> Clip:
    points = _resampled(recorded_keypoints(body, recording), recording.fps)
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
    return Clip(name, scales, np.concatenate(chunks)[: len(points)], points)
