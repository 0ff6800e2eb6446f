"""The path that a hand takes to a place, as a person would move it."""

import numpy as np
from jaxtyping import Float

from jaxanim.arrays import minimum_jerk
from jaxanim.control.goal import limb_lengths, within_reach
from jaxanim.motion.body import Body

LONGEST_REACH_SECONDS = 1.1
Pace = tuple[float, float]
"""The least and the most seconds that a reach takes. Between them, it takes longer the further it goes."""
USUAL_PACE, UNHURRIED = (0.0, LONGEST_REACH_SECONDS), (0.0, 1.6)
_REACTION_SECONDS, _SECONDS_A_TORSO = 0.5, 0.3
_SEAM = np.radians(-150)
"""Around the shoulder, from down through outwards. An arm never swings through this direction: up and across."""


def reach_path(
    root: Float[np.ndarray, "2"],
    outwards: float,
    limb: float,
    start: Float[np.ndarray, "2"],
    end: Float[np.ndarray, "2"],
    seconds: Float[np.ndarray, "frame"],
    pace: Pace = USUAL_PACE,
) -> Float[np.ndarray, "frame 2"]:
    """From `start` at time 0 to `end`, where it stays. `outwards` is the sign of x away from the body.

    An outstretched limb, of length `limb`, swings around its `root`; a straight line would fold it through the
    shoulder. A bent one goes straight.
    """
    ends = (np.stack([start, end]) - root) * [outwards, 1]
    radii = np.linalg.norm(ends, axis=1)
    bearings = (np.arctan2(ends[:, 0], ends[:, 1]) - _SEAM) % (2 * np.pi) + _SEAM
    curved = np.interp(radii.min() / limb, [0.3, 0.7], [0, 1])

    def along(share: np.ndarray) -> np.ndarray:
        radius, bearing = np.interp(share, [0, 1], radii), np.interp(share, [0, 1], bearings)
        arc = radius[:, None] * np.stack([np.sin(bearing), np.cos(bearing)], axis=1)
        line = ends[0] + share[:, None] * (ends[1] - ends[0])
        return root + (line + curved * (arc - line)) * [outwards, 1]

    distance = np.linalg.norm(np.diff(along(np.linspace(0, 1, 16)), axis=0), axis=1).sum()
    return along(minimum_jerk(seconds / np.clip(_REACTION_SECONDS + _SECONDS_A_TORSO * distance, *pace)))


def reach_paths(
    body: Body,
    scales: Float[np.ndarray, "bone"],
    pose: Float[np.ndarray, "joint 2"],
    targets: Float[np.ndarray, "effector 2"],
    seconds: Float[np.ndarray, "frame"],
    pace: Pace = USUAL_PACE,
) -> Float[np.ndarray, "frame effector 2"]:
    """Each effector's path from `pose` to its target."""
    ends = within_reach(body, scales, pose, targets[None])[0]
    paths = [
        reach_path(
            pose[root], np.sign(body.bones[root - 1].offset[0]).item(), float(limb), pose[tip], end, seconds, pace
        )
        for (root, _, tip), limb, end in zip(body.limb_joints, limb_lengths(body, scales), ends, strict=True)
    ]
    return np.stack(paths, axis=1)
