"""The person without limbs, completed where those covered them."""

from dataclasses import replace

import cv2
import numpy as np

from jaxanim.rig.fill import smooth_fill, textured_fill
from jaxanim.rig.layer import EDGE_PX, Layer, opacity
from jaxanim.rig.limbs import Limb, covered_by
from jaxanim.rig.marks import Marks
from jaxanim.rig.raster import (
    Field,
    Mask,
    Picture,
    along,
    blur,
    distance_from,
    grow,
    polygon,
    ramp,
    stroke,
    touching,
    unit,
)

LEG_REACH = 0.22
"""Cloth this many girths beside a leg moves with it."""
_PATTERNED = 0.3
"""Cloth has a pattern if this share of it, beside a gap, is far from its usual colour."""
_PATCH_PIXELS = 25_000


def core(marks: Marks) -> Mask:
    """What is surely trunk or head, unless a limb lies before it."""
    left, right, pelvis = marks.points["left_shoulder"], marks.points["right_shoulder"], marks.point("pelvis")
    sideways, down = marks.girth * unit(left - right), pelvis - marks.point("neck")
    flanks = [
        [shoulder, shoulder + 0.3 * down - 0.03 * out, pelvis - 0.3 * down + 0.4 * out, pelvis + 0.4 * out]
        for shoulder, out in ((left, sideways), (right, -sideways))
    ]
    head = stroke(marks.mask.shape, marks.points["head"][None], 0.17 * marks.torso)
    return polygon(marks.mask.shape, np.array(flanks[0] + flanks[1][::-1])) | head


def trunk_mask(outline: Mask, marks: Marks, limbs: list[Limb]) -> Mask:
    shape, girth, covered = outline.shape, marks.girth, covered_by(limbs)
    down, sure = marks.point("pelvis") - marks.point("neck"), core(marks) & outline
    caps = np.any([stroke(shape, limb.pivots[:1], limb.radii[0]) for limb in limbs], axis=0) & outline
    near = grow(covered, 0.14 * girth)
    trunk = (outline & ~covered) | sure | caps
    trunk &= ~near | grow(grow(trunk, -0.06 * girth), 0.065 * girth)  # drops slivers of sleeve that the trace missed
    trunk = touching(trunk, sure | ~near)
    below_shoulders = along(shape, marks.point("neck"), down) > -0.1 * girth
    trunk |= grow(grow(trunk, 0.5 * girth), -0.5 * girth) & covered & below_shoulders
    if legs := [limb for limb in limbs if limb.is_leg]:  # a skirt or a coat parts with the legs, but a bag does not
        crotch = marks.point("pelvis") + 0.3 * down
        hips = polygon(shape, np.stack([*(leg.pivots[0] for leg in legs), crotch])) & grow(outline, 0.03 * girth)
        beside = grow(covered_by(legs), LEG_REACH * girth) & (
            along(shape, marks.point("pelvis"), down) > 0.12 * marks.torso
        )
        trunk = trunk & ~beside | caps | grow(hips, 0.04 * girth) & outline
    return np.where(grow(covered, 0.05 * girth), (blur(trunk, 0.04 * girth) > 0.5) & outline, trunk)


def _cloth(image: Picture, marks: Marks, known: Mask, gaps: Mask) -> Picture:
    """Stripes and checks go on through the gaps. A lone print or button must not be copied into them."""
    girth = marks.girth
    usual = cv2.medianBlur(smooth_fill(image, known).astype(np.uint8), int(0.35 * girth) | 1)
    odd = np.linalg.norm(image - usual.astype(np.float32), axis=-1) > 45
    beside = known & grow(gaps, 0.15 * girth)
    source = known if odd[beside].sum() > _PATTERNED * beside.sum() else known & ~odd
    below_neck = along(known.shape, marks.point("neck"), np.array([0, 1.0])) > 0
    patches = textured_fill(image, source & below_neck, gaps & below_neck, _PATCH_PIXELS)
    return np.where((gaps & below_neck)[..., None], patches, smooth_fill(image, known & (source | ~beside)))


def trunk_layer(image: Picture, outline: Mask, matte: Field, trunk: Mask, marks: Marks, limbs: list[Limb]) -> Layer:
    girth, arms = marks.girth, [limb for limb in limbs if not limb.is_leg]
    shoulders = np.any([distance_from(trunk.shape, arm.pivots[0]) < 0.22 * girth for arm in arms], axis=0)
    lower = np.any([piece for arm in arms for piece in arm.pieces[1:]], axis=0)
    hidden = (grow(covered_by(arms), 0.03 * girth) & ~shoulders) | grow(lower, 0.04 * girth)  # with the arms' shadows
    known = trunk & grow(outline, -EDGE_PX) & ~hidden
    paint = _cloth(image, marks, known, grow(trunk, EDGE_PX) & grow(hidden, EDGE_PX))
    spine = np.stack([marks.point("pelvis"), marks.point("neck")])
    layer = Layer.cut(image, opacity(trunk, outline, matte, 1.2), known, spine, paint)
    return replace(layer, own=layer.own * ramp(blur(~hidden, 0.015 * girth), 0.5, 1))
