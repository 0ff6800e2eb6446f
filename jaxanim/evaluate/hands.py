"""`evaluate hands`: each hand of some photos or videos is cut away, drawn again from its points, and compared."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from jaxanim.arrays import AnyArray, in_batches, singles, stack
from jaxanim.data.hands.crop import HandCrop
from jaxanim.errors import InputError
from jaxanim.evaluate.lpips import LPIPS
from jaxanim.picture.capsules import PALM_PX, SPRITE
from jaxanim.picture.hand_generator import HandGenerator
from jaxanim.picture.hands import drawn_hand
from jaxanim.rig.cut.fill import smooth_fill
from jaxanim.rig.raster import along, grow

METHODS = {"": "generator", "_capsules": "lit capsules", "_empty": "no hand"}
"""By the suffix of their figures' names."""
SIDE = 64
_MARGIN_PX, _BATCH, _SHOWN = 6, 8, 24


def _emptied(crop: HandCrop) -> Float[np.ndarray, "96 96 3"]:
    """Without the hand, from its wrist on."""
    picture, wrist = np.asarray(crop.picture), np.asarray(crop.points[0, :2]) * PALM_PX + (SPRITE - 1) / 2
    hole = grow(np.asarray(crop.opacity) > 0, _MARGIN_PX) & (
        along(picture.shape, wrist, np.asarray(crop.forearm[:2])) > 0
    )
    return singles(np.where(hole[..., None], smooth_fill(picture, ~hole), picture) / 255)


@jax.jit
def _compared(generator: HandGenerator, lpips: LPIPS, crops: HandCrop, behind: AnyArray) -> tuple[Array, Array]:
    """Each crop's LPIPS by each of `METHODS`; and its pictures, the real one first."""
    pictures = [crops.picture / 255]
    for network in (generator, None):
        sprites = jnp.moveaxis(jax.vmap(partial(drawn_hand, network))(crops.points, crops.forearm, crops.skin), 1, -1)
        pictures.append(sprites[..., :3] + (1 - sprites[..., 3:]) * behind)
    small = [jax.image.resize(each, (len(behind), SIDE, SIDE, 3), "linear").clip(0, 1) for each in (*pictures, behind)]
    real, *drawn = map(lpips.features, small)
    return jnp.stack([lpips.between(each, real) for each in drawn], axis=1), jnp.concatenate(small, axis=1)


def score_hands(
    generator: HandGenerator, lpips: LPIPS, crops: Sequence[HandCrop]
) -> tuple[dict[str, float], UInt8[np.ndarray, "height width 3"]]:
    """The means; and a sheet with a column for some of the hands: the real one, then each of `METHODS`."""
    if not crops:
        raise InputError("No hand was found. Give photos or videos in which hands are large and clear.")
    given = stack(list(crops)), np.stack([_emptied(crop) for crop in crops])
    gaps, pictures = in_batches(partial(_compared, generator, lpips), given, _BATCH)
    means = {f"lpips{suffix}": float(mean) for suffix, mean in zip(METHODS, gaps.mean(axis=0), strict=True)}
    sheet = np.hstack(list(np.asarray(pictures)[:: -(-len(crops) // _SHOWN)]))
    return means | {"hands": len(crops)}, np.round(255 * sheet).astype(np.uint8)
