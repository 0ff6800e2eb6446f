"""Several devices, hosts and runs at once, and training that survives."""

import csv
import json
import socket
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image
from test_training import TINY

import jaxanim
from jaxanim import envs
from jaxanim.errors import InputError, TrainingError
from jaxanim.fleet import Fleet
from jaxanim.formats.checkpoint import open_checkpoint
from jaxanim.scene import Scene
from jaxanim.train.journal import Journal
from jaxanim.train.policy import policy_training
from jaxanim.train.run import Training, run

PPO = TINY.changed({"iterations": 2})
FLAGS = [
    word
    for name in ("envs", "unroll", "minibatches", "width", "tracks", "iterations", "tune_iterations", "tune_envs")
    for word in (f"--{name.replace('_', '-')}", str(getattr(PPO, name)))
]


def weights(folder):
    return np.concatenate(
        [np.ravel(leaf) for leaf in jax.tree.leaves(open_checkpoint("policy", folder).arrays()["params"])]
    )


def assert_alike(first, second, moved):
    """They differ by far less than training moved them."""
    assert np.abs(first - second).mean() < 0.02 * np.abs(first - moved).mean()


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """Weights from one device, and before training."""
    folder = tmp_path_factory.mktemp("alone") / "run"
    training = policy_training([(PPO, envs.recipe("all"))], Fleet.of(1))
    run(training, [folder])
    return weights(folder), np.concatenate(
        [np.ravel(leaf) for leaf in jax.tree.leaves(training.state.learner.policy.params)]
    )


def on_two_hosts(*arguments):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        cluster = ["--coordinator", f"127.0.0.1:{free.getsockname()[1]}", "--hosts", "2", "--devices", "1"]
    hosts = [subprocess.Popen([sys.executable, "-m", "jaxanim", *arguments, *cluster, "--rank", rank]) for rank in "01"]
    try:
        assert [host.wait(200) for host in hosts] == [0, 0]
    finally:
        for host in hosts:
            host.kill()


def test_two_hosts_share_a_script_and_render_what_one_does(cli, tmp_path, person, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", jax.config.values["jax_compilation_cache_dir"])
    monkeypatch.setenv("JAXANIM_CACHE", str(tmp_path / "cache"))
    for name in "abc":
        person.save(tmp_path / "rigs" / name)
    scene = {"photo": "rigs/*", "size": 256, "seconds": 0.5, "generator": "none", "output": "out/{photo}"}
    (tmp_path / "scenes.yaml").write_text(json.dumps({"scenes": [scene]}))
    on_two_hosts("render", "scenes.yaml", "--report", "report.json")
    counts = [json.loads((tmp_path / f"report.{rank}.json").read_text())["counts"] for rank in "01"]
    assert counts == [{"rendered": 2}, {"rendered": 1}]
    alone = jaxanim.animate(person, seconds=0.5, size=256, models=jaxanim.Models.load(generator="none")).frames
    for name in "abc":
        frames = np.array([Image.open(path) for path in sorted((tmp_path / "out" / name).glob("*.png"))], int)
        assert np.abs(frames - alone).mean() < 0.01


def test_two_devices_and_two_hosts_train_as_one_device_does(cli, tmp_path, alone):
    on_two_hosts("train", "policy", *FLAGS, "-o", "hosts")
    assert "as 2 devices" in cli("train", "policy", *FLAGS, "-o", "devices")[2]
    for name in ("devices", "hosts"):
        assert_alike(alone[0], weights(tmp_path / name), alone[1])


@pytest.mark.parametrize("count", [6, 5], ids=["even", "uneven"])
def test_a_gradient_over_two_devices_is_that_of_the_whole_batch(rng, count):
    weights, batch = rng.random(3, np.float32), rng.random((count, 3), np.float32)

    def work(weights, batch):
        return jax.grad(lambda own: jnp.mean((batch @ own) ** 2))(weights), 2 * batch

    found = jax.jit(partial(Fleet.of(2).map, work))(weights, batch)
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-5), found, work(weights, batch))


def test_two_devices_draw_what_one_does(person, models):
    one, two = (jaxanim.Video(person, Scene(seconds=0.7, size=256), models, Fleet.of(count)).frames for count in (1, 2))
    assert np.abs(one.astype(int) - two).max() <= 1
    assert (one[-1] != one[0]).any()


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


def test_running_out_of_memory_names_the_settings(cli):
    status, _, messages = cli("train", "policy", "--tracks", 10**14, "-o", "run")
    assert status == 1
    assert "Lower --envs or --tracks" in messages


def counting(labels, diverges_at=None):
    def iterate(state, step):
        state = state + jnp.where((step == diverges_at) & (jnp.arange(len(state)) == 0), np.nan, 1)
        return state, {"loss": state}

    return Training(labels, jnp.zeros(len(labels)), 5, iterate, lambda state: {"w": np.asarray(state)}, (), Fleet.of(1))


def test_a_run_that_diverges_does_not_stop_its_sweep(tmp_path):
    training, folders = counting([{"kind": "policy"}] * 2, diverges_at=2), [tmp_path / "a", tmp_path / "b"]
    for own in (replace(training, steps=4), training):
        with pytest.raises(TrainingError, match="1 of 2"):
            run(own, folders, resume=True)
    assert [open_checkpoint("policy", folder).arrays()["w"] for folder in folders] == [2, 5]


def test_two_processes_cannot_train_in_one_folder(tmp_path):
    with Journal(tmp_path, {}).claimed(), pytest.raises(InputError, match="Another process"):
        run(counting([{"kind": "policy"}] * 2), [tmp_path, tmp_path / "b"], resume=True)


SAVING_ALWAYS = """
import pathlib, sys
import jax, numpy as np
from jaxanim.fleet import Fleet
from jaxanim.train import run

def iterate(state, step):
    print(flush=True)
    state = np.sin(state + np.random.default_rng(step).random((2, 50), np.float32))
    return state, {"loss": state.mean(axis=1)}

run.SAVE_SECONDS = 0
labels, start = [{"kind": "policy"}] * 2, np.zeros((2, 50), "f4")
training = run.Training(labels, start, 14, iterate, lambda own: {"w": own}, (), Fleet.of(1))
run.run(training, [pathlib.Path(sys.argv[1], name) for name in "ab"], resume=True)
"""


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
    for name, own in zip("ab", expected, strict=True):
        np.testing.assert_array_equal(open_checkpoint("policy", tmp_path / name).arrays()["w"], own)
        assert [json.loads(line)["step"] for line in (tmp_path / name / "metrics.jsonl").read_text().splitlines()] == [
            *range(1, 15)
        ]
        assert {path.name for path in (tmp_path / name).iterdir()} - {".lock"} == {
            "metrics.jsonl",
            "step_00000014",
            "tensorboard",
        }
