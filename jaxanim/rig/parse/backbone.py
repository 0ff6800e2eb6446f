"""DINOv2-small (Oquab et al. 2023), frozen. Its weights are downloaded on first use."""

from functools import cache
from typing import Any, cast

import cv2
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from jaxanim.arrays import AnyArray, singles
from jaxanim.formats.downloads import HubFile

WEIGHTS = HubFile(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "model.safetensors",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    "dinov2-small.safetensors",
)
ROWS, COLUMNS, PATCH = 36, 24, 14
"""The grid of tokens, and each one's side in pixels."""
WIDTH, HEADS, LAYERS, TAPS = 384, 6, 12, 3
"""The features are those after each third of the layers."""
FEATURES = TAPS * WIDTH
IMAGENET_MEAN, IMAGENET_STD = singles([0.485, 0.456, 0.406]), singles([0.229, 0.224, 0.225])
_TRAINED_GRID = 37
_DENSE = {
    "query": "attention.attention.query",
    "key": "attention.attention.key",
    "value": "attention.attention.value",
    "mix": "attention.output.dense",
    "widen": "mlp.fc1",
    "narrow": "mlp.fc2",
}
"""Our layers' names, and the published file's."""


class Block(nn.Module):
    @nn.compact
    def __call__(self, tokens: Float[Array, "token width"]) -> Float[Array, "token width"]:
        def scaled(name: str, change: Array) -> Array:
            return self.param(name, nn.initializers.ones, (WIDTH,))[None] * change

        normed = nn.LayerNorm(name="norm1")(tokens)
        query, key, value = (
            nn.Dense(WIDTH, name=name)(normed).reshape(-1, HEADS, WIDTH // HEADS).swapaxes(0, 1)
            for name in ("query", "key", "value")
        )
        logits = (query / np.sqrt(WIDTH // HEADS)) @ key.swapaxes(1, 2)
        weights = jnp.exp(logits - logits.max(axis=-1, keepdims=True))
        attended = weights @ value / weights.sum(axis=-1, keepdims=True)
        tokens += scaled("layer_scale1", nn.Dense(WIDTH, name="mix")(attended.swapaxes(0, 1).reshape(-1, WIDTH)))
        hidden = nn.gelu(nn.Dense(4 * WIDTH, name="widen")(nn.LayerNorm(name="norm2")(tokens)))
        return tokens + scaled("layer_scale2", nn.Dense(WIDTH, name="narrow")(hidden))


@cache
def load_backbone() -> dict[str, Any]:
    """The blocks' weights are stacked, so that one is traced and compiled for all."""
    from safetensors.numpy import load

    stored = load(WEIGHTS.read())

    def stacked(name: str) -> np.ndarray:
        return np.stack([stored[f"encoder.layer.{layer}.{name}"].T for layer in range(LAYERS)])

    blocks: dict[str, Any] = {f"layer_scale{n}": stacked(f"layer_scale{n}.lambda1") for n in (1, 2)}
    blocks |= {
        ours: {"kernel": stacked(f"{name}.weight"), "bias": stacked(f"{name}.bias")} for ours, name in _DENSE.items()
    }
    blocks |= {
        name: {"scale": stacked(f"{name}.weight"), "bias": stacked(f"{name}.bias")} for name in ("norm1", "norm2")
    }
    first, places = np.split(stored["embeddings.position_embeddings"][0], [1])
    planes = places.T.reshape(WIDTH, _TRAINED_GRID, _TRAINED_GRID)
    places = np.stack(
        [cv2.resize(plane, (COLUMNS, ROWS), interpolation=cv2.INTER_CUBIC).ravel() for plane in planes], 1
    )
    patches = "embeddings.patch_embeddings.projection"
    return jax.device_put(
        {
            "blocks": blocks,
            "patches": stored[f"{patches}.weight"].transpose(2, 3, 1, 0).reshape(-1, WIDTH),
            "places": places + stored[f"{patches}.bias"],
            "class_token": stored["embeddings.cls_token"][0] + first,
        }
    )


@jax.jit
def features(weights: dict[str, Any], picture: UInt8[AnyArray, "504 336 3"]) -> Float[Array, "36 24 1152"]:
    """Each tap's tokens have zero mean and unit variance."""
    pixels = (picture / 255 - IMAGENET_MEAN[None, None]) / IMAGENET_STD[None, None]
    patches = pixels.reshape(ROWS, PATCH, COLUMNS, -1).swapaxes(1, 2).reshape(ROWS * COLUMNS, -1)
    tokens = jnp.concatenate([weights["class_token"], patches @ weights["patches"] + weights["places"]])

    def layer(tokens: Array, params: dict[str, Any]) -> tuple[Array, Array]:
        tokens = cast(Array, Block().apply({"params": params}, tokens))
        return tokens, tokens

    taps = jax.lax.scan(layer, tokens, weights["blocks"])[1][LAYERS // TAPS - 1 :: LAYERS // TAPS, 1:]
    return jax.nn.standardize(taps).swapaxes(0, 1).reshape(ROWS, COLUMNS, FEATURES)
