"""What a release wrote must open in every later one.

`stored/version_1.tar.xz` was written by commit 558fb5b, from the bundled example and generated motion. It holds a rig,
a dataset, pairs, a script, answers, and three runs stopped after their first step. `resumed.json` has what that commit
logged when it resumed them, and `poses.csv` what it rendered. `stored/policy_1.tar.xz` has its shipped policy
and its `clap`. Never write an archive anew: add another.
"""

import json
import tarfile
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pytest
import yaml

import jaxanim
from jaxanim.data.dataset import Dataset
from jaxanim.data.pairs import load_pairs
from jaxanim.formats.checkpoint import open_checkpoint
from jaxanim.motion.body import UPPER
from jaxanim.rig.cut.cutout import Cutout


@pytest.fixture(autouse=True)
def stored(tmp_path):
    with tarfile.open(Path(__file__).parent / "stored" / "version_1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")


def test_a_dataset_pairs_and_answers_open(cli, tmp_path):
    dataset = Dataset.load(tmp_path / "dataset")
    assert [len(dataset.clips[name]) for name in ("train", "validation", "test")] == [2, 1, 1]
    assert dataset.episodes["train"].torque.shape == (16, 16, 18)
    assert [pairs.pictures.shape for pairs in load_pairs(tmp_path / "pairs")] == [(1, 256, 256, 15)] * 2
    assert "tracks a b 50%" in " ".join(cli("study", "--tally")[1].split())


@pytest.mark.parametrize(
    "command",
    ["dynamics --data dataset", "policy --data dataset", "generator --data pairs"],
    ids=lambda command: command.split()[0],
)
def test_a_run_resumes_as_it_would_have(cli, tmp_path, command):
    def weights():
        return open_checkpoint(kind, tmp_path / kind).arrays()["params"]

    kind = command.split()[0]
    before = weights()
    assert cli("train", *command.split(), "--config", f"{kind}.yaml", "-o", kind, "--devices", 1, "--resume")[0] == 0
    expected = json.loads((tmp_path / "resumed.json").read_text())[kind]
    found = json.loads((tmp_path / kind / "metrics.jsonl").read_text().splitlines()[-1])
    if kind == "policy":  # its critic and episodes begin afresh, so only the weights and the count go on
        assert (found["step"], expected.keys() - found.keys()) == (2, set())
        jax.tree.map(partial(np.testing.assert_allclose, atol=0.03), before, weights())
        return
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.01, abs=1e-4)


def test_checkpoints_and_a_rig_animate(tmp_path):
    models = jaxanim.Models.load(tmp_path / "policy", tmp_path / "generator")
    person = jaxanim.Person.from_photo(tmp_path / "rig")
    assert (jaxanim.animate(person, models=models, seconds=0.1).frames[0] == person.photo).all()


def test_a_script_gives_the_same_poses_from_the_same_joints(cli, tmp_path, monkeypatch):
    """The cut-out centres the joints in the limbs, and may do so better than it did."""
    joints = np.load(tmp_path / "keypoints.npy")
    assert np.abs(jaxanim.Person.from_photo(tmp_path / "rig").cutout(UPPER).keypoints() - joints).max() < 3
    monkeypatch.setattr(Cutout, "keypoints", lambda _: joints)
    with tarfile.open(Path(__file__).parent / "stored" / "policy_1.tar.xz") as archive:
        archive.extractall(tmp_path / "shipped", filter="data")
    script = yaml.safe_load((tmp_path / "script.yaml").read_text())
    script["scenes"][0] |= {"still": True, "policy": "shipped/policy"}
    script["motions"]["show"][2:3] = yaml.safe_load((tmp_path / "shipped" / "clap.yaml").read_text())
    (tmp_path / "script.yaml").write_text(yaml.safe_dump(script))
    assert cli("render", "script.yaml")[0] == 0
    found, expected = (np.loadtxt(tmp_path / name, delimiter=",", skiprows=1) for name in ("show.csv", "poses.csv"))
    np.testing.assert_allclose(found, expected, atol=0.05)
