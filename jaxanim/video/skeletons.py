"""A video's poses as OpenPose's skeletons."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from jaxanim.arrays import in_batches, singles
from jaxanim.formats.openpose import Skeleton, body_points
from jaxanim.motion.body import Body
from jaxanim.motion.face import EYES, JAW, NOSE_TIP
from jaxanim.picture.rig import Pose
from jaxanim.picture.warp import faces_in
from jaxanim.rig.actor import Actor
from jaxanim.rig.person import Person
from jaxanim.rig.transform import Transform
from jaxanim.video.canvas import Canvas
from jaxanim.video.stage import Stage

_SMALL, _BATCH = 128, 256
"""The size of a stage that only places the face, and how many frames it does at a time."""
_IN_FACE = {"nose": [NOSE_TIP], "right_eye": EYES[0], "left_eye": EYES[1], "right_ear": JAW[:2], "left_ear": JAW[-2:]}


def skeletons(person: Person, body: Body, actor: Actor, blocks: Iterable[Pose], canvas: Canvas) -> Iterator[Skeleton]:
    """From poses in the photo's pixels, to the canvas's."""
    small = Canvas.of(person.size, _SMALL)
    stage, torso = Stage(person, body, actor, small), float(actor.torso)
    to_window = small.from_photo.then(Transform.of(1, stage.corner))
    for poses in blocks:
        keypoints = np.asarray(poses.keypoints)
        placed = poses.replace(keypoints=singles(to_window(keypoints)))
        faces = to_window.inverse(np.asarray(in_batches(partial(faces_in, stage.rig), (placed,), _BATCH)))
        joints = person.marks.points | dict(zip(body.joints, keypoints.swapaxes(0, 1), strict=True))
        if stage.rig.turns:
            joints |= {name: faces[:, points].mean(axis=1) for name, points in _IN_FACE.items()}
        hands = keypoints[:, body.effector_index[:2], None] + torso * np.asarray(poses.expression.hands[..., :2])
        parts = body_points(joints, torso), np.where(stage.rig.turns, faces, np.nan), hands[:, 0], hands[:, 1]
        yield from map(Skeleton, *map(canvas.from_photo, parts))
