"""LPIPS-VGG 0.1 (Zhang et al. 2018) in JAX. Its weights are downloaded on first use."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, singles
from jaxanim.errors import InputError
from jaxanim.evaluate.convolution import Convolution
from jaxanim.formats.downloads import Wheel
from jaxanim.runtime import patches

_HEADS = Wheel(
    "lpips==0.1.4",
    {"lpips/weights/v0.1/vgg.pth": "a78928a0af1e5f0fcb1f3b9e8f8c3a2a5a3de244d830ad5c1feddc79b8432868"},
)
_HEAD_BYTES = ((6001, 64), (5481, 128), (6265, 256), (3425, 512), (1369, 512))
"""Where each block's weights lie in that file, and how many. Its hash is fixed, so it need not be unpickled."""
_BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
_MEAN, _SPREAD = singles([[[[0.485, 0.456, 0.406]]], [[[0.229, 0.224, 0.225]]]])[:, None]
Pictures = Float[AnyArray, "picture height width 3"]


class LPIPS(struct.PyTreeNode):
    convolutions: list[list[Convolution]]
    heads: list[AnyArray]

    @classmethod
    def load(cls, blocks: int = len(_BLOCKS), precision: str = "float32") -> "LPIPS":
        from huggingface_hub import hf_hub_download
        from safetensors import safe_open

        patches.cap_hub_timeout()
        try:
            path = hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors")
        except Exception as error:  # the hub's client raises many types when it is offline
            raise InputError(
                "LPIPS needs timm/vgg16.tv_in1k from huggingface.co, which could not be downloaded. Check the network."
            ) from error
        with safe_open(path, "np") as file:
            convolutions = [
                [
                    Convolution.of(
                        file.get_tensor(f"features.{n}.weight").transpose(2, 3, 1, 0).astype(jnp.dtype(precision)),
                        file.get_tensor(f"features.{n}.bias").astype(jnp.dtype(precision)),
                    )
                    for n in block
                ]
                for block in _BLOCKS[:blocks]
            ]
        stored = _HEADS.read("vgg.pth")
        return jax.device_put(
            cls(convolutions, [np.frombuffer(stored, "<f4", size, at) for at, size in _HEAD_BYTES[:blocks]])
        )

    def features(self, pictures: Pictures) -> list[Array]:
        """Of pictures from 0 to 1."""
        hidden, features = jnp.asarray((pictures - _MEAN) / _SPREAD, self.convolutions[0][0].bias.dtype), []
        for number, block in enumerate(self.convolutions):
            if number:
                count, height, width, channels = hidden.shape
                hidden = hidden.reshape(count, height // 2, 2, width // 2, 2, channels).max(axis=(2, 4))
            for convolve in block:
                hidden = jax.nn.relu(convolve(hidden))
            exact = hidden.astype(jnp.float32)
            features.append(exact * jax.lax.rsqrt(jnp.sum(exact**2, axis=-1, keepdims=True) + 1e-12))
        return features

    def between(self, first: list[Array], second: list[Array]) -> Float[Array, "picture"]:
        gaps = [
            ((a - b) ** 2 * head[None, None, None]).sum(axis=-1).mean(axis=(1, 2))
            for a, b, head in zip(first, second, self.heads, strict=True)
        ]
        return jnp.sum(jnp.stack(gaps), axis=0)
