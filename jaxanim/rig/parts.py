"""The parts of a person, as `parts.png` numbers them."""

from enum import IntEnum

import numpy as np
from jaxtyping import UInt8
from scipy.ndimage import distance_transform_edt

from jaxanim.rig.raster import Mask

Labels = UInt8[np.ndarray, "height width"]


class Part(IntEnum):
    BACKGROUND = 0
    FACE = 1
    """With the neck."""
    HAIR = 2
    """With a hat."""
    TRUNK = 3
    """With a skirt or the tails of a coat."""
    LEFT_ARM = 4
    RIGHT_ARM = 5
    """With the sleeve and the hand."""
    LEFT_LEG = 6
    RIGHT_LEG = 7
    CARRIED = 8


ARMS, LEGS = (Part.LEFT_ARM, Part.RIGHT_ARM), (Part.LEFT_LEG, Part.RIGHT_LEG)
PALETTE = np.array(
    [
        (0, 0, 0),
        (255, 200, 150),
        (150, 80, 200),
        (60, 120, 255),
        (255, 60, 60),
        (60, 220, 90),
        (255, 150, 0),
        (0, 210, 210),
        (255, 240, 0),
    ],
    np.uint8,
)


def spread(parts: Labels, outline: Mask) -> Labels:
    """Labels for just what is inside the outline. A pixel that has none takes the nearest one."""
    if (outline & (parts == 0)).any() and parts.any():
        parts = parts[tuple(distance_transform_edt(parts == 0, return_distances=False, return_indices=True))]
    return parts * outline
