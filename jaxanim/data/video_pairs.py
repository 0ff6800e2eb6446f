"""A person's photo redrawn in other frames' poses, in a 256 px crop: how pictures are trained and measured."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from jaxanim.motion.body import Body
from jaxanim.picture.generator import SIDE
from jaxanim.picture.rig import Rig
from jaxanim.rig.assemble import assemble
from jaxanim.rig.detect.filmed import Film, filmed
from jaxanim.rig.marks import Marks
from jaxanim.rig.person import Person
from jaxanim.rig.raster import Picture
from jaxanim.rig.transform import Transform


class Crop(Transform):
    """From a photo to a square of the generator's size."""

    @classmethod
    def around(cls, marks: Marks, torsos: float, inside: bool = False) -> "Crop":
        """A square of this many torso lengths about the neck; if `inside`, shrunk and moved to lie in the photo."""
        size = np.array(marks.mask.shape[::-1])
        side = min(torsos * marks.torso, size.min() if inside else np.inf)
        corner = marks.point("neck") - side / 2
        return cls.of(SIDE / side, np.clip(corner, 0, size - side) if inside else corner)

    def picture(self, image: np.ndarray) -> np.ndarray:
        return self.resample(image, (SIDE, SIDE))

    def widened(self, factor: float) -> "Crop":
        return Crop.of(self.scale / factor, np.subtract(self.corner, (factor - 1) * SIDE / 2 / self.scale))

    def rig(self, person: Person, body: Body) -> Rig:
        return assemble(person.cutout(body), self.picture(person.photo), self, np.zeros(2, int), SIDE)


@dataclass(frozen=True)
class Shot:
    """The frames of a video in which the person is found, and what is found in them."""

    frames: list[Picture]
    film: Film

    @classmethod
    def of(cls, body: Body, timed: Iterable[tuple[float, Picture]]) -> "Shot":
        frames = dict(timed)
        film = filmed(body, frames.items())
        return cls([frames[time] for time in film.times], film)
