"""The picture that a person is animated in, and their rig within it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Array, Float

from jaxanim.algorithm import Actor
from jaxanim.backdrop import PHOTO, backdrop
from jaxanim.control.goal import limb_lengths
from jaxanim.fleet import Fleet
from jaxanim.motion.body import Body
from jaxanim.person import Person
from jaxanim.picture.generator import Generator
from jaxanim.picture.painter import Painter, to_rgb
from jaxanim.rig import assemble
from jaxanim.rig.fill import smooth_fill
from jaxanim.rig.raster import Picture, grow, resample
from jaxanim.stance import Stance

DEFAULT_SIZE = 1280


@dataclass(frozen=True)
class Canvas:
    """The video's frame. The photo's point p lies at `p * scale + shift` in it."""

    size: tuple[int, int]
    scale: float
    shift: tuple[float, float]
    extended: bool

    @classmethod
    def of(cls, photo: tuple[int, int], size: int | None, cover: Float[np.ndarray, "2 2"] | None = None) -> "Canvas":
        """At a longest side of `size`, widened to hold the box `cover` (corners in the photo's pixels)."""
        low, high = np.zeros(2), np.array(photo, float)
        if cover is not None:
            low, high = np.minimum(low, np.floor(cover[0])), np.maximum(high, np.ceil(cover[1]))
        longest = (high - low).max()
        scale = float((size or min(longest, DEFAULT_SIZE)) / longest)
        (width, height), (x, y) = np.maximum(np.round((high - low) * scale), 1), (0.5 - low) * scale - 0.5
        return cls((int(width), int(height)), scale, (float(x), float(y)), bool((high - low != photo).any()))

    def from_photo(self, points: Float[np.ndarray, "*batch 2"]) -> Float[np.ndarray, "*batch 2"]:
        return points * self.scale + self.shift

    def to_photo(self, points: Float[np.ndarray, "*batch 2"]) -> Float[np.ndarray, "*batch 2"]:
        return (points - self.shift) / self.scale

    def shown(self, image: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
        """An image of the photo's size, as it lies in the frame."""
        return resample(image, self.scale, self.to_photo(np.zeros(2)), self.size, border)


def _extended(person: Person, canvas: Canvas, picture: Picture) -> Picture:
    """Beyond the photo, its background fades to a blur."""
    inside = canvas.shown(np.ones(person.photo.shape[:2], np.float32), cv2.BORDER_CONSTANT) > 0.99
    near = grow(canvas.shown(person.marks.mask) > 0.1, 0.1 * person.marks.torso * canvas.scale)
    return np.where(inside[..., None], picture, smooth_fill(picture, inside & ~near).round()).astype(np.uint8)


class Stage:
    def __init__(
        self,
        person: Person,
        body: Body,
        stance: Stance,
        canvas: Canvas,
        background: Path | str,
        generator: Generator | None,
        fleet: Fleet,
        chunk: int | None = None,
    ) -> None:
        self.canvas, self.picture, behind = canvas, canvas.shown(person.photo), None
        if background != PHOTO:
            behind, matte = (
                backdrop(background, canvas.size),
                canvas.shown(person.matte, cv2.BORDER_CONSTANT if canvas.extended else cv2.BORDER_REPLICATE),
            )
            self.picture = cv2.blendLinear(self.picture, behind, matte, 1 - matte)
        elif canvas.extended:
            self.picture = _extended(person, canvas, self.picture)
        limbs = stance.torso * limb_lengths(body, np.asarray(stance.portrait.figure.scales))
        box = assemble.reach_box(person.marks, stance.keypoints[body.limb_joints[:, 0]], limbs)
        self.corner, side = assemble.choose_window(canvas.from_photo(box), canvas.size)
        placing = canvas.scale, np.array(canvas.shift), self.corner, side
        rig = assemble.assemble(person.cutout(body), self.picture, *placing, behind)
        self._offset = np.asarray(rig.keypoints) - canvas.from_photo(stance.keypoints)
        self._painter = Painter(rig.replace(depth=stance.portrait.depth), generator, fleet, chunk)
        self.actor = Actor(stance.portrait, self._painter.rig, np.array(stance.torso * canvas.scale, np.float32))

    def chunks(
        self, poses: Float[np.ndarray, "frame joint 2"], depths: Float[np.ndarray, "frame joint"]
    ) -> Iterator[Iterator[Picture]]:
        """Frames for poses in the photo's pixels. A chunk waits for its device only when it is read."""

        def frames(first: int, windows: Array) -> Iterator[Picture]:
            for window in np.asarray(windows)[: len(poses) - first]:
                frame = self.picture.copy()
                part = frame[self.corner[1] :, self.corner[0] :][: len(window), : len(window)]
                part[:] = to_rgb(window[: part.shape[0], : part.shape[1]])
                yield frame

        drawn = self._painter.chunks(self.canvas.from_photo(poses) + self._offset, depths)
        return map(frames, range(0, len(poses), self._painter.chunk), drawn)
