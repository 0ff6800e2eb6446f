"""One hand in a sprite's frame, with the points that describe it."""

import cv2
import jax
import numpy as np
from flax import struct
from jaxtyping import Float, UInt8

from jaxanim.arrays import AnyArray, singles
from jaxanim.picture.capsules import Framing, Skin, guides, is_forearm
from jaxanim.rig.raster import Mask, Picture, grow

_LEAST_CORE_PX, _STRONGEST_LIGHT = 40, 0.6


class HandCrop(struct.PyTreeNode):
    """A right hand, or a left one mirrored."""

    picture: UInt8[AnyArray, "*batch 96 96 3"]
    opacity: UInt8[AnyArray, "*batch 96 96"]
    points: Float[AnyArray, "*batch 21 3"]
    """Palm lengths from the middle."""
    forearm: Float[AnyArray, "*batch 3"]
    skin: Skin


@jax.jit
def framed(
    points: Float[AnyArray, "21 3"], forearm: Float[AnyArray, "3"]
) -> tuple[Framing, AnyArray, AnyArray, AnyArray]:
    """A hand's framing; and in that, its points, its forearm and its guides."""
    framing = Framing.of(points, forearm)
    points, forearm = framing.placed(points), framing.turned(forearm[None])[0]
    return framing, points, forearm, guides(points, forearm, np.zeros(2))


def core(seen: Float[np.ndarray, "10 96 96"]) -> Mask:
    """Pixels that are surely the hand's."""
    return grow((seen[0] > 0) & ~np.asarray(is_forearm(seen)), -2)


def measured_skin(picture: Picture, seen: Float[np.ndarray, "10 96 96"], pixel: float) -> Skin | None:
    """The hand's median colour, and how its brightness goes with the way that it faces."""
    inside = core(seen)
    if inside.sum() < _LEAST_CORE_PX:
        return None
    brightness = np.log(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[inside] + 8.0)
    facings = np.column_stack([seen[2][inside], seen[3][inside], np.ones(len(brightness))])
    light = np.linalg.lstsq(facings, brightness)[0][:2].clip(-_STRONGEST_LIGHT, _STRONGEST_LIGHT)
    return Skin(singles(np.median(picture[inside], axis=0) / 255), singles(light), singles(pixel))
