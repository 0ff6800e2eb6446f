import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxanim.data.simulate import reproduction_error
from jaxanim.errors import InputError
from jaxanim.formats.mocap import find_recordings, read_recording
from jaxanim.motion.body import UPPER
from jaxanim.motion.kinematics import keypoints_of_motion
from jaxanim.motion.landmarks import recorded_keypoints
from jaxanim.motion.retarget import retarget

from support.recordings import bvh

WRIST = UPPER.joints.index("left_wrist")


def read(folder, text, name="clip.bvh"):
    (folder / name).write_text(text)
    return read_recording(folder / name)


@pytest.mark.filterwarnings("ignore:Gimbal lock")
@given(
    unit=st.floats(0.01, 10),
    turn=st.tuples(*[st.floats(-2, 2)] * 3),
    prefix=st.sampled_from(["", "mixamorig:", "Character1_"]),
    order=st.permutations("XYZ").map("".join),
)
def test_unit_heading_names_and_rotation_order_do_not_matter(tmp_path_factory, unit, turn, prefix, order):
    points = recorded_keypoints(UPPER, read(tmp_path_factory.mktemp("bvh"), bvh(0.1, unit, turn, prefix, order)))
    np.testing.assert_allclose(points[-1, WRIST], [0.36 + 0.56 + 0.48 * np.cos(np.pi / 6), -1, -0.24], atol=1e-6)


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


def test_amc_turns_bones_about_their_own_axes(tmp_path):
    (tmp_path / "07.asf").write_text(ASF)
    recording = read(tmp_path, ":DEGREES\n1\nroot 0 0 0 0 0 0\nupper 0\n2\nroot 5 0 0 0 0 0\nupper 90\n", "07_01.amc")
    # The bone's x axis is the world's y, and a quarter turn about y takes x to -z.
    np.testing.assert_allclose(
        recording.positions[:, recording.names.index("lower")], [[2, 0, 0], [5, 0, -2]], atol=1e-9
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.bvh", bvh()[:-200], "not a whole BVH"),
        ("a.bvh", "hello", "not a whole BVH"),
        ("a.amc", "1\n", "no skeleton"),
    ],
    ids=["cut", "other", "alone"],
)
def test_damaged_recordings_are_refused(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, name)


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
