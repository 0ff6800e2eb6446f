"""The body that explains a person's photo."""

from dataclasses import dataclass

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from jaxanim.arrays import AnyArray, singles
from jaxanim.control.policy import Character, Portrait
from jaxanim.motion.figure import Camera, Figure, Memory, State
from jaxanim.motion.fit import Sighting, lift
from jaxanim.motion.learned import Learned
from jaxanim.person import Person
from jaxanim.traced import kept, storable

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


storable(Portrait, Character, Figure, Camera, State, Memory)


@kept
def _stand(dynamics: Learned, sighting: Sighting) -> tuple[Portrait, Character, Array]:
    lifted = lift(dynamics.body, sighting)
    state = dynamics.start(lifted.figure, lifted.angles)
    portrait = Portrait.of(dynamics.body, lifted.figure, lifted.angles).replace(pose=state.pose)
    return portrait, Character.still(state, portrait), lifted.size


def stance_of(person: Person, dynamics: Learned) -> Stance:
    body, torso = dynamics.body, person.marks.torso
    keypoints = person.cutout(body).keypoints()
    errors = singles([_KEYPOINT_ERROR.get(joint, 0.01) for joint in body.joints])
    sighting = Sighting(singles((keypoints - keypoints[0]) / torso), person.marks.depths(body), errors)
    portrait, start, size = jax.device_get(_stand(dynamics, sighting))
    return Stance(portrait, start, keypoints, torso * float(size))
