"""Sharpening the decoder's coarse edges by the photo's own colours: classes first, and then the matte."""

import cv2
import numpy as np
from jaxtyping import Float

from jaxanim.rig.cut.fill import smooth_fill
from jaxanim.rig.raster import Field, Mask, Picture, blur, depth_inside, magnitude, ramp

_NEARBY_PX, _DISTANT_WEIGHT, _COARSER, _SURENESS, _NOISE = 8, 0.02, 4, 6, 8
"""A class's colour: from how near, with what weight from four times as far, and on how much coarser a grid; the power
of the probability that weighs each pixel; and the least spread, in grey levels."""
_POSSIBLE, _MOST_EVIDENCE = 0.01, 1.5
"""The least probability of a class that competes, and how far colour can move its log-odds."""
_REACH_PX = 3.5
"""How far to either side of the outline a pixel may be a mixture."""
_TELLING_CONTRAST, _MOST_TRUST = 40.0, 0.85
"""At this distance between the two sides' colours, a pixel's colour counts half as much as it ever does."""
_PLAIN_EDGE_PX = (-1.0, 1.5)
"""Where colour does not tell, opacity rises between these depths."""
_CLEAR, _OPAQUE = 0.2, 0.9


def snapped(image: Picture, kinds: Float[np.ndarray, "kind height width"]) -> Float[np.ndarray, "kind height width"]:
    """Bayes' rule, with each class's colour taken as a Gaussian about what is surely that class nearby."""
    colours, coarse = image.astype(np.float32), (max(image.shape[1] // _COARSER, 1), max(image.shape[0] // _COARSER, 1))
    moments, scores = np.dstack([colours, magnitude(colours) ** 2]), []

    def around(values: np.ndarray) -> np.ndarray:
        small = cv2.resize(values, coarse, interpolation=cv2.INTER_AREA)
        return blur(small, _NEARBY_PX / _COARSER) + _DISTANT_WEIGHT * blur(small, 4 * _NEARBY_PX / _COARSER)

    for probability in kinds:
        sure = probability**_SURENESS
        local = around(moments * sure[..., None]) / (around(sure)[..., None] + 1e-12)
        local = cv2.resize(local, (image.shape[1], image.shape[0]))
        variance = np.maximum(local[..., 3] - magnitude(local[..., :3]) ** 2, 0) / 3 + _NOISE**2
        scores.append(-(magnitude(colours - local[..., :3]) ** 2) / (2 * variance) - np.log(variance) * 3 / 2)
    evidence = np.where(kinds > _POSSIBLE, scores, -np.inf)
    evidence = np.maximum(evidence - evidence.max(axis=0), -_MOST_EVIDENCE)
    odds = kinds * np.exp([blur(plane, 1.0) for plane in evidence])
    return odds / odds.sum(axis=0)


def soft_edge(image: Picture, outline: Mask) -> Field:
    """Opacity, from where each edge pixel's colour lies between the colours just inside and just outside."""
    depth = depth_inside(outline)
    inner, outer = smooth_fill(image, depth > _REACH_PX), smooth_fill(image, depth < -_REACH_PX)
    contrast = magnitude(inner - outer) ** 2
    share = np.clip(np.einsum("...c,...c", image - outer, inner - outer) / (contrast + 1), 0, 1)
    plain = ramp(blur(depth, 1.0), *_PLAIN_EDGE_PX)
    trust = _MOST_TRUST * contrast / (contrast + _TELLING_CONTRAST**2) * ramp(np.abs(depth), _REACH_PX, _REACH_PX / 2)
    # A finger or a strap has no pixels deep enough to give its colour, so it is taken at the parser's word.
    trust *= ramp(depth_inside(depth > _REACH_PX), -3 * _REACH_PX, -2 * _REACH_PX)
    return ramp(blur(plain + trust * (share - plain), 0.5), _CLEAR, _OPAQUE)
