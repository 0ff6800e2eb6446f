"""One person's rig within the video's frame."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from jaxanim.algorithm import Motion
from jaxanim.arrays import singles
from jaxanim.control.goal import limb_lengths
from jaxanim.motion.body import Body
from jaxanim.picture.rig import with_rest
from jaxanim.rig import assemble
from jaxanim.rig.actor import Actor
from jaxanim.rig.cut.fill import smooth_fill
from jaxanim.rig.person import Person
from jaxanim.rig.raster import Field, Picture, box_of, grow
from jaxanim.rig.transform import Transform
from jaxanim.video.canvas import Canvas

_OPAQUE, _MIXED_EDGE, _HALO = 0.95, 0.008, 0.1
"""And in torso lengths: the width of an edge that mixes two colours, and how far a person may tint the background."""


class Window(NamedTuple):
    """A frame of one person."""

    colours: UInt8[np.ndarray, "side side 3"]
    matte: UInt8[np.ndarray, "side side 2"] | None
    """Their opacity and their parts."""
    motion: Motion | None = None

    def matte_planes(self) -> tuple[UInt8[np.ndarray, "side side"], UInt8[np.ndarray, "side side"]]:
        """Its opacity and its parts. Taking them from 16-bit words is several times faster than by strides."""
        assert self.matte is not None
        words = self.matte.view("<u2")[..., 0]
        return words.astype(np.uint8), (words >> 8).astype(np.uint8)


def photo_in(person: Person, canvas: Canvas) -> Picture:
    """Beyond the photo, its background fades to a blur."""
    picture = canvas.shown(person.photo)
    if not canvas.extended:
        return picture
    inside = canvas.shown(np.ones(person.photo.shape[:2], np.float32), cv2.BORDER_CONSTANT) > 0.99
    near = grow(canvas.shown(person.parsed.mask) > 0.1, _HALO * person.marks.torso * canvas.from_photo.scale)
    known = inside & ~near if (inside & ~near).any() else np.ones_like(inside)
    return np.where(inside[..., None], picture, smooth_fill(picture, known).round()).astype(np.uint8)


def emptied(people: Sequence[Person], body: Body, canvas: Canvas) -> Picture:
    """The first one's photo, filled in behind all who are from it."""
    picture = photo_in(people[0], canvas)
    for cutout in (person.cutout(body) for person in people if person.shares_photo(people[0])):
        to_frame = cutout.from_photo.inverse.then(canvas.from_photo)
        painted = to_frame.resample(1 - cutout.background.seen, canvas.size, cv2.BORDER_CONSTANT)
        picture = cv2.blendLinear(
            picture, to_frame.resample(cutout.background.paint, canvas.size), 1 - painted, painted
        )
    return picture


def _pasted(picture: Picture, matte: Field, torso: float, behind: Picture) -> Picture:
    """The person's edge holds some of the old background's colour, so it takes its colour from further in."""
    inside, pasted = grow(matte > _OPAQUE, -max(_MIXED_EDGE * torso, 1)), behind.copy()
    if inside.any():
        box = box_of(matte > 0, 2)
        unmixed = np.where(inside[box][..., None], picture[box], smooth_fill(picture[box], inside[box]).round())
        pasted[box] = cv2.blendLinear(unmixed.astype(np.uint8), behind[box], matte[box], 1 - matte[box])
    return pasted


def reach_box(person: Person, body: Body, actor: Actor) -> Float[np.ndarray, "2 2"]:
    """Of all that they can cover from where they stand, in the photo's pixels."""
    limbs = np.asarray(actor.torso * limb_lengths(body, np.asarray(actor.portrait.figure.scales)))
    return assemble.reach_box(person.marks, np.asarray(actor.keypoints)[body.limb_joints[:, 0]], limbs)


class Stage:
    """Before use, draw its actor once in the photo's pose, and give that window to `rest_on`."""

    def __init__(
        self,
        person: Person,
        body: Body,
        actor: Actor,
        canvas: Canvas,
        behind: Picture | None = None,
        window: tuple[tuple[int, int], int] | None = None,
        matted: bool = False,
    ) -> None:
        """`behind` replaces the photo's background. `window` is a corner and a side; by default, their reach."""
        corner, side = window or assemble.choose_window(canvas.from_photo(reach_box(person, body, actor)), canvas.size)
        self.corner, scale = np.array(corner), canvas.from_photo.scale
        matte = canvas.shown(person.parsed.mask, cv2.BORDER_CONSTANT if canvas.extended else cv2.BORDER_REPLICATE)
        if behind is None:
            self.picture = photo_in(person, canvas)
        else:
            self.picture = _pasted(canvas.shown(person.photo), matte, person.marks.torso * scale, behind)
        cutout, to_window = person.cutout(body), Transform.of(1, self.corner)
        rig = assemble.assemble(cutout, self.picture, canvas.from_photo, self.corner, side, behind)
        if matted:
            outline = to_window.resample(matte, (side, side))
            parts = assemble.parts_in_window(cutout, canvas.from_photo.then(to_window), side, outline)
            rig = rig.replace(parts=parts)
        self.rig = rig.replace(depth=actor.portrait.depth)
        self.actor = actor.replace(keypoints=rig.keypoints, torso=singles(actor.torso * scale), rig=self.rig)

    def rest_on(self, window: Window) -> None:
        self.rig = with_rest(self.rig, window.colours, window.matte)
        self.actor = self.actor.replace(rig=self.rig)

    def under(self, frame: np.ndarray, plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Views of where a plane of the frame and one of the window overlap."""
        part = frame[self.corner[1] :, self.corner[0] :][: len(plane), : len(plane)]
        return part, plane[: part.shape[0], : part.shape[1]]

    def frame(self, window: Window) -> Picture:
        """The picture, with a drawn window in its place."""
        frame = self.picture.copy()
        np.copyto(*self.under(frame, window.colours))
        return frame

    def lay(self, frame: np.ndarray, window: Window) -> None:
        """Over any frame, in place, a window that was drawn on black. A fourth channel gathers the opacity."""
        (part, opacity), colours = self.under(frame, window.matte_planes()[0]), window.colours
        left, top, width, height = cv2.boundingRect(opacity)
        if width:
            box = np.s_[top : top + height, left : left + width]
            laid = colours[box] if frame.shape[-1] == 3 else cv2.merge([colours[box], opacity[box]])
            part[box] = cv2.add(
                cv2.multiply(part[box], cv2.merge([~opacity[box]] * frame.shape[-1]), scale=1 / 255), laid
            )
