"""One step of an optimiser whose rate is an argument, so that schedules and sweeps compile nothing."""

from typing import Any

import jax
import optax

from jaxanim.arrays import AnyArray


def _matrices(params: optax.Params) -> Any:
    """A convolution's kernel is one from all of its inputs to its outputs."""
    return jax.tree.map(
        lambda leaf: optax.contrib.MuonDimensionNumbers(tuple(range(leaf.ndim - 1)), -1) if leaf.ndim > 1 else None,
        params,
    )


def muon(weight_decay: float) -> tuple[optax.GradientTransformation, ...]:
    """It evens out each step over a weight matrix's directions, at about the size of Adam's."""
    return optax.contrib.muon(
        1.0, beta=0.9, weight_decay=weight_decay, muon_weight_dimension_numbers=_matrices, consistent_rms=0.2
    ), optax.scale(-1.0)


MUON = optax.chain(optax.clip_by_global_norm(0.3), *muon(weight_decay=0.03))
"""For policies."""
OPTIMISERS = {"muon": MUON, "adam": optax.chain(optax.clip_by_global_norm(0.3), optax.scale_by_adam())}


def descend(
    direction: optax.GradientTransformation,
    gradient: optax.Updates,
    state: optax.OptState,
    params: optax.Params,
    rate: float | AnyArray,
) -> tuple[Any, optax.OptState]:
    """The new parameters and the optimiser's new state."""
    steps, state = direction.update(gradient, state, params)
    return jax.tree.map(lambda old, step: old - rate * step, params, steps), state
