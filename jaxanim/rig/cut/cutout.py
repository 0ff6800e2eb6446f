"""A parsed photo cut into layers that can move apart."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from jaxanim.motion.body import Body
from jaxanim.rig.cut import carried, hips
from jaxanim.rig.cut.eyes import eyes_are_clear
from jaxanim.rig.cut.fill import shift_fill
from jaxanim.rig.cut.hands import HandLook, hand_looks
from jaxanim.rig.cut.head import head_layer
from jaxanim.rig.cut.layer import EDGE_PX, Layer
from jaxanim.rig.cut.limbs import trace_limbs
from jaxanim.rig.cut.pieces import arm_layers, leg_layers
from jaxanim.rig.cut.trunk import trunk_layer
from jaxanim.rig.cut.working import TORSO_PX, Working
from jaxanim.rig.marks import Marks
from jaxanim.rig.parts import LEGS, Part
from jaxanim.rig.raster import Mask, Picture, blur, distance_outside, grow, hull, ramp, stroke
from jaxanim.rig.transform import Transform

_HALO, _WISPS, _FINGERS = 0.03 * TORSO_PX, 0.06 * TORSO_PX, 0.06 * TORSO_PX
"""How far from the person the background may be tinted by them; from their hair and things; and from a hand's bones."""
_FILL_CELL_PX, _SEAM_PX = 4, 10


@dataclass(frozen=True, eq=False)
class Cutout:
    """At the working scale."""

    body: Body
    from_photo: Transform
    marks: Marks
    """With each limb's joints centred in it."""
    radii: Float[np.ndarray, "effector 3"]
    hands: list[HandLook]
    blinks: bool
    """Whether the eyes can be moved and shut."""
    background: Layer
    layers: list[Layer]
    """The trunk, the head, three pieces for each limb, and what each hand holds."""
    claims: list[Mask]
    """The photo's pixels that each layer took."""
    misplaced: list[bool]
    """For each limb, whether a joint was given off the person."""

    def pieces(self, effector: str) -> list[Layer]:
        """The three layers of the limb that ends there."""
        return self.layers[2 + 3 * self.body.effectors.index(effector) :][:3]

    @property
    def holds(self) -> list[bool]:
        """For each hand."""
        return [bool(layer.alpha.any()) for layer in self.layers[-2:]]

    def keypoints(self) -> Float[np.ndarray, "joint 2"]:
        """In the photo's pixels."""
        return self.from_photo.inverse(self.marks.keypoints(self.body))


def _background(work: Working, grips: list[Mask], plate: Picture | None) -> Layer:
    """It is filled from itself alone: never from the person, their things or a bystander."""
    shape = work.parts.shape
    hole = grow(work.outline, _HALO) | grow(work.shows(Part.HAIR, Part.CARRIED) | np.any(grips, axis=0), _WISPS)
    for fingers in work.marks.fingers.values():
        hole |= stroke(shape, fingers[:, :2], _FINGERS)
    crowd, paint = grow(work.bystanders, _HALO), plate
    if paint is None:
        paint = shift_fill(work.image, ~hole & work.in_frame & ~crowd, grow(hole, _SEAM_PX), _FILL_CELL_PX)
    known = ~hole | ~work.in_frame & ~grow(work.in_frame, 3)
    layer = Layer.cut(work.image, np.ones(shape, np.float32), known, np.zeros((2, 2)), paint)
    # A bystander fades into the fill, or the hole's outline would show against them.
    return replace(layer, seen=layer.seen * (1 - blur(crowd, EDGE_PX) * ramp(distance_outside(hole), _SEAM_PX, 0)))


def cut_out(body: Body, photo: Picture, marks: Marks, plate: Picture | None = None) -> Cutout:
    """`marks` have their parsing. `plate` is the same view without the person, if there is one."""
    work = Working.of(body, photo, marks)
    arms, legs = trace_limbs(work, "wrist"), trace_limbs(work, "ankle") if body.grounded.any() else []
    (held, worn), (head, head_claim) = carried.share_out(work, arms), head_layer(work)
    skirt = hips.skirt_length(work, legs) if legs else 0.0
    shown = work.shows(Part.TRUNK) | (hips.seat(work) if legs else work.shows(*LEGS))
    trunk, trunk_claim = trunk_layer(
        work, arms, shown | work.shows(Part.FACE, Part.HAIR) & ~head_claim, worn, head.bone[0]
    )
    cut = arm_layers(work, arms) + [leg_layers(work, leg, skirt) for leg in legs]
    limbs = arms + legs
    points = work.marks.points | {
        name: pivot for limb in limbs for name, pivot in zip(limb.names, limb.pivots, strict=True)
    }
    # Thin handles, which the parser may miss, lie between a thing and its hand.
    grips = [hull(thing | arm.pieces[2] & thing.any()) for thing, arm in zip(held, arms, strict=True)]
    things = [carried.held_layer(work, arm, thing) for arm, thing in zip(arms, held, strict=True)]
    return Cutout(
        body,
        work.from_photo,
        replace(work.marks, points=points),
        np.stack([limb.radii for limb in limbs]),
        hand_looks(work, arms, [bool(thing.any()) for thing in held]),
        marks.face is not None and eyes_are_clear(photo, marks.face),
        _background(work, grips, None if plate is None else work.from_photo.resample(plate, worn.shape[::-1])),
        [trunk, head, *(layer for pieces in cut for layer in pieces), *things],
        [trunk_claim, head_claim, *(piece for limb in limbs for piece in limb.pieces), *held],
        [limb.misplaced for limb in limbs],
    )
