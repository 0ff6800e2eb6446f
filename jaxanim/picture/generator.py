"""The pose-to-image generator, which repairs the warped layers, and the patch discriminator that trains it."""

from pathlib import Path
from typing import Any, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, settled, smoothstep
from jaxanim.formats.checkpoint import open_checkpoint

SIDE = 256
"""The generator's resolution; larger windows are shrunk to it, and its correction is enlarged."""
CHANNELS = 8
"""Its input, each from 0 to 1: the layers (3), the pose drawing (3), moved limbs, and the body that they bared."""


def _fold(image: Array, factor: int) -> Array:
    """Space to depth. Convolutions run far nearer a CPU's peak on few pixels with many channels."""
    *batch, height, width, _ = image.shape
    cells = image.reshape(*batch, height // factor, factor, width // factor, -1)
    return cells.swapaxes(-3, -2).reshape(*batch, height // factor, width // factor, -1)


def _unfold(image: Array, factor: int) -> Array:
    *batch, height, width, _ = image.shape
    return (
        image.reshape(*batch, height, width, factor, -1)
        .swapaxes(-3, -2)
        .reshape(*batch, height * factor, width * factor, -1)
    )


def licence(given: Float[AnyArray, "*batch height width 8"]) -> Float[Array, "*batch height width 1"]:
    """Where the generator may paint: within moved limbs, and the body that they bared.

    It may not touch the outline or the background: unsure where a real edge would lie, it would paint a halo.
    """
    return smoothstep(0.5, 1.0, jnp.maximum(given[..., 6:7], given[..., 7:8]))


class UNet(nn.Module):
    """Fully convolutional, so it trains on patches. Sides must be multiples of 16."""

    width: int

    @nn.compact
    def __call__(self, given: Float[AnyArray, "*batch height width 8"]) -> Float[Array, "*batch height width 3"]:
        """What to add to the layers."""

        def refine(features: Array) -> Array:
            return features + nn.Conv(features.shape[-1], (3, 3))(nn.leaky_relu(features, 0.2))

        given = settled(given)
        cells = _fold(2 * jnp.asarray(given) - 1, 4)
        fine = refine(nn.Dense(self.width)(cells))
        middle = refine(nn.Dense(self.width * 3 // 2)(_fold(nn.leaky_relu(fine, 0.2), 2)))
        coarse = refine(refine(nn.Dense(self.width * 2)(_fold(nn.leaky_relu(middle, 0.2), 2))))
        middle = refine(middle + _unfold(nn.Dense(self.width * 6)(nn.leaky_relu(coarse, 0.2)), 2))
        fine = refine(fine + _unfold(nn.Dense(self.width * 4)(nn.leaky_relu(middle, 0.2)), 2))
        heads = _unfold(nn.Dense(16 * 5, kernel_init=nn.initializers.zeros)(nn.leaky_relu(fine, 0.2)), 4)
        heads = settled(heads)
        # Beside adding colour it can blend towards blurs of its input, which heal seams in any colour of cloth.
        layers = jnp.asarray(given[..., :3])
        near = _blur(layers, 1)
        change = 0.1 * heads[..., :3] + heads[..., 3:4] * (near - layers) + heads[..., 4:] * (_blur(near, 2) - near)
        return settled(licence(given) * change)


def _blur(image: Array, reach: int) -> Array:
    for axis in (-3, -2):
        side = image.shape[axis]
        padding = [(reach, reach) if own == image.ndim + axis else (0, 0) for own in range(image.ndim)]
        wide = jnp.pad(image, padding, mode="edge")
        image = settled(
            (2 * image + sum(jax.lax.slice_in_dim(wide, n, n + side, axis=axis) for n in (0, 2 * reach))) / 4
        )
    return image


class PatchDiscriminator(nn.Module):
    width: int

    @nn.compact
    def __call__(
        self,
        given: Float[AnyArray, "*batch height width 8"],
        picture: Float[AnyArray, "*batch height width 3"],
    ) -> list[Array]:
        """Its features at each depth; the last is how real each patch of about 40 pixels looks in this pose."""
        features = [_fold(2 * jnp.concatenate([picture, given[..., 3:]], axis=-1) - 1, 4)]
        for width, stride in ((self.width, 1), (2 * self.width, 2)):
            features.append(nn.leaky_relu(nn.Conv(width, (3, 3), stride)(features[-1]), 0.2))
        return [*features[1:], nn.Conv(1, (3, 3))(features[-1])]


class Generator(struct.PyTreeNode):
    network: UNet = struct.field(pytree_node=False)
    params: dict[str, Any]
    strength: float = struct.field(pytree_node=False, default=1.0)

    @classmethod
    def load(cls, path: Path | str | None = None) -> "Generator":
        checkpoint = open_checkpoint("generator", path)
        config = checkpoint.label["config"]
        return cls(UNet(config["width"]), checkpoint.arrays()["params"], config["strength"])

    def __call__(self, given: Float[AnyArray, "*batch height width 8"]) -> Float[Array, "*batch height width 3"]:
        return self.strength * cast(Array, self.network.apply({"params": self.params}, given))
