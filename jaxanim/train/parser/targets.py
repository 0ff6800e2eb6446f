"""What each kind of labels says about the parser's classes. Often that is a set of them, which is held as bits."""

import numpy as np
from jaxtyping import UInt8
from scipy.ndimage import distance_transform_edt

from jaxanim.data.labelled import ARM_CLASSES, BAG_CLASSES, HAIR_CLASSES, LabelledPhoto
from jaxanim.rig.marks import SIDES, Marks
from jaxanim.rig.parse.decoder import Kind
from jaxanim.rig.parts import Labels
from jaxanim.rig.raster import (
    DOWN,
    Mask,
    along,
    blur,
    distance_from,
    distance_outside,
    distance_to,
    grow,
    specks,
    touching,
)

BACKGROUND, FACE, HAIR, TRUNK, ARM, LEG, CARRIED = (np.uint8(1 << kind) for kind in Kind)
ANY = np.uint8(2 ** len(Kind) - 1)
PERSON = ANY & ~BACKGROUND
NO, YES, MAYBE = range(3)
Target = UInt8[np.ndarray, "height width 3"]
"""The classes that a pixel may be, whether it is skin, and whether it shows anyone, a bystander included."""
OF_PARTS = np.array([BACKGROUND, FACE, HAIR, TRUNK, ARM, ARM, LEG, LEG, CARRIED])
_SHOES = "boots clogs flats heels loafers pumps sandals shoes sneakers wedges"
_CLOTHES = {
    BACKGROUND: "null",
    HAIR: " ".join(HAIR_CLASSES),
    CARRIED: " ".join(BAG_CLASSES),
    LEG: f"{_SHOES} jeans leggings pants shorts socks stockings tights",
    TRUNK: "belt bra necklace scarf skirt tie vest",
    ARM: "bracelet gloves ring watch",
    FACE | HAIR | TRUNK | CARRIED: "earrings glasses sunglasses",
    TRUNK | ARM | LEG: "bodysuit intimate panties romper suit swimwear",
    FACE | TRUNK | ARM | LEG: "skin",
    PERSON: "accessories",
}
"""Any other garment is trunk or arm."""
_BODIES = {
    "background": BACKGROUND,
    "head": FACE | HAIR,
    "trunk": TRUNK | FACE | HAIR | CARRIED,
    "upper leg": LEG | TRUNK,
    "lower leg": LEG,
} | dict.fromkeys(ARM_CLASSES, ARM)
_ON_BONE, _BARE_ARM, _SLEEVE, _FACE, _NECK, _HELD, _STRANGER = 0.04, 0.2, 0.28, 0.2, 0.06, 0.3, 0.2
"""Torso lengths: from an arm's bones, to what is surely arm and to what may be; from the head's centre, to what is
surely face; below the shoulders, to what may be neck; from a hand, to what it holds; from the mask, to someone else."""
_SURE_SPAN = np.array([[0.6, 0.4, 0], [0, 1, 0], [0, 0.4, 0.6]])
"""Mixtures of shoulder, elbow and wrist. Beyond them an arm merges with the trunk, or may go into a pocket."""
_STRETCH, _COMMON = 0.05, 0.3
"""Torso lengths of bone over which classes are counted, and the share of it that makes one common."""
_SMALLEST_HELD = 0.01
"""Square torso lengths. A smaller accessory is jewellery."""


def _like_the_arm(labels: Labels, bones: Mask, torso: float) -> Mask:
    """Pixels whose class is common on the nearest stretch of bone. Cloth beside a bare arm, say, is not its sleeve."""
    like, total = np.zeros_like(bones), blur(bones, _STRETCH * torso)
    nearest = tuple(distance_transform_edt(~bones, return_distances=False, return_indices=True))
    for label in np.unique(labels[bones]):
        like |= (labels == label) & (blur(bones & (labels == label), _STRETCH * torso) > _COMMON * total)[nearest]
    return like


def _of_clothes(photo: LabelledPhoto, labels: Labels, marks: Marks) -> Target:
    """These labels know no arms, so the bones rule classes in or out where there can be no doubt."""
    kinds = {name: bits for bits, names in _CLOTHES.items() for name in names.split()}
    allowed = np.array([kinds.get(name, TRUNK | ARM) for name in photo.classes], np.uint8)[labels]
    skin, shape = photo.where(labels, "skin"), labels.shape
    arms = [
        np.stack([marks.points[f"{side}_{link}"] for link in ("shoulder", "elbow", "wrist", "hand")]) for side in SIDES
    ]
    shown = [arm for side, arm in zip(SIDES, arms, strict=True) if not any(side in name for name in marks.hidden)]
    to_arm, to_hand, to_sure = (
        distance_to(shape, lines) / marks.torso
        for lines in (
            arms,
            [*(arm[2:] for arm in arms), *(hand[:, :2] for hand in marks.fingers.values())],
            [_SURE_SPAN @ arm[:3] for arm in shown],
        )
    )
    to_head = distance_from(shape, marks.points["head"]) / marks.torso
    below_neck, below_hips = (along(shape, marks.point(name), DOWN) / marks.torso for name in ("neck", "pelvis"))
    accessories = photo.where(labels, "accessories")
    large = accessories & ~specks(accessories, _SMALLEST_HELD * marks.torso**2)
    rules = [
        (touching(large, to_hand < _HELD) & (to_sure > _ON_BONE), CARRIED),
        (np.minimum(to_arm, to_hand) > np.where(skin, _BARE_ARM, _SLEEVE), ~ARM),
        (~_like_the_arm(labels, (to_arm < _ON_BONE) & (allowed & ARM > 0), marks.torso) & ~skin, ~ARM),
        (to_sure < _ON_BONE, ARM),
        (skin & (to_hand < _ON_BONE) & (to_head > _HELD), ARM),
        (below_neck > _NECK, ~FACE),
        (to_head < _FACE, ~TRUNK),
        (skin & (below_hips > 0), ~TRUNK),
        (below_hips < -_HELD, ~LEG),
    ]
    for place, bits in rules:
        allowed = np.where(place & (allowed & bits > 0), allowed & bits, allowed)
    return np.dstack(
        [allowed, np.where(allowed & PERSON, skin, MAYBE), np.where(allowed & PERSON & ~CARRIED, YES, MAYBE)]
    ).astype(np.uint8)


def _of_bodies(photo: LabelledPhoto, labels: Labels, marks: Marks) -> Target:
    """These labels do not tell people apart, so the detector's mask does."""
    allowed = np.array([_BODIES[name] for name in photo.classes], np.uint8)[labels]
    anyone, detected = ~photo.where(labels, "background"), marks.mask > 0.5
    others = anyone & ~touching(anyone, detected)
    if not photo.shows_one_person():
        others |= anyone & (distance_outside(detected) > _STRANGER * marks.torso)
        allowed[anyone & ~detected] |= BACKGROUND
    allowed[others] = BACKGROUND
    hands = [marks.points[f"{side}_hand"][None] for side in SIDES]
    allowed[~anyone & (distance_to(labels.shape, hands) < _HELD * marks.torso)] |= CARRIED
    allowed[~anyone & grow(detected, -_NECK * marks.torso)] |= CARRIED | TRUNK | LEG  # skirts are often left out
    return np.dstack(
        [allowed, np.full_like(allowed, MAYBE), np.where(anyone, YES, np.where(detected, MAYBE, NO))]
    ).astype(np.uint8)


def target_of(photo: LabelledPhoto, marks: Marks) -> Target:
    return (_of_bodies if photo.labels_bodies else _of_clothes)(photo, photo.labels(), marks)
