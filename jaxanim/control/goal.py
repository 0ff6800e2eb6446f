"""Goals as arrays. Reaching, tracking and dragging differ only in the values."""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from jaxanim.arrays import AnyArray
from jaxanim.motion.body import Body

WINDOW = np.array([-2, -1, 0, 1, 3, 6])
"""The targets that the policy sees, in steps after the frame that it is about to make."""
NOW = 2
"""Where in the window that frame's own target is."""
LEAN = 0.7
"""Targets further than this beyond a straight limb are drawn in along their direction, in torso lengths."""


class Goal(struct.PyTreeNode):
    """What one step should achieve."""

    targets: Float[AnyArray, "*batch window effector 2"]
    active: Bool[AnyArray, "*batch effector"]
    """An effector that is not active keeps the posture that it has in the photo."""
    known: Bool[AnyArray, "*batch"]
    """Whether the future part of the window may be used; it may not while someone drags."""


def window_frames(frame: Int[AnyArray, "*batch"], frames: int) -> Int[AnyArray, "*batch window"]:
    """Where in a path of `frames` targets the window for making `frame` lies."""
    return (frame[..., None] + WINDOW.reshape((1,) * frame.ndim + (-1,))).clip(0, frames - 1)


def goals_along(
    path: Float[np.ndarray, "frame effector 2"],
    active: Bool[np.ndarray, "#frame effector"],
    known: bool = True,
) -> Goal:
    """One goal for the step that leaves each frame of `path`."""
    frames = np.arange(1, len(path) + 1)
    active = np.broadcast_to(active, path.shape[:2])[frames.clip(max=len(path) - 1)]
    return Goal(path[window_frames(frames, len(path))].astype(np.float32), active, np.full(len(path), known))


def visible_targets(goal: Goal) -> Float[Array, "window effector 2"]:
    return jnp.where(goal.known | (WINDOW <= 0)[:, None, None], goal.targets, goal.targets[NOW, None])


def limb_lengths(body: Body, scales: Float[np.ndarray, "*batch bone"]) -> Float[np.ndarray, "*batch effector"]:
    return (scales * np.linalg.norm(body.of_bones("offset"), axis=-1))[..., body.limb_joints[:, 1:] - 1].sum(-1)


def within_reach(
    body: Body,
    scales: Float[np.ndarray, "*batch bone"],
    pose: Float[np.ndarray, "*batch joint 2"],
    path: Float[np.ndarray, "*batch frame effector 2"],
) -> Float[np.ndarray, "*batch frame effector 2"]:
    """Draw far targets in towards the shoulders of `pose`, so that the policy meets none that it has not trained on."""
    roots = pose[..., None, body.limb_joints[:, 0], :]
    limit = limb_lengths(body, scales)[..., None, :, None] + LEAN
    distance = np.hypot.reduce(path - roots, axis=-1, keepdims=True)
    return roots + (path - roots) * (limit / np.maximum(distance, limit))
