import csv
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest

from jaxanim.errors import TrainingError
from jaxanim.formats.checkpoint import open_checkpoint
from jaxanim.runtime.sharding import Sharding
from jaxanim.train.run import Training, run

from support.training import FLAGS, assert_alike, weights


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
        "reward.task=1.3,0",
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


def test_a_run_that_diverges_does_not_stop_its_sweep(tmp_path):
    training, folders = counting([{"kind": "policy"}] * 2, diverges_at=2), [tmp_path / "a", tmp_path / "b"]
    for attempt in (replace(training, steps=4), training):
        with pytest.raises(TrainingError, match="1 of 2"):
            run(attempt, folders, resume=True)
    assert [open_checkpoint("policy", folder).arrays()["w"] for folder in folders] == [2, 5]
