"""One part of a cut-up photo."""

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float

from jaxanim.rig.cut.fill import smooth_fill
from jaxanim.rig.raster import Field, Mask, Picture, blur, box_of, grow, ramp

EDGE_PX = 2.0
"""Edge pixels mix two things' colours, so this many take their colour from further in."""
STATIONS = 10
_SEAM_PX, _SOFT_EDGE = 0.7, (0.1, 0.9)


@dataclass(frozen=True)
class Layer:
    alpha: Field
    seen: Field
    """1 where the photo's pixel is this layer's; 0 where `paint` stands in for it."""
    paint: Picture
    bone: Float[np.ndarray, "2 2"]
    """The base and tip of what it is carried by, where it lies."""
    slack: Float[np.ndarray, "2 station"] = field(default_factory=lambda: np.zeros((2, STATIONS)))
    """Loose cloth along the bone, on its outer and inner side, over the flesh's radius."""
    mirrored: bool = False
    """It is the other side's, and stands in for one that the photo shows badly."""

    @property
    def share_seen(self) -> float:
        return float((self.seen * self.alpha).sum() / max(self.alpha.sum(), 1))

    @classmethod
    def cut(cls, image: Picture, alpha: Field, known: Mask, bone: np.ndarray, paint: Picture | None = None) -> "Layer":
        """Unless `paint` is given, the `known` pixels are spread over the rest."""
        if paint is None:
            box, paint = box_of(alpha > 0, 4), image.copy()
            if known[box].any():
                paint[box] = smooth_fill(image[box], known[box]).round()
        seen = ramp(blur(known, _SEAM_PX), 0.5, 1)
        return cls(alpha.astype(np.float32), seen, paint.round().clip(0, 255).astype(np.uint8), bone)


def opacity(mask: Mask, outline: Mask, matte: Field) -> Field:
    """The matte along the outline; a smooth edge where the mask parts from the rest of the person."""
    widened = mask | (grow(mask, 2 * EDGE_PX) & ~outline)
    return np.minimum(ramp(blur(widened, 1.0), *_SOFT_EDGE), matte)
