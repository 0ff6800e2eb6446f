"""Pictures as one 32-bit word per pixel, so that a texture lookup is one load, and painting only where needed."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, UInt8, UInt32

from jaxanim.arrays import AnyArray, settled
from jaxanim.runtime.devices import on_cpu

TILE = 32
Channels = list[Array]
"""Four arrays of values from 0 to 255."""
Shader = Callable[[Array, Array, Array], tuple[Array, Array, Array | int]]
"""From the x and y of some pixels and their present words: their new words, and the opacity and part that were laid."""
Reaches = Callable[[Array, Array, float], Array]
"""From the x and y of some points and a margin: whether anything that near each may change."""


class Planes(NamedTuple):
    words: UInt32[AnyArray, "*frame side side"]
    matte: UInt32[AnyArray, "*frame side side"] | None = None
    """If it is wanted: the person's opacity in the first byte, and their uppermost part in the second."""

    def shaded(self, shader: Shader, x: Array, y: Array) -> "Planes":
        words, alpha, part = shader(x, y, jnp.asarray(self.words))
        if self.matte is None:
            return Planes(words)
        opacity, under, *_ = unpack(self.matte)
        uppermost = jnp.where(alpha * 255 > (1 - alpha) * opacity, part, under)
        return Planes(words, pack([mix(opacity, 255, alpha), uppermost]))


def unpack(words: AnyArray) -> Channels:
    return [jnp.asarray((words >> shift) & 255).astype(jnp.int32).astype(jnp.float32) for shift in (0, 8, 16, 24)]


def pack(channels: Channels) -> UInt32[Array, "..."]:
    levels = [jnp.clip(channel + 0.5, 0, 255).astype(jnp.int32).astype(jnp.uint32) for channel in channels]
    return reduce(operator.or_, (level << 8 * byte for byte, level in enumerate(levels)))


def pack_pixels(colour: UInt8[np.ndarray, "side side 3"], fourth: np.ndarray) -> UInt32[np.ndarray, "side side"]:
    """As `pack`, on the host."""
    return cv2.merge([colour, fourth.astype(np.uint8)]).view(np.uint32)[..., 0]


def rgb(words: UInt32[AnyArray, "*batch"]) -> UInt8[Array, "*batch 3"]:
    """The words must be stored already, or XLA computes each pixel once for every byte."""
    return jax.lax.bitcast_convert_type(words, jnp.uint8)[..., :3]


def lookup(textures: UInt32[AnyArray, "layer side side"], layer: Int[Array, ""] | int, x: Array, y: Array) -> Channels:
    """Bilinear; the edge pixels repeat beyond the texture."""
    side = textures.shape[-1]
    x, y = settled(jnp.clip(x, 0, side - 1)), settled(jnp.clip(y, 0, side - 1))
    column, row = (jnp.clip(value.astype(jnp.int32), 0, side - 2) for value in (x, y))
    first, words = (layer * side + row) * side + column, jnp.ravel(textures)
    corners = [
        unpack(words.at[first + offset].get(mode="promise_in_bounds", wrap_negative_indices=False))
        for offset in (0, 1, side, side + 1)
    ]
    right, down = x - column, y - row
    return [mix(mix(a, b, right), mix(c, d, right), down) for a, b, c, d in zip(*corners, strict=True)]


def nearest(planes: UInt32[AnyArray, "layer side side"], layer: int, x: Array, y: Array) -> Array:
    side = planes.shape[-1]
    column, row = (jnp.clip(value + 0.5, 0, side - 1).astype(jnp.int32) for value in (x, y))
    return (
        jnp.ravel(planes)
        .at[(layer * side + row) * side + column]
        .get(mode="promise_in_bounds", wrap_negative_indices=False)
    )


def mix(start: AnyArray | float, end: AnyArray | float, share: AnyArray) -> Array:
    return jnp.asarray(share) * (end - start) + start


def grid(side: int) -> tuple[Array, Array]:
    rows, columns = jnp.indices((side, side), jnp.float32)
    return columns, rows


def paint(canvas: Planes, shader: Shader, reaches: Reaches) -> Planes:
    return in_tiles(canvas, lambda tile, x, y: tile.shaded(shader, x, y), reaches)


def in_tiles(canvas: Planes, change: Callable[[Planes, Array, Array], Planes], reaches: Reaches) -> Planes:
    """A CPU visits only the tiles that are reached. An accelerator does all pixels at once, with the same result."""
    side = len(canvas.words)
    if not on_cpu():
        return change(canvas, *grid(side))
    centres = [(axis + 0.5) * TILE - 0.5 for axis in grid(side // TILE)]
    wanted = reaches(centres[0], centres[1], TILE / 2**0.5).ravel()
    tiles = jnp.flatnonzero(wanted, size=wanted.size)
    x, y = grid(TILE)

    def visit(number: Array, canvas: Planes) -> Planes:
        corner = top, left = [TILE * index for index in jnp.divmod(tiles[number], side // TILE)]
        tile = jax.tree.map(lambda plane: jax.lax.dynamic_slice(plane, corner, (TILE, TILE)), canvas)
        tile = change(tile, x + left, y + top)
        return jax.tree.map(lambda plane, new: jax.lax.dynamic_update_slice(plane, new, corner), canvas, tile)

    return jax.lax.fori_loop(0, wanted.sum(), visit, canvas)
