"""A person found in a photo. Nothing here needs JAX, so a photo can be cut up while that loads."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from jaxanim.errors import InputError
from jaxanim.formats.photo import read_photo
from jaxanim.motion.body import UPPER, Body
from jaxanim.rig import folder
from jaxanim.rig.cut.cutout import Cutout, cut_out
from jaxanim.rig.doubts import doubts
from jaxanim.rig.marks import Marks, check, check_body
from jaxanim.rig.raster import Picture
from jaxanim.runtime import console


@dataclass(frozen=True, eq=False, repr=False)
class Person:
    """Make one with `from_photo` and reuse it: the photo is cut up once, however many videos follow."""

    photo: Picture
    marks: Marks
    plate: Picture | None = None
    """The same view without the person."""
    keeps_outline: bool = False
    """Whether a rough mask decides the outline, as one that a user may have edited does."""
    _cutouts: dict[Body, Cutout] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        check(self.marks)

    @classmethod
    def from_photo(cls, photo: Path | str | np.ndarray, person: int | None = None) -> "Person":
        """From a file, a rig folder or an RGB array. `person` counts from 1, from the left."""
        from jaxanim.rig.detect.people import detect

        if not isinstance(photo, np.ndarray):
            if Path(photo).is_dir():
                return cls(*folder.load_rig(Path(photo)), keeps_outline=True)
            photo = read_photo(Path(photo))
        if photo.dtype != np.uint8 or photo.shape[2:] != (3,) or not photo.size:
            raise InputError("A photo array must be RGB: of type uint8 and shape (height, width, 3).")
        marks, count = detect(np.ascontiguousarray(photo), person)
        if count > 1 and person is None:
            console.say(f"Found {count} people and took the most prominent. Choose another with --person N.")
        try:
            return cls(photo, marks)
        except InputError as error:
            raise InputError(f"Person {person}: {error}" if person else str(error)) from error

    @classmethod
    def example(cls, body: str = "upper") -> "Person":
        """A drawing that comes with its keypoints and mask, so nothing is downloaded. For `"full"`, it has legs."""
        folders = {"upper": "example", "full": "example/standing"}
        if body not in folders:
            raise InputError(f"There is no example for the body {body!r}. Give 'upper' or 'full'.")
        return cls.from_photo(Path(__file__).parents[1] / folders[body])

    def save(self, path: Path | str) -> None:
        """As a rig folder, which `from_photo` reads back."""
        folder.save_rig(Path(path), self.photo, self.parsed, self.plate)

    @property
    def size(self) -> tuple[int, int]:
        return self.photo.shape[1], self.photo.shape[0]

    def shares_photo(self, other: "Person") -> bool:
        return self.photo is other.photo or np.array_equal(self.photo, other.photo)

    @cached_property
    def parsed(self) -> Marks:
        """The marks, with the person's parts and matte."""
        if self.marks.parsing:
            return self.marks
        from jaxanim.rig.detect.people import with_face
        from jaxanim.rig.parse.parser import Parser

        marks = with_face(self.photo, self.marks) if self.keeps_outline and self.marks.face is None else self.marks
        return Parser.load().parse(self.photo, marks, self.keeps_outline)

    def cutout(self, body: Body) -> Cutout:
        if body not in self._cutouts:
            check_body(self.marks, body)
            self._cutouts[body] = cut_out(body, self.photo, self.parsed, self.plate)
        return self._cutouts[body]

    def doubts(self) -> list[str]:
        """Reasons to expect a fault in their videos."""
        return doubts(next(iter(self._cutouts.values()), None) or self.cutout(UPPER))
