import numpy as np
import pytest

from jaxanim.control.push import Load, joint_torque, overlap
from jaxanim.motion.body import CONTROL_HZ, TORSO_METRES, UPPER
from jaxanim.motion.figure import Camera, Figure
from jaxanim.motion.fit import PHOTO_NEARNESS

ONES = np.ones(len(UPPER.bones), np.float32)


FRONTAL = Figure(ONES, Camera(*map(np.asarray, np.float32([0, 0, PHOTO_NEARNESS]))))


@pytest.fixture
def angles(rng):
    return rng.normal(0, 0.4, UPPER.dof).astype(np.float32)


def posed(**angles):
    return np.float32([angles.get(name, 0) for name in UPPER.hinge_names])


def test_a_force_acts_through_its_lever_and_a_torque_at_its_joint():
    load = Load.none(UPPER)
    load.forces[UPPER.joints.index("neck"), 0] = 100
    load.torques[0, 2] = 7
    torque = dict(zip(UPPER.hinge_names, joint_torque(UPPER, FRONTAL, posed(), load), strict=True))
    assert torque["pelvis_tilt"] == pytest.approx(100 * TORSO_METRES + 7, rel=1e-4)
    assert torque["chest_tilt"] == pytest.approx(100 * 0.26 * TORSO_METRES, rel=1e-4)
    assert torque["left_shoulder_raise"] == 0


@pytest.mark.parametrize("start", [0.0, 0.51, 1.0167])
def test_a_push_has_the_same_impulse_whenever_it_starts(start):
    assert overlap(np.arange(60), start, 0.15).sum() / CONTROL_HZ == pytest.approx(0.15)
