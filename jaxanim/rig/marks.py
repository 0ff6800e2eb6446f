"""What is known about a person in a photo before it is cut up, and whether that can be animated."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from jaxtyping import Float

from jaxanim.errors import InputError
from jaxanim.motion.body import FULL, UPPER, Body
from jaxanim.motion.face import Face
from jaxanim.rig.parts import Labels, spread
from jaxanim.rig.raster import Field, Mask, Point
from jaxanim.rig.transform import Transform

SIDES = ("left", "right")
MARKED = (
    "head",
    *(f"{side}_{part}" for part in ("shoulder", "elbow", "wrist", "hand", "hip") for side in SIDES),
)
"""`head` is midway between the ears; a `hand` is its middle knuckle."""
LEG_MARKS = tuple(f"{side}_{part}" for part in ("knee", "ankle", "foot") for side in SIDES)
"""Only where the photo shows them. A `foot` is its toe."""
_CHAINS = {"wrist": ("shoulder", "elbow", "wrist", "hand"), "ankle": ("hip", "knee", "ankle", "foot")}
SMALLEST_TORSO_PX = 24
_LONGEST_BONE = 2.5
"""In torso lengths."""
_UPRIGHT = np.cos(np.radians(25))
_NARROWEST_SHOULDERS = 0.3
"""Their width in the picture over the torso's length; a frontal person's is about 0.7."""


@dataclass(frozen=True)
class Parsing:
    parts: Labels
    skin: Mask
    bystanders: Mask
    agreement: float = 1.0
    """The IoU of the parser's outline with the detector's."""

    def within(self, outline: Mask) -> "Parsing":
        return replace(
            self, parts=spread(self.parts, outline), skin=self.skin & outline, bystanders=self.bystanders & ~outline
        )

    def moved(self, transform: Transform, size: tuple[int, int]) -> "Parsing":
        parts, skin, bystanders = (transform.relabel(plane, size) for plane in (self.parts, self.skin, self.bystanders))
        return replace(self, parts=parts, skin=skin, bystanders=bystanders)


@dataclass(frozen=True)
class Marks:
    points: dict[str, Point]
    """Pixels, for each name in `MARKED`, and for all of `LEG_MARKS` or none."""
    depth: dict[str, float]
    """Torso lengths away from the camera; only differences matter."""
    fingers: dict[str, Float[np.ndarray, "21 3"]]
    """By side, for each hand that was found. Depth is in pixels too, and NaN if it is not known."""
    mask: Field
    exact: bool = False
    """Whether the mask is a finished matte, or only a detector's rough one."""
    hidden: tuple[str, ...] = ()
    """Elbows and wrists that are behind something."""
    parsing: Parsing | None = None
    """Once there is one, `mask` is the matte that goes with it."""
    face: Face | None = None

    def point(self, name: str) -> Point:
        return _joint(self.points, name)

    @property
    def torso(self) -> float:
        return float(np.linalg.norm(self.point("neck") - self.point("pelvis")))

    def keypoints(self, body: Body) -> Float[np.ndarray, "joint 2"]:
        return np.array([self.point(joint) for joint in body.joints], np.float32)

    def depths(self, body: Body) -> Float[np.ndarray, "joint"]:
        return np.array([_joint(self.depth, joint) for joint in body.joints], np.float32)

    def moved(self, transform: Transform, size: tuple[int, int], border: int = cv2.BORDER_REPLICATE) -> "Marks":
        points = {name: transform(point) for name, point in self.points.items()}
        fingers = {side: transform.in_3d(hand) for side, hand in self.fingers.items()}
        face = None if self.face is None else transform.in_3d(self.face)
        parsing = self.parsing and self.parsing.moved(transform, size)
        return replace(
            self,
            points=points,
            fingers=fingers,
            face=face,
            mask=transform.resample(self.mask, size, border),
            parsing=parsing,
        )


def _joint(values: dict[str, Any], name: str) -> Any:
    """The trunk's joints lie between the hips and the shoulders."""
    if name in values:
        return values[name]
    hips, shoulders = ((values[f"left_{part}"] + values[f"right_{part}"]) / 2 for part in ("hip", "shoulder"))
    return hips + UPPER.heights[UPPER.joints.index(name)] * (shoulders - hips)


def chain(effector: str) -> tuple[str, ...]:
    """The marks along the limb that ends in this effector."""
    side, _, part = effector.partition("_")
    return tuple(f"{side}_{link}" for link in _CHAINS[part])


def check_body(marks: Marks, body: Body) -> None:
    if body.grounded.any() and not set(LEG_MARKS) <= marks.points.keys():
        raise InputError(
            "The photo does not show both legs down to the ankles. Use a full-length photo, or leave out --body full."
        )


def check_limbs(marks: Marks, source: object) -> None:
    """Refuse keypoints that someone has mistyped in `source`."""
    chains = [chain(effector) for effector in FULL.effectors if chain(effector)[-1] in marks.points]
    links = [("neck", "head"), *(link for names in chains for link in pairwise(names))]
    lengths = {f"{name} is": marks.points[name] - marks.point(parent) for parent, name in links}
    lengths |= {
        f"{side} fingers are": hand[:, :2] - marks.points[f"{side}_wrist"] for side, hand in marks.fingers.items()
    }
    lengths |= {} if marks.face is None else {"face is": marks.face - [*marks.points["head"], 0]}
    for subject, offsets in lengths.items():
        if np.abs(offsets).max() > _LONGEST_BONE * marks.torso:
            raise InputError(f"In {source}, the {subject} too far from the rest of the person. Check those numbers.")


def check(marks: Marks) -> None:
    """Refuse a photo that cannot give a good result. The detector reports a person for most of these."""
    height, width = marks.mask.shape

    def outside(name: str) -> bool:
        x, y = marks.point(name)
        return not (0 <= x < width and 0 <= y < height)

    for name in ("head", *(f"{side}_{part}" for part in ("shoulder", "elbow") for side in SIDES)):
        if outside(name):
            raise InputError(
                f"The person's {name.replace('_', ' ')} is out of the frame. "
                "Use a photo that shows the head and both arms at least to the elbows."
            )
    if marks.torso < SMALLEST_TORSO_PX:
        raise InputError(f"The person's torso is only {marks.torso:.0f} pixels long. Use a closer or larger photo.")
    up = marks.point("neck") - marks.point("pelvis")
    if -up[1] < _UPRIGHT * marks.torso:
        raise InputError("The person is not upright. Use a photo of someone standing or sitting up, or rotate it.")
    facing = (marks.points["left_shoulder"] - marks.points["right_shoulder"])[0] / marks.torso
    turned = abs(marks.depth["left_shoulder"] - marks.depth["right_shoulder"])
    if facing < max(_NARROWEST_SHOULDERS, turned):
        view = "behind" if facing < -_NARROWEST_SHOULDERS else "the side"
        raise InputError(f"The person is seen from {view}. Use a frontal or three-quarter photo.")
    x, y = np.round(marks.point("chest")).astype(int)
    if outside("chest") or marks.mask[y, x] < 0.5:
        raise InputError("The person's chest is hidden or was not found. Use a photo with nothing in front of it.")
