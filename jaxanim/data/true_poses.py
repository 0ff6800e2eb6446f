"""The poses of a video's frames, for the rig of one of them. Every point is a detector's."""

from functools import partial

import jax
import numpy as np
from jaxtyping import Float

from jaxanim.arrays import in_batches, singles
from jaxanim.control.hands import at_ease
from jaxanim.motion.body import Body
from jaxanim.motion.face import glance, head_angles, middle, openness
from jaxanim.motion.hand import MIRRORS, PALM_TORSOS, SHAPES, WRIST, facing, hand_points, normalised
from jaxanim.picture.face import GAZE
from jaxanim.picture.rig import Pose, Rig, plain_pose
from jaxanim.picture.warp import faces_in, shoulder_turn
from jaxanim.rig.cut.cutout import Cutout
from jaxanim.rig.detect.filmed import Film
from jaxanim.rig.raster import ramp
from jaxanim.rig.transform import Transform

_FAR = (0.15, 0.5)
"""Torso lengths over which a joint passes from its place in the rig to the detector's own."""
_ALIKE = 0.05
"""The photo's hand fits while its points lie this near the true ones on average, in torso lengths."""
_HAND_SMOOTHING_SECONDS, _FACE_SMOOTHING_SECONDS = 0.012, 0.02
_SHUT = (0.85, 0.3)
"""The eyes' openness, over the photo's, from which the lids begin to close and at which they have."""
_plain_poses = jax.jit(jax.vmap(plain_pose, (None, 0, 0)))
_BATCH = 32


def _steadied(film: Film, body: Body, source: int) -> Float[np.ndarray, "frame joint 2"]:
    """Each keypoint's move. The detector's trunk wanders as arms pass it, so it moves no further than the face does."""
    moves = film.points[..., :2] - film.points[source, :, :2]
    faces = middle(film.bridged(film.faces, _FACE_SMOOTHING_SECONDS))
    face = np.where(np.isnan(faces - faces[source]), moves[:, body.joints.index("head")], faces - faces[source])
    trunk = np.setdiff1d(range(len(body.joints)), [*body.limb_joints[:, 1:].ravel(), body.joints.index("head")])
    moves[:, trunk] = moves[:, trunk].clip(np.minimum(face, 0)[:, None], np.maximum(face, 0)[:, None])
    return moves


def _keypoints(film: Film, cutout: Cutout, source: int, wrists: np.ndarray) -> Float[np.ndarray, "frame joint 2"]:
    """The rig's joints are centred in each limb as it lay, which says nothing of it elsewhere."""
    body, rest, found = cutout.body, cutout.keypoints(), film.points[..., :2].copy()
    moves, limbs = _steadied(film, body, source), body.limb_joints[:, 1:].ravel()
    far = ramp(np.linalg.norm(moves[:, limbs], axis=-1, keepdims=True) / _torso(cutout), *_FAR)
    found[:, body.effector_index[:2]] = np.where(np.isnan(wrists), found[:, body.effector_index[:2]], wrists)
    moves[:, limbs] += far * (found - rest - moves)[:, limbs]
    return rest + moves


def _torso(cutout: Cutout) -> float:
    return cutout.marks.torso / cutout.from_photo.scale


def _with_hands(poses: Pose, rig: Rig, cutout: Cutout, true: Float[np.ndarray, "frame 2 21 3"], source: int) -> Pose:
    """A hand that is lost lies at ease, once the photo's no longer fits. `true` is in the window's pixels."""
    _, elbows, wrists = rig.body.limb_joints[:2].T
    keypoints, swing = np.asarray(poses.keypoints), np.asarray(poses.expression.swing)
    hands = (true - np.pad(keypoints[:, wrists, None], [(0, 0)] * 3 + [(0, 1)])) / rig.torso
    flat = hands[..., 0] + 1j * hands[..., 1]
    gaps = np.abs(flat - flat[source] * np.exp(1j * swing[..., None])).mean(axis=-1)
    gone = np.linalg.norm(keypoints - rig.keypoints, axis=-1)[:, wrists] / rig.torso > [
        hand.swap for hand in cutout.hands
    ]
    drawn = np.where(np.isnan(gaps), gone, gaps > _ALIKE) & ~np.array(cutout.holds)
    for frame, side in np.argwhere(np.isnan(hands[:, :, WRIST, 0])):
        along = normalised(
            np.pad(keypoints[frame, wrists[side]] - keypoints[frame, elbows[side]], (0, 1)) * MIRRORS[side]
        )
        hands[frame, side] = PALM_TORSOS * MIRRORS[side] * hand_points(facing(along, at_ease(along)), SHAPES["relaxed"])
    return poses.replace(expression=poses.expression.replace(hands=singles(hands), drawn=singles(drawn)))


def _with_face(poses: Pose, rig: Rig, true: Float[np.ndarray, "frame 70 3"], source: int) -> Pose:
    """The head's keypoint and roll are corrected until the drawn face lies where the true one does."""
    turn = head_angles(true) - head_angles(true[source])
    turn[:, 0] -= np.asarray(shoulder_turn(rig, np.asarray(poses.depth)))
    gaze = np.column_stack([(glance(true) - glance(true[source])) / GAZE[0], np.zeros(len(true))]).clip(-1, 1)
    lids = ramp(openness(true) / openness(true[source]), *_SHUT)
    head, gaze, lids = (singles(np.nan_to_num(values)) for values in (turn * [1, 1, 0], gaze, lids))
    keypoints = np.array(poses.keypoints)
    poses = Pose(keypoints, poses.depth, poses.expression.replace(head=head, gaze=gaze, lids=lids))
    for _ in range(3):
        drawn = np.pad(in_batches(partial(faces_in, rig), (poses,), _BATCH), [(0, 0), (0, 0), (0, 1)])
        head[:, 2] += np.nan_to_num(turn[:, 2] - (head_angles(drawn) - head_angles(drawn[source]))[:, 2])
        short = middle(true) - middle(true[source]) - middle(drawn) + middle(drawn[source])
        keypoints[:, rig.body.joints.index("head")] += np.nan_to_num(short) / 2
    return poses


def true_poses(film: Film, source: int, cutout: Cutout, rig: Rig, to_window: Transform) -> Pose:
    """`rig` is of the frame `source`, and is at rest in that."""
    wrists = film.points[:, rig.body.effector_index[:2], None] * [1, 1, 0]
    carried = (film.hands - wrists).swapaxes(0, 1)
    hands = wrists + np.stack([film.bridged(hand, _HAND_SMOOTHING_SECONDS) for hand in carried], axis=1)
    keypoints = singles(to_window(_keypoints(film, cutout, source, hands[:, :, WRIST, :2])))
    depths = singles(film.points[..., 2] - film.points[source, :, 2] + rig.depth)
    poses = in_batches(partial(_plain_poses, rig), (keypoints, depths), _BATCH)
    poses = _with_hands(poses, rig, cutout, to_window.in_3d(hands), source)
    faces = to_window.in_3d(film.bridged(film.faces, _FACE_SMOOTHING_SECONDS))
    return _with_face(poses, rig, faces, source) if rig.turns else poses
