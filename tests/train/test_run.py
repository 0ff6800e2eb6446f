"""Training that survives."""

import json
import subprocess
import sys
import time

import jax.numpy as jnp
import numpy as np
import pytest

from jaxanim.errors import InputError, TrainingError
from jaxanim.formats.checkpoint import open_checkpoint
from jaxanim.runtime.sharding import Sharding
from jaxanim.train.run import Training, run
from jaxanim.train.run_folder import RunFolder


def test_running_out_of_memory_names_the_settings(cli):
    status, _, messages = cli("train", "policy", "--tracks", 10**14, "-o", "run")
    assert status == 1
    assert "Lower --envs or --tracks" in messages


def counting(labels, diverges_at=None):
    def iterate(state, step):
        state = state + jnp.where((step == diverges_at) & (jnp.arange(len(state)) == 0), np.nan, 1)
        return state, {"loss": state}

    return Training(
        labels, jnp.zeros(len(labels)), 5, iterate, lambda state: {"w": np.asarray(state)}, (), Sharding.of(1)
    )


def test_two_processes_cannot_train_in_one_folder(tmp_path):
    with RunFolder(tmp_path, {}).claimed(), pytest.raises(InputError, match="Another process"):
        run(counting([{"kind": "policy"}] * 2), [tmp_path, tmp_path / "b"], resume=True)


SAVING_ALWAYS = """
import pathlib, sys
import jax, numpy as np
from jaxanim.runtime.sharding import Sharding
from jaxanim.train import run

def iterate(state, step):
    print(flush=True)
    state = np.sin(state + np.random.default_rng(step).random((2, 50), np.float32))
    return state, {"loss": state.mean(axis=1)}

run.SAVE_SECONDS = 0
labels, start = [{"kind": "policy"}] * 2, np.zeros((2, 50), "f4")
training = run.Training(labels, start, 14, iterate, lambda state: {"w": state}, (), Sharding.of(1))
run.run(training, [pathlib.Path(sys.argv[1], name) for name in "ab"], resume=True)
"""


@pytest.mark.slow
def test_after_sigkill_at_any_moment_a_run_resumes_to_the_same_weights(tmp_path, rng):
    """It saves at every step, so the kills fall among the writes."""
    command = [sys.executable, "-c", SAVING_ALWAYS, tmp_path]
    for steps in (1, 2, 2, 3):
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            for _ in range(steps):
                process.stdout.readline()
            time.sleep(rng.uniform(0, 0.15))
            process.kill()
    subprocess.run(command, check=True, capture_output=True)
    expected = np.zeros((2, 50), "f4")
    for step in range(14):
        expected = np.sin(expected + np.random.default_rng(step).random((2, 50), np.float32))
    for name, state in zip("ab", expected, strict=True):
        np.testing.assert_array_equal(open_checkpoint("policy", tmp_path / name).arrays()["w"], state)
        assert [json.loads(line)["step"] for line in (tmp_path / name / "metrics.jsonl").read_text().splitlines()] == [
            *range(1, 15)
        ]
        assert {path.name for path in (tmp_path / name).iterdir()} - {".lock"} == {
            "metrics.jsonl",
            "step_00000014",
            "tensorboard",
        }


def test_a_nan_stops_the_run_and_keeps_the_last_checkpoint(tmp_path):
    def iterate(state, step):
        return state + (np.nan if step == 2 else 1), {"loss": state + (np.nan if step == 2 else 1)}

    training = Training([{"kind": "policy"}], jnp.zeros(()), 5, iterate, lambda state: {"w": state}, (), Sharding.of(1))
    with pytest.raises(TrainingError, match="step 3"):
        run(training, [tmp_path / "run"])
    assert open_checkpoint("policy", tmp_path / "run").arrays()["w"] == 2
