"""`evaluate parts`: the parser and the layers that are cut by it, against photos that people have labelled."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

import numpy as np

from jaxanim.data.labelled import ARM_CLASSES, BAG_CLASSES, HAIR_CLASSES, LabelledPhoto
from jaxanim.errors import InputError
from jaxanim.formats.photo import read_photo
from jaxanim.motion.body import UPPER
from jaxanim.rig.cut.cutout import Cutout, cut_out
from jaxanim.rig.detect.people import detect
from jaxanim.rig.doubts import doubts
from jaxanim.rig.marks import Marks, check
from jaxanim.rig.parse.parser import Parser
from jaxanim.rig.parts import ARMS, Part
from jaxanim.rig.raster import Mask, iou

MEASURES = {
    "arm_iou": "Arms' IoU, one person",
    "arm_iou_accepted": "The same, of photos that can be animated",
    "outline_iou": "Outline's IoU",
    "hair_iou": "Hair and hats' IoU",
    "skin_iou": "Skin's IoU",
    "bag_iou": "Bags' IoU",
    "foreign_in_arm_layers": "Hair, bag or background in the arm layers",
    "foreign_in_arms": "The same in the arms' labels, edges included",
    "mirrored_arm": "Photos that use an arm's mirror image",
    "doubted": "Photos with a doubt",
    "not_found": "Photos in which nobody is found",
}


def _cutout(photo: np.ndarray, marks: Marks, parsed: Marks) -> Cutout | None:
    try:
        check(marks)
    except InputError:
        return None
    return cut_out(UPPER, photo, parsed)


def _of_layers(cutout: Cutout, foreign: Mask) -> dict[str, float]:
    pieces = [piece for effector in UPPER.effectors for piece in cutout.pieces(effector)]
    taken = np.max([piece.alpha * piece.seen * (not piece.mirrored) for piece in pieces], axis=0)
    foreign = cutout.from_photo.relabel(foreign, (taken.shape[1], taken.shape[0]))
    return {
        "foreign_in_arm_layers": float(taken[foreign].sum() / max(taken.sum(), 1)),
        "mirrored_arm": any(piece.mirrored for piece in pieces),
        "doubted": bool(doubts(cutout)),
    }


def score_photo(parser: Parser, labelled: LabelledPhoto) -> dict[str, float]:
    """Those of `MEASURES` that its labels allow."""
    if labelled.labels_bodies and not labelled.shows_one_person():
        return {}
    photo, labels = read_photo(labelled.path), labelled.labels()
    try:
        marks, _ = detect(photo)
    except InputError:
        return {"not_found": 1}
    parsed = parser.parse(photo, marks)
    assert parsed.parsing
    parts, cutout, figures = parsed.parsing.parts, _cutout(photo, marks, parsed), {"not_found": 0.0}
    arms = np.isin(parts, ARMS)
    if labelled.labels_bodies:
        overlap = iou(arms, labelled.where(labels, *ARM_CLASSES))
        return figures | {"arm_iou": overlap} | ({"arm_iou_accepted": overlap} if cutout else {})
    pairs = {
        "outline_iou": (parts > 0, labels > 0),
        "hair_iou": (parts == Part.HAIR, labelled.where(labels, *HAIR_CLASSES)),
        "skin_iou": (parsed.parsing.skin, labelled.where(labels, "skin")),
        "bag_iou": (parts == Part.CARRIED, labelled.where(labels, *BAG_CLASSES)),
    }
    foreign = (labels == 0) | labelled.where(labels, *HAIR_CLASSES, *BAG_CLASSES)
    figures |= {name: iou(found, truth) for name, (found, truth) in pairs.items() if truth.any()}
    figures["foreign_in_arms"] = (arms & foreign).sum() / max(arms.sum(), 1)
    return figures | (_of_layers(cutout, foreign) if cutout else {})


def evaluate_parts(parser: Parser, photos: Iterable[LabelledPhoto]) -> dict[str, tuple[float, int]]:
    """Each measure's mean over photos, and how many have it."""
    scores = defaultdict(list)
    for photo in photos:
        for name, value in score_photo(parser, photo).items():
            scores[name].append(float(value))
    return {name: (fmean(scores[name]), len(scores[name])) for name in MEASURES if name in scores}
