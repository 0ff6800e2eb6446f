"""A small renderer of rounded cones, seen from the front, with a depth buffer, diffuse light and soft shadows."""

from collections.abc import Callable

import cv2
import numpy as np
from jaxtyping import Float

from jaxanim.arrays import singles
from jaxanim.rig.parts import Part
from jaxanim.rig.raster import Field, Picture, across, blur, ramp, unit
from jaxanim.rig.transform import Transform

Vector = Float[np.ndarray, "3"]
Material = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""Colours, from each pixel's x and y, and its distance along and around the cone."""
_FAR = 3.0


class Shading:
    """Coordinates are torso lengths: x right, y down, z away."""

    def __init__(self, side: int, to_pixels: Transform) -> None:
        self.to_pixels, self.scale = to_pixels, to_pixels.scale
        self.depth = np.full((side, side), _FAR, np.float32)
        self.colour, self.normal = np.zeros((2, side, side, 3), np.float32)
        self.parts, self.part = np.zeros((side, side), np.uint8), Part.TRUNK
        """Each pixel's part, and the one that cones are drawn as."""

    def cone(self, base: Vector, tip: Vector, radii: tuple[float, float], material: Material, flat: float = 1) -> None:
        """`flat` scales its thickness in depth."""
        ends = self.to_pixels(np.stack([base[:2], tip[:2]]))
        room = max(radii) * self.scale + 1
        low, high = np.clip([ends.min(axis=0) - room, ends.max(axis=0) + room + 1], 0, len(self.depth)).astype(int)
        box = np.s_[low[1] : high[1], low[0] : high[0]]
        x, y = np.meshgrid(
            *(singles(np.arange(low[n], high[n]) / self.scale + self.to_pixels.corner[n]) for n in (0, 1))
        )
        bone, size = tip - base, max(float(np.linalg.norm((tip - base)[:2])), 1e-3)
        along, around = ((x - base[0]) * a + (y - base[1]) * b for a, b in (unit(bone[:2]), across(bone[:2])))
        share = np.clip(along / size, 0, 1)
        radius = radii[0] + share * (radii[1] - radii[0])
        right, down = (x - base[0] - share * bone[0]) / radius, (y - base[1] - share * bone[1]) / radius
        bulge = np.sqrt(np.maximum(1 - right**2 - down**2, 0))
        depth = base[2] + share * bone[2] - flat * radius * bulge
        won = (bulge > 0) & (depth < self.depth[box])
        if won.any():
            along = along + share * (np.linalg.norm(bone) - size)
            self.depth[box][won], self.parts[box][won] = depth[won], self.part
            self.colour[box][won] = material(x[won], y[won], along[won], around[won])
            self.normal[box][won] = np.column_stack([flat * right[won], flat * down[won], -bulge[won]])

    def lit(self, light: Vector, ambient: float) -> tuple[Picture, Field]:
        """Colour times opacity, and opacity. `light` points at the lamp."""
        covered, normal = singles(self.depth < _FAR), blur(self.normal, 0.022 * self.scale)
        facing = (normal @ singles(light)) / (np.linalg.norm(normal, axis=-1) + 1e-6)
        shift = singles([[1, 0, -0.1 * self.scale * light[0]], [0, 1, -0.1 * self.scale * light[1]]])
        before = cv2.warpAffine(self.depth, shift, self.depth.shape, borderValue=_FAR)
        shadow = blur(ramp(self.depth - before, 0.08, 0.2) * covered, 0.04 * self.scale)
        brightness = (ambient + (1.12 - ambient) * np.maximum(facing, 0)) * (1 - 0.7 * (1 - ambient) * shadow)
        return self.colour * brightness[..., None], covered
