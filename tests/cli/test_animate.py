import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import jaxanim
from jaxanim.formats.photo import read_photo
from jaxanim.formats.video import read_video

from support.common import EXAMPLE_PHOTO


def test_help_does_not_import_jax():
    code = "import sys; from jaxanim.cli.main import build_parser; build_parser(); sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_command_and_python_give_the_same_poses(cli, tmp_path, person):
    options = "--left 690,230 --push 0.5:chest:-200,0 --torque 0.7:pelvis:0,0,50:0.1 --seconds 1.5 --size 256 --overlay"
    assert cli("animate", *options.split(), "-o", "out.mp4", "--save-poses", "poses.csv")[0] == 0
    pushes = [jaxanim.Push(0.5, "chest", (-200, 0)), jaxanim.Torque(0.7, "pelvis", (0, 0, 50), 0.1)]
    video = jaxanim.animate(person, jaxanim.Reach(left=(690, 230)), pushes, seconds=1.5)
    table = np.genfromtxt(tmp_path / "poses.csv", delimiter=",", names=True)
    np.testing.assert_allclose(table["left_wrist_x"], video.poses[:, video.joints.index("left_wrist"), 0], atol=0.01)
    frames = list(read_video(tmp_path / "out.mp4"))
    assert len(frames) == len(table) == 45
    red, green, _ = frames[0][round(230 * 256 / 896), round(690 * 256 / 896)].astype(int)
    assert green - red > 100

    assert cli("animate", "--track", "poses.csv", "--size", 256, "-o", "frames", "--save-poses", "again.csv")[0] == 0
    again = np.genfromtxt(tmp_path / "again.csv", delimiter=",", names=True)
    assert len(list((tmp_path / "frames").glob("*.png"))) == 45
    assert np.abs(again["left_wrist_y"] - table["left_wrist_y"]).mean() < 4


def test_a_target_out_of_reach_is_reported(cli):
    status, _, messages = cli("animate", "--right", "-500,300", "--seconds", 2, "--size", 256, "-o", "out.gif")
    assert status == 0
    assert "right wrist stopped" in messages


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.jpg", "No such file"),
        ("notes.jpg", "not a photo"),
        ("cut.png", "truncated"),
        ("blank.png", "No person"),
        ("portrait.png", "out of the frame"),
        ("--left 740", "is not X,Y"),
        ("--left nan,3", "finite"),
        ("--push 1:chest:200", "TIME:JOINT"),
        ("--push 1:nose:200,0", "Choose one of"),
        ("--push 9:chest:200,0 --seconds 2", "within the video"),
        ("--torque 1:left_wrist:0,0,1", "Choose one of"),
        ("--track missing.csv", "No such file"),
        ("--seconds 0", "seconds: Input should be greater than 0"),
        ("--gesture moonwalk", "Choose one of"),
        ("--gesture wave --left 1,2", "one goal"),
        ("--left-ankle 400,600", "--body full"),
        (f"{EXAMPLE_PHOTO.parent} --body full", "both legs"),
        ("--follow notes.jpg", "Cannot read"),
        ("--background transparent", ".webm"),
        ("--background ultraviolet", "colour"),
        ("--devices 99", "99 devices"),
        ("--size 99999", "size: Input should be less than or equal to 2560"),
        ("--policy missing", "not a checkpoint"),
        ("--save-poses out.mp4", "overwrite"),
        ("-o notes.jpg/out.mp4", "Cannot write"),
        ("-o out.avi", ".mp4"),
        ("-o .", "already exists"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(cli, tmp_path, arguments, message):
    (tmp_path / "out.mp4").write_text("old")
    (tmp_path / "notes.jpg").write_text("hello")
    (tmp_path / "cut.png").write_bytes(EXAMPLE_PHOTO.read_bytes()[:5000])
    Image.new("RGB", (300, 300), "grey").save(tmp_path / "blank.png")
    Image.open(EXAMPLE_PHOTO).crop((300, 100, 600, 385)).save(tmp_path / "portrait.png")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, _, messages = cli("animate", "-o", "out.mp4", *arguments.split())
    faults = [line for line in messages.splitlines() if line.startswith("jaxanim:")]
    assert (status, len(faults)) == (2, 1)
    assert message in faults[0]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_absent_device_is_refused(tmp_path):
    command = [sys.executable, "-m", "jaxanim", "animate", "--device", "tpu", "-o", tmp_path / "a.mp4"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "No tpu" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_rig_folder_can_be_corrected(cli, tmp_path, person):
    assert cli("rig", EXAMPLE_PHOTO, "-o", "rig")[0] == 0
    label = json.loads((tmp_path / "rig" / "keypoints.json").read_text())
    for name in ("left_wrist", "right_elbow", "head"):
        assert np.linalg.norm(label["keypoints"][name][:2] - person.marks.points[name]) < 0.12 * person.marks.torso
    assert np.abs(read_photo(tmp_path / "rig" / "mask.png")[..., 0] / 255 - person.marks.mask).mean() < 0.03
    label["keypoints"]["left_elbow"][0] = 5000
    (tmp_path / "rig" / "keypoints.json").write_text(json.dumps(label))
    assert "left_elbow is too far" in cli("animate", "rig", "-o", "a.mp4")[2]
