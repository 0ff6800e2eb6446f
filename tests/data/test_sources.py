"""What the data commands find, refuse and remember."""

import json

import pytest

from jaxanim.config import DatasetConfig
from jaxanim.data import simulate
from jaxanim.errors import InputError
from jaxanim.formats.files import files_in


def test_a_search_for_videos_passes_over_hidden_files(tmp_path):
    for name in (".kept/a/clip.mp4", ".kept/a/._clip.mp4", ".kept/.trash/old.mp4", ".kept/folder.mp4/notes.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert [file for _, file in files_in([tmp_path / ".kept"], (".mp4",))] == [tmp_path / ".kept/a/clip.mp4"]


@pytest.mark.parametrize("command", ["dataset --episodes", "dataset --steps", "pairs --synthetic"])
def test_data_that_cannot_fit_in_memory_is_refused_at_once(cli, command):
    status, _, messages = cli(*command.split(), 10**10, "-o", "data")
    assert status == 2
    assert "GB of memory" in messages


@pytest.mark.parametrize("hashed", [True, False], ids=["now", "as stored without a hash"])
@pytest.mark.slow
def test_train_motion_does_not_resume_on_other_data(cli, tmp_path, hashed):
    mocap, data = tmp_path / "mocap", tmp_path / "mocap" / "run" / "data"
    data.mkdir(parents=True)
    (mocap / "a.bvh").write_text("first")
    notes = {"config": DatasetConfig().model_dump()} | (
        {"recordings": simulate._recordings_hash(mocap)} if hashed else {}
    )
    label = {"format": "dataset", "version": 1, "clips": {"train": ["a.bvh"]}, "notes": notes}
    (data / "dataset.json").write_text(json.dumps(label))
    (data / "train.npz").touch()
    (tmp_path / "more.yaml").write_text("episodes: 064")
    simulate.check_made_from(data, mocap, DatasetConfig())
    for flags, message in {
        "--mocap mocap --dataset-config more.yaml": "episodes was 4096, not 64",
        "": "other motion",
        "--mocap missing": "holds no",
    }.items():
        status, _, messages = cli("train", "motion", "-o", data.parent, "--resume", *flags.split())
        assert status == 2
        assert message in messages
    (mocap / "a.bvh").write_text("second") if hashed else (mocap / "a.bvh").rename(mocap / "b.bvh")
    with pytest.raises(InputError, match="other motion"):
        simulate.check_made_from(data, mocap, DatasetConfig())
