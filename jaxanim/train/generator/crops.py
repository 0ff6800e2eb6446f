"""Batches of training crops. The host chooses them; the device, which holds the pairs, cuts and recolours them."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, UInt8

from jaxanim.arrays import AnyArray, singles
from jaxanim.data.pairs import KINDS, Pairs
from jaxanim.picture.generator import CHANNELS, SIDE
from jaxanim.train.generator.discriminators import FACE

_FACE_SHARE = 4
"""One crop in this many holds the face."""


class Crops(struct.PyTreeNode):
    places: Int[AnyArray, "clip frame 3"]
    """Which pair, and the top and left in it."""
    colours: Float[AnyArray, "clip 2 3"]
    """A gain and a gamma for each channel."""
    mirrored: Bool[AnyArray, "clip"]
    face_corners: Int[AnyArray, "face 2"]
    side: int = struct.field(pytree_node=False)

    @classmethod
    def choose(cls, rng: np.random.Generator, pairs: Pairs, count: int, frames: int, side: int, vary: float) -> "Crops":
        """About pixels that have moved. `vary` scales how much they are recoloured; at 0 none is mirrored either."""
        chances = (np.array(list(KINDS.values())) / np.bincount(pairs.kinds, minlength=len(KINDS)).clip(1))[pairs.kinds]
        chosen, faces = rng.choice(len(chances), count, p=chances / chances.sum()), max(count // _FACE_SHARE, 1)
        centres = pairs.spots[chosen, rng.integers(pairs.spots.shape[1], size=count)].astype(int)
        centres[:faces] = pairs.faces[chosen[:faces]]
        corners = np.clip(centres + rng.integers(-side // 4, side // 4, (count, 2)) - side // 2, 0, SIDE - side)
        # A picture with no next frame is followed by itself, as from a camera that shakes.
        shaken = np.clip(corners + rng.integers(-2, 3, (count, 2)) * ~pairs.go_on[chosen, None], 0, SIDE - side)
        places = [np.column_stack([chosen, corners]), np.column_stack([chosen + pairs.go_on[chosen], shaken])]
        colours = np.exp(vary * (rng.normal(0, [[0.13], [0.25]], (count, 2, 1)) + rng.normal(0, 0.06, (count, 2, 3))))
        mirrored = (rng.random(count) < 0.5) & (vary > 0)
        inside = pairs.faces[chosen[:faces]] - corners[:faces]
        inside[:, 1] = np.where(mirrored[:faces], side - inside[:, 1], inside[:, 1])
        face_corners = np.clip(inside - FACE // 2, 0, side - FACE).astype(np.int32)
        return cls(np.stack(places[:frames], axis=1).astype(np.int32), singles(colours), mirrored, face_corners, side)

    def cut(self, pictures: UInt8[AnyArray, "pair 256 256 15"]) -> Float[Array, "clip frame side side 15"]:
        def one(place: AnyArray, colours: AnyArray, mirrored: AnyArray) -> Array:
            crop = jax.lax.dynamic_slice(pictures, (*place, 0), (1, self.side, self.side, CHANNELS + 3))[0] / 255
            crop = jnp.where(mirrored, crop[:, ::-1], crop)
            gain, gamma = colours[:, None, None]
            layers, real = (jnp.minimum(gain * colour**gamma, 1) for colour in (crop[..., :3], crop[..., CHANNELS:]))
            return jnp.concatenate([layers, crop[..., 3:CHANNELS], real], axis=-1)

        return jax.vmap(jax.vmap(one, (0, None, None)))(self.places, self.colours, self.mirrored)
