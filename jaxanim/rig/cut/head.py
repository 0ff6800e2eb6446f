"""The head's layer: the face, the neck and all the hair."""

import numpy as np

from jaxanim.rig.cut.layer import EDGE_PX, Layer, opacity
from jaxanim.rig.cut.working import TORSO_PX, Working
from jaxanim.rig.parts import ARMS, Part
from jaxanim.rig.raster import Mask, closed, grow, stroke, touching, unit

_CHIN_RANGE = (0.2 * TORSO_PX, 0.45 * TORSO_PX)
_CHIN_DROP = 0.42
"""How far the chin is below the ears, over the head's width there."""
_NEAR = 0.25 * TORSO_PX


def head_layer(work: Working) -> tuple[Layer, Mask]:
    """Its bone runs from the chin to between the ears. And the pixels that it takes."""
    centre, shape = work.marks.points["head"], work.parts.shape
    seen = touching(work.shows(Part.FACE, Part.HAIR), stroke(shape, centre[None], _NEAR))
    head = seen | closed(seen, _NEAR) & work.shows(*ARMS, Part.CARRIED) & stroke(shape, centre[None], _NEAR)
    width = head[round(centre[1])].sum()
    chin = centre + np.clip(_CHIN_DROP * width, *_CHIN_RANGE) * unit(work.marks.point("neck") - centre)
    known = seen & grow(work.outline & ~work.shows(*ARMS, Part.CARRIED), -EDGE_PX)
    known = known | work.shows(Part.TRUNK) & grow(seen, EDGE_PX) & grow(work.outline, -EDGE_PX)
    return Layer.cut(work.image, opacity(head, work.outline, work.matte), known, np.stack([chin, centre])), seen
