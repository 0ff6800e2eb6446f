"""Judging each arm against the other: where the photo shows one badly, the other's mirror image stands in."""

import numpy as np
from jaxtyping import Bool

from jaxanim.rig.cut.limbs import Limb
from jaxanim.rig.cut.outlined import Outlined
from jaxanim.rig.marks import SIDES, Marks
from jaxanim.rig.raster import blur, sample, stroke

_SHORTENED = 0.66
"""A bone that looks this much shorter than its twin points at the camera, and would stretch into a smear."""
_UNLIKE = 26.0
"""Beyond this difference in Lab, with lightness discounted, two sides do not show the same sleeve or skin."""
_BEHIND = 0.12
"""Torso lengths behind the neck."""


def is_behind(marks: Marks, arm: Limb) -> bool:
    """Whether the trunk covers the arm where the two overlap, and not the arm the trunk."""
    _, elbow, wrist, _ = arm.names
    neck = (marks.depth["left_shoulder"] + marks.depth["right_shoulder"]) / 2
    return elbow in marks.hidden or (marks.depth[elbow] - neck > _BEHIND and marks.depth[wrist] - neck > -0.05)


def replaced(view: Outlined, arms: list[Limb]) -> Bool[np.ndarray, "arm 2"]:
    """For each arm's upper and lower piece, whether to take its twin's."""
    marks, in_frame = view.marks, view.in_frame
    colours = blur(view.lab, 0.025 * marks.girth) * np.array([0.5, 1, 1], np.float32)
    shares = np.linspace(0.15, 0.9, 8)[:, None]
    lines = np.array([[arm.pivots[n] + shares * (arm.pivots[n + 1] - arm.pivots[n]) for n in (0, 1)] for arm in arms])
    left, right = (sample(colours, line) for line in lines)
    unlike = np.quantile(np.linalg.norm(left - right, axis=-1), 0.7, axis=1) > _UNLIKE
    shown = np.array([sample(in_frame.astype(np.float32), line).mean(axis=1) for line in lines])
    for number, arm in enumerate(arms):  # an arm that is folded up hides its own upper part
        elbow = stroke(in_frame.shape, arm.pivots[1:2], 1.5 * arm.radii[1])
        folded = (arm.pieces[1] | arm.pieces[2]) & ~elbow
        shown[number, 0] *= 1 - sample(folded.astype(np.float32), lines[number, :1]).mean()
    lengths = shown * np.array([np.linalg.norm(np.diff(arm.pivots[:3], axis=0), axis=1) for arm in arms])
    behind = np.array([is_behind(marks, arm) for arm in arms])[:, None]
    hidden = np.array([[arm.names[1] in marks.hidden] * 2 for arm in arms])
    for number, (side, arm) in enumerate(zip(SIDES, arms, strict=True)):  # a hand behind the head takes hair with it
        near = np.linalg.norm(arm.pivots[2] - marks.points["head"]) < 0.3 * marks.torso
        hidden[number, 1] |= near and side not in marks.fingers
    clarity = np.array([arm.freedom for arm in arms]) - 0.5 * behind - hidden + lengths / marks.torso
    clarity += [[0, 0.3 * (side in marks.fingers)] for side in SIDES]
    short = lengths < _SHORTENED * lengths[::-1]
    # A raised sleeve slides down, so it may differ from its twin's with neither being wrong.
    unlike[0] &= not any(arm.is_raised for arm in arms)
    wanted = hidden | short | (unlike & (clarity < clarity[::-1] - 0.15))
    return wanted & ~(hidden | (lengths < 0.9 * lengths[::-1]) & ~hidden[::-1])[::-1]
