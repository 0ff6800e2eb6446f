"""A person's photo redrawn in other frames' poses, in a 256 px crop: how pictures are trained and measured."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float

from jaxanim.motion.body import Body
from jaxanim.picture.generator import SIDE
from jaxanim.picture.rig import Rig
from jaxanim.rig.assemble import assemble
from jaxanim.rig.detect.filmed import filmed
from jaxanim.rig.marks import Marks
from jaxanim.rig.person import Person
from jaxanim.rig.raster import Picture, Point, ramp
from jaxanim.rig.transform import Transform

_PATCH, _SEARCH = 28, 16
_STILLNESS = 0.1
"""Of two places that match alike, as along a plain sleeve, the nearer is taken."""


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
    """The frames of a video in which the person is found, with their poses."""

    frames: list[Picture]
    times: Float[np.ndarray, "frame"]
    keypoints: Float[np.ndarray, "frame joint 2"]
    depths: Float[np.ndarray, "frame joint"]
    body: Body

    @classmethod
    def of(cls, body: Body, timed: Iterable[tuple[float, Picture]]) -> "Shot":
        frames = dict(timed)
        times, points = filmed(body, frames.items())
        return cls([frames[time] for time in times], times, points[..., :2], points[..., 2], body)

    def poses_of(self, person: Person, source: int) -> Float[np.ndarray, "frame joint 2"]:
        """For the rig of `person`, who was found in the frame `source`. In that frame it is at rest."""
        rest, torso = person.cutout(self.body).keypoints(), person.marks.torso
        found = [joint for joint, name in enumerate(self.body.joints) if name not in ("spine", "chest", "neck")]
        moves = np.zeros_like(self.keypoints)
        moves[:, found] = [
            [self._matched(source, frame, joint, 0.2 * torso) for joint in found] for frame in range(len(moves))
        ]
        spine, neck = self.body.index("spine", "chest", "neck"), moves[:, self.body.limb_joints[:2, 0]].mean(axis=1)
        moves[:, spine] = moves[:, :1] + self.body.heights[spine, None] * (neck - moves[:, 0])[:, None]
        # The rig's joints are centred in the limb as it lay, which says nothing of it elsewhere.
        limbs = self.body.limb_joints[:, 1:].ravel()
        far = ramp(np.linalg.norm(moves[:, limbs], axis=-1, keepdims=True) / torso, 0.15, 0.5)
        moves[:, limbs] += far * (self.keypoints[source] - rest)[limbs]
        return rest + moves

    def _matched(self, source: int, frame: int, joint: int, radius: float) -> Point:
        """How far the patch about a keypoint has moved. Where it can be matched, that is truer than the detector."""
        start, guess, scale = self.keypoints[source, joint], self.keypoints[frame, joint], _PATCH / radius
        patch, around = (
            Transform.of(scale, centre - reach / scale).resample(self.frames[number], (2 * reach + 1,) * 2)
            for number, centre, reach in ((source, start, _PATCH), (frame, guess, _PATCH + _SEARCH))
        )
        scores = cv2.matchTemplate(around, patch, cv2.TM_CCOEFF_NORMED)
        moves = guess - start + (np.indices(scores.shape)[::-1].transpose(1, 2, 0) - _SEARCH) / scale
        fits = scores - _STILLNESS * np.linalg.norm(moves, axis=-1) / radius
        weights = np.exp(200 * (fits - fits.max()))
        matched = np.tensordot(weights / weights.sum(), moves, 2)
        trust = ramp(scores.max(keepdims=True)[0], 0.6, 0.8)
        return (trust * matched + (1 - trust) * (guess - start)) * (frame != source)
