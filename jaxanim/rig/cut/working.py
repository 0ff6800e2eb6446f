"""The part of a photo that holds the person, at the scale at which it is cut up."""

from dataclasses import dataclass

import cv2
import numpy as np

from jaxanim.motion.body import Body
from jaxanim.rig.marks import MARKED, Marks, chain
from jaxanim.rig.parts import ARMS, Labels, Part, spread
from jaxanim.rig.raster import DOWN, Field, Mask, Picture, along, stroke
from jaxanim.rig.transform import Transform

TORSO_PX = 180
"""Cutting is done at this scale, so it takes the same time for any photo. Textures keep the photo's own detail."""
_ROOM, _THIGHS, _MARGIN = 0.65, 0.45, 0.1
"""Torso lengths: about the keypoints, for fills and hands; below the pelvis; and about whatever else moves."""
_HEAD_RADIUS = 0.27


@dataclass(frozen=True)
class Working:
    from_photo: Transform
    image: Picture
    in_frame: Mask
    marks: Marks
    parts: Labels
    """Beyond the photo's frame its edge pixels repeat, but for a head, which must end."""
    skin: Mask
    bystanders: Mask

    @property
    def matte(self) -> Field:
        return self.marks.mask

    @property
    def outline(self) -> Mask:
        return self.parts > 0

    def shows(self, *parts: int) -> Mask:
        return np.isin(np.arange(len(Part)), parts)[self.parts]

    def below(self, name: str) -> Field:
        """Torso lengths under this keypoint."""
        return along(self.parts.shape, self.marks.point(name), DOWN) / TORSO_PX

    @classmethod
    def of(cls, body: Body, photo: Picture, marks: Marks) -> "Working":
        assert marks.parsing
        names = [*MARKED, *(name for effector in body.effectors for name in chain(effector))]
        points = np.stack(
            [*(marks.points[name] for name in names), marks.point("pelvis") + _THIGHS * marks.torso * DOWN]
        )
        moving = np.isin(np.arange(len(Part)), (Part.HAIR, *ARMS, Part.CARRIED))[marks.parsing.parts]
        x, y, width, height = cv2.boundingRect(moving.view(np.uint8))
        box = np.array([(x, y), (x + width, y + height)]) if width else points
        low = np.minimum(points.min(axis=0) - _ROOM * marks.torso, box.min(axis=0) - _MARGIN * marks.torso)
        high = np.maximum(points.max(axis=0) + _ROOM * marks.torso, box.max(axis=0) + _MARGIN * marks.torso)
        from_photo = Transform.of(TORSO_PX / marks.torso, low)
        width, height = np.ceil(from_photo(high)).astype(int).tolist()
        in_frame = from_photo.relabel(np.ones(photo.shape[:2], bool), (width, height), outside=0)
        marks = marks.moved(from_photo, (width, height))
        assert marks.parsing
        head = stroke(in_frame.shape, marks.points["head"][None], _HEAD_RADIUS * TORSO_PX)
        goes_on = in_frame | head | (along(in_frame.shape, marks.point("neck"), DOWN) > 0)
        parts = spread(cv2.medianBlur(marks.parsing.parts, 3), (marks.mask > 0.5) & goes_on)
        image = from_photo.resample(photo, (width, height))
        return cls(
            from_photo, image, in_frame, marks, parts, marks.parsing.skin & (parts > 0), marks.parsing.bystanders
        )
