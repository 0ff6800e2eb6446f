"""Whether a photo's eyes can be moved and shut."""

import numpy as np

from jaxanim.motion.face import EYES, Face, openness
from jaxanim.rig.raster import Picture, across, sample

_NARROWEST_PX, _SHUT = 5.0, 0.12
"""Of an eye; and its height over its width."""
_UNDER_EYE, _CHEEK = np.linspace(0.45, 0.6, 3), np.linspace(1.5, 1.8, 3)
"""Below an eye, in its widths."""
_DARKEST, _OFF_HUE = 0.58, 0.15
"""The skin under a bare eye is at least this bright beside the cheek, and this near it in hue."""


def covering(photo: Picture, face: Face) -> tuple[float, float]:
    """How bright it is just under the darker eye, over the cheeks and nose; and how far from their hue."""
    first, last = face[EYES[:, 0], :2], face[EYES[:, 3], :2]
    down = across(last[1] - first[0]) * np.linalg.norm(last - first, axis=1).mean()
    line = first[:, None] + np.linspace(0.1, 0.9, 5)[:, None] * (last - first)[:, None]
    under, cheeks = (
        sample(photo, (line[:, None] + drops[:, None, None] * down).reshape(2, -1, 2)) + 1.0
        for drops in (_UNDER_EYE, _CHEEK)
    )
    under, cheeks = np.median(under, axis=1), np.median(cheeks, axis=1)
    sizes = [np.linalg.norm(colours, axis=1, keepdims=True) for colours in (under, cheeks)]
    return float((sizes[0] / sizes[1]).min()), float(np.linalg.norm(under / sizes[0] - cheeks / sizes[1], axis=1).max())


def eyes_are_clear(photo: Picture, face: Face) -> bool:
    """Not if they are tiny, shut, or behind sunglasses, hair or a hand."""
    widths = np.linalg.norm(face[EYES[:, 3], :2] - face[EYES[:, 0], :2], axis=1)
    brightness, hue = covering(photo, face)
    return bool(widths.min() >= _NARROWEST_PX and openness(face) > _SHUT and brightness > _DARKEST and hue < _OFF_HUE)
