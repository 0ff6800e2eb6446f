"""How a person holds their hands and head in their photo, which is where those start from."""

import numpy as np
from scipy.spatial.transform import Rotation

from jaxanim.arrays import singles, stack
from jaxanim.control.acting import Features
from jaxanim.control.hands import PhotoHand, at_ease
from jaxanim.motion.face import JAW, head_angles
from jaxanim.motion.hand import MIRRORS, PALM_TORSOS, SHAPES, WRIST_RADIUS, bones_of, facing, palm_length, turn_of
from jaxanim.rig.cut.cutout import Cutout
from jaxanim.rig.marks import SIDES
from jaxanim.rig.raster import unit

_PALM_RANGE, _FACE_PALMS = (0.8 * PALM_TORSOS, 1.2 * PALM_TORSOS), 1.5
"""Of a palm's length; and a face's width over that."""


def _hand(cutout: Cutout, number: int) -> PhotoHand:
    marks, side, mirror = cutout.marks, SIDES[number], MIRRORS[number]
    direction = unit(marks.points[f"{side}_hand"] - marks.points[f"{side}_wrist"]) * mirror[:2]
    points = marks.fingers.get(side, np.full((21, 3), np.nan)) * mirror
    # No one measure of a palm is sure, and both hands must come out alike.
    palms = [
        PALM_TORSOS * marks.torso,
        cutout.radii[:2, 2].mean() / WRIST_RADIUS,
        *map(palm_length, marks.fingers.values()),
    ]
    palms += [] if marks.face is None else [np.linalg.norm(marks.face[JAW[0]] - marks.face[JAW[-1]]) / _FACE_PALMS]
    palm = np.clip(np.nanmedian(palms) / marks.torso, *_PALM_RANGE)
    if np.isfinite(points).all() and palm_length(points) > 1:
        turn, bends = turn_of(points), bones_of(points)[1]
    else:
        along = np.append(direction, 0)
        turn, bends = facing(along, at_ease(along)), SHAPES["relaxed"]
    values = Rotation.from_matrix(turn).as_quat(), bends, direction, palm, cutout.hands[number].swap
    return PhotoHand(*map(singles, values))


def features_of(cutout: Cutout) -> Features:
    yaw = 0 if cutout.marks.face is None else head_angles(cutout.marks.face)[0]
    return Features(stack([_hand(cutout, number) for number in (0, 1)]), singles([yaw, 0]))
