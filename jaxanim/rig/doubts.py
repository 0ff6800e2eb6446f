"""Signs that a photo will come out badly, so that a batch can be culled."""

import numpy as np

from jaxanim.rig.cut.cutout import Cutout
from jaxanim.rig.cut.working import TORSO_PX
from jaxanim.rig.marks import SIDES

_LEAST_SEEN = 0.27
"""Of a piece of an arm, and of the whole. The rest is paint, or the other arm's."""
_BEFORE_THE_BODY = 0.1 * TORSO_PX**2
"""The area of the trunk that a held thing may hide. One that hangs clear comes out well."""
_AGREEMENT = 0.92
_TURNED = 0.45
"""The shoulders' width in the picture over the torso's length; a frontal person's is about 0.65."""


def doubts(cutout: Cutout) -> list[str]:
    marks, found = cutout.marks, []
    assert marks.parsing
    for side, misplaced in zip(SIDES, cutout.misplaced, strict=False):
        if misplaced:
            found.append(f"the {side} arm's keypoints are off the person")
        pieces = cutout.pieces(f"{side}_wrist")[:2]
        own = [piece.share_seen for piece in pieces if not piece.mirrored]
        if min([*own, sum(own) / len(pieces)]) < _LEAST_SEEN:
            found.append(f"the {side} arm is hidden")
    for side, held in zip(SIDES, cutout.claims[-2:], strict=True):
        if cutout.layers[0].alpha[held].sum() > _BEFORE_THE_BODY:
            found.append(f"the {side} hand holds something in front of the body")
    if marks.points["left_hand"][0] < marks.points["right_hand"][0]:
        found.append("the arms are crossed")
    if np.linalg.norm(marks.points["left_shoulder"] - marks.points["right_shoulder"]) < _TURNED * marks.torso:
        found.append("the person is turned aside")
    if marks.parsing.agreement < _AGREEMENT:
        found.append("the parser and the detector disagree")
    return found
