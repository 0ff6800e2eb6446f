"""A person's photo redrawn in other frames' poses, in a 256 px crop: how pictures are trained and measured."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxanim.motion.body import UPPER
from jaxanim.person import Person
from jaxanim.picture.generator import SIDE
from jaxanim.picture.warp import Rig
from jaxanim.rig.assemble import assemble
from jaxanim.rig.marks import Marks
from jaxanim.rig.raster import Point, resample


@dataclass(frozen=True)
class Crop:
    """The photo's point p lies at `(p - corner) * scale` in it."""

    scale: float
    corner: Point

    @classmethod
    def around(cls, marks: Marks, torsos: float, inside: bool = False) -> "Crop":
        """A square of this many torso lengths about the neck; if `inside`, shrunk and moved to lie in the photo."""
        size = np.array(marks.mask.shape[::-1])
        side = min(torsos * marks.torso, size.min() if inside else np.inf)
        corner = marks.point("neck") - side / 2
        return cls(SIDE / side, np.clip(corner, 0, size - side) if inside else corner)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        return resample(image, self.scale, self.corner, (SIDE, SIDE))

    def points(self, points: Float[np.ndarray, "*batch 2"]) -> Float[np.ndarray, "*batch 2"]:
        return ((points - self.corner) * self.scale).astype(np.float32)

    def rig(self, person: Person) -> Rig:
        return assemble(
            UPPER,
            person.cutout,
            self(person.photo),
            self.scale,
            -self.corner * self.scale,
            np.zeros(2, int),
            SIDE,
        )


def detected_pose(person: Person, marks: Marks) -> Float[np.ndarray, "joint 2"]:
    """The person's keypoints, moved as the detector's have moved from their photo to `marks`."""
    return person.keypoints(UPPER) + marks.keypoints(UPPER) - person.marks.keypoints(UPPER)
