import jax
import mujoco
import numpy as np
import pytest

from jaxanim.arrays import sincos, take
from jaxanim.motion import variety
from jaxanim.motion.body import CONTROL_HZ, GRAVITY, TORSO_METRES, UPPER, Body, Bone, Hinge
from jaxanim.motion.figure import Camera, Figure, at_rest, rollout
from jaxanim.motion.fit import PHOTO_NEARNESS, Sighting, lift
from jaxanim.motion.kinematics import holding_torque, keypoints, skeleton, torque_of_forces
from jaxanim.motion.simulator import ARMATURE, BatchSimulator, Simulator, standard_model

ONES = np.ones(len(UPPER.bones), np.float32)


FRONTAL = Figure(ONES, Camera(*map(np.asarray, np.float32([0, 0, PHOTO_NEARNESS]))))


@pytest.fixture
def figure(rng):
    return jax.tree.map(np.asarray, take(variety.figures(rng, UPPER, 1), 0))


@pytest.fixture
def angles(rng):
    return rng.normal(0, 0.4, UPPER.dof).astype(np.float32)


def posed(**angles):
    return np.float32([angles.get(name, 0) for name in UPPER.hinge_names])


def test_the_body_has_eight_active_joints_and_no_limits():
    model = standard_model(UPPER)
    assert sum(bool(bone.hinges) for bone in UPPER.bones) == 8
    assert not model.jnt_limited.any()
    assert 35 < model.body_mass.sum() < 45


def test_a_description_gives_the_same_body_back():
    assert Body.from_description(UPPER.describe()) == UPPER


def test_sincos_is_accurate():
    angles = np.linspace(-20, 20, 10_001, dtype=np.float32)
    np.testing.assert_allclose(sincos(angles), [np.sin(angles), np.cos(angles)], atol=1e-5)


def test_a_bent_elbow_brings_the_wrist_towards_the_camera():
    wrist = keypoints(UPPER, ONES, posed(left_elbow_bend=np.pi / 2))[UPPER.joints.index("left_wrist")]
    np.testing.assert_allclose(wrist, [0.35, -0.45, -0.48], atol=1e-4)


def test_kinematics_and_jacobian_match_mujoco(figure, angles, rng):
    model = BatchSimulator(UPPER, figure.scales[None]).models[0]
    data = mujoco.MjData(model)
    data.qpos[:] = angles
    mujoco.mj_forward(model, data)
    offsets = UPPER.of_bones("offset") * figure.scales[:, None] * TORSO_METRES
    tips = data.xpos[1:] + np.einsum("bij,bj->bi", data.xmat[1:].reshape(-1, 3, 3), offsets)
    np.testing.assert_allclose(keypoints(UPPER, figure.scales, angles)[1:] * TORSO_METRES, tips, atol=1e-5)

    forces, expected = rng.normal(0, 50, (len(UPPER.joints), 3)), np.zeros(UPPER.dof)
    for bone, tip in enumerate(tips):
        mujoco.mj_applyFT(model, data, forces[bone + 1], np.zeros(3), tip, bone + 1, expected)
    np.testing.assert_allclose(torque_of_forces(UPPER, figure.scales, angles, np.float32(forces)), expected, atol=0.01)


def test_the_written_jacobian_equals_autodiff(figure, angles):
    written = jax.jacfwd(keypoints, (1, 2))(UPPER, figure.scales, angles)
    automatic = jax.jacfwd(lambda *values: skeleton(UPPER, *values)[0], (0, 1))(figure.scales, angles)
    for ours, theirs in zip(written, automatic, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-4)


def test_mirrored_angles_give_the_mirror_image(angles):
    points, mirrored = keypoints(UPPER, ONES, angles), keypoints(UPPER, ONES, UPPER.mirror(angles))
    np.testing.assert_allclose(np.asarray(mirrored)[UPPER.mirror_bones + 1] * [-1, 1, 1], points[1:], atol=1e-5)


def test_a_pendulum_described_as_a_table_has_the_textbook_period():
    hinge = Hinge("swing", "z", 1, 0, 0, (-1, 1), (0, 1))
    pendulum = Body("pendulum", (Bone("tip", "pelvis", (0, 2, 0), 3.0, 0.02, hinges=(hinge,)),), ("tip",))
    swing = BatchSimulator(pendulum, np.ones((1, 1))).roll(
        np.full((1, 1), 0.05), np.zeros((1, 1)), np.zeros((1, 600, 1))
    )[0]
    crossings = np.flatnonzero(np.diff(np.sign(swing.ravel()))) / CONTROL_HZ
    assert 2 * np.diff(crossings).mean() == pytest.approx(
        2 * np.pi * np.sqrt((1 + ARMATURE) / (1.5 * GRAVITY)), rel=0.01
    )


def test_the_holding_torque_holds(figure, angles):
    simulator = Simulator(UPPER)
    torques = np.tile(holding_torque(UPPER, figure.scales, angles), (10, 1))
    states = rollout(simulator, figure, simulator.start(figure, angles), torques)
    np.testing.assert_allclose(states.memory.angles[-1], angles, atol=1e-3)


def test_mjx_matches_the_c_engine(figure, angles, rng):
    from jaxanim.motion.mjx import MJX

    torques, start = rng.normal(0, 3, (10, UPPER.dof)).astype(np.float32), at_rest(UPPER, figure, angles)
    ours, theirs = (jax.jit(rollout)(engine, figure, start, torques) for engine in (MJX(UPPER), Simulator(UPPER)))
    np.testing.assert_allclose(ours.pose, theirs.pose, atol=1e-4)
    assert np.abs(theirs.pose[-1] - start.pose).max() > 0.1


def test_lifting_explains_the_keypoints_and_finds_the_depth(rng):
    errors = np.where(np.isin(UPPER.joints, ["spine", "chest"]), np.inf, 0.01).astype(np.float32)
    for angles in variety.poses(rng, UPPER)[:6]:
        truth = at_rest(UPPER, FRONTAL, angles)
        found = lift(UPPER, Sighting(truth.pose, truth.memory.points[:, 2], errors))
        state = at_rest(UPPER, found.figure, found.angles)
        seen = np.isfinite(errors)
        assert np.abs(np.asarray(found.origin) + np.asarray(found.size * state.pose) - truth.pose)[seen].max() < 0.02
        assert np.abs(found.figure.camera.view(state.memory.points) - truth.memory.points).mean() < 0.06
