"""Array helpers that the pure modules share."""

import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from numpy.typing import ArrayLike

AnyArray: TypeAlias = Array | np.ndarray


def dot(first: AnyArray, second: AnyArray) -> Array:
    """Over a short last axis, written out: XLA's reductions over 2 or 3 values cost as much as a network layer."""
    return total(first[..., axis] * second[..., axis] for axis in range(first.shape[-1]))


def length(vectors: Float[AnyArray, "*batch axis"], floor: float = 1e-4) -> Float[Array, "*batch"]:
    """The length of 2D or 3D vectors, rounded off below `floor` so that its gradient is finite at zero."""
    return jnp.sqrt(dot(vectors, vectors) + floor * floor)


def sincos(angle: Float[AnyArray, "*batch"]) -> tuple[Float[Array, "*batch"], Float[Array, "*batch"]]:
    """Sine and cosine to 1e-5. XLA's own are scalar calls on a CPU, and cost more than all the kinematics."""
    half = 0.5 * (angle - 2 * np.pi * jnp.round(angle / (2 * np.pi)))
    square = half * half
    sine = half * (1 + square * (-1 / 6 + square * (1 / 120 + square * (-1 / 5040 + square / 369_500))))
    cosine = 1 + square * (
        -1 / 2 + square * (1 / 24 + square * (-1 / 720 + square * (1 / 40_320 - square / 3_697_000)))
    )
    return settled(2 * sine * cosine), settled(1 - 2 * sine * sine)


def smoothstep(low: float | AnyArray, high: float | AnyArray, value: Float[AnyArray, "..."]) -> Float[Array, "..."]:
    share = jnp.clip((value - low) / (high - low), 0, 1)
    return share * share * (3 - 2 * share)


def minimum_jerk(share: Float[np.ndarray, "*batch"]) -> Float[np.ndarray, "*batch"]:
    """How far a relaxed human movement has come after `share` of its time."""
    share = np.clip(share, 0, 1)
    return share**3 * (10 - 15 * share + 6 * share**2)


def interpolate(values: Float[AnyArray, "row ..."], places: Float[AnyArray, "place"]) -> Float[AnyArray, "place ..."]:
    """Linearly between rows, for NumPy or JAX. A whole place gives its row exactly."""
    first = places.astype(int)
    share = (places - first).reshape(-1, *[1] * (values.ndim - 1))
    return values[first] + share * (values[(first + 1).clip(max=len(values) - 1)] - values[first])


def singles(values: ArrayLike) -> Float[np.ndarray, "..."]:
    """As 32-bit floats on the host."""
    return np.asarray(values, np.float32)


def total(parts: Iterable[AnyArray]) -> Array:
    return jnp.asarray(reduce(operator.add, parts))


def settled(values: Float[AnyArray, "*shape"]) -> Float[Array, "*shape"]:
    """The same values, computed once and stored.

    XLA copies cheap arithmetic into every reader, however long the chain, and on a CPU it fuses across
    `optimization_barrier`. It does not copy a division.
    """
    return jnp.divide(values, 1 + 0 * values)


def flat(*parts: AnyArray | np.generic) -> Float[Array, "feature"]:
    return jnp.concatenate([jnp.ravel(part) for part in parts])


def take[Tree](tree: Tree, index: object) -> Tree:
    """Index the leading axis of every array in a pytree."""
    return jax.tree.map(lambda leaf: leaf[index], tree)


def trajectory[State, Row](
    step: Callable[[State, Row], State], start: State, rows: Row, count: Int[AnyArray, ""] | None = None
) -> State:
    """`start`, and the state after each row. Rows beyond the first `count` are skipped, and leave it as it was."""

    def scanned(state: State, numbered: tuple[Array, Row]) -> tuple[State, State]:
        number, row = numbered
        state = step(state, row) if count is None else jax.lax.cond(number < count, step, lambda *_: state, state, row)
        return state, state

    after = jax.lax.scan(scanned, start, (jnp.arange(len(jax.tree.leaves(rows)[0])), rows))[1]
    return jax.tree.map(lambda first, rest: jnp.concatenate([jnp.expand_dims(first, 0), rest]), start, after)


def in_batches[Tree](function: Callable[..., Tree], rows: tuple, size: int) -> Tree:
    """`function(*rows)` on the host, so many rows at a time. The last batch is padded, so it compiles once."""
    count = len(jax.tree.leaves(rows)[0])
    batches = (np.arange(first, first + size).clip(max=count - 1) for first in range(0, count, size))
    return jax.tree.map(
        lambda *parts: np.concatenate(parts)[:count], *[function(*take(rows, batch)) for batch in batches]
    )


def stack[Tree](trees: list[Tree]) -> Tree:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
