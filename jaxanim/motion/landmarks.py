"""The body's keypoints in a recording, in 3D and in its cameras' pictures."""

import numpy as np
from jaxtyping import Float

from jaxanim.errors import InputError
from jaxanim.formats.recording import Recording, View
from jaxanim.motion.body import Body
from jaxanim.motion.skeleton import find_joints

_FACING = 0.3
"""A picture teaches about frontal people only if the shoulders span this many torso lengths in it."""
_TALL = 0.95
"""People stand in the frames where they reach this share of their full height."""
_UPRIGHT = np.cos(np.radians(20))
Points = dict[str, Float[np.ndarray, "time axis"]]


def _from_pelvis(body: Body, nodes: dict[str, int], points: Float[np.ndarray, "time node axis"]) -> Points:
    """Every keypoint as a detector would place it: the trunk's lie between the hips and the shoulders.

    A head that the skeleton lacks continues the trunk.
    """
    hips = [nodes["pelvis"]] if "pelvis" in nodes else [nodes["left_hip"], nodes["right_hip"]]
    pelvis = points[:, hips].mean(axis=1)
    found = {name: points[:, node] - pelvis for name, node in nodes.items()}
    neck = (found["left_shoulder"] + found["right_shoulder"]) / 2
    return {joint: height * neck for joint, height in zip(body.joints, body.heights, strict=True)} | found


def _unit(vectors: Float[np.ndarray, "*batch 3"]) -> Float[np.ndarray, "*batch 3"]:
    sizes = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(sizes > 0, sizes, 1)


def _up(found: Points, level: bool) -> Float[np.ndarray, "3"]:
    """The way the person stands. If the file is `level`, its axis nearest to that, unless they are never along it."""
    parts = [found["neck"]]
    if {"left_ankle", "right_ankle"} <= found.keys():
        parts.append(-(found["left_ankle"] + found["right_ankle"]) / 2)
    stature = np.sum(parts, axis=0)
    heights = np.linalg.norm(stature, axis=1)
    up = _unit(stature[heights >= _TALL * np.quantile(heights, 0.9)].mean(axis=0, dtype=float))
    axis = np.sign(up) * np.eye(3)[np.abs(up).argmax()]
    return axis if level and any((_unit(part) @ axis > _UPRIGHT).any() for part in parts) else up


def recorded_keypoints(body: Body, recording: Recording, rises: bool = False) -> Float[np.ndarray, "time joint 3"]:
    """In torso lengths from the pelvis, turned about the vertical so that the hips, or else the shoulders, face front.

    So the file's unit, up axis and heading do not matter, and a bow or a lean is kept. If it `rises`, the
    pelvis keeps its height too.
    """
    nodes = find_joints(body, recording)
    found = _from_pelvis(body, nodes, recording.positions)
    if not all(np.isfinite(found[joint]).all() for joint in body.joints):
        raise InputError("Its joints are not finite. Fill the gaps, or cut them out.")
    found = {name: point for name, point in found.items() if np.isfinite(point).all()}
    down = -_up(found, level=bool(recording.parents))  # joint positions may be in a camera's tilted frame
    girdle = "shoulder" if "pelvis" in nodes else "hip"
    back = _unit(np.cross(found[f"left_{girdle}"] - found[f"right_{girdle}"], down))
    torso = np.median(np.linalg.norm(found["neck"], axis=1))
    if not (torso > 0 and back.any(axis=1).all()):
        raise InputError("Its hips or shoulders coincide. Export it again.")
    R_front_world = np.stack([np.cross(down, back), np.broadcast_to(down, back.shape), back], axis=1) / torso
    points = np.stack([found[joint] for joint in body.joints], axis=1) @ R_front_world.astype(np.float32).swapaxes(1, 2)
    pelvis = recording.positions[:, nodes["left_shoulder"]] - found["left_shoulder"]
    points[..., 1] += rises * (pelvis @ down / torso)[:, None]
    return points


def _projection(points: Float[np.ndarray, "time node 3"], view: View, nodes: list[int]) -> np.ndarray:
    """Through the view's camera, or else the pinhole camera that best explains the keypoints of `nodes`."""
    camera = view.camera
    if camera is None:  # the direct linear transform, which needs coordinates of about unit size
        points = (points - points[:, nodes].mean(axis=(0, 1))) / points[:, nodes].std()
    points = np.concatenate([points, np.ones_like(points[..., :1])], axis=-1)
    if camera is None:
        seen = np.isfinite(view.keypoints[:, nodes]).all(axis=-1)
        source, pixels = points[:, nodes][seen], view.keypoints[:, nodes][seen]
        centre, size = pixels.mean(axis=0), pixels.std(axis=0).mean()
        x, y = ((pixels - centre) / size).T[..., None]
        rows = np.block([[source, 0 * source, -x * source], [0 * source, source, -y * source]])
        unscale = np.array([[size, 0, centre[0]], [0, size, centre[1]], [0, 0, 1]])
        camera = unscale @ np.linalg.eigh(rows.T @ rows)[1][:, 0].reshape(3, 4)
    projected = points @ camera.T
    return projected[..., :2] / projected[..., 2:]


def sighted_keypoints(body: Body, recording: Recording) -> Float[np.ndarray, "sample 2 joint 2"]:
    """For each frontal frame of each view, the joints' ideal projection and then the real keypoints.

    Both are in torso lengths from their own pelvis.
    """
    wanted = {*body.joints, "left_hip", "right_hip"}
    nodes = {joint: node for joint, node in find_joints(body, recording).items() if joint in wanted}
    samples = [np.zeros((0, 2, len(body.joints), 2))]
    for view in recording.views:
        if np.isfinite(view.keypoints[:, list(nodes.values())]).all(axis=(1, 2)).any():
            both = (_projection(recording.positions, view, list(nodes.values())), view.keypoints)
            ideal, real = (_from_pelvis(body, nodes, points) for points in both)
            torso = np.linalg.norm(ideal["neck"], axis=1)
            pair = np.array([[points[joint] for joint in body.joints] for points in (ideal, real)]).transpose(
                2, 0, 1, 3
            )
            facing = (ideal["left_shoulder"] - ideal["right_shoulder"])[:, 0] > _FACING * torso
            usable = facing & (-ideal["neck"][:, 1] > 0.75 * torso) & np.isfinite(pair).all(axis=(1, 2, 3))
            samples.append((pair / torso[:, None, None, None])[usable])
    return np.concatenate(samples).astype(np.float32)
