"""Random colours, cloth and backgrounds for synthetic people."""

import cv2
import numpy as np
from jaxtyping import Float

from jaxanim.arrays import singles
from jaxanim.rig.raster import Field, Picture, blur

TILE = 128
_SKINS = np.array([[250, 214, 190], [228, 172, 140], [190, 132, 96], [134, 86, 58], [66, 42, 32]]) / 255
Colour = Float[np.ndarray, "3"]


def colour(rng: np.random.Generator) -> Colour:
    """Often dark, grey or white, as clothes are."""
    grey = rng.choice([rng.uniform(0.03, 0.18), rng.uniform(0.2, 0.8), rng.uniform(0.8, 0.98)])
    return singles(grey + rng.random() ** 1.5 * (rng.random(3) - grey))


def skin(rng: np.random.Generator) -> Colour:
    tone = rng.uniform(0, len(_SKINS) - 1)
    return singles([np.interp(tone, range(len(_SKINS)), channel) for channel in _SKINS.T] * rng.normal(1, 0.025, 3))


def noise(rng: np.random.Generator, side: int, rows: int, columns: int) -> Field:
    """With about this many bumps down and across."""
    return cv2.resize(rng.standard_normal((rows, columns), np.float32), (side, side), interpolation=cv2.INTER_CUBIC)


def cloth(rng: np.random.Generator) -> Picture:
    """A tile one torso length wide: plain, striped, checked or printed, with creases."""
    y, x = np.indices((TILE, TILE)) * 2 * np.pi * rng.integers(4, 16) / TILE
    printed = noise(rng, TILE, *[int(rng.integers(8, 36))] * 2)
    patterns = [0 * x, np.sin(y) > 0.3, np.sin(x) > 0.5, (np.sin(x) > 0) / 2 + (np.sin(y) > 0) / 2, printed > 0.6]
    share = blur(patterns[rng.choice(5, p=[0.6, 0.1, 0.05, 0.1, 0.15])], 0.6)[..., None]
    creases = noise(rng, TILE, 5, 5) + noise(rng, TILE, 6, 22) + noise(rng, TILE, 20, 7) + noise(rng, TILE, 64, 64) / 2
    return singles(
        (colour(rng) * (1 - share) + colour(rng) * share) * (1 + rng.uniform(0.02, 0.09) * creases)[..., None]
    )


def background(rng: np.random.Generator, side: int) -> Picture:
    """From a plain wall to a cluttered, blurred street."""
    picture = singles(np.zeros((side, side, 1)) + (colour(rng) + rng.uniform(0.3, 1)) / 2)
    for _ in range(rng.choice([0, 4, 25, 90])):
        corner, size = rng.integers(-40, side, 2), np.exp(rng.uniform(1, 5.3, 2)).astype(int)
        if rng.random() < 0.7:
            cv2.rectangle(picture, corner.tolist(), (corner + size).tolist(), colour(rng).tolist(), -1)
        else:
            cv2.ellipse(
                picture, corner.tolist(), (size // 3).tolist(), rng.uniform(0, 180), 0, 360, colour(rng).tolist(), -1
            )
    grain = sum(noise(rng, side, bumps, bumps) * rng.random() ** 3 for bumps in (3, 10, 40, 120))
    return blur(picture * (1 + 0.12 * np.asarray(grain))[..., None], rng.choice([0.6, 1.2, 3.0]))
