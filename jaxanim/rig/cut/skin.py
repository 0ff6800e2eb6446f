"""The person's skin, known by the colour of their face."""

import cv2
import numpy as np
from jaxtyping import Float

from jaxanim.rig.cut.outlined import Outlined
from jaxanim.rig.raster import Mask, blur, grow, magnitude, stroke


def lighter(pixels: np.ndarray, share: float) -> Float[np.ndarray, "3"]:
    """The usual colour of this share of the pixels, the lightest."""
    lightness = pixels.sum(axis=1)
    return np.median(pixels[lightness >= np.quantile(lightness, 1 - share)], axis=0)


def face_colour(view: Outlined) -> Float[np.ndarray, "3"]:
    """The lighter part of the middle of the face, which leaves out eyes, brows, shadows and most beards."""
    return lighter(view.image[stroke(view.image.shape, view.marks.points["head"][None], 0.08 * view.marks.torso)], 0.35)


def skinlike(view: Outlined, tolerance: float = 14) -> Mask:
    face = cv2.cvtColor(face_colour(view).astype(np.uint8)[None, None], cv2.COLOR_RGB2LAB)
    return (magnitude((view.lab - face) * np.array([0.17, 1, 1], np.float32)) < tolerance) & view.in_frame


def other_faces(view: Outlined) -> Mask:
    """Patches beside the person that have the colour, size and shape of a face, with the hair about them."""
    size = 0.35 * view.marks.torso
    patches = grow(grow((blur(skinlike(view), 2) > 0.5) & ~view.outline, 0.1 * size), -0.1 * size)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(patches.astype(np.uint8))
    width, height, area = stats[:, 2:].T
    facelike = (area > 0.4 * size**2) & (area > 0.55 * width * height) & (width < height) & (height < 2.2 * size)
    return grow(patches & facelike[labels], 0.15 * size)
