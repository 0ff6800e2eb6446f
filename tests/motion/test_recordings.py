import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from jaxanim.data.simulate import reproduction_error
from jaxanim.errors import InputError
from jaxanim.formats.mocap import find_recordings, read_recording
from jaxanim.motion.body import UPPER
from jaxanim.motion.kinematics import keypoints_of_motion
from jaxanim.motion.landmarks import recorded_keypoints
from jaxanim.motion.retarget import retarget
from jaxanim.scene.follow import Follow

from support.recordings import bvh

WRIST = UPPER.joints.index("left_wrist")


def read(folder, text, name="clip.bvh"):
    (folder / name).write_text(text)
    return read_recording(folder / name)


@pytest.mark.filterwarnings("ignore:Gimbal lock")
@given(
    unit=st.floats(0.01, 10),
    heading=st.floats(-3, 3),
    up=st.sampled_from([(0, 0, 0), (90, 0, 0), (0, 0, -90), (50, 0, 40)]),
    prefix=st.sampled_from(["", "mixamorig:", "Character1_"]),
    order=st.permutations("XYZ").map("".join),
)
def test_unit_heading_names_and_rotation_order_do_not_matter(tmp_path_factory, unit, heading, up, prefix, order):
    turn = (Rotation.from_euler("xyz", up, degrees=True) * Rotation.from_euler("y", heading)).as_rotvec()
    points = recorded_keypoints(UPPER, read(tmp_path_factory.mktemp("bvh"), bvh(0.1, unit, turn, prefix, order)))
    np.testing.assert_allclose(points[-1, WRIST], [0.36 + 0.56 + 0.48 * np.cos(np.pi / 6), -1, -0.24], atol=2e-6)


def test_retargeted_torques_reproduce_the_recording(tmp_path):
    clip = retarget(UPPER, "raise", read(tmp_path, bvh()))
    assert len(clip.angles) == 31
    fitted = keypoints_of_motion(UPPER, clip.scales[None], clip.angles[None])[0]
    assert np.abs(fitted - clip.points)[:, WRIST].max() < 0.01
    assert reproduction_error(UPPER, [clip]) < 0.01


ASF = """:units
 angle deg
:root
 order TX TY TZ RX RY RZ
 axis XYZ
 orientation 0 0 0
:bonedata
 begin
  name upper
  direction 1 0 0
  length 2
  axis 0 0 90 XYZ
  dof rx
 end
 begin
  name lower
  direction 1 0 0
  length 1
  axis 0 0 0 XYZ
 end
:hierarchy
 begin
  root upper
  upper lower
 end
"""


@pytest.mark.parametrize(
    ("skeleton", "name", "unit", "angle"),
    [("07.asf", "07_01.amc", "DEGREES", 90), ("HDM_bd.asf", "HDM_bd_01-01_01_120.amc", "RADIANS", np.pi / 2)],
)
def test_amc_turns_bones_about_their_own_axes(tmp_path, skeleton, name, unit, angle):
    (tmp_path / skeleton).write_text(ASF)
    (tmp_path / "HDM.asf").write_text("another performer's")
    recording = read(tmp_path, f":{unit}\n1\nroot 0 0 0 0 0 0\nupper 0\n2\nroot 5 0 0 0 0 0\nupper {angle}\n", name)
    # The bone's x axis is the world's y, and a quarter turn about y takes x to -z.
    np.testing.assert_allclose(
        recording.positions[:, recording.names.index("lower")], [[2, 0, 0], [5, 0, -2]], atol=1e-6
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.bvh", bvh()[:-200], "not a whole BVH"),
        ("a.bvh", bvh().replace("Frames: 61", "Frames: 99"), "61 of its 99 frames"),
        ("a.bvh", "hello", "not a whole BVH"),
        ("a.amc", "1\n", "no skeleton"),
    ],
    ids=["cut", "short", "other", "alone"],
)
def test_damaged_recordings_are_refused(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, name)


@pytest.mark.parametrize("declared", [0, 60, 62])
def test_a_wrong_frame_count_loses_no_frame(tmp_path, declared):
    assert len(read(tmp_path, bvh().replace("Frames: 61", f"Frames: {declared}")).positions) == 61


def test_an_overlong_recording_is_refused_by_its_header(tmp_path):
    (tmp_path / "a.bvh").write_text(bvh().replace("Frames: 61", "Frames: 999999") + "never parsed")
    with pytest.raises(InputError, match="over 3600 s"):
        Follow(tmp_path / "a.bvh").span(UPPER, 0)


def test_a_large_recording_is_read_in_blocks_and_thinned_evenly(tmp_path, monkeypatch):
    whole = read(tmp_path, bvh(5))
    monkeypatch.setattr("jaxanim.formats.bvh._BLOCK_CHARACTERS", 3000)
    monkeypatch.setattr("jaxanim.formats.bvh._MOST_POINTS", 1)
    thinned = read(tmp_path, bvh(5).replace("0.0 0.0 0.0 ", "0.0 0.0 0.0\n"))
    assert thinned.fps == pytest.approx(30)
    np.testing.assert_array_equal(thinned.positions, whole.positions[::2])


def test_the_forearm_that_cmus_bvh_files_shorten_is_restored(tmp_path):
    hand = "OFFSET 0.0 -24.0 0.0\n"
    recording = read(tmp_path, bvh().replace(hand, hand + "JOINT LThumb\n{\nOFFSET 0 0 0\n}\n", 1))
    elbow, wrist = (recording.positions[0, recording.names.index(name)] for name in ("LeftForeArm", "LeftHand"))
    assert np.linalg.norm(wrist - elbow) == pytest.approx(36)


def test_an_index_corrects_frame_rates(tmp_path):
    (tmp_path / "a.bvh").write_text(bvh())
    (tmp_path / "index.csv").write_text("file,true_fps\na.bvh,30\n")
    assert [read_recording(*found).fps for found in find_recordings(tmp_path).items()] == [30]


def test_real_recordings_from_every_exporter_fit(real_data):
    paths = [*real_data.glob("*/bvh/*.bvh"), real_data / "open/mocap/amc/14/14_37.amc.xz"]
    for path in paths:
        clip = retarget(UPPER, path.name, read_recording(path))
        gaps = np.asarray(keypoints_of_motion(UPPER, clip.scales[None], clip.angles[None, :1]))[0, 0] - clip.points[0]
        assert np.abs(gaps[UPPER.effector_index]).max() < 0.05, path.name
        assert 0.55 < clip.scales.min() <= clip.scales.max() < 1.8, path.name
