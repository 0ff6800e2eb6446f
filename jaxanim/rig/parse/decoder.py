"""The parser's trained half: from DINOv2's tokens, the pixels and the keypoints, to a class for each pixel."""

from enum import IntEnum

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8

from jaxanim.arrays import AnyArray
from jaxanim.picture.generator import fold

_COARSE_GAIN = 0.3
"""So that training starts from even odds."""
STRIDE = 2
"""Pixels of the view for each of the decoder's."""


class Kind(IntEnum):
    """The decoder's classes. The bones tell left from right afterwards."""

    BACKGROUND, FACE, HAIR, TRUNK, ARM, LEG, CARRIED = range(7)


def _doubled(image: Array) -> Array:
    """Bilinear, written out: its gradient is then as cheap as it is."""
    for axis in (1, 2):
        wide, side = jnp.pad(image, [(int(n == axis),) * 2 for n in range(4)], mode="edge"), image.shape[axis]
        halves = [0.75 * image + 0.25 * jax.lax.slice_in_dim(wide, n, n + side, axis=axis) for n in (0, 2)]
        image = jnp.stack(halves, axis + 1).reshape(*image.shape[:axis], -1, *image.shape[axis + 1 :])
    return image


class Decoder(nn.Module):
    """A U-Net whose bottom is the tokens. Fully convolutional, so it trains on patches."""

    width: int

    @nn.compact
    def __call__(
        self, tokens: Float[AnyArray, "view row column feature"], guides: UInt8[AnyArray, "view height width guide"]
    ) -> Float[Array, "view height/2 width/2 9"]:
        """The logits of each `Kind`, of skin, and of there being anyone at all, which is blind to the guides."""

        def refine(features: Array, times: int = 1) -> Array:
            for _ in range(times):
                features += nn.Conv(features.shape[-1], (3, 3))(nn.relu(features))
            return features

        pixels, outputs = fold(jnp.asarray(guides) / 127.5 - 1, STRIDE), len(Kind) + 1
        quarter = refine(nn.Dense(self.width)(fold(pixels, 2)))
        eighth = nn.Dense(3 * self.width // 2)(fold(nn.relu(quarter), 2))
        coarse = nn.Dense(3 * self.width)(jnp.asarray(tokens, jnp.float32))
        coarse = refine(coarse + nn.Dense(3 * self.width)(fold(nn.relu(eighth), 2)), 2)
        eighth = refine(eighth + _doubled(nn.Dense(3 * self.width // 2)(nn.relu(coarse))))
        quarter = refine(quarter + _doubled(nn.Dense(self.width)(nn.relu(eighth))), 2)
        detail, logits = jnp.split(
            _doubled(nn.Dense(self.width // 2 + outputs)(nn.relu(quarter))), [self.width // 2], -1
        )
        detail = nn.relu(refine(detail + nn.Dense(self.width // 2)(pixels)))
        logits = _COARSE_GAIN * logits + nn.Dense(outputs, kernel_init=nn.initializers.zeros)(detail)
        anyone = nn.Dense(1)(nn.relu(nn.Dense(self.width // 2)(jnp.asarray(tokens, jnp.float32))))
        return jnp.concatenate([logits, _doubled(_doubled(_doubled(anyone)))], axis=-1)
