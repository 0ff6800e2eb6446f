"""A motion-capture recording, whatever file it came from."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float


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
    """Parents come before their children; the root's is -1."""
    rotations: Float[np.ndarray, "time node 3 3"] | None = None
    """A file of positions has neither."""
    views: tuple[View, ...] = ()

    @classmethod
    def from_local(
        cls,
        names: list[str],
        parents: list[int],
        offsets: Float[np.ndarray, "time node 3"],
        rotations: Float[np.ndarray, "time node 3 3"],
        fps: float,
    ) -> "Recording":
        """From each joint's offset and rotation in its parent's frame."""
        positions, rotations = offsets.copy(), rotations.copy()
        for node, parent in enumerate(parents):
            if parent >= 0:
                turned = np.einsum("tij,tj->ti", rotations[:, parent], offsets[:, node])
                positions[:, node] = positions[:, parent] + turned
                rotations[:, node] = rotations[:, parent] @ rotations[:, node]
        return cls(tuple(names), positions, fps, tuple(parents), rotations)
