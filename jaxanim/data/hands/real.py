"""Crops of the hands in photos and videos. Their points are model-labelled, by MediaPipe's hand model."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import cv2
import jax
import numpy as np

from jaxanim.arrays import singles
from jaxanim.data.hands.crop import HandCrop, core, framed, measured_skin
from jaxanim.formats.photo import read_photo
from jaxanim.formats.video import VIDEOS, read_timed
from jaxanim.motion.hand import KNUCKLE, MIRRORS, WRIST, normalised, palm_length
from jaxanim.picture.capsules import PALM_PX, SPRITE
from jaxanim.rig.cut.fill import smooth_fill
from jaxanim.rig.detect.hands import FoundHand, find_hands
from jaxanim.rig.detect.networks import Crop
from jaxanim.rig.raster import Picture, blur, grow, iou

_SURE, _SMALLEST_PALM_PX = 0.85, 14
_SLACK_PX, _AGREEMENT = 6, 0.74
"""How far a hand may reach beyond its capsules, and the least IoU of the two for a crop to be learned from."""
_IN_FRAME = 0.98


def _crop(photo: Picture, hand: FoundHand) -> HandCrop | None:
    palm, mirror = float(palm_length(hand.points)), MIRRORS[round(hand.rightness)]
    if min(hand.presence, max(hand.rightness, 1 - hand.rightness)) < _SURE or palm < _SMALLEST_PALM_PX:
        return None
    points = singles(hand.points * mirror / palm)
    framing, points, forearm, seen = jax.device_get(framed(points, normalised(points[KNUCKLE] - points[WRIST])))
    centre, up = palm * framing.centre * mirror[:2], -framing.axes[1] * mirror[:2]
    picture, within = (
        Crop(image, centre, up, SPRITE * palm / PALM_PX, SPRITE).pixels[:, :: int(mirror[0])]
        for image in (photo, np.full_like(photo[..., 0], 255))
    )
    picture = (255 * picture).round().astype(np.uint8)
    skin = measured_skin(picture, seen, 1 / palm)
    if skin is None or within[core(seen)].mean() < _IN_FRAME:
        return None
    if not (whole := within > _IN_FRAME).all():
        picture = np.where(whole[..., None], picture, smooth_fill(picture, whole).round().astype(np.uint8))
    return HandCrop(picture, np.uint8(255) * (seen[0] > 0), points, forearm, skin)


def matted(crop: HandCrop) -> HandCrop | None:
    """With the hand's true outline, and only its own colours. None if that outline and the capsules' disagree."""
    picture, capsules = np.asarray(crop.picture), np.asarray(crop.opacity) > 0
    labels = np.select(
        [grow(capsules, -3), capsules, grow(capsules, _SLACK_PX)],
        [cv2.GC_FGD, cv2.GC_PR_FGD, cv2.GC_PR_BGD],
        cv2.GC_BGD,
    ).astype(np.uint8)
    cv2.setRNGSeed(0)
    cv2.grabCut(picture, labels, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK)
    hand = (labels & 1) > 0
    if iou(hand, capsules) < _AGREEMENT:
        return None
    inside = grow(hand, -1)
    colours = np.where(inside[..., None], picture, smooth_fill(picture, inside).round().astype(np.uint8))
    edge = blur(hand, max(float(crop.skin.pixel) * PALM_PX / 2, 0.6))
    return crop.replace(picture=colours, opacity=(255 * edge).round().astype(np.uint8))


def hands_in(path: Path, every: int) -> Iterator[HandCrop]:
    """Each with its surroundings, and the capsules' outline for its opacity. Of a video, one frame in `every`."""
    frames = (
        (frame for _, frame in itertools.islice(read_timed(path), 0, None, every))
        if path.suffix.lower() in VIDEOS
        else [read_photo(path)]
    )
    return filter(None, (_crop(frame, hand) for frame in frames for hand in find_hands(frame)))
