"""What a person carries: each thing goes whole with a hand, or stays whole with the trunk."""

import cv2
import numpy as np

from jaxanim.rig.cut.layer import EDGE_PX, Layer, opacity
from jaxanim.rig.cut.limbs import Limb
from jaxanim.rig.cut.working import TORSO_PX, Working
from jaxanim.rig.parts import ARMS, LEGS, Part
from jaxanim.rig.raster import DOWN, Mask, closed, distance_outside, grow, hull, stroke, unit

_BRIDGE = 0.12 * TORSO_PX
"""An arm before a thing leaves two pieces, which are one if a disc of this radius cannot pass between them."""
_IN_HAND, _ON_HANDLE = 0.06 * TORSO_PX, 0.4 * TORSO_PX
"""How far from a hand a thing that it holds can be; or, if the thing hangs below it, its top."""
_SLUNG, _STRAP = 0.55 * TORSO_PX, 0.4 * TORSO_PX
"""A thing that reaches this far above the hand hangs from a shoulder. So does one under a strap this near that."""
_SMALLEST = 0.012 * TORSO_PX**2
_CLUTCH = 0.1 * TORSO_PX**2
"""A larger thing that lies above a hanging hand is not held by it."""
_GRIP = 0.04 * TORSO_PX


def _slung(work: Working, arm: Limb, thing: Mask) -> bool:
    """Whether it hangs from a shoulder, though it may touch this hand."""
    (_, elbow, wrist, knuckle), rows = arm.pivots[:, 1], np.argwhere(thing)
    (level, column), straps = rows.mean(axis=0), work.shows(Part.CARRIED) & (work.below("neck") * TORSO_PX < _STRAP)
    strapped = straps[:, max(round(column - _STRAP), 0) : round(column + _STRAP)].any()
    dangles = level > knuckle + _IN_HAND and (arm.pieces[2] & work.skin).sum() > _SMALLEST / 2
    above = thing.sum() > _CLUTCH and level < wrist - _IN_HAND
    return bool(rows[0, 0] < knuckle - _SLUNG or (wrist > elbow and (above or (strapped and not dangles))))


def share_out(work: Working, arms: list[Limb]) -> tuple[list[Mask], Mask]:
    """What each hand holds, and what is worn. Both are completed where an arm hid them."""
    carried, shape = work.shows(Part.CARRIED), work.parts.shape
    joined = closed(carried, _BRIDGE) & work.shows(*ARMS) | carried
    count, things = cv2.connectedComponents(grow(joined, EDGE_PX).view(np.uint8))
    hands = [arm.pieces[2] | stroke(shape, arm.pivots[2:], 1) for arm in arms]
    gaps, body = [distance_outside(hand) for hand in hands], grow(work.shows(Part.TRUNK, *LEGS), 2 * EDGE_PX)
    held, worn = [np.zeros(shape, bool) for _ in arms], np.zeros(shape, bool)
    for thing in filter(np.any, (joined & (things == number) for number in range(1, count))):
        side = int(np.argmin([gap[thing].min() for gap in gaps]))
        gap, (x, y), rows = gaps[side][thing].min(), arms[side].pivots[3], np.argwhere(thing)
        hangs = gap < _ON_HANDLE and rows[0, 0] > y and rows[:, 1].min() < x < rows[:, 1].max()
        on_body, slung = (thing & body).any(), _slung(work, arms[side], thing)
        if thing.sum() > _SMALLEST and (not on_body or (not slung and (gap < _IN_HAND or hangs))):
            held[side] |= thing | hull(thing) & arms[side].pieces[2]
        elif on_body:
            bag = thing & grow(thing, -_GRIP).any(axis=1, keepdims=True)  # without its strap
            worn |= thing | hull(bag) & work.shows(*ARMS) & grow(bag, _BRIDGE)
    return held, worn


def held_layer(work: Working, arm: Limb, held: Mask) -> Layer:
    """Its bone hangs from where it is gripped. It is empty if the hand is."""
    grip = arm.pivots[3]
    if held.any():
        solid = grow(held, -EDGE_PX) if grow(held, -EDGE_PX).any() else held
        largest = cv2.connectedComponentsWithStats(grow(held, 2 * EDGE_PX).view(np.uint8))
        held = held & (largest[1] == 1 + largest[2][1:, cv2.CC_STAT_AREA].argmax())
        pixels = np.argwhere(solid & held if (solid & held).any() else held)[:, ::-1]
        nearest = pixels[np.linalg.norm(pixels - grip, axis=1).argmin()]
        grip = nearest + _GRIP * unit(pixels.mean(axis=0) - nearest) * (np.linalg.norm(nearest - grip) > 1)
    seen = held & work.shows(Part.CARRIED) & work.in_frame
    known = grow(seen, -EDGE_PX) | seen & ~grow(grow(seen, -EDGE_PX), 2 * EDGE_PX)  # a thin strap is all edge
    return Layer.cut(work.image, opacity(held, work.outline, work.matte), known, np.stack([grip, grip + _GRIP * DOWN]))
