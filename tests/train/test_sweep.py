import csv
import os
import shutil
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest

from jaxanim.envs.spec import EnvSpec
from jaxanim.errors import TrainingError
from jaxanim.formats.checkpoint import open_checkpoint
from jaxanim.runtime.sharding import Sharding
from jaxanim.train.run import Training, run

from support.training import FLAGS, assert_alike, logged, weights


@pytest.mark.slow
def test_each_run_of_a_sweep_learns_as_it_would_alone(cli, tmp_path, alone):
    sweep = [
        "train",
        "policy",
        *FLAGS,
        "--devices",
        1,
        "--seeds",
        "666,1",
        "--sweep",
        "reward.task=3,0",
        "-o",
        "sweep",
    ]
    status, output, _ = cli(*sweep)
    rows = list(csv.DictReader((tmp_path / "sweep" / "summary.csv").read_text().splitlines()))
    assert (status, len(rows)) == (0, 4)
    assert all(row["run"] in output for row in rows)
    found = [weights(tmp_path / "sweep" / row["run"]) for row in rows]
    assert_alike(alone[0], found[0], alone[1])
    assert all(np.abs(other - found[0]).mean() > 10 * np.abs(alone[0] - found[0]).mean() for other in found[1:])
    assert cli(*sweep)[0] == 2
    assert cli(*sweep, "--resume")[0] == 0


@pytest.mark.parametrize(
    "flags", ["--sweep reward.task", "--sweep nothing=1", "--seeds a", "--seeds 1 --sweep seed=2", "--hosts 2"]
)
def test_bad_sweeps_and_clusters_are_refused(cli, tmp_path, flags):
    assert cli("train", "policy", "-o", "run", *flags.split())[0] == 2
    assert not list(tmp_path.iterdir())


def counting(labels, diverges_at=None):
    def iterate(state, step):
        state = state + jnp.where((step == diverges_at) & (jnp.arange(len(state)) == 0), np.nan, 1)
        return state, {"loss": state}

    return Training(
        labels, jnp.zeros(len(labels)), 5, iterate, lambda state: {"w": np.asarray(state)}, (), Sharding.of(1)
    )


@pytest.mark.slow
def test_a_run_that_diverges_does_not_stop_its_sweep(tmp_path):
    training, folders = counting([{"kind": "policy"}] * 2, diverges_at=2), [tmp_path / "a", tmp_path / "b"]
    for attempt in (replace(training, steps=4), training):
        with pytest.raises(TrainingError, match="1 of 2"):
            run(attempt, folders, resume=True)
    assert [open_checkpoint("policy", folder).arrays()["w"] for folder in folders] == [2, 5]


@pytest.mark.slow
def test_a_sweep_resumed_with_more_seeds_trains_only_those(cli, tmp_path, monkeypatch):
    trained = []

    def toy(runs, sharding, start):
        trained.append([config.seed for config, _ in runs])
        training = counting([{"kind": "policy", "config": config.model_dump()} for config, _ in runs])
        return training if len(runs) > 1 else replace(training, state=0.0, iterate=lambda n, _: (n + 1, {"loss": n}))

    monkeypatch.setattr("jaxanim.train.policy.training.policy_training", toy)
    monkeypatch.setattr("jaxanim.envs.env_spec", lambda *_, **__: EnvSpec(None, "all", {}, []))
    command = "train", "policy", "-o", "sweep", "--seeds"
    assert cli(*command, "0,1")[0] == 0
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.glob("sweep/*/step_*/checkpoint.json")}
    for seeds in ("2,0,1", "2"):
        status, _, messages = cli(*command, seeds, "--resume", "--reward.task", 9)
        assert (status, len(trained)) == (2, 1)
        assert "reward.task was 3.0, not 9" in messages
    assert cli(*command, "2,0,1", "--resume")[0] == cli(*command, "3", "--resume")[0] == 0
    assert trained == [[0, 1], [0, 1], [2], [3]]
    assert [path.stat().st_mtime_ns == time for path, time in finished.items()] == [True, True]
    rows = csv.DictReader((tmp_path / "sweep" / "summary.csv").read_text().splitlines())
    assert {row["run"]: row["step"] for row in rows} == {f"seed={seed}": "5" for seed in range(4)}


@pytest.mark.slow
def test_a_run_that_is_ahead_loses_nothing_and_neither_does_the_user(tmp_path):
    training, folders = counting([{"kind": "policy"}] * 2), [tmp_path / name for name in "abc"]
    run(replace(training, steps=3), folders[:2])
    shutil.copytree(folders[0] / "step_00000003", folders[0] / "step_00000009_backup")
    mine = [folders[0] / name for name in ("step_plots/a.png", "step_notes.txt", "step_00000003/notes.txt")]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    run(replace(training, steps=2), folders[::2], resume=True)
    assert [open_checkpoint("policy", folder).label["step"] for folder in folders] == [3, 3, 2]
    run(training, folders[::2], resume=True)
    assert [logged(folder, "loss") for folder in folders[::2]] == [[1, 2, 3, 4, 5]] * 2
    assert all(path.exists() for path in (*mine, folders[0] / "step_00000009_backup" / "weights"))
    assert open_checkpoint("policy", folders[0]).arrays()["w"] == 5
    assert os.listdir(folders[0] / "step_00000003") == ["notes.txt"]
