"""Whether each hand of a photo can go anywhere, and a spare for one that cannot."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from jaxanim.rig.cut.layer import Layer
from jaxanim.rig.cut.limbs import Limb
from jaxanim.rig.cut.modelled_hand import HAND_LENGTH, modelled_hand
from jaxanim.rig.cut.pieces import BARE
from jaxanim.rig.cut.working import TORSO_PX, Working
from jaxanim.rig.marks import SIDES
from jaxanim.rig.parts import Part
from jaxanim.rig.raster import Mask, along, grow, stroke, unit

_CROPPED, _HIDDEN, NEVER = 0.07, 0.17, 1e3
"""How far a hand goes before its spare takes over, in torso lengths."""
_SIZE = HAND_LENGTH * TORSO_PX
_WHOLE_AREA, _WHOLE_LENGTH, _GRIP_AREA = 0.24, 0.75, 0.18
"""In hand lengths: the least that shows of a whole hand, and of one that holds something."""
_GLOVED, _UNLIKE = 0.1, 50
"""A hand with less skin than this share is in a glove, if its colour is this far from the sleeve's."""
_FLAT = 0.2
"""Across the knuckles of a hand that faces the camera, in hand lengths."""
_LONGEST, _RESTING = 1.5, 0.6
"""In hand lengths, beyond which it is not just a hand; and the share of its surroundings that may be the body."""
_SMALLEST_PATCH_PX, _SAME_HUE = 40, 0.13
"""Of skin to take a colour from; and its distance from the face's, both scaled to a length of 1."""
_FACE_SHARE = 0.35
"""Of a modelled hand's colour. A hand that hangs is often in shade."""


def _swap(work: Working, side: str, arm: Limb, holds: bool) -> float:
    hand, (wrist, knuckle) = arm.pieces[2], arm.pivots[2:]
    line = stroke(hand.shape, np.stack([wrist, wrist + _WHOLE_LENGTH * _SIZE * unit(knuckle - wrist)]), 2)
    if not line.any() or ((line | grow(hand, 1)) & ~work.in_frame).any():
        return _CROPPED
    if arm.misplaced or work.marks.exact:
        return _HIDDEN if arm.misplaced else NEVER
    area, length = hand.sum() / _SIZE**2, along(hand.shape, wrist, knuckle - wrist)[hand].max(initial=0) / _SIZE
    clean = (hand & work.skin).sum() > BARE * hand.sum() and length < _LONGEST
    # One that lies on the body is seldom shown whole, or cut out well.
    free = work.outline[grow(hand, _SIZE / 10) & ~hand].mean() < _RESTING if hand.any() else False
    whole = side in work.marks.fingers and free and area > _WHOLE_AREA and length > _WHOLE_LENGTH
    return NEVER if clean and (whole or (holds and area > _GRIP_AREA)) else _HIDDEN


def _lit(pixels: np.ndarray) -> Float[np.ndarray, "3"]:
    """The colour of the lighter half. That leaves out shadows, eyes and most beards."""
    lightness = pixels.sum(axis=1)
    return np.median(pixels[lightness >= np.median(lightness)], axis=0)


def _skin_colour(work: Working, *places: Mask) -> Float[np.ndarray, "3"]:
    """Mostly that of the first place that shows enough skin of the face's hue."""
    middle = stroke(work.skin.shape, work.marks.points["head"][None], _SIZE / 4)
    bare = grow(work.shows(Part.FACE) & work.skin, -1)
    face = _lit(work.image[bare if bare.sum() > _SMALLEST_PATCH_PX else middle])
    patches = (grow(place & work.skin, -1) for place in places)
    for colour in (_lit(work.image[patch]) for patch in patches if patch.sum() > _SMALLEST_PATCH_PX):
        hues = [lit / (np.linalg.norm(lit) + 1) for lit in (colour, face)]
        if np.linalg.norm(hues[0] - hues[1]) < _SAME_HUE:
            return colour + _FACE_SHARE * (face - colour)
    return face


def spares(work: Working, arms: list[Limb], hands: list[Layer], holds: list[bool]) -> tuple[list[Layer], list[float]]:
    """For each hand, the other's mirror image if that is open and flat, or else a modelled one; and its swap."""
    swaps, layers = [_swap(work, *hand) for hand in zip(SIDES, arms, holds, strict=True)], []
    for n, (side, arm) in enumerate(zip(SIDES, arms, strict=True)):
        fingers = work.marks.fingers.get(SIDES[1 - n], np.zeros((21, 2)))
        if swaps[1 - n] == NEVER and not holds[1 - n] and np.linalg.norm(fingers[5] - fingers[17]) > _FLAT * _SIZE:
            layers.append(replace(hands[1 - n], mirrored=True))
            continue
        colour = _skin_colour(work, arm.pieces[1], arm.pieces[2], arms[1 - n].pieces[2])
        hand = grow(arm.pieces[2], -1)
        if side in work.marks.fingers and hand.sum() > _WHOLE_AREA * _SIZE**2 and work.skin[hand].mean() < _GLOVED:
            glove, sleeve = (np.median(work.image[place], axis=0) for place in (hand, arm.pieces[1] | hand))
            colour = glove if np.linalg.norm(glove - sleeve) > _UNLIKE else colour
        layers.append(modelled_hand(work.image, colour, arm.pivots[1], arm.pivots[2], TORSO_PX, side))
    return layers, swaps
