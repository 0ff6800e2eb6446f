"""A motion-capture recording, whatever file it came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jaxanim.errors import InputError


@dataclass(frozen=True)
class View:
    """The joints as they were found in one camera's video."""

    keypoints: Float[np.ndarray, "time node 2"]
    """Pixels; NaN where a joint was not found."""
    camera: Float[np.ndarray, "3 4"] | None = None
    """From the recording's coordinates to those pixels."""


@dataclass(frozen=True)
class Recording:
    """Joints in the file's own unit and axes."""

    names: tuple[str, ...]
    positions: Float[np.ndarray, "time node 3"]
    fps: float
    parents: tuple[int, ...] = ()
    """Parents come before their children; the root's is -1. A file of positions has none."""
    views: tuple[View, ...] = ()


def world_positions(
    parents: Sequence[int], offsets: Float[np.ndarray, "node time 3"], rotations: Float[np.ndarray, "node time 3 3"]
) -> Float[np.ndarray, "time node 3"]:
    """From each joint's offset and rotation in its parent's frame. Both are overwritten."""
    for node, parent in enumerate(parents):
        if parent >= 0:
            offsets[node] = offsets[parent] + np.einsum("tij,tj->ti", rotations[parent], offsets[node])
            rotations[node] = rotations[parent] @ rotations[node]
    return offsets.swapaxes(0, 1).astype(np.float32)


def check_length(path: Path, frames: int, fps: float, longest: float) -> None:
    if not (frames and 1 <= fps <= 10_000):
        raise InputError(f"{path} has no frames or an impossible frame rate. Export it again.")
    if (frames - 1) / fps > longest:
        raise InputError(f"{path} is over {longest:g} s long. Cut it down.")
