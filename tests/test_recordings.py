import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from jaxanim.errors import InputError
from jaxanim.formats.mocap import find_recordings, read_recording
from jaxanim.motion.body import UPPER
from jaxanim.motion.kinematics import keypoints_of_motion
from jaxanim.motion.landmarks import recorded_keypoints
from jaxanim.motion.retarget import retarget
from jaxanim.train.clips import generate_clips, is_arm_work, split
from jaxanim.train.dataset import Dataset
from jaxanim.train.simulate import reproduction_error

# name, offset, children. Y is up and the person faces +Z; at rest the arms hang.
ARM = ("Arm", (18, 0, 0), [("ForeArm", (0, -28, 0), [("Hand", (0, -24, 0), [])])])
WRIST = UPPER.joints.index("left_wrist")


def bvh(seconds=1.0, unit=1.0, turn=(0, 0, 0), prefix="", order="ZXY"):
    """A person who raises their left arm sideways to the horizontal, with a bent elbow."""
    names = []

    def joint(name, offset, children, side=""):
        names.append(side + name)
        x, y, z = np.multiply(offset, unit) * [-1 if side == "Right" else 1, 1, 1]
        inner = "".join(joint(*child, side) if len(child) == 3 else joint(*child) for child in children)
        channels = " ".join(f"{axis}rotation" for axis in order)
        return f"JOINT {prefix}{side}{name}\n{{\nOFFSET {x} {y} {z}\nCHANNELS 3 {channels}\n{inner}}}\n"

    neck = ("Neck", (0, 50, 0), [("Head", (0, 19, 0), []), (*ARM, "Left"), (*ARM, "Right")])
    text = joint("Hips", (0, 0, 0), [neck, ("UpLeg", (9, 0, 0), [], "Left"), ("UpLeg", (9, 0, 0), [], "Right")])
    shares = np.linspace(0, 1, round(60 * seconds) + 1)
    values = np.zeros((len(shares), len(names), 3))
    values[:, 0] = Rotation.from_rotvec(turn).as_euler(order, degrees=True)
    values[:, names.index("LeftArm"), order.index("Z")] = 90 * shares**2 * (3 - 2 * shares)
    values[:, [names.index("LeftForeArm"), names.index("RightForeArm")], order.index("X")] = -30
    rows = "\n".join(" ".join(map(str, row)) for row in values.reshape(len(shares), -1))
    return f"HIERARCHY\nROOT{text[5:]}MOTION\nFrames: {len(shares)}\nFrame Time: {1 / 60}\n{rows}\n"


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


def test_clips_split_80_10_10_whatever_their_order():
    clips = generate_clips(UPPER)
    splits = split(UPPER, clips)
    names = {name: [clip.name for clip in own] for name, own in splits.items()}
    assert {name: len(own) for name, own in names.items()} == {"train": 80, "validation": 10, "test": 10}
    assert len({name for own in names.values() for name in own}) == 100
    assert [clip.name for clip in split(UPPER, clips[::-1])["test"]] == names["test"]
    assert sum(is_arm_work(UPPER, clip) for clip in splits["test"]) >= 5


def test_the_dataset_command_skips_what_it_cannot_read(cli, tmp_path):
    (tmp_path / "mocap").mkdir()
    for number in range(4):
        (tmp_path / "mocap" / f"{number}.bvh").write_text(bvh(1 + number / 4))
    (tmp_path / "mocap" / "broken.bvh").write_text("HIERARCHY")
    status, output, messages = cli("dataset", "--mocap", "mocap", "-o", "data", "--episodes", 16, "--steps", 16)
    assert status == 0
    assert "2 train, 1 validation, 1 test" in output
    assert "Skipped broken.bvh" in messages
    assert "not a whole BVH" in Dataset.load(tmp_path / "data").notes["skipped"]["broken.bvh"]


def test_real_recordings_from_every_exporter_fit(real_data):
    paths = [*real_data.glob("*/bvh/*.bvh"), real_data / "open/mocap/amc/14/14_37.amc.xz"]
    for path in paths:
        clip = retarget(UPPER, path.name, read_recording(path))
        gaps = np.asarray(keypoints_of_motion(UPPER, clip.scales[None], clip.angles[None, :1]))[0, 0] - clip.points[0]
        assert np.abs(gaps[UPPER.effector_index]).max() < 0.05, path.name
        assert 0.55 < clip.scales.min() <= clip.scales.max() < 1.8, path.name
