"""No command overwrites what it reads or writes, and none is refused that would not."""

import json
import os
import shutil
from pathlib import Path

import pytest

from jaxanim.errors import InputError
from jaxanim.formats.paths import Output, check_paths

from support.common import EXAMPLE_PHOTO

FILES = """rig/keypoints.json rig/mask.png run/metrics.jsonl run/policy/step_00000003/checkpoint.json
run/policy/step_00000003/weights/manifest data/dataset.json mocap/a/take.amc mocap/a/body.asf mocap/index.csv
hand.csv clip.mp4"""


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in FILES.split():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("mine")
    Path("link.csv").symlink_to("hand.csv")
    Path("s.json").write_text(json.dumps({"scenes": [{"photo": "rig", "openpose": "poses.json"}]}))


@pytest.mark.parametrize(
    "command",
    [
        "animate rig -o a.mp4 --save-openpose rig/keypoints.json",
        "animate -o a.mp4 --track hand.csv --save-poses link.csv",
        "animate -o clip.mp4 --follow clip.mp4",
        "animate -o a.mp4 --follow mocap/a/take.amc --save-poses mocap/index.csv",
        "animate -o a.mp4 --background rig/mask.png --save-torques rig/mask.png",
        "animate -o a.mp4 --generator run --save-poses run/metrics.jsonl",
        "animate -o a.mp4 --policy run --save-openpose run/policy/step_00000003/checkpoint.json",
        "animate -o a.mp4 --policy run --save-poses run/policy/step_00000003/weights/manifest",
        "animate -o each/a.mp4 --save-openpose each",
        "render s.json --check --report s.json",
        "render s.json --report poses.json",
        "render s.json --report rig/keypoints.json",
        "evaluate motion --data data --json data/dataset.json",
        "evaluate motion --mocap mocap --json mocap/a/body.asf",
        "evaluate motion -o report --json report",
        "evaluate pictures CLIP --json CLIP",
        "bench --json a.png --plot a.png",
        "train policy --start run -o run --resume",
        "train motion --mocap mocap -o mocap --resume",
    ],
)
def test_a_command_that_would_overwrite_something_is_refused(cli, tmp_path, command):
    shutil.copy(EXAMPLE_PHOTO, "CLIP")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    status, _, messages = cli(*command.split())
    assert (status, len(messages.splitlines())) == (2, 1)
    assert "would write" in messages
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_outputs_may_lie_beside_what_is_read_but_not_on_the_bundled_files():
    beside = [Output(Path(name), "it") for name in ("rig/a.mp4", "run/scores.json", "data/scores.json")]
    for output in beside:
        output.path.write_text("from last time")
    check_paths(map(Path, ("rig", "run", "data")), [*beside, Output(Path("run/more"), "it", "run")])
    with pytest.raises(InputError, match="also an input"):
        check_paths([], [Output(EXAMPLE_PHOTO, "it")])


def test_a_folder_may_be_called_photo_and_hold_the_other_outputs(cli):
    assert cli("animate", "-o", "photo", "--save-poses", "photo/poses.csv", "--seconds", 0.05, "--skeleton")[0] == 0
    assert sorted(os.listdir("photo")) == ["000000.png", "000001.png", "poses.csv"]
