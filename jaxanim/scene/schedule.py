"""A value that changes at some control steps."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Int

from jaxanim.arrays import singles
from jaxanim.motion.body import CONTROL_HZ

NEVER = np.iinfo(np.int64).min


class Schedule[Tree]:
    """Each value is a constant, a function of seconds since then, or None for `usual`."""

    def __init__(self, usual: Tree) -> None:
        self._usual, self._starts, self._values = usual, list[int](), list[Any]()

    def set(self, step: int, value: Tree | Callable[[np.ndarray], Tree] | None) -> None:
        """From that step on, in place of whatever was to come."""
        kept = bisect_left(self._starts, step)
        self._starts[kept:], self._values[kept:] = [step], [value]

    def at(self, steps: range) -> tuple[Tree, Int[np.ndarray, "step"]]:
        """A row for each; and the step at which that was set, which for the usual is before any other."""
        rows = jax.tree.map(lambda leaf: np.repeat(singles(leaf)[None], len(steps), axis=0), self._usual)
        since, first = np.full(len(steps), NEVER), max(bisect_right(self._starts, steps.start) - 1, 0)
        for start, end, value in zip(
            self._starts[first:], [*self._starts[first + 1 :], steps.stop], self._values[first:], strict=False
        ):
            span = np.arange(max(start, steps.start), min(end, steps.stop))
            if value is not None and span.size:
                given, since[span - steps.start] = (
                    value((span - start) / CONTROL_HZ) if callable(value) else value,
                    start,
                )
                for column, leaf in zip(jax.tree.leaves(rows), jax.tree.leaves(given), strict=True):
                    column[span - steps.start] = leaf
        return rows, since
