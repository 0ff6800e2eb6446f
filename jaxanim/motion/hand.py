"""A hand's 21 points, from how it is turned and how its fingers bend, and back. For NumPy or JAX arrays.

Points are in MediaPipe's order: the wrist, then four along each finger from the thumb on. Everything here is a right
hand; a left one is mirrored first. Unturned, its palm faces the camera and its fingers point up: x is towards the
thumb, y down and z away from the camera, in palm lengths from the wrist.
"""

from typing import Any

import numpy as np
from jaxtyping import Float

PALM_TORSOS = 0.19
"""From the wrist to the middle knuckle."""
WRIST_RADIUS = 0.27
WRIST, INDEX_KNUCKLE, INDEX_TIP, KNUCKLE, LITTLE_KNUCKLE = 0, 5, 8, 9, 17
MIRRORS = np.array([[-1, 1, 1], [1, 1, 1]], np.float32)
"""What makes a right hand of the left one, and of the right one; and takes them back."""
ROOTS = np.array(
    [(0.27, -0.23, -0.06), (0.22, -0.98, 0), (0, -1, 0), (-0.195, -0.94, -0.01), (-0.375, -0.82, -0.03)], np.float32
)
LENGTHS = np.array(
    [(0.37, 0.3, 0.23), (0.39, 0.22, 0.19), (0.42, 0.25, 0.2), (0.39, 0.23, 0.2), (0.3, 0.18, 0.17)], np.float32
)
"""Where each finger begins, and its three bones."""
_THUMB_SPLAY, _THUMB_ROLL = np.radians(35), np.radians(55)
Values = Any
"""A NumPy or a JAX array."""


def _about(axis: int, angle: Float[Values, "*batch"]) -> Float[Values, "*batch 3 3"]:
    xp, cross = angle.__array_namespace__(), np.cross(np.eye(3), np.eye(3)[axis]).astype(np.float32)
    sine, cosine = xp.sin(angle)[..., None, None], xp.cos(angle)[..., None, None]
    cross, square, eye = (
        matrix.reshape((1,) * angle.ndim + (3, 3)) for matrix in (cross, cross @ cross, np.eye(3, dtype=np.float32))
    )
    return eye + sine * cross + (1 - cosine) * square


_BASES = np.stack([_about(2, np.array(_THUMB_SPLAY)) @ _about(1, np.array(_THUMB_ROLL)), *[np.eye(3)] * 4]).astype("f4")


def _bent(parent: Float[Values, "*batch 3 3"], angles: Float[Values, "*batch 2"]) -> Float[Values, "*batch 3 3"]:
    return parent @ _about(0, angles[..., 0]) @ _about(2, angles[..., 1])


def normalised(vectors: Float[Values, "*batch axis"]) -> Float[Values, "*batch axis"]:
    return vectors / ((vectors * vectors).sum(axis=-1, keepdims=True) + 1e-12) ** 0.5


def hand_points(
    turn: Float[Values, "*batch 3 3"], bends: Float[Values, "*batch 5 3 2"]
) -> Float[Values, "*batch 21 3"]:
    """Each bone bends towards the palm, and then sideways towards the thumb, by these angles in radians."""
    xp, batch = bends.__array_namespace__(), bends.shape[:-3]
    frame, joints = xp.broadcast_to(_BASES, (*batch, 5, 3, 3)), [xp.broadcast_to(ROOTS, (*batch, 5, 3))]
    for bone in range(3):
        frame = _bent(frame, bends[..., bone, :])
        joints.append(joints[-1] - frame[..., 1] * xp.broadcast_to(LENGTHS[:, bone, None], (*batch, 5, 3)))
    fingers = xp.stack(joints, axis=-2).reshape(*batch, 20, 3)
    return xp.concat([0 * fingers[..., :1, :], fingers], axis=-2) @ turn.mT


def facing(along: Float[Values, "*batch 3"], thumbwards: Float[Values, "*batch 3"]) -> Float[Values, "*batch 3 3"]:
    """The turn of a hand that points along the first, with its thumb's side as near the second as can be."""
    xp, down = along.__array_namespace__(), -normalised(along)
    back = normalised(xp.linalg.cross(thumbwards, down))
    return xp.stack([xp.linalg.cross(down, back), down, back], axis=-1)


def turn_of(points: Float[Values, "*batch 21 3"]) -> Float[Values, "*batch 3 3"]:
    across = points[..., INDEX_KNUCKLE, :] - points[..., LITTLE_KNUCKLE, :]
    unturned = facing(ROOTS[2], ROOTS[1] - ROOTS[4])
    turn = facing(points[..., KNUCKLE, :] - points[..., WRIST, :], across)
    return turn @ points.__array_namespace__().broadcast_to(unturned.T, turn.shape)


def bones_of(points: Float[Values, "*batch 21 3"]) -> tuple[Float[Values, "*batch 5 3 3 3"], Values]:
    """The turn of each finger's bones, and the bends that `hand_points` would need. Points may be in any unit."""
    xp, joints = points.__array_namespace__(), points[..., 1:, :].reshape(*points.shape[:-2], 5, 4, 3)
    frame = turn_of(points)[..., None, :, :] @ xp.broadcast_to(_BASES, (*points.shape[:-2], 5, 3, 3))
    frames, bends = [], []
    for bone in range(3):
        local = (normalised(joints[..., bone + 1, :] - joints[..., bone, :])[..., None] * frame).sum(axis=-2)
        bend = xp.atan2(local[..., 1], -local[..., 2]) + np.pi / 2  # from -90° to 270°
        bends.append(xp.stack([bend, xp.asin(local[..., 0].clip(-1, 1))], axis=-1))
        frames.append(frame := _bent(frame, bends[-1]))
    return xp.stack(frames, axis=-3), xp.stack(bends, axis=-2)


def palm_length(points: Float[Values, "*batch 21 3"]) -> Float[Values, "*batch"]:
    """In the points' unit, from the whole palm, so that it holds in any view."""
    spokes = points[..., INDEX_KNUCKLE::4, :] - points[..., :1, :]
    return ((spokes**2).sum(axis=(-1, -2)) / (ROOTS[1:] ** 2).sum()) ** 0.5


def _shape(*fingers: tuple[float, float, float, float]) -> Float[np.ndarray, "5 3 2"]:
    """For each finger, in degrees: its three bends, and its spread."""
    angles = np.radians(np.array(fingers, np.float32))
    return np.stack([angles[:, :3], angles[:, 3:] * np.array([1, 0, 0], np.float32)], axis=-1)


_CURLED = ((78, 100, 55, -4), (82, 100, 55, 0), (84, 100, 55, 4), (86, 98, 55, 10))
_TUCKED = (28, 38, 40, -22)
SHAPES = {
    "relaxed": _shape((8, 12, 12, -8), (10, 16, 8, 5), (14, 22, 10, 0), (17, 26, 12, -4), (18, 26, 14, -10)),
    "open": _shape((-12, 0, -4, 4), (0, 4, 2, 11), (0, 4, 2, 1), (0, 4, 2, -9), (0, 4, 2, -22)),
    "fist": _shape(_TUCKED, *_CURLED),
    "point": _shape(_TUCKED, (4, 3, 2, 2), *_CURLED[1:]),
    "peace": _shape((38, 40, 30, -16), (0, 2, 2, 13), (0, 2, 2, -9), (66, 100, 50, 6), (70, 98, 50, 14)),
    "thumbs_up": _shape((-22, -8, -16, 12), *_CURLED),
}
