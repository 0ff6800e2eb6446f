"""Drawing from the host: a rig on its devices, and frames in chunks of one size, so that one program serves all."""

from collections.abc import Iterator

import cv2
import numpy as np
from jaxtyping import Array, Float, UInt8, UInt32

from jaxanim.arrays import AnyArray, singles
from jaxanim.devices import on_cpu
from jaxanim.fleet import Fleet
from jaxanim.picture.draw import draw_each
from jaxanim.picture.generator import Generator
from jaxanim.picture.rig import Rig

Poses = Float[np.ndarray, "frame joint 2"]
Depths = Float[np.ndarray, "frame joint"]


def to_rgb(words: UInt32[AnyArray, "height width"]) -> UInt8[np.ndarray, "height width 3"]:
    return cv2.cvtColor(np.asarray(words)[..., None].view(np.uint8), cv2.COLOR_RGBA2RGB)


def chunk_for(fleet: Fleet) -> int:
    return fleet.size * (4 if on_cpu() else 16)


class Painter:
    def __init__(self, rig: Rig, generator: Generator | None, fleet: Fleet, chunk: int | None = None) -> None:
        """`rig` is fresh from `assemble`. `chunk` frames come from each call."""
        self.fleet, self.chunk = fleet, chunk or chunk_for(fleet)
        self.rig, self.generator = fleet.put((rig, generator))
        rest = next(self.chunks(np.asarray(rig.keypoints)[None], np.asarray(rig.depth)[None]))
        self.rig = self.rig.replace(rest=fleet.put(np.asarray(rest)[0]))

    def chunks(self, keypoints: Poses, depths: Depths) -> Iterator[UInt32[Array, "_ side side"]]:
        """They are still being drawn when they are yielded. The last is padded."""
        for first in range(0, len(keypoints), self.chunk):
            frames = np.minimum(first + np.arange(self.chunk), len(keypoints) - 1)
            yield draw_each(self.fleet, self.rig, self.generator, singles(keypoints[frames]), singles(depths[frames]))

    def frames(self, keypoints: Poses, depths: Depths) -> UInt8[np.ndarray, "frame side side 3"]:
        words = np.concatenate(list(self.chunks(keypoints, depths)))
        return np.stack([to_rgb(frame) for frame in words[: len(keypoints)]])
