"""Finding the body's keypoints among the joints of any skeleton, in 3D and in its cameras' pictures."""

import re

import numpy as np
from jaxtyping import Float

from jaxanim.errors import InputError
from jaxanim.formats.recording import Recording, View
from jaxanim.motion.body import Body

# What exporters call the joint at each keypoint, best first: "shoulder" is often the collarbone.
_ALIASES = {
    "shoulder": ("humerus", "upperarm", "uparm", "shldr", "arm", "shoulder"),
    "elbow": ("radius", "forearm", "lowerarm", "loarm", "elbow"),
    "wrist": ("wrist", "hand"),
    "hip": ("femur", "upleg", "upperleg", "thigh", "hip"),
    "knee": ("tibia", "lowerleg", "loleg", "shin", "calf", "knee", "leg"),
    "ankle": ("ankle", "foot"),
}
_FACING = 0.3
"""A picture teaches about frontal people only if the shoulders span this many torso lengths in it."""


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.rpartition(":")[2]).lower())


def _find(recording: Recording, joint: str) -> int:
    side, _, part = joint.rpartition("_")
    for alias in _ALIASES.get(part, (part,)):
        spellings = {joined for mark in (side, side[:1]) for joined in (mark + alias, alias + mark)}
        for node, name in enumerate(recording.names):
            words = _words(name)
            if not name.startswith("__") and any("".join(words[n:]) in spellings for n in range(len(words))):
                return node
    name = joint.replace("_", " ")
    raise InputError(f"No joint is recognisable as the {name}. Name it {name.title().replace(' ', '')}.")


def _nodes(body: Body, recording: Recording) -> dict[str, int]:
    named = ["left_hip", "right_hip", *(joint for joint in body.joints if "_" in joint), "head"]
    return {joint: _find(recording, joint) for joint in named}


def _from_pelvis(body: Body, nodes: dict[str, int], points: np.ndarray) -> dict[str, np.ndarray]:
    """Every keypoint as a detector would place it: the trunk's lie between the hips and the shoulders."""
    pelvis = (points[:, nodes["left_hip"]] + points[:, nodes["right_hip"]]) / 2
    found = {name: points[:, node] - pelvis for name, node in nodes.items()}
    neck = (found["left_shoulder"] + found["right_shoulder"]) / 2
    return {joint: height * neck for joint, height in zip(body.joints, body.heights, strict=True)} | found


def _ancestors(recording: Recording, node: int) -> list[int]:
    return [] if node < 0 else [node, *_ancestors(recording, recording.parents[node])]


def _frame(left: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Unit axes, as rows: left as it is given, down as nearly as can be, and back."""
    back = np.cross(left, down)
    axes = np.stack([left, np.cross(back, left), back], axis=-2)
    sizes = np.linalg.norm(axes, axis=-1, keepdims=True)
    if not (sizes > 0).all():
        raise InputError("Its joints are not finite, or its hips and shoulders coincide. Export it again.")
    return axes / sizes


def recorded_keypoints(body: Body, recording: Recording) -> Float[np.ndarray, "time joint 3"]:
    """In torso lengths, in a frame that rides on the pelvis.

    That frame's up is the trunk's usual direction, so the file's unit, up axis and heading do not matter.
    """
    nodes = _nodes(body, recording)
    found = _from_pelvis(body, nodes, recording.positions)
    if not np.isfinite(list(found.values())).all():
        raise InputError("Its joints are not finite. Fill the gaps, or cut them out.")
    if recording.rotations is None:
        to_pelvis = _frame(found["left_hip"], -np.median(found["neck"], axis=0))
    else:
        shared = set(_ancestors(recording, nodes["left_hip"])) & set(_ancestors(recording, nodes["right_hip"]))
        to_pelvis = recording.rotations[:, max(shared)].swapaxes(1, 2)
    local = {name: np.einsum("tij,tj->ti", to_pelvis, point) for name, point in found.items()}
    frame = _frame(np.median(local["left_hip"], axis=0), -np.median(local["neck"], axis=0))
    torso = np.median(np.linalg.norm(local["neck"], axis=1))
    return np.stack([local[joint] for joint in body.joints], axis=1) @ frame.T / torso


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
    nodes, samples = _nodes(body, recording), [np.zeros((0, 2, len(body.joints), 2))]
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
