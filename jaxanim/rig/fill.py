"""Painting what the photo does not show."""

import cv2
import numpy as np
from jaxtyping import Float
from scipy.ndimage import distance_transform_edt

from jaxanim.rig.raster import Mask, Picture, blur, magnitude, ramp, sample


def smooth_fill(image: Picture, known: Mask) -> Float[np.ndarray, "height width 3"]:
    """The known pixels, spread smoothly over the rest by push-pull."""

    def spread(colour: np.ndarray, weight: np.ndarray) -> np.ndarray:
        if min(weight.shape) <= 2:
            return np.full_like(colour, colour.sum((0, 1)) / max(weight.sum(), 1e-8))
        coarse = cv2.pyrUp(spread(cv2.pyrDown(colour), cv2.pyrDown(weight)), dstsize=weight.shape[::-1])
        trust = np.minimum(4 * weight, 1)
        return colour * (trust / np.maximum(weight, 1e-8))[..., None] + (1 - trust)[..., None] * coarse

    weight = known.astype(np.float32)
    return spread(image.astype(np.float32) * weight[..., None], weight)


def mirror_fill(image: Picture, known: Mask, levelness: float) -> Float[np.ndarray, "height width 3"]:
    """Each gap shows the mirror image of what borders it, so that texture and lines go on and it leaves no outline.

    The border beside a pixel is preferred to one above or below it, unless that is `levelness` times nearer.
    """
    filled = smooth_fill(image, known)
    if not known.any():
        return filled
    nearest = distance_transform_edt(~known, (levelness, 1), return_distances=False, return_indices=True)
    here, border = (np.dstack([own[1], own[0]]).astype(np.float32) for own in (np.indices(known.shape), nearest))
    offsets = blur(border - here, 3)
    seams = blur(ramp(magnitude(border - here - offsets), 1.5, 5), 2)  # where the images from two borders meet
    shown = ramp(seams, 0.6, 0.1) * ~known
    change = shown[..., None] * (sample(filled, here + 2 * offsets) - filled)
    broad = blur(change, 3)  # on a plain wall, this part would only fold its shading over
    return filled + (change - ramp(blur(magnitude(broad), 6), 22, 10)[..., None] * broad) * ~known[..., None]
