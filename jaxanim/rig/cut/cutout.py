"""A photo cut into layers that can move apart: the filled background, the trunk, and three pieces for each limb."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float

from jaxanim.motion.body import Body
from jaxanim.rig.cut import hands, symmetry
from jaxanim.rig.cut.fill import mirror_fill
from jaxanim.rig.cut.hips import skirt_length
from jaxanim.rig.cut.layer import Layer
from jaxanim.rig.cut.limbs import Limb, covered_by, trace_limb
from jaxanim.rig.cut.matte import hand_masks
from jaxanim.rig.cut.outlined import Outlined
from jaxanim.rig.cut.pieces import arm_layers, leg_layers
from jaxanim.rig.cut.skin import other_faces
from jaxanim.rig.cut.trunk import LEG_REACH, core, gaps_beside, trunk_layer, trunk_mask
from jaxanim.rig.marks import MARKED, SIDES, Marks, chain, check_body
from jaxanim.rig.raster import (
    Mask,
    Picture,
    along,
    depth_inside,
    grow,
    stroke,
    touching,
)
from jaxanim.rig.transform import Transform


@dataclass(frozen=True, eq=False)
class Cutout:
    """At the working scale."""

    body: Body
    from_photo: Transform
    marks: Marks
    """With each limb's joints centred in it."""
    radii: Float[np.ndarray, "effector 3"]
    swaps: Float[np.ndarray, "effector"]
    """How far a hand goes, in torso lengths, before its spare takes over."""
    claims: list[Mask]
    """The photo's pixels that each layer took; spares take none."""
    background: Layer
    layers: list[Layer]
    """The trunk, three pieces for each limb, and a spare for each hand."""

    def keypoints(self) -> Float[np.ndarray, "joint 2"]:
        """In the photo's pixels."""
        return self.from_photo.inverse(self.marks.keypoints(self.body))


def _with_leftovers(limbs: list[Limb], leftovers: Mask, marks: Marks) -> list[Limb]:
    """Each piece takes the unclaimed pixels that are nearest to it, but a hand with known fingers is complete."""
    depths = np.array([depth_inside(piece) for limb in limbs for piece in limb.pieces])
    nearest, distance = depths.argmax(axis=0), -depths.max(axis=0) / marks.girth

    def grown(number: int, limb: Limb) -> Limb:
        near = leftovers & (distance < (LEG_REACH + 0.02 if limb.is_leg else 0.14))
        pieces = [touching(piece | (near & (nearest == 3 * number + n)), piece) for n, piece in enumerate(limb.pieces)]
        if not limb.is_leg and SIDES[number] in marks.fingers:
            pieces[2] &= grow(limb.pieces[2], 1)
        return replace(limb, pieces=pieces)

    return [grown(*arguments) for arguments in enumerate(limbs)]


def _corrected(view: Outlined, side: str, arm: Limb, replaced: Bool[np.ndarray, "2"]) -> Limb:
    """The claims of an arm that is behind the trunk, or whose hand was not found, for the trace is then a guess."""
    marks, pieces, lost = view.marks, list(arm.pieces), side not in view.marks.fingers
    if (behind := symmetry.is_behind(marks, arm)) or lost:
        # What a replaced piece seemed to hold of the face, or of a trunk that is before it, stays where it is.
        kept = core(marks) & (behind | (along(view.outline.shape, marks.point("neck"), np.array([0, 1.0])) < 0))
        pieces = [piece & ~(kept & bad) for piece, bad in zip(pieces, [*replaced, lost], strict=True)]
    if lost and not marks.exact:
        pieces[2] = pieces[2] | hands.strays(view, arm)
    return replace(arm, pieces=pieces)


def _background(view: Outlined, limbs: list[Limb], plate: Picture | None) -> Layer:
    marks, shape = view.marks, view.outline.shape
    zones = np.any([hand_masks(marks, side)[1] for side in SIDES], axis=0)
    zones |= np.any(
        [stroke(shape, leg.pivots[2:], 0.17 * marks.girth) for leg in limbs if leg.is_leg] or [zones], axis=0
    )
    head = view.outline & (along(shape, marks.point("neck"), np.array([0, 1.0])) < -0.15 * marks.torso)
    hole = view.outline | (marks.mask > 0.5) | zones | (view.hair > 0.1) | grow(head, 0.04 * marks.girth)
    hole = grow(hole, 0.04 * marks.girth)
    if plate is None:
        paint = mirror_fill(view.image, ~hole & view.in_frame, 3.0, other_faces(view))
    else:
        paint = view.from_photo.resample(plate, (shape[1], shape[0]))
    return Layer.cut(
        view.image,
        np.ones(shape, np.float32),
        ~hole | ~view.in_frame & ~grow(view.in_frame, 3),
        np.zeros((2, 2)),
        paint,
    )


def cut_out(body: Body, photo: Picture, marks: Marks, plate: Picture | None = None) -> Cutout:
    """`plate` is the same view without the person, if there is one."""
    check_body(marks, body)
    names = [*MARKED, *(name for effector in body.effectors for name in chain(effector))]
    thighs = marks.point("pelvis") + [0, 0.45 * marks.torso]
    view = Outlined.around(photo, marks, np.stack([*(marks.points[name] for name in names), thighs]))
    outline, marks = view.outline, view.marks
    limbs = [trace_limb(view, effector) for effector in body.effectors]
    replaced = symmetry.replaced(view, limbs[:2])
    limbs[:2] = [_corrected(view, *arguments) for arguments in zip(SIDES, limbs, replaced, strict=False)]
    gaps = gaps_beside(view, limbs[:2]) & (not marks.exact)
    skirt = skirt_length(view, limbs[2:]) if limbs[2:] else None
    trunk = trunk_mask(view, limbs, gaps, skirt)
    limbs = _with_leftovers(limbs, outline & ~trunk & ~gaps & ~covered_by(limbs), marks)
    arms, legs = limbs[:2], limbs[2:]
    cut = arm_layers(view, arms, replaced) + [leg_layers(view, leg, covered_by(arms), skirt) for leg in legs]
    spares, swaps = hands.spares(view, arms, [pieces[2] for pieces in cut[:2]])
    points = marks.points | {
        name: pivot for limb in limbs for name, pivot in zip(limb.names[1:], limb.pivots[1:], strict=True)
    }
    return Cutout(
        body,
        view.from_photo,
        replace(marks, points=points),
        np.stack([limb.radii for limb in limbs]),
        np.array([*swaps, *[hands.NEVER] * len(legs)]),
        [trunk, *(piece for limb in limbs for piece in limb.pieces)],
        _background(view, limbs, plate),
        [trunk_layer(view, trunk, limbs), *(layer for pieces in cut for layer in pieces), *spares],
    )
