import jax
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jaxanim.data.video_pairs import Crop
from jaxanim.motion.body import UPPER
from jaxanim.picture import warp
from jaxanim.picture.pixels import grid
from jaxanim.rig.parts import Part
from jaxanim.rig.raster import stroke

from support.people import is_magenta, painted, posed


def leaning(rig, degrees, head_degrees):
    """Each keypoint's move in torso lengths, if the trunk turns about the pelvis and the head back about the neck."""

    def turned(points, about, angle):
        return about + (points - about) @ Rotation.from_euler("z", angle, degrees=True).as_matrix()[:2, :2].T

    pose = turned(rig.keypoints, rig.keypoints[0], degrees)
    pose[4] = turned(pose[4], pose[3], head_degrees)
    return dict(zip(UPPER.joints, (pose - rig.keypoints) / rig.torso, strict=True))


@pytest.mark.parametrize("degrees", [25, -55])
def test_a_lean_never_folds_the_trunk(person, degrees):
    rig = jax.tree.map(jax.numpy.asarray, Crop.around(person.marks, 4).rig(person, UPPER))
    pose = rig.keypoints + rig.torso * np.float32(list(leaning(jax.device_get(rig), degrees, 0).values()))
    x, y = map(np.asarray, warp.trunk_map(rig, pose, jax.numpy.zeros((2, 2)))[0](*grid(256)))
    (x_down, x_right), (y_down, y_right) = np.gradient(x), np.gradient(y)
    on_a_wide_coat = np.abs(x - float(rig.keypoints[0, 0])) < 0.6 * float(rig.torso)
    assert (x_right * y_down - x_down * y_right)[on_a_wide_coat].min() > 0.1


@pytest.mark.parametrize("radius", [0.25, 0.45], ids=["adult", "child"])
def test_a_lean_keeps_the_head_round_and_grows_no_spike(person, radius):
    centre, torso = person.marks.points["head"], person.marks.torso
    round_headed = painted(person, stroke(person.photo.shape, centre[None], radius * torso), Part.FACE)
    rig = Crop.around(person.marks, 4).rig(round_headed, UPPER)
    before, after = (
        np.argwhere(is_magenta(posed(round_headed, UPPER, leaning(rig, *turns))[0])) for turns in ((0, 0), (40, -25))
    )
    assert len(after) == pytest.approx(len(before), rel=0.08)
    assert np.linalg.norm(after - after.mean(axis=0), axis=1).max() < 1.2 * radius * rig.torso
