"""Geometry in the picture's plane, written out so that it fuses into the shaders."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, length


def unit(vector: AnyArray) -> Array:
    return jnp.divide(vector, length(vector))


def rotation(source: AnyArray, target: AnyArray) -> Float[Array, "2 2"]:
    """The rotation that takes one direction to another."""
    (x0, y0), (x1, y1) = unit(source), unit(target)
    cosine, sine = x0 * x1 + y0 * y1, x0 * y1 - y0 * x1
    return jnp.array([[cosine, -sine], [sine, cosine]])


def rotated(vector: AnyArray, angle: AnyArray) -> Float[Array, "2"]:
    """Clockwise on screen."""
    sine, cosine = jnp.sin(angle), jnp.cos(angle)
    return jnp.stack([cosine * vector[0] - sine * vector[1], sine * vector[0] + cosine * vector[1]])


def turned(matrix: Array, vector: AnyArray) -> Array:
    return jnp.sum(matrix * vector[None], axis=1)


def bone_frame(base: AnyArray | list[Array], direction: Array | list[Array], x: Array, y: Array) -> tuple[Array, Array]:
    x, y = x - base[0], y - base[1]
    return x * direction[0] + y * direction[1], y * direction[0] - x * direction[1]


def is_within(extent: AnyArray, along: Array, across: Array, margin: float | Array) -> Array:
    low, high = extent[0] - margin, extent[1] + margin
    return (along > low[0]) & (along < high[0]) & (across > low[1]) & (across < high[1])
