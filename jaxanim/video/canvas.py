"""The video's frame, and where each person's photo lies in it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float

from jaxanim.rig.person import Person
from jaxanim.rig.transform import Transform
from jaxanim.scene.backdrop import size_of
from jaxanim.scene.options import MAX_CANVAS, SceneOptions, Spot

DEFAULT_SIZE, _ROW_TORSOS = 1280, 2.0
_GRAZED, _CUT = 0.05, 0.3
"""In torso lengths: how much of a person may touch a photo's edge that the frame passes; and if they are placed."""


@dataclass(frozen=True)
class Canvas:
    size: tuple[int, int]
    from_photo: Transform
    extended: bool
    """Whether it reaches beyond the photo."""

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

    @property
    def view(self) -> Float[np.ndarray, "2 2"]:
        """Its corners, in the photo's pixels."""
        return self.from_photo.inverse(np.array([(0, 0), self.size]) - 0.5) + 0.5

    def shown(self, image: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
        """An image of the photo's size, as it lies in the frame."""
        return self.from_photo.resample(image, self.size, border)


def _cut_edges(person: Person, torsos: float) -> Bool[np.ndarray, "2 2"]:
    """The left and top, then the right and bottom."""
    mask = person.parsed.mask
    return (
        np.array([[(edge > 0.5).sum() for edge in (mask[:, n], mask[n])] for n in (0, -1)])
        > torsos * person.marks.torso
    )


def uncut_cover(person: Person, cover: Float[np.ndarray, "2 2"]) -> Float[np.ndarray, "2 2"]:
    """The box, but not past an edge of the photo that cuts the person: there is nothing of them to show beyond it."""
    return np.where(_cut_edges(person, _GRAZED), [(0, 0), person.size], cover)


def _placed(person: Person, size: tuple[int, int], point: np.ndarray, spot: np.ndarray, scale: float) -> Canvas:
    """With the photo's `point` at `spot`; but an edge that cuts the person comes no further in than the frame's."""
    low, (near, far) = spot - scale * (point + 0.5), _cut_edges(person, _CUT)
    latest = np.subtract(size, 0.5) - scale * np.array(person.size)
    low = np.where(far, np.maximum(low, latest), np.where(near, np.minimum(low, -0.5), low))
    return Canvas(size, Transform.of(scale, -low / scale - 0.5), bool(((low > -0.4) | (low < latest - 0.1)).any()))


def fitted(person: Person, size: tuple[int, int]) -> Canvas:
    """The whole photo, as large as it fits."""
    point, spot = (np.subtract(each, 1) / 2 for each in (person.size, size))
    return _placed(person, size, point, spot, min(np.divide(size, person.size)))


def frame_size(person: Person, options: SceneOptions, placed: bool) -> tuple[int, int]:
    """Without a canvas: the photo's; or if anyone is `placed`, that of a background."""
    shown = next(filter(None, (size_of(change.show) for change in options.backgrounds)), None) if placed else None
    return (
        options.canvas or Canvas.of(shown or person.size, options.size or (shown and min(max(shown), MAX_CANVAS))).size
    )


def arrange(people: Sequence[Person], places: Sequence[Spot | None], options: SceneOptions) -> list[Canvas]:
    """Those with no place stand where their photo has them, if all share one; or else in a row, at one size."""
    first, size = people[0], frame_size(people[0], options, any(places))
    whole = fitted(first, size) if options.canvas or any(places) else Canvas.of(first.size, options.size)
    together, canvases = all(person.shares_photo(first) for person in people), []
    for number, (person, place) in enumerate(zip(people, places, strict=True)):
        if not place and not together:
            across, level = size[0] * (number + 0.5) / len(people), whole.from_photo(first.marks.point("pelvis"))[1]
            place = across, level, min(first.marks.torso * whole.from_photo.scale, size[0] / len(people) / _ROW_TORSOS)
        pelvis = person.marks.point("pelvis")
        canvases.append(
            _placed(person, size, pelvis, np.array(place[:2]), place[2] / person.marks.torso) if place else whole
        )
    return canvases
