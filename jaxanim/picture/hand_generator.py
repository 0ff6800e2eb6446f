"""The pose-to-image generator for hands: from capsules and a skin tone to colour and opacity.

It never sees the background, so it cannot tint it.
"""

from pathlib import Path
from typing import Any, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, settled
from jaxanim.config import HandsConfig
from jaxanim.formats.checkpoint import open_checkpoint
from jaxanim.picture.capsules import Sprite, shading, sprite
from jaxanim.picture.generator import fold, unfold

_SHADE_RANGE = (-3.0, 1.5)
_EDGE_FIRMNESS = 6


class HandNet(nn.Module):
    width: int

    @nn.compact
    def __call__(
        self, seen: Float[AnyArray, "hand 10 96 96"], tone: Float[AnyArray, "hand 3"]
    ) -> Float[Array, "hand 4 96 96"]:
        """What to add to the capsules' shades, and to the logit of their opacity."""

        def dense(features: Array, width: int, **options: Any) -> Array:
            return nn.Dense(width, **options)(nn.leaky_relu(features, 0.2))

        def refine(features: Array, times: int) -> Array:
            for _ in range(times):
                features += 0.7 * nn.Conv(features.shape[-1], (3, 3))(nn.leaky_relu(features, 0.2))
            return features

        first = nn.Dense(self.width)(fold(jnp.moveaxis(jnp.asarray(seen), 1, -1), 2))
        levels = [refine(first + nn.Dense(self.width)(2 * tone - 1)[:, None, None], 1)]
        for factor, times in ((2, 1), (3, 1), (4, 2)):
            levels.append(refine(dense(fold(levels[-1], 2), factor * self.width), times))
        features = levels.pop()
        for skip, times in zip(reversed(levels), (2, 2, 1), strict=True):
            features = refine(skip + unfold(dense(features, 4 * skip.shape[-1]), 2), times)
        return settled(jnp.moveaxis(unfold(dense(features, 4 * 4, kernel_init=nn.initializers.zeros), 2), -1, 1))


class HandGenerator(struct.PyTreeNode):
    network: HandNet = struct.field(pytree_node=False)
    params: dict[str, Any]

    @classmethod
    def load(cls, path: Path | str | None = None) -> "HandGenerator":
        checkpoint = open_checkpoint("hands", path)
        return cls(HandNet(HandsConfig(**checkpoint.label["config"]).width), checkpoint.arrays()["params"])

    def __call__(self, seen: Float[AnyArray, "hand 10 96 96"], tone: Float[AnyArray, "hand 3"]) -> Sprite:
        def finish(change: Array, seen: AnyArray, tone: AnyArray) -> Sprite:
            # One channel is brightness and two are hue, which skin varies far less in.
            hues = jnp.stack([change[1], 0 * change[1], change[2]]) / 4
            shades = jnp.clip(shading(seen) + (change[:1] + hues) / 2, *_SHADE_RANGE)
            opacity = jnp.clip(1.04 * nn.sigmoid(_EDGE_FIRMNESS * (seen[0] / 2 + change[3] / 2)) - 0.02, 0, 1)
            return sprite(tone, shades, opacity)

        return jax.vmap(finish)(cast(Array, self.network.apply({"params": self.params}, seen, tone)), seen, tone)
