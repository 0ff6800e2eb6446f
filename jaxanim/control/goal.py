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
_ACROSS = 0.12
"""What an arm loses of its reach by passing before the trunk."""
_SPARED, _SPARED_FROM = 0.14, 0.25
"""The share of its length that a raised limb keeps back, once a target is this far beyond it. At full stretch in the
picture's plane no keypoint shows which way it is falling, so it cannot be held still."""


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
    lengths, direction = limb_lengths(body, scales)[..., None, :, None], (path - roots) / distance.clip(1e-6)
    limit = lengths + (_leaning(body, direction[..., :1], distance - lengths) if held else SLACK)
    raised = (1 - direction[..., 1:]).clip(max=1)
    limit = limit - held * _SPARED * lengths * raised * ((distance - limit) / _SPARED_FROM).clip(0, 1)
    return roots + (path - roots) * (limit / np.maximum(distance, limit))


def _leaning(
    body: Body, sideways: Float[np.ndarray, "*batch effector 1"], beyond: Float[np.ndarray, "*batch effector 1"]
) -> Float[np.ndarray, "*batch effector 1"]:
    """What a lean adds to each arm's reach. The arms share one trunk, so opposite pulls cancel."""
    arms, outwards = ~body.grounded[:, None], np.sign(body.of_bones("offset")[body.limb_joints[:, 0] - 1, :1])
    lost = _ACROSS * (-outwards * sideways).clip(0)
    lean = (arms * sideways * (beyond + lost).clip(0, LEAN)).sum(axis=-2, keepdims=True).clip(-LEAN, LEAN)
    return arms * (np.sign(sideways) * lean).clip(0) - arms * lost
