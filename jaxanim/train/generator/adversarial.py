"""What the body's generator and the hands' share in training: least-squares GAN losses, and a step of both sides."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, total
from jaxanim.picture.generator import Generator
from jaxanim.picture.hand_generator import HandGenerator
from jaxanim.train.optimise import descend, muon
from jaxanim.train.run import Metrics

_CLIP = optax.clip_by_global_norm(3.0)
_OPTIMISERS = {
    "adam": optax.chain(_CLIP, optax.scale_by_adam(b1=0.6, b2=0.99)),
    "muon": optax.chain(_CLIP, *muon(weight_decay=0.0)),
}
_AVERAGING = 0.01
"""The saved weights are a running mean of the trained ones, which a GAN keeps shaking."""
_WARM_UP_UPDATES = 30


class Run[Network: (Generator, HandGenerator)](struct.PyTreeNode):
    generator: Network
    averaged: Network
    discriminators: dict[str, Any]
    optimisers: tuple[optax.OptState, optax.OptState]
    method: str = struct.field(pytree_node=False)

    @classmethod
    def of(cls, generator: Network, discriminators: dict[str, Any], method: str) -> "Run[Network]":
        begin = _OPTIMISERS[method].init
        return cls(generator, generator, discriminators, (begin(generator.params), begin(discriminators)), method)

    def stepped(self, gradients: tuple[optax.Updates, optax.Updates], *rates: AnyArray) -> "Run[Network]":
        direction = _OPTIMISERS[self.method]
        params, first = descend(direction, gradients[0], self.optimisers[0], self.generator.params, rates[0])
        discriminators, second = descend(direction, gradients[1], self.optimisers[1], self.discriminators, rates[1])
        averaged = self.averaged.replace(params=optax.incremental_update(params, self.averaged.params, _AVERAGING))
        return Run(self.generator.replace(params=params), averaged, discriminators, (first, second), self.method)


def decay(step: int, iterations: int, done: int) -> Float[np.ndarray, ""]:
    """The share of the learning rate, in this iteration and after so many updates in all."""
    return np.array(min(1.5 * (1 - step / iterations), (done + 1) / _WARM_UP_UPDATES, 1), np.float32)


def contest(
    discriminate: Callable[[optax.Params, Array], dict[str, list[Array]]],
    params: optax.Params,
    fake: Array,
    real: Array,
    shares: Mapping[str, float],
) -> tuple[Metrics, Metrics]:
    """The generator's `adversarial` and `matching` terms; and each discriminator's loss."""

    def weighed(each: dict[str, Array]) -> Array:
        return total(shares.get(name, 1) * value for name, value in each.items())

    on_fake, on_real = discriminate(jax.lax.stop_gradient(params), fake), discriminate(params, real)
    on_detached = discriminate(params, jax.lax.stop_gradient(fake))
    gaps = jax.tree.map(lambda ours, true: jnp.abs(ours - jax.lax.stop_gradient(true)).mean(), on_fake, on_real)
    terms = {
        "adversarial": weighed({name: jnp.mean((features[-1] - 1) ** 2) for name, features in on_fake.items()}),
        "matching": weighed({name: total(each[:-1]) / len(each[:-1]) for name, each in gaps.items()}),
    }
    return terms, {
        f"{name}_judge": jnp.mean((on_real[name][-1] - 1) ** 2 + on_detached[name][-1] ** 2) for name in on_real
    }
