"""The person without limbs, completed where those covered them."""

from dataclasses import replace

import cv2
import numpy as np

from jaxanim.rig.cut.fill import mirror_fill, smooth_fill
from jaxanim.rig.cut.hips import seat
from jaxanim.rig.cut.layer import EDGE_PX, Layer, opacity
from jaxanim.rig.cut.limbs import Limb, covered_by
from jaxanim.rig.cut.matte import mixture
from jaxanim.rig.cut.outlined import Outlined
from jaxanim.rig.cut.skin import skinlike
from jaxanim.rig.marks import Marks
from jaxanim.rig.raster import (
    Field,
    Mask,
    Picture,
    along,
    blur,
    box_of,
    depth_inside,
    distance_from,
    grow,
    magnitude,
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


def gaps_beside(view: Outlined, arms: list[Limb]) -> Mask:
    """Background between an arm and the trunk that the outline swallowed, being thin and shaded."""
    girth, covered, depth = view.marks.girth, covered_by(arms), view.depth
    near = grow(covered, 0.13 * girth)
    inner, outer = (smooth_fill(view.image, known) for known in ((depth > EDGE_PX) & ~near, depth < -0.04 * girth))
    share, contrast = mixture(view.image, inner, outer)
    below_armpits = along(near.shape, view.marks.point("chest"), np.array([0, 1.0])) > 0
    # Shade darkens both, so a gap is surely one only where the background is the lighter.
    unlike = (share < 0.6) & (contrast > 50**2) & (magnitude(outer) > magnitude(inner))
    return grow(near & ~covered & below_armpits & unlike, 1) & ~core(view.marks)


def _beyond_shoulders(view: Outlined, arms: list[Limb]) -> Mask:
    """What lies about a raised arm, beyond its shoulder: the sleeve, however loose."""
    shape, beyond = view.outline.shape, np.zeros_like(view.outline)
    for arm in arms:
        shoulder, elbow = arm.pivots[:2]
        if arm.is_raised:
            around = stroke(shape, arm.pivots[:2], 0.45 * view.marks.girth)
            beyond |= around & (along(shape, shoulder, elbow - shoulder) > 0)
    return beyond & ~grow(stroke(shape, view.marks.points["head"][None], 0.24 * view.marks.torso) | core(view.marks), 1)


def _left_skin(view: Outlined, trunk: Mask, arms: list[Limb]) -> Mask:
    """Bits of a bare arm that its trace left on the clothes. Where much of the trunk is like skin, none is known."""
    marks, covered = view.marks, covered_by(arms)
    clothes = trunk & ~covered & (along(trunk.shape, marks.point("chest"), np.array([0, 1.0])) > 0)
    skin, middle = skinlike(view, 16), clothes & core(marks)
    if (skin & middle).sum() > 0.1 * middle.sum():
        return np.zeros_like(trunk)
    skin = blur(skin, 1.5) > 0.5
    bits = touching(skin & clothes, grow(covered & skin, 2))
    bare = touching(bits, ~grow(covered, 0.2 * marks.girth))  # a midriff or a thigh goes on, away from the arm
    return grow(bits & ~bare, 0.03 * marks.girth)


def trunk_mask(view: Outlined, limbs: list[Limb], gaps: Mask, skirt: float | None) -> Mask:
    marks, outline = view.marks, view.outline
    shape, girth, covered = outline.shape, marks.girth, covered_by(limbs)
    last = box_of(view.in_frame, 0)[0].stop - 1
    covered[last:] |= covered[max(last - 2, 0)]  # an arm that leaves the frame goes on with the frame's edge pixels
    down, sure = marks.point("pelvis") - marks.point("neck"), core(marks) & outline
    caps = np.any([stroke(shape, limb.pivots[:1], limb.radii[0]) for limb in limbs[:2]], axis=0) & outline
    near = grow(covered, 0.14 * girth)
    trunk = (outline & ~covered & ~gaps) | sure | caps
    trunk &= ~near | grow(grow(trunk, -0.06 * girth), 0.065 * girth)  # drops slivers of sleeve that the trace missed
    trunk = touching(trunk, sure | ~near)
    below_shoulders = along(shape, marks.point("neck"), down) > -0.1 * girth
    trunk |= grow(grow(trunk, 0.5 * girth), -0.5 * girth) & (covered | outline) & below_shoulders
    trunk &= ~near | sure | grow(grow(trunk, -0.04 * girth), 0.045 * girth)  # nor is a sliver beyond a gap any trunk
    trunk &= ~_beyond_shoulders(view, limbs[:2]) | grow(caps, -0.04 * girth)
    if legs := [limb for limb in limbs if limb.is_leg]:  # a coat parts with the legs, but a bag does not
        below_hips = along(shape, marks.point("pelvis"), down) > 0.12 * marks.torso
        trunk = trunk & ~(grow(covered_by(legs), LEG_REACH * girth) & below_hips) | seat(
            view, legs, skirt
        ) & ~covered_by(limbs[:2])
    return np.where(grow(covered_by(limbs[:2]), 0.05 * girth), blur(trunk, 0.04 * girth) > 0.5, trunk)


def _cloth(image: Picture, marks: Marks, known: Mask, gaps: Mask) -> Picture:
    """Stripes and checks go on through the gaps. A lone print or button must not be copied into them."""
    girth = marks.girth
    usual = cv2.medianBlur(smooth_fill(image, known).astype(np.uint8), int(0.35 * girth) | 1)
    odd = magnitude(image - usual.astype(np.float32)) > 45
    beside = known & grow(gaps, 0.15 * girth)
    source = known if odd[beside].sum() > _PATTERNED * beside.sum() else known & ~odd
    below_neck = along(known.shape, marks.point("neck"), np.array([0, 1.0])) > 0
    patches = mirror_fill(image, source & below_neck, 1.5)
    return np.where((gaps & below_neck)[..., None], patches, smooth_fill(image, known & (source | ~beside)))


def _smooth_edge(mask: Mask, sigma: float) -> Field:
    """Opacity that falls from 1 to 0 over a pixel and a half, along the mask's blurred outline."""
    return ramp((blur(mask, sigma) - 0.5) * sigma * np.sqrt(2 * np.pi), -0.75, 0.75)


def trunk_layer(view: Outlined, trunk: Mask, limbs: list[Limb]) -> Layer:
    image, outline, marks = view.image, view.outline, view.marks
    girth, arms = marks.girth, [limb for limb in limbs if not limb.is_leg]
    shoulders = np.any([distance_from(trunk.shape, arm.pivots[0]) < 0.22 * girth for arm in arms], axis=0)
    shoulders &= ~_beyond_shoulders(view, arms)
    lower = np.any([piece for arm in arms for piece in arm.pieces[1:]], axis=0)
    hidden = (grow(covered_by(arms), 0.03 * girth) & ~shoulders) | grow(lower, 0.04 * girth)  # with the arms' shadows
    hidden |= _left_skin(view, trunk, arms)
    known = trunk & grow(outline, -EDGE_PX) & ~hidden
    paint = _cloth(image, marks, known, grow(trunk, 2 * EDGE_PX) & grow(hidden, EDGE_PX))
    spine = np.stack([marks.point("pelvis"), marks.point("neck")])
    alpha = opacity(trunk, outline, view.matte, 1.2)
    # Beside an arm the outline is no guide: the gap between the two is thin, and often taken for either.
    beside = ramp(depth_inside(covered_by(arms)) / girth, -0.12, -0.05)
    beside *= ramp(along(trunk.shape, spine[1], spine[0] - spine[1]) / girth, 0.0, 0.15)
    alpha += beside * (_smooth_edge(trunk, 0.045 * girth) - alpha)
    alpha = np.maximum(alpha, view.hair * ~grow(covered_by(limbs), 0.15 * girth))
    layer = Layer.cut(image, alpha, known, spine, paint)
    return replace(layer, seen=layer.seen * ramp(blur(~hidden, 0.015 * girth), 0.5, 1))
