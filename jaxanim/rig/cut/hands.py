"""Whether each hand of a photo can go anywhere, and a spare for one that cannot."""

from dataclasses import replace

import cv2
import numpy as np
from jaxtyping import Float

from jaxanim.rig.cut.layer import Layer
from jaxanim.rig.cut.limbs import Limb
from jaxanim.rig.cut.modelled_hand import HAND_LENGTH, modelled_hand
from jaxanim.rig.cut.outlined import Outlined
from jaxanim.rig.cut.skin import face_colour, lighter, skinlike
from jaxanim.rig.marks import SIDES, Marks
from jaxanim.rig.raster import Mask, blur, grow, stroke, unit

_CROPPED, _HIDDEN, _BUSY, NEVER = 0.07, 0.17, 0.25, 1e3
"""How far a hand goes before its spare takes over, in torso lengths.

A hidden one is in a pocket or behind. A busy one holds something, rests on the body, or is cut out badly.
"""


def _spans(marks: Marks, side: str) -> Float[np.ndarray, "2"]:
    """From the wrist to the middle finger's tip, and across the knuckles, in hand lengths."""
    fingers = marks.fingers[side]
    return np.linalg.norm(fingers[[12, 5]] - fingers[[0, 17]], axis=1) / (HAND_LENGTH * marks.torso)


def _swap(view: Outlined, side: str, hand: Mask, skin: Mask) -> float:
    marks, in_frame = view.marks, view.in_frame
    wrist, knuckle, size = marks.points[f"{side}_wrist"], marks.points[f"{side}_hand"], HAND_LENGTH * marks.torso
    line = stroke(hand.shape, np.stack([wrist, wrist + 0.85 * size * unit(knuckle - wrist)]), 2)
    if not line.any() or in_frame[line].mean() < 0.95 or (hand & ~in_frame).sum() > 0.08 * hand.sum():
        return _CROPPED
    if marks.exact:
        return NEVER
    area, bare = (mask.sum() / size**2 for mask in (hand, hand & skin))
    if side not in marks.fingers:
        return _HIDDEN if bare < 0.09 else _BUSY
    around = grow(hand, 0.1 * size) & ~hand
    above_hips = knuckle[1] < marks.point("pelvis")[1] - 0.05 * marks.torso
    on_head = np.linalg.norm(knuckle - marks.points["head"]) < 0.33 * marks.torso
    rests = on_head or (above_hips and view.outline[around].mean() > 0.5)
    return _BUSY if rests or area < 0.2 or bare < 0.4 * area or _spans(marks, side)[0] < 0.78 else NEVER


def strays(view: Outlined, arm: Limb) -> Mask:
    """Patches of skin about a wrist that are small enough to be its hand, wherever the detector put that."""
    marks, size = view.marks, HAND_LENGTH * view.marks.torso
    near, skin = stroke(view.outline.shape, arm.pivots[2:3], 1.25 * size), skinlike(view, 11) & grow(view.outline, 3)
    skin &= ~grow(arm.pieces[1], 2) & ~stroke(near.shape, marks.points["head"][None], 0.45 * marks.torso)
    _, labels = cv2.connectedComponents((blur(skin, 1.5) > 0.5).astype(np.uint8))
    areas, inside = (np.bincount(labels.ravel(), mask.ravel()) for mask in (np.ones(near.shape), near))
    hand_sized = (areas > 0.04 * size**2) & (areas < 0.7 * size**2) & (inside > 0.8 * areas)
    return grow(hand_sized[labels.astype(int)], 2) & view.outline


def _colour(view: Outlined, side: str, arm: Limb, skin: Mask) -> Float[np.ndarray, "3"] | None:
    """Of a bare wrist, or else of a hand that is surely one. Both are often lit otherwise than the face."""
    wrist = grow(arm.pieces[1], -2) & stroke(skin.shape, arm.pivots[2:3], 4 * arm.radii[2])
    for place in (wrist, grow(arm.pieces[2], -1) & (side in view.marks.fingers)):
        if (place & skin).sum() > 0.6 * place.sum():
            return lighter(view.image[place & skin], 0.5)
    return None


def spares(view: Outlined, arms: list[Limb], hands: list[Layer]) -> tuple[list[Layer], list[float]]:
    """For each hand, the other's mirror image if that is open and flat, or else a modelled one; and its swap."""
    marks, skin, layers = view.marks, skinlike(view), []
    swaps = [_swap(view, side, arm.pieces[2], skin) for side, arm in zip(SIDES, arms, strict=True)]
    face, surely = face_colour(view), skinlike(view, 10)
    colours = [_colour(view, side, arm, surely) for side, arm in zip(SIDES, arms, strict=True)]
    for n, (side, arm) in enumerate(zip(SIDES, arms, strict=True)):
        other = SIDES[1 - n]
        if swaps[1 - n] == NEVER and other in marks.fingers and _spans(marks, other)[1] > 0.2:
            layers.append(replace(hands[1 - n], mirrored=True))
            continue
        colour = 0.35 * face + 0.65 * next(one for one in (colours[n], colours[1 - n], face) if one is not None)
        layers.append(modelled_hand(view.image, colour, arm.pivots[1], arm.pivots[2], marks.torso, side))
    return layers, swaps
