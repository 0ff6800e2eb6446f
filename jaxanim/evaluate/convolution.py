"""VGG's frozen 3×3 convolutions. On a CPU the wide ones go by Winograd's F(4, 3) (Lavin and Gray 2016).

That needs a quarter of the multiplications. An accelerator's own library makes this choice; XLA's CPU backend does not.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, singles
from jaxanim.runtime.devices import on_cpu

_TILE, _SPAN = 4, 6
"""The side of a tile of outputs, and of the inputs that it depends on."""
_WIDE = 128
"""Input channels. With fewer, transforming the tiles costs more than it saves."""
_NODES = np.array([0, 1, -1, 2, -2])
Features = Float[Array, "picture height width _"]


def _evaluation(terms: int) -> Float[np.ndarray, "36 _"]:
    """From a polynomial's coefficients, so many along each of two axes, to its values at the nodes and at infinity."""
    along = np.vstack([np.vander(_NODES, terms, increasing=True), np.eye(terms)[-1]])
    return np.kron(along, along)


# Polynomials multiply node by node, and a convolution is that product's transpose.
_OF_KERNEL, _OF_INPUTS, _TO_OUTPUTS = map(
    singles, (_evaluation(3), np.linalg.inv(_evaluation(_SPAN)).T, _evaluation(_TILE).T)
)


def _by_tiles(features: Features, kernel: Float[AnyArray, "36 _ _"]) -> Features:
    count, height, width, channels = features.shape
    rows, columns, shared = -(-height // _TILE), -(-width // _TILE), _SPAN - _TILE
    margins = [(1, _TILE * (tiles + 1) - side - 1) for tiles, side in ((rows, height), (columns, width))]
    tiles = jnp.pad(features, [(0, 0), *margins, (0, 0)]).reshape(count, rows + 1, _TILE, columns + 1, _TILE, channels)
    tiles = tiles.transpose(2, 4, 0, 1, 3, 5)
    tiles = jnp.concatenate([tiles[:, :, :, :-1], tiles[:shared, :, :, 1:]], axis=0)
    tiles = jnp.concatenate([tiles[:, :, :, :, :-1], tiles[:, :shared, :, :, 1:]], axis=1)
    products = jnp.matmul(_OF_INPUTS, tiles.reshape(_SPAN**2, -1)).reshape(_SPAN**2, -1, channels) @ kernel
    tiles = jnp.matmul(_TO_OUTPUTS, products.reshape(_SPAN**2, -1)).reshape(_TILE, _TILE, count, rows, columns, -1)
    return tiles.transpose(2, 3, 0, 4, 1, 5).reshape(count, _TILE * rows, _TILE * columns, -1)[:, :height, :width]


class Convolution(struct.PyTreeNode):
    kernel: Float[AnyArray, "*taps channel out"]
    """3×3, or its 36 values at the nodes."""
    bias: Float[AnyArray, "out"]

    @classmethod
    def of(cls, kernel: Float[np.ndarray, "3 3 channel out"], bias: Float[np.ndarray, "out"]) -> "Convolution":
        if on_cpu() and kernel.dtype == np.float32 and kernel.shape[2] >= _WIDE:
            kernel = np.tensordot(_OF_KERNEL, kernel.reshape(-1, *kernel.shape[2:]), 1)
        return cls(kernel, bias)

    def __call__(self, features: Features) -> Features:
        """With zeros beyond the edges."""
        bias, layout = self.bias[None, None, None], ("NHWC", "HWIO", "NHWC")
        if len(self.kernel) == _SPAN**2:
            return _by_tiles(features, self.kernel) + bias
        return (
            jax.lax.conv_general_dilated(features, jnp.asarray(self.kernel), (1, 1), "SAME", None, None, layout) + bias
        )
