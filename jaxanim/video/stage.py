"""The picture that a person is animated in, and their rig within it."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from jaxanim.arrays import singles
from jaxanim.control.goal import limb_lengths
from jaxanim.motion.body import Body
from jaxanim.picture.rig import with_rest
from jaxanim.rig import assemble
from jaxanim.rig.actor import Actor
from jaxanim.rig.cut.fill import smooth_fill
from jaxanim.rig.person import Person
from jaxanim.rig.raster import Field, Picture, grow
from jaxanim.rig.transform import Transform
from jaxanim.scene.backdrop import backdrop
from jaxanim.scene.options import PHOTO

DEFAULT_SIZE = 1280
_OPAQUE = 0.95
_MIXED_EDGE, _CUT = 0.008, 0.05
"""In torso lengths: the width of an edge that mixes two colours, and how much of a person the frame may graze."""


@dataclass(frozen=True)
class Canvas:
    """The video's frame."""

    size: tuple[int, int]
    from_photo: Transform
    extended: bool

    @classmethod
    def of(cls, photo: tuple[int, int], size: int | None, cover: Float[np.ndarray, "2 2"] | None = None) -> "Canvas":
        """At a longest side of `size`, widened to hold the box `cover` (corners in the photo's pixels)."""
        low, high = np.zeros(2), np.array(photo, float)
        if cover is not None:
            low, high = np.minimum(low, np.floor(cover[0])), np.maximum(high, np.ceil(cover[1]))
        longest = (high - low).max()
        scale = (size or min(longest, DEFAULT_SIZE)) / longest
        width, height = np.maximum(np.round((high - low) * scale), 1)
        from_photo = Transform.of(scale, low - 0.5 + 0.5 / scale)
        return cls((int(width), int(height)), from_photo, bool((high - low != photo).any()))

    def shown(self, image: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
        """An image of the photo's size, as it lies in the frame."""
        return self.from_photo.resample(image, self.size, border)


def _extended(person: Person, canvas: Canvas, picture: Picture) -> Picture:
    """Beyond the photo, its background fades to a blur."""
    inside = canvas.shown(np.ones(person.photo.shape[:2], np.float32), cv2.BORDER_CONSTANT) > 0.99
    near = grow(canvas.shown(person.parsed.mask) > 0.1, 0.1 * person.marks.torso * canvas.from_photo.scale)
    return np.where(inside[..., None], picture, smooth_fill(picture, inside & ~near).round()).astype(np.uint8)


def _unmixed(picture: Picture, matte: Field, torso: float) -> Picture:
    """The person's edge holds some of the old background's colour, so it takes its colour from further in."""
    inside = grow(matte > _OPAQUE, -max(_MIXED_EDGE * torso, 1))
    return np.where(inside[..., None], picture, smooth_fill(picture, inside).round()).astype(np.uint8)


def uncut_cover(person: Person, cover: Float[np.ndarray, "2 2"]) -> Float[np.ndarray, "2 2"]:
    """The box, but not past an edge of the photo that cuts the person: there is nothing of them to show beyond it."""
    mask = person.parsed.mask
    contacts = np.array([[(edge > 0.5).sum() for edge in (mask[:, n], mask[n])] for n in (0, -1)])
    return np.where(contacts > _CUT * person.marks.torso, [(0, 0), person.size], cover)


class Stage:
    """Before use, draw its actor once in the photo's pose, and give that window to `rest_on`."""

    def __init__(self, person: Person, body: Body, actor: Actor, canvas: Canvas, background: str) -> None:
        self.picture, behind = canvas.shown(person.photo), None
        if background != PHOTO:
            behind = backdrop(background, canvas.size)
            matte = canvas.shown(person.parsed.mask, cv2.BORDER_CONSTANT if canvas.extended else cv2.BORDER_REPLICATE)
            self.picture = cv2.blendLinear(
                _unmixed(self.picture, matte, person.marks.torso * canvas.from_photo.scale), behind, matte, 1 - matte
            )
        elif canvas.extended:
            self.picture = _extended(person, canvas, self.picture)
        limbs = np.asarray(actor.torso * limb_lengths(body, np.asarray(actor.portrait.figure.scales)))
        box = assemble.reach_box(person.marks, np.asarray(actor.keypoints)[body.limb_joints[:, 0]], limbs)
        self.corner, side = assemble.choose_window(canvas.from_photo(box), canvas.size)
        rig = assemble.assemble(person.cutout(body), self.picture, canvas.from_photo, self.corner, side, behind)
        self.rig = rig.replace(depth=actor.portrait.depth)
        self.actor = actor.replace(
            keypoints=rig.keypoints, torso=singles(actor.torso * canvas.from_photo.scale), rig=self.rig
        )

    def rest_on(self, window: UInt8[np.ndarray, "side side 3"]) -> None:
        self.rig = with_rest(self.rig, window)
        self.actor = self.actor.replace(rig=self.rig)

    def frame(self, window: UInt8[np.ndarray, "side side 3"]) -> Picture:
        """The picture, with a drawn window in its place."""
        frame = self.picture.copy()
        part = frame[self.corner[1] :, self.corner[0] :][: len(window), : len(window)]
        part[:] = window[: part.shape[0], : part.shape[1]]
        return frame
