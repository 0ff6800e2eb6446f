"""How far each hand of a photo can go, and how the hand that is drawn in its place must look."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float

from jaxanim.rig.cut.limbs import Limb
from jaxanim.rig.cut.pieces import BARE
from jaxanim.rig.cut.working import TORSO_PX, Working
from jaxanim.rig.marks import SIDES
from jaxanim.rig.parts import Part
from jaxanim.rig.raster import Mask, along, grow, stroke, unit

_CROPPED, _HIDDEN, _WHOLE, _NEVER = 0.07, 0.17, 0.45, 1e3
"""How far a hand goes before a drawn one takes over, in torso lengths."""
_SIZE = 0.35 * TORSO_PX
"""A hand's length."""
_WHOLE_LENGTH, _GRIP_AREA = 0.75, 0.18
"""In hand lengths: the least that shows of a whole hand, and of one that holds something."""
_GLOVE_AREA, _GLOVED, _UNLIKE = 0.24, 0.1, 50
"""A hand this large with less skin than this share is in a glove, if its colour is this far from the sleeve's."""
_LONGEST, _RESTING = 1.5, 0.6
"""In hand lengths, beyond which it is not just a hand; and the share of its surroundings that may be the body."""
_SMALLEST_PATCH_PX, _SAME_HUE = 40, 0.13
"""Of skin to take a colour from; and its distance from the face's, both scaled to a length of 1."""
_FACE_SHARE = 0.35
"""Of a drawn hand's colour, unless it meets a bare arm. A hand that hangs is often in shade."""
_SHADOWS = 0.3
"""The darkest share of a patch, which holds eyes and most beards too."""
_SIDE_LIGHT, _TOP_LIGHT = 0.35, -0.1


@dataclass(frozen=True)
class HandLook:
    swap: float
    """How far the photo's hand goes, in torso lengths, before a drawn one takes over."""
    tone: Float[np.ndarray, "3"]
    """From 0 to 1."""
    light: Float[np.ndarray, "2"]
    sleeved: bool


def _swap(work: Working, side: str, arm: Limb, holds: bool) -> float:
    hand, (wrist, knuckle) = arm.pieces[2], arm.pivots[2:]
    line = stroke(hand.shape, np.stack([wrist, wrist + _WHOLE_LENGTH * _SIZE * unit(knuckle - wrist)]), 2)
    if not line.any() or ((line | grow(hand, 1)) & ~work.in_frame).any():
        return _CROPPED
    if arm.misplaced or not hand.any():
        return _HIDDEN
    length = along(hand.shape, wrist, knuckle - wrist)[hand].max() / _SIZE
    clean = work.marks.exact or ((hand & work.skin).sum() > BARE * hand.sum() and length < _LONGEST)
    if clean and holds and hand.sum() > _GRIP_AREA * _SIZE**2:
        return _NEVER
    # One that lies on the body is seldom shown whole, or cut out well.
    free = work.outline[grow(hand, _SIZE / 10) & ~hand].mean() < _RESTING
    return _WHOLE if clean and free and (work.marks.exact or side in work.marks.fingers) else _HIDDEN


def _lit(pixels: np.ndarray) -> Float[np.ndarray, "3"]:
    lightness = pixels.sum(axis=1)
    return np.median(pixels[lightness >= np.quantile(lightness, _SHADOWS)], axis=0)


def _face(work: Working) -> Mask:
    bare = grow(work.shows(Part.FACE) & work.skin, -1)
    return bare if bare.sum() > _SMALLEST_PATCH_PX else stroke(bare.shape, work.marks.points["head"][None], _SIZE / 4)


def _skin_colour(work: Working, face: Float[np.ndarray, "3"], *places: Mask) -> Float[np.ndarray, "3"]:
    """That of the first place that shows enough skin of the face's hue."""
    patches = (grow(place & work.skin, -1) for place in places)
    for colour in (_lit(work.image[patch]) for patch in patches if patch.sum() > _SMALLEST_PATCH_PX):
        hues = [lit / (np.linalg.norm(lit) + 1) for lit in (colour, face)]
        if np.linalg.norm(hues[0] - hues[1]) < _SAME_HUE:
            return colour
    return face


def _light(work: Working, face: Mask) -> Float[np.ndarray, "2"]:
    """From how much brighter one side of the face is."""
    across = np.nonzero(face)[1]
    brightness = np.log1p(cv2.cvtColor(work.image, cv2.COLOR_RGB2GRAY)[face].astype(float))
    slope = np.mean((across - across.mean()) * brightness) / (across.std() + 1)
    return np.array([np.clip(2 * slope, -_SIDE_LIGHT, _SIDE_LIGHT), _TOP_LIGHT])


def hand_looks(work: Working, arms: list[Limb], holds: list[bool]) -> list[HandLook]:
    face, looks = _face(work), []
    complexion, light = _lit(work.image[face]), _light(work, face)
    for n, (side, arm) in enumerate(zip(SIDES, arms, strict=True)):
        cuff = arm.pieces[1] & stroke(face.shape, arm.pivots[2:3], _SIZE / 2)
        sleeved = (cuff & work.skin).sum() < BARE * cuff.sum()
        places = cuff & (not sleeved), arm.pieces[2], arm.pieces[1], arms[1 - n].pieces[2]
        colour = _skin_colour(work, complexion, *places)
        colour = colour + sleeved * _FACE_SHARE * (complexion - colour)
        hand = grow(arm.pieces[2], -1)
        if side in work.marks.fingers and hand.sum() > _GLOVE_AREA * _SIZE**2 and work.skin[hand].mean() < _GLOVED:
            glove, sleeve = (np.median(work.image[place], axis=0) for place in (hand, arm.pieces[1] | hand))
            colour = glove if np.linalg.norm(glove - sleeve) > _UNLIKE else colour
        looks.append(HandLook(_swap(work, side, arm, holds[n]), colour / 255, light, bool(sleeved)))
    return looks
