"""The body that explains a person's photo, and where its poses lie in a picture."""

import jax
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int

from jaxanim.arrays import AnyArray, singles
from jaxanim.control.acting import Acting, Features
from jaxanim.control.character import Character, Portrait
from jaxanim.motion.fit import Sighting, lift
from jaxanim.motion.learned import Learned
from jaxanim.picture.rig import Rig
from jaxanim.rig.features import features_of
from jaxanim.rig.person import Person

_KEYPOINT_ERROR = {"spine": np.inf, "chest": np.inf, "pelvis": 0.03, "left_hip": 0.03, "right_hip": 0.03}
"""In torso lengths, 0.01 if not listed. The spine is not detected, and hips only roughly."""
Joints = Int[np.ndarray, "..."] | slice


class Actor(struct.PyTreeNode):
    """One person, ready to be animated. Pixels are the photo's, or once there is a rig, its window's."""

    portrait: Portrait
    features: Features
    keypoints: Float[AnyArray, "*batch joint 2"]
    """Where the start pose lies, in pixels."""
    torso: Float[AnyArray, "*batch"]
    """Pixels per torso length."""
    rig: Rig | None = None

    def to_pixels(self, pose: Float[AnyArray, "*batch 2"], joints: Joints = np.s_[:]) -> Float[AnyArray, "*batch 2"]:
        with jax.numpy_rank_promotion("allow"):
            return self.keypoints[joints] + self.torso * (pose - self.portrait.pose[joints])

    def to_pose(
        self, points: Float[np.ndarray, "*batch 2"], joints: Joints = np.s_[:]
    ) -> Float[np.ndarray, "*batch 2"]:
        return np.asarray(self.portrait.pose[joints] + (points - self.keypoints[joints]) / self.torso)


@jax.jit
def _fit(dynamics: Learned, sighting: Sighting) -> tuple[Portrait, Character, Array]:
    lifted = lift(dynamics.body, sighting)
    state = dynamics.start(lifted.figure, lifted.angles)
    portrait = Portrait.of(dynamics.body, lifted.figure, lifted.angles).replace(pose=state.pose)
    return portrait, Character.still(state, portrait), lifted.size


def load_fitter(dynamics: Learned) -> None:
    """Trace and compile `fit_actor` now, as while a photo is still being cut up."""
    ones = np.ones((len(dynamics.body.joints), 2), np.float32)
    _fit(dynamics, Sighting(ones, ones[:, 0], ones[:, 0]))


def fit_actor(person: Person, dynamics: Learned) -> tuple[Actor, Character]:
    """In the photo's pixels, and at rest in its pose."""
    body, torso = dynamics.body, person.marks.torso
    keypoints = person.cutout(body).keypoints()
    errors = singles([_KEYPOINT_ERROR.get(joint, 0.01) for joint in body.joints])
    sighting = Sighting(singles((keypoints - keypoints[0]) / torso), person.marks.depths(body), errors)
    portrait, start, size = jax.device_get(_fit(dynamics, sighting))
    features = features_of(person.cutout(body))
    return Actor(portrait, features, keypoints, np.array(torso * float(size))), start.replace(
        acting=Acting.still(body, features)
    )
