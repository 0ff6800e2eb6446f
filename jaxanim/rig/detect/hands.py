"""MediaPipe's hand model: 21 points in 3D."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxanim.motion.hand import KNUCKLE, PALM_TORSOS, WRIST, palm_length
from jaxanim.rig.detect.networks import Crop, anchors, network
from jaxanim.rig.raster import Picture, Point

_SIDE, _PALM_SIDE = 224, 192
_ANCHORS = anchors(_PALM_SIDE, (24, 2), (12, 6))
_AROUND_PALM, _AROUND_KNUCKLES, _LEAST_CROP, _NEAR = 2.6, 4.5, 0.66, 0.25
"""A first crop's side, over the palm's box and over the body model's hand; and in torso lengths, its least side and
how far the two models' wrists may differ."""
_SIZES = (0.5, 1.7)
"""Of a palm, over the usual one. Beyond those the model has taken an arm, say, for a hand."""


@dataclass(frozen=True)
class FoundHand:
    points: Float[np.ndarray, "21 3"]
    """Pixels, with depth from the wrist."""
    presence: float
    rightness: float
    """How sure the model is that this is a right hand."""

    def is_likelier(self, side: str) -> bool:
        return (self.rightness > 0.5) == (side == "right")

    def seen_as(self, side: str) -> Float[np.ndarray, "21 3"]:
        """A palm and the other hand's back have one outline. If the model took one for the other, depth is reversed."""
        return self.points * [1, 1, 1 if self.is_likelier(side) else -1]


def _look(photo: Picture, centre: Point, up: Point, side: float) -> FoundHand:
    crop = Crop(photo, centre, up, side, _SIDE)
    rows, present, handedness, _ = network("hand_landmark_full")(crop.pixels)
    rows = rows.reshape(21, 3)
    points = np.column_stack([crop.to_photo(rows[:, :2]), rows[:, 2] * side / _SIDE])
    return FoundHand(points, float(present[0]), float(handedness[0]))


def look_again(photo: Picture, hand: FoundHand) -> FoundHand:
    """At a crop that fits where it was."""
    flat = hand.points[:, :2]
    side = 2 * float(np.ptp(flat, axis=0).max())
    return _look(photo, (flat.min(0) + flat.max(0)) / 2, flat[KNUCKLE] - flat[WRIST], side)


def is_at(hand: FoundHand, wrist: Point, torso: float) -> bool:
    fits = _SIZES[0] < palm_length(hand.points) / (PALM_TORSOS * torso) < _SIZES[1]
    return bool(hand.presence >= 0.5 and fits and np.linalg.norm(hand.points[WRIST, :2] - wrist) < _NEAR * torso)


def may_be(hand: FoundHand, side: str, own: Point, other: Point) -> bool:
    """Not if it looks like the other hand, and lies about as near to that one's wrist."""
    gaps = [np.linalg.norm(hand.points[WRIST, :2] - wrist) for wrist in (own, other)]
    return hand.is_likelier(side) or bool(2 * gaps[0] < gaps[1])


def find_hand(photo: Picture, wrist: Point, knuckles: Point, torso: float) -> FoundHand | None:
    """Where the body model has one."""
    side = max(_AROUND_KNUCKLES * float(np.linalg.norm(knuckles - wrist)), _LEAST_CROP * torso)
    hand = look_again(photo, _look(photo, knuckles, knuckles - wrist, side))
    return hand if is_at(hand, wrist, torso) else None


def find_hands(photo: Picture, most: int = 2) -> list[FoundHand]:
    """With or without a body."""
    size = np.array(photo.shape[1::-1])
    crop = Crop(photo, (size - 1) / 2, np.array([0.0, -1.0]), float(size.max()), _PALM_SIDE)
    boxes, logits = network("palm_detection_full")(crop.pixels)
    centres, scores, hands = boxes[:, :2] + _ANCHORS, logits[:, 0].copy(), list[FoundHand]()
    while scores.max() > 0 and len(hands) < most:
        best = scores.argmax()
        wrist, _, knuckle = crop.to_photo(boxes[best, 4:10].reshape(3, 2) + _ANCHORS[best])
        side = _AROUND_PALM * boxes[best, 2] * size.max() / _PALM_SIDE
        hands.append(look_again(photo, _look(photo, knuckle, knuckle - wrist, float(side))))
        scores[np.linalg.norm(centres - centres[best], axis=1) <= abs(boxes[best, 2]) / 2] = 0
    return hands
