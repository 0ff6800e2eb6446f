"""A person found in a photo, and the picture that they are animated in."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import jax
import numpy as np
from jaxtyping import Float, Int, UInt8

from jaxanim import console
from jaxanim.algorithm import Actor
from jaxanim.arrays import AnyArray, singles
from jaxanim.control.goal import limb_lengths
from jaxanim.control.policy import Character, Portrait
from jaxanim.errors import InputError
from jaxanim.formats.photo import read_photo
from jaxanim.motion.body import Body
from jaxanim.motion.fit import Lift, Sighting, lift
from jaxanim.motion.learned import Learned
from jaxanim.rig import assemble, folder
from jaxanim.rig.cutout import Cutout, cut_out
from jaxanim.rig.fill import smooth_fill
from jaxanim.rig.marks import Marks, check
from jaxanim.rig.raster import Picture, Point, grow, resample

DEFAULT_SIZE = 1280
_KEYPOINT_ERROR = {"spine": np.inf, "chest": np.inf, "pelvis": 0.03}
"""In torso lengths, 0.01 if not listed. The spine is not detected, and hips only roughly."""


@dataclass(frozen=True)
class Canvas:
    """The video's first frame. The photo's point p lies at `p * scale + shift` in it."""

    picture: Picture
    scale: float
    shift: Point
    corner: Int[np.ndarray, "2"]
    """Of the window in which the person is drawn."""

    @property
    def size(self) -> tuple[int, int]:
        return self.picture.shape[1], self.picture.shape[0]

    def to_photo(self, window_points: Float[AnyArray, "*batch 2"]) -> Float[np.ndarray, "*batch 2"]:
        return (np.asarray(window_points) + self.corner - self.shift) / self.scale

    def with_window(self, window: UInt8[np.ndarray, "side side 3"]) -> Picture:
        frame = self.picture.copy()
        part = frame[self.corner[1] :, self.corner[0] :][: len(window), : len(window)]
        part[:] = window[: part.shape[0], : part.shape[1]]
        return frame


@dataclass(frozen=True)
class Stance:
    """The body that explains the photo, at rest, and how its poses map to the photo's pixels."""

    portrait: Portrait
    start: Character
    keypoints: Float[np.ndarray, "joint 2"]
    torso: float
    """Both in the photo's pixels."""

    def to_pose(
        self, points: Float[np.ndarray, "*batch 2"], joints: Int[np.ndarray, "..."]
    ) -> Float[np.ndarray, "*batch 2"]:
        return np.asarray(self.portrait.pose)[joints] + (points - self.keypoints[joints]) / self.torso

    def to_photo(self, pose: Float[AnyArray, "*batch joint 2"]) -> Float[np.ndarray, "*batch joint 2"]:
        return self.keypoints + self.torso * (np.asarray(pose) - np.asarray(self.portrait.pose))


@jax.jit
def _stand(dynamics: Learned, lifted: Lift) -> tuple[Portrait, Character]:
    state = dynamics.start(lifted.figure, lifted.angles)
    portrait = Portrait.of(dynamics.body, lifted.figure, lifted.angles).replace(pose=state.pose)
    return portrait, Character.still(state, portrait)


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

    def stance(self, dynamics: Learned) -> Stance:
        body, torso = dynamics.body, self.marks.torso
        keypoints = self.cutout(body).keypoints()
        errors = singles([_KEYPOINT_ERROR.get(joint, 0.01) for joint in body.joints])
        lifted = lift(body, Sighting(singles((keypoints - keypoints[0]) / torso), self.marks.depths(body), errors))
        portrait, start = jax.device_get(_stand(dynamics, lifted))
        return Stance(portrait, start, keypoints, torso * float(lifted.size))

    def stage(
        self,
        body: Body,
        stance: Stance,
        size: int | None = None,
        cover: Float[np.ndarray, "2 2"] | None = None,
    ) -> tuple[Actor, Canvas]:
        """At a longest side of `size`, in a picture widened to hold the box `cover` (corners in the photo's pixels)."""
        low, high = np.zeros(2), np.array(self.size, float)
        if cover is not None:
            low, high = np.minimum(low, np.floor(cover[0])), np.maximum(high, np.ceil(cover[1]))
        longest = (high - low).max()
        scale = (size or min(longest, DEFAULT_SIZE)) / longest
        width, height = np.maximum(np.round((high - low) * scale), 1).astype(int).tolist()
        shift = (0.5 - low) * scale - 0.5
        picture = resample(self.photo, scale, -shift / scale, (width, height))
        if cover is not None:
            picture = self._extended(picture, scale, shift)
        limbs = stance.torso * limb_lengths(body, np.asarray(stance.portrait.figure.scales))
        box = assemble.reach_box(self.marks, stance.keypoints[body.limb_joints[:, 0]], limbs)
        corner, side = assemble.choose_window(box * scale + shift, (width, height))
        rig = assemble.assemble(self.cutout(body), picture, scale, shift, corner, side).replace(
            depth=stance.portrait.depth
        )
        return Actor(stance.portrait, rig, np.array(stance.torso * scale, np.float32)), Canvas(
            picture, scale, shift, corner
        )

    def _extended(self, picture: Picture, scale: float, shift: Point) -> Picture:
        """Beyond the photo, its background fades to a blur."""
        size = picture.shape[1], picture.shape[0]
        inside = (
            resample(np.ones(self.photo.shape[:2], np.float32), scale, -shift / scale, size, cv2.BORDER_CONSTANT) > 0.99
        )
        person = resample(self.marks.mask, scale, -shift / scale, size) > 0.1
        soft = smooth_fill(picture, inside & ~grow(person, 0.1 * self.marks.torso * scale))
        return np.where(inside[..., None], picture, soft.round()).astype(np.uint8)
