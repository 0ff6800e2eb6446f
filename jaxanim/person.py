"""A person found in a photo, and the body that explains it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from jaxanim import console
from jaxanim.arrays import AnyArray, singles
from jaxanim.control.policy import Character, Portrait
from jaxanim.errors import InputError
from jaxanim.formats.photo import read_photo
from jaxanim.motion.body import Body
from jaxanim.motion.fit import Sighting, lift
from jaxanim.motion.learned import Learned
from jaxanim.rig import folder
from jaxanim.rig.cutout import Cutout, Outlined, cut_out
from jaxanim.rig.marks import Marks, check
from jaxanim.rig.raster import Field, Picture, resample

_KEYPOINT_ERROR = {"spine": np.inf, "chest": np.inf, "pelvis": 0.03, "left_hip": 0.03, "right_hip": 0.03}
"""In torso lengths, 0.01 if not listed. The spine is not detected, and hips only roughly."""
Joints = Int[np.ndarray, "..."] | slice


@dataclass(frozen=True)
class Stance:
    """The body that explains the photo, at rest, and how its poses map to the photo's pixels."""

    portrait: Portrait
    start: Character
    keypoints: Float[np.ndarray, "joint 2"]
    torso: float
    """Both in the photo's pixels."""

    def to_pose(self, points: Float[np.ndarray, "*batch 2"], joints: Joints) -> Float[np.ndarray, "*batch 2"]:
        return np.asarray(self.portrait.pose)[joints] + (points - self.keypoints[joints]) / self.torso

    def to_photo(self, pose: Float[AnyArray, "*batch 2"], joints: Joints = np.s_[:]) -> Float[np.ndarray, "*batch 2"]:
        return self.keypoints[joints] + self.torso * (np.asarray(pose) - np.asarray(self.portrait.pose)[joints])


@jax.jit
def _stand(dynamics: Learned, sighting: Sighting) -> tuple[Portrait, Character, Array]:
    lifted = lift(dynamics.body, sighting)
    state = dynamics.start(lifted.figure, lifted.angles)
    portrait = Portrait.of(dynamics.body, lifted.figure, lifted.angles).replace(pose=state.pose)
    return portrait, Character.still(state, portrait), lifted.size


def prepare_standing(dynamics: Learned) -> None:
    """Load the program that `Person.stance` runs, for a caller who would otherwise wait for the cut-out."""
    joints = len(dynamics.body.joints)
    _stand(dynamics, Sighting(*(np.ones(shape, np.float32) for shape in ((joints, 2), joints, joints))))


@dataclass(frozen=True, eq=False, repr=False)
class Person:
    """Make one with `from_photo` and reuse it: the photo is cut up once, however many videos follow."""

    photo: Picture
    marks: Marks
    plate: Picture | None = None
    """The same view without the person."""
    _cutouts: dict[Body, Cutout] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        check(self.marks)

    @classmethod
    def from_photo(cls, photo: Path | str | np.ndarray, person: int | None = None) -> "Person":
        """From a file, a rig folder or an RGB array. `person` counts from 1, from the left."""
        from jaxanim.rig.detect import detect

        if not isinstance(photo, np.ndarray):
            if Path(photo).is_dir():
                return cls(*folder.load_rig(Path(photo)))
            photo = read_photo(Path(photo))
        if photo.dtype != np.uint8 or photo.shape[2:] != (3,) or not photo.size:
            raise InputError("A photo array must be RGB: of type uint8 and shape (height, width, 3).")
        marks, count = detect(np.ascontiguousarray(photo), person)
        if count > 1 and person is None:
            console.say(f"Found {count} people and took the most prominent. Choose another with --person N.")
        return cls(photo, marks)

    @classmethod
    def example(cls) -> "Person":
        """A drawing that comes with its keypoints and mask, so nothing is downloaded."""
        return cls.from_photo(Path(__file__).parent / "example")

    def save(self, path: Path | str) -> None:
        """As a rig folder, which `from_photo` reads back."""
        folder.save_rig(Path(path), self.photo, self.marks, self.plate)

    @property
    def size(self) -> tuple[int, int]:
        return self.photo.shape[1], self.photo.shape[0]

    def cutout(self, body: Body) -> Cutout:
        if body not in self._cutouts:
            self._cutouts[body] = cut_out(body, self.photo, self.marks, self.plate)
        return self._cutouts[body]

    @cached_property
    def matte(self) -> Field:
        """The opacity of the whole person, for replacing what is behind them."""
        if self.marks.exact:
            return self.marks.mask
        view = Outlined.around(self.photo, self.marks, np.stack(list(self.marks.points.values())))
        return resample(np.maximum(view.matte, view.hair), 1 / view.scale, -view.corner * view.scale, self.size)

    def stance(self, dynamics: Learned) -> Stance:
        body, torso = dynamics.body, self.marks.torso
        keypoints = self.cutout(body).keypoints()
        errors = singles([_KEYPOINT_ERROR.get(joint, 0.01) for joint in body.joints])
        sighting = Sighting(singles((keypoints - keypoints[0]) / torso), self.marks.depths(body), errors)
        portrait, start, size = jax.device_get(_stand(dynamics, sighting))
        return Stance(portrait, start, keypoints, torso * float(size))
