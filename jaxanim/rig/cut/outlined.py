"""The part of a photo that holds the person, at the scale at which it is cut up."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from jaxanim.rig.cut.layer import EDGE_PX
from jaxanim.rig.cut.matte import silhouette, soft_edge, wisps
from jaxanim.rig.marks import Marks
from jaxanim.rig.raster import Field, Mask, Picture, Points, along, box_of, depth_inside, stroke
from jaxanim.rig.transform import Transform

WORKING_TORSO_PX = 180
"""Cutting is done at this scale, so it takes the same time for any photo. Textures keep the photo's own detail."""


@dataclass(frozen=True)
class Outlined:
    """A part of the photo at the working scale, and the person's outline in it."""

    from_photo: Transform
    image: Picture
    in_frame: Mask
    marks: Marks
    outline: Mask
    matte: Field
    hair: Field
    """The opacity of strands beyond the outline."""

    @cached_property
    def lab(self) -> Picture:
        return cv2.cvtColor(self.image, cv2.COLOR_RGB2LAB).astype(np.float32)

    @cached_property
    def depth(self) -> Field:
        """Inside the outline."""
        return depth_inside(self.outline)

    @classmethod
    def around(cls, photo: Picture, marks: Marks, points: Points) -> "Outlined":
        """These points, with room for fills and hands."""
        scale = WORKING_TORSO_PX / marks.torso
        corner, far = points.min(axis=0) - 0.65 * marks.torso, points.max(axis=0) + 0.65 * marks.torso
        width, height = np.ceil((far - corner) * scale).astype(int).tolist()
        from_photo, size = Transform.of(scale, corner), (width, height)
        image = from_photo.resample(photo, size)
        in_frame = from_photo.resample(np.full(photo.shape[:2], 255, np.uint8), size, cv2.BORDER_CONSTANT) > 127
        marks = marks.moved(from_photo, from_photo.resample(marks.mask, size))
        # Beyond the frame its edge pixels repeat. That continues a trunk or a sleeve, but a head must end.
        below_neck = along(image.shape, marks.point("neck"), np.array([0, 1.0])) > 0
        head = stroke(image.shape, marks.points["head"][None], 0.27 * marks.torso)
        outline = silhouette(image, marks) & (in_frame | below_neck | head)
        last = max(box_of(in_frame, 0)[0].stop - 8, 0)  # a detector's mask fades in the frame's last rows
        outline[last:] |= outline[last] & (not marks.exact)
        if marks.exact:
            return cls(from_photo, image, in_frame, marks, outline, marks.mask, np.zeros_like(marks.mask))
        matte, hair = soft_edge(image, outline, 1.5 * EDGE_PX), wisps(image, outline, marks) * in_frame
        return cls(from_photo, image, in_frame, marks, outline, matte, hair)
