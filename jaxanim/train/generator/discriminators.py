"""The GAN's discriminators, after Everybody Dance Now: two scales, two frames at once, and the face."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxanim.arrays import AnyArray
from jaxanim.picture.generator import fold

FACE = 32
"""The side of the face's crop."""


class PatchDiscriminator(nn.Module):
    width: int
    dtype: Any
    cell: int = 2

    @nn.compact
    def __call__(self, pictures: Float[Array, "picture height width channel"]) -> list[Array]:
        """Its features at each depth; the last is how real each patch looks."""
        features = [fold(2 * pictures - 1, self.cell)]
        for width, stride in ((self.width, 2), (2 * self.width, 2), (2 * self.width, 1)):
            features.append(nn.leaky_relu(nn.Conv(width, (3, 3), stride, dtype=self.dtype)(features[-1]), 0.2))
        features.append(nn.Dense(1, dtype=self.dtype)(features[-1]))
        return [feature.astype(jnp.float32) for feature in features[1:]]


class Discriminators(nn.Module):
    """Each sees the pose drawing beside the picture."""

    width: int
    dtype: Any
    faces: bool

    @nn.compact
    def __call__(
        self,
        pictures: Float[AnyArray, "clip frame side side 3"],
        drawings: Float[AnyArray, "clip frame side side 3"],
        face_corners: Int[AnyArray, "face 2"],
    ) -> dict[str, list[Array]]:
        """The first clips each show a face, with its crop's top and left at `face_corners`."""
        clips = jnp.concatenate([pictures, drawings], axis=-1)
        frames = clips.reshape(-1, *clips.shape[2:])
        views = {"fine": frames, "coarse": nn.avg_pool(frames, (2, 2), (2, 2))}
        if clips.shape[1] == 2:
            views["temporal"] = jnp.concatenate([clips[:, 0], 0.5 + 2 * (clips[:, 1] - clips[:, 0])], axis=-1)
        if self.faces:
            crop = jax.vmap(lambda frame, corner: jax.lax.dynamic_slice(frame, (*corner, 0), (FACE, FACE, 6)))
            views["face"] = crop(clips[: len(face_corners), 0], face_corners)
        return {
            name: PatchDiscriminator(self.width, self.dtype, 1 if name == "face" else 2, name=name)(view)
            for name, view in views.items()
        }
