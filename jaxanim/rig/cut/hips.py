"""What the trunk keeps below the hips, for the warp to fan out between the legs: a seat, or a whole skirt."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from jaxanim.rig.cut.limbs import Limb, covered_by
from jaxanim.rig.cut.outlined import Outlined
from jaxanim.rig.raster import Mask, across, along, blur, sample

_CROTCH, _SEAT = 0.15, 0.3
"""Torso lengths below the pelvis: where trouser legs part, and how far beside that the trunk's cloth goes on."""
_SHORTEST_SKIRT = 0.4
_HEM, _INSEAM = 22.0, 0.75
"""Legs below a hem differ from it by this much in Lab. An inseam is this much as light as the cloth beside it."""


def skirt_length(view: Outlined, legs: list[Limb]) -> float | None:
    """Pixels below the pelvis, if unbroken cloth joins the legs down to a hem with something else below it."""
    marks, drops = view.marks, np.arange(_SEAT, 1.5, 0.01) * view.marks.torso
    rows = marks.point("pelvis")[1] + drops
    if any((np.diff(leg.pivots[:3, 1]) < 0.3 * marks.torso).any() for leg in legs):  # they are not standing
        return None
    left, right = (np.column_stack([np.interp(rows, *leg.pivots[:3, ::-1].T), rows]) for leg in legs)
    lines = left + np.linspace(0, 1, 21)[:, None, None] * (right - left)
    colours = sample(blur(view.lab, 1.0), lines)
    on_legs = median_filter(colours[0] + colours[-1], (15, 1), mode="nearest") * np.array([0.25, 0.5, 0.5])
    other = np.linalg.norm(on_legs - np.median(on_legs[:10], axis=0), axis=-1) > _HEM
    hem = int(np.argmax([other[row : row + 20].mean() > 0.9 and other[row] for row in range(len(rows))]))
    if drops[hem] < _SHORTEST_SKIRT * marks.torso:
        return None
    light = gaussian_filter1d(colours[:, : hem - 3, 0], 5) + 20
    parted = sample(view.outline.astype(np.float32), lines[:, : hem - 3]).min(axis=0) < 0.5
    parted |= light[5:-5].min(axis=0) < _INSEAM * np.median(light, axis=0)
    return float(drops[hem]) if parted.mean() < 0.4 else None


def seat(view: Outlined, legs: list[Limb], skirt: float | None) -> Mask:
    marks, shape = view.marks, view.outline.shape
    pelvis, down = marks.point("pelvis"), np.array([0, 1.0])
    drop, aside = along(shape, pelvis, down), np.abs(along(shape, pelvis, across(down)))
    if skirt:
        return view.outline & (drop > 0) & (drop < skirt)
    arch = np.minimum(_CROTCH * marks.torso + 0.9 * aside, _SEAT * marks.torso)
    return (
        view.outline & (drop > -0.15 * marks.torso) & (drop < arch) & ((aside < 0.35 * marks.girth) | covered_by(legs))
    )
