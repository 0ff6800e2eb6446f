"""Pictures as one 32-bit word per pixel, so that a texture lookup is one load, and painting only where needed."""

from collections.abc import Callable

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
Shader = Callable[[Array, Array, Array], Array]
"""From the x and y of some pixels, and their present words, to their new words."""


def unpack(words: AnyArray) -> Channels:
    return [jnp.asarray((words >> shift) & 255).astype(jnp.int32).astype(jnp.float32) for shift in (0, 8, 16, 24)]


def pack(channels: Channels) -> UInt32[Array, "..."]:
    levels = [jnp.clip(channel + 0.5, 0, 255).astype(jnp.int32).astype(jnp.uint32) for channel in channels]
    return levels[0] | levels[1] << 8 | levels[2] << 16 | levels[3] << 24


def pack_pixels(colour: UInt8[np.ndarray, "side side 3"], fourth: np.ndarray) -> UInt32[np.ndarray, "side side"]:
    """As `pack`, on the host."""
    return cv2.merge([colour, fourth.astype(np.uint8)]).view(np.uint32)[..., 0]


def rgb(words: UInt32[AnyArray, "*batch"]) -> UInt8[Array, "*batch 3"]:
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


def mix(start: AnyArray | float, end: AnyArray | float, share: AnyArray) -> Array:
    return jnp.asarray(share) * (end - start) + start


def grid(side: int) -> tuple[Array, Array]:
    rows, columns = jnp.indices((side, side), jnp.float32)
    return columns, rows


def paint(
    canvas: UInt32[Array, "side side"], shader: Shader, reaches: Callable[[Array, Array, float], Array]
) -> UInt32[Array, "side side"]:
    """Shade the canvas. `reaches(x, y, margin)` says whether the shader may alter anything that near a point.

    A CPU visits only those tiles. An accelerator is faster shading every pixel at once, with the same result.
    """
    side = canvas.shape[0]
    if not on_cpu():
        return shader(*grid(side), canvas)
    centres = [(axis + 0.5) * TILE - 0.5 for axis in grid(side // TILE)]
    wanted = reaches(centres[0], centres[1], TILE / 2**0.5).ravel()
    tiles = jnp.flatnonzero(wanted, size=wanted.size)
    x, y = grid(TILE)

    def visit(number: Array, canvas: Array) -> Array:
        top, left = (TILE * index for index in jnp.divmod(tiles[number], side // TILE))
        before = jax.lax.dynamic_slice(canvas, (top, left), (TILE, TILE))
        return jax.lax.dynamic_update_slice(canvas, shader(x + left, y + top, before), (top, left))

    return jax.lax.fori_loop(0, wanted.sum(), visit, canvas)
