"""What the trunk keeps below the hips, for the warp to fan out between the legs: a seat, or a whole skirt."""

import numpy as np

from jaxanim.rig.cut.limbs import Limb
from jaxanim.rig.cut.working import TORSO_PX, Working
from jaxanim.rig.parts import LEGS, Part
from jaxanim.rig.raster import DOWN, Mask, across, along, stroke

_CROTCH, _SEAT = 0.15, 0.3
"""Torso lengths below the pelvis: where trouser legs part, and how far beside that the trunk's cloth goes on."""


def skirt_length(work: Working, legs: list[Limb]) -> float:
    """Torso lengths below the pelvis to which the trunk's cloth covers the legs; 0 if it ends at the seat."""
    bones = np.any([stroke(work.parts.shape, leg.pivots[:3], 1) for leg in legs], axis=0)
    covered = work.below("pelvis")[bones & work.shows(Part.TRUNK)]
    length = float(np.quantile(covered, 0.95)) if covered.size else 0.0
    return length * (length > _SEAT)


def seat(work: Working) -> Mask:
    aside = np.abs(along(work.parts.shape, work.marks.point("pelvis"), across(DOWN))) / TORSO_PX
    return work.shows(*LEGS) & (work.below("pelvis") < np.minimum(_CROTCH + aside, _SEAT))
