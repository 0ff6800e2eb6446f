"""The pose-to-image generator, which repairs the warped layers."""

from pathlib import Path
from typing import Any, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, UInt8

from jaxanim.arrays import AnyArray, settled, smoothstep, total
from jaxanim.config import GeneratorConfig
from jaxanim.formats.checkpoint import open_checkpoint

SIDE = 256
"""The generator's resolution; larger windows are shrunk to it, and its correction is enlarged."""
CHANNELS = 12
"""Its input, each from 0 to 1: the layers (3), the body's drawing (3), the masks below, and hands and face (3)."""
_FIRST_CHANNELS, _CELL = 9, 4
"""The channels of one that was stored before it saw hands and faces; and the side of the cells that it reads."""
DRAWING = slice(3, 6)
LIMBS, BARED, PERSON = 6, 7, 8
"""Limbs that have moved; the paint where they were; and the trunk, once anything has moved."""
_IS_DRAWING = np.repeat([False, True, False, True], 3)
Given = Float[AnyArray, "*batch height width 12"]
Pictures = Float[Array, "*batch height width 3"]


def fold(image: Array, factor: int) -> Array:
    """Space to depth. Convolutions run far nearer a CPU's peak on few pixels with many channels."""
    *batch, height, width, _ = image.shape
    cells = image.reshape(*batch, height // factor, factor, width // factor, -1)
    return cells.swapaxes(-3, -2).reshape(*batch, height // factor, width // factor, -1)


def unfold(image: Array, factor: int) -> Array:
    *batch, height, width, _ = image.shape
    cells = image.reshape(*batch, height, width, factor, -1)
    return cells.swapaxes(-3, -2).reshape(*batch, height * factor, width * factor, -1)


def _blur(image: Array, *reaches: int) -> Array:
    for reach in reaches:
        for axis in (-3, -2):
            side = image.shape[axis]
            padding = [(reach, reach) if padded == image.ndim + axis else (0, 0) for padded in range(image.ndim)]
            wide = jnp.pad(image, padding, mode="edge")
            image = settled(
                (2 * image + sum(jax.lax.slice_in_dim(wide, n, n + side, axis=axis) for n in (0, 2 * reach))) / 4
            )
    return image


class UNet(nn.Module):
    """Fully convolutional, so it trains on patches. Sides must be multiples of 32."""

    width: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, given: Given, tints: bool = True) -> Pictures:
        """What to add to the layers. Unless it `tints`, it only shades them."""

        def dense(features: Array, width: int, **options: Any) -> Array:
            return nn.Dense(width, dtype=self.dtype, **options)(nn.leaky_relu(features, 0.2))

        def refine(features: Array, times: int = 1) -> Array:
            for _ in range(times):
                convolve = nn.Conv(features.shape[-1], (3, 3), dtype=self.dtype)
                features += 0.7 * convolve(nn.leaky_relu(features, 0.2))
            return features

        given = settled(given)
        levels = [refine(nn.Dense(self.width, dtype=self.dtype)(fold(2 * given - 1, _CELL)))]
        for width, times in ((self.width * 3 // 2, 1), (self.width * 2, 1), (self.width * 3, 2)):
            levels.append(refine(dense(fold(levels[-1], 2), width), times))
        features = levels.pop()
        for skip, times in zip(reversed(levels), (2, 2, 1), strict=True):
            features = refine(skip + unfold(dense(features, 4 * skip.shape[-1]), 2), times)
        heads = dense(features, 16 * 5, kernel_init=nn.initializers.zeros)
        heads = settled(unfold(heads.astype(jnp.float32), 4))
        layers = given[..., :3]
        if not tints:
            return (0.4 / 3) * layers * total(heads[..., n : n + 1] for n in range(3))
        # Beside adding colour it can blend towards blurs of its input, which heal seams in any colour of cloth.
        near = _blur(layers, 1)
        return 0.2 * heads[..., :3] + heads[..., 3:4] * (near - layers) + heads[..., 4:] * (_blur(near, 2) - near)


def widened(weights: AnyArray) -> AnyArray:
    """A first layer that was stored without hands and face gives those no weight. Anything else stays as it is."""
    if weights.shape[:-1] != (_CELL**2 * _FIRST_CHANNELS,):
        return weights
    cells = np.asarray(weights).reshape(_CELL**2, _FIRST_CHANNELS, -1)
    return np.pad(cells, [(0, 0), (0, CHANNELS - _FIRST_CHANNELS), (0, 0)]).reshape(-1, weights.shape[-1])


class Generator(struct.PyTreeNode):
    network: UNet = struct.field(pytree_node=False)
    params: dict[str, Any]
    paints: str = struct.field(pytree_node=False, default="limbs")
    sees: str = struct.field(pytree_node=False, default="layers")
    plate: UInt8[AnyArray, "height width 3"] | None = None
    """The empty background of the video that it was trained on."""

    @classmethod
    def load(cls, path: Path | str | None = None) -> "Generator":
        checkpoint = open_checkpoint("generator", path)
        config = GeneratorConfig(**checkpoint.label["config"])
        arrays = checkpoint.arrays()
        arrays["params"]["Dense_0"] = jax.tree.map(widened, arrays["params"]["Dense_0"])
        return cls(UNet(config.width), arrays["params"], config.paints, config.sees, arrays.get("plate"))

    def licence(self, given: Given) -> Float[Array, "*batch height width 1"]:
        """Where it may paint: inside the person, about moved limbs and what they bared, so a face stays the photo's.

        One that was trained on a person may paint all of them.
        """
        touched = jnp.maximum(given[..., LIMBS, None], given[..., BARED, None])
        if self.paints == "person":
            return settled(smoothstep(0.0, 0.15, _blur(jnp.maximum(touched, given[..., PERSON, None]), 2, 4, 7)))
        # Unsure where a real outline would lie, it would paint a halo across it.
        inside = _blur(jnp.minimum(given[..., LIMBS, None] + given[..., PERSON, None], 1), 1)
        return settled(smoothstep(0.0, 0.25, _blur(touched, 2, 4)) * smoothstep(0.7, 1.0, inside))

    def __call__(self, given: Given) -> Pictures:
        """What to add to the layers."""
        seen = jnp.asarray(given)
        if self.sees == "pose":  # it paints on grey
            seen = jnp.where(_IS_DRAWING.reshape((1,) * (seen.ndim - 1) + (-1,)), seen, 0.5)
        # One that does not know the person would smear patterns, and tint sleeves with the colour of skin.
        change = cast(Array, self.network.apply({"params": self.params}, seen, tints=self.paints == "person"))
        return settled(self.licence(given) * (change + (seen - given)[..., :3]))
