"""Goals as arrays. Reaching, tracking and dragging differ only in the values."""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from jaxanim.arrays import AnyArray, singles
from jaxanim.motion.body import Body

WINDOW = np.array([-2, -1, 0, 1, 3, 6])
"""The targets that the policy sees, in steps after the frame that it is about to make."""
NOW = 2
"""Where in the window that frame's own target is."""
POSTURE_WINDOW = np.array([0, 3])
"""Likewise for elbows, knees, neck and head."""
SLACK, LEAN = 0.7, 0.3
"""Targets further than this beyond a straight limb are drawn in along their direction, in torso lengths: on a path,
which may be a dancer's; and where one is to be held, if it lies to the side."""
_SPARED, _ACROSS, _FAR = 0.14, 0.12, 0.25
"""The shares of its length that a limb keeps back when raised, and when it passes before the trunk, once a held target
is so many torso lengths beyond it. At full stretch in the picture's plane, no keypoint shows which way it falls."""


class Posture(struct.PyTreeNode):
    """Goals for the body's `posture_index`, which give way to those of the effectors."""

    targets: Float[AnyArray, "*batch soon posture 2"]
    active: Bool[AnyArray, "*batch posture"]


class Goal(struct.PyTreeNode):
    """What one step should achieve."""

    targets: Float[AnyArray, "*batch window effector 2"]
    active: Bool[AnyArray, "*batch effector"]
    """An effector that is not active keeps the posture that it has in the photo."""
    known: Bool[AnyArray, "*batch"]
    """Whether the future part of the window may be used; it may not while someone drags."""
    posture: Posture | None = None


def window_frames(
    frame: Int[AnyArray, "*batch"], frames: int, window: Int[np.ndarray, "window"] = WINDOW
) -> Int[AnyArray, "*batch window"]:
    """Where in a path of `frames` targets the window for making `frame` lies."""
    return (frame[..., None] + window.reshape((1,) * frame.ndim + (-1,))).clip(0, frames - 1)


def goals_along(
    path: Float[np.ndarray, "frame effector 2"],
    active: Bool[np.ndarray, "#frame effector"],
    known: bool = True,
    posture: Float[np.ndarray, "frame posture 2"] | None = None,
) -> Goal:
    """One goal for the step that leaves each frame of `path`. `posture` is NaN where it asks for nothing."""
    count, frames = len(path), np.arange(1, len(path) + 1)
    active = np.broadcast_to(active, path.shape[:2])[frames.clip(max=count - 1)]
    posture = np.full((count, path.shape[1] + 2, 2), np.nan) if posture is None else posture
    wanted = posture[window_frames(frames, count, POSTURE_WINDOW)]
    wanted = np.where(np.isnan(wanted), wanted[:, :1], wanted)
    asked = Posture(singles(np.nan_to_num(wanted)), ~np.isnan(wanted[:, 0, :, 0]))
    return Goal(singles(path[window_frames(frames, count)]), active, np.full(count, known), asked)


def visible_targets(goal: Goal) -> Float[Array, "window effector 2"]:
    return jnp.where(goal.known | (WINDOW <= 0)[:, None, None], goal.targets, goal.targets[NOW, None])


def limb_lengths(body: Body, scales: Float[np.ndarray, "*batch bone"]) -> Float[np.ndarray, "*batch effector"]:
    return (scales * np.linalg.norm(body.of_bones("offset"), axis=-1))[..., body.limb_joints[:, 1:] - 1].sum(-1)


def within_reach(
    body: Body,
    scales: Float[np.ndarray, "*batch bone"],
    pose: Float[np.ndarray, "*batch joint 2"],
    path: Float[np.ndarray, "*batch frame effector 2"],
    held: bool = False,
) -> Float[np.ndarray, "*batch frame effector 2"]:
    """Draw far targets in towards the shoulders of `pose`, so that the policy meets none that it has not trained on."""
    roots = pose[..., None, body.limb_joints[:, 0], :]
    distance = np.hypot.reduce(path - roots, axis=-1, keepdims=True)
    limit = limb_lengths(body, scales)[..., None, :, None]
    limit = _held_limit(body, limit, distance, (path - roots) / distance.clip(1e-6)) if held else limit + SLACK
    return roots + (path - roots) * (limit / np.maximum(distance, limit))


def _held_limit(
    body: Body,
    lengths: Float[np.ndarray, "*#batch effector 1"],
    distance: Float[np.ndarray, "*batch effector 1"],
    direction: Float[np.ndarray, "*batch effector 2"],
) -> Float[np.ndarray, "*batch effector 1"]:
    """The arms share one trunk, so opposite pulls cancel its lean."""
    arms, outwards = ~body.grounded[:, None], np.sign(body.of_bones("offset")[body.limb_joints[:, 0] - 1, :1])
    sideways, down = np.split(direction, 2, axis=-1)
    lean = (arms * sideways * (distance - lengths).clip(0, LEAN)).sum(axis=-2, keepdims=True).clip(-LEAN, LEAN)
    limit = lengths + arms * (np.sign(sideways) * lean).clip(0)
    spared = _SPARED * (1 - down).clip(max=1) + _ACROSS * arms * (-outwards * sideways).clip(0)
    return limit - spared * lengths * ((distance - limit) / _FAR).clip(0, 1)
