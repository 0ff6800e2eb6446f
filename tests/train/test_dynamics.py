import jax
import numpy as np
import pytest

from jaxanim.config import DatasetConfig
from jaxanim.data.clips import clips_by_split
from jaxanim.data.dataset import Dataset
from jaxanim.data.simulate import build_dataset
from jaxanim.motion.body import UPPER
from jaxanim.motion.figure import rollout
from jaxanim.motion.simulator import Simulator

from support.training import logged


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset") / "data"
    build_dataset(UPPER, clips_by_split(UPPER, None)[0], DatasetConfig(episodes=64, steps=16)).save(folder)
    return folder


def test_stored_torques_replay_the_stored_poses(data):
    episodes, simulator = Dataset.load(data).episodes["test"], Simulator(UPPER)

    def replay(figure, angles, torques):
        return rollout(simulator, figure, simulator.start(figure, angles), torques).pose

    poses = jax.jit(jax.vmap(replay))(episodes.figure, episodes.angles[:, 0], episodes.torque)
    np.testing.assert_allclose(poses, episodes.pose[:, 1:], atol=1e-3)


def test_the_shipped_dynamics_follow_the_simulator(data, models):
    episodes, model = Dataset.load(data).episodes["train"], models.dynamics

    def replay(figure, angles, torques):
        return rollout(model, figure, model.start(figure, angles), torques).pose[-1]

    poses = jax.jit(jax.vmap(replay))(episodes.figure, episodes.angles[:, 0], episodes.torque[:, :6])
    assert np.abs(poses - episodes.pose[:, 6]).mean() < 0.4 * np.abs(episodes.pose[:, 0] - episodes.pose[:, 6]).mean()


@pytest.mark.slow
def test_dynamics_learn_and_a_policy_refuses_another_model(cli, tmp_path, data):
    command = [
        "train",
        "dynamics",
        "--data",
        data,
        "-o",
        "run",
        "--epochs",
        4,
        "--updates",
        60,
        "--batch",
        64,
        "--width",
        32,
    ]
    assert cli(*command)[0] == 0
    losses = logged(tmp_path / "run", "validation/total")
    assert losses[-1] < 0.9 * losses[0]
    assert list((tmp_path / "run" / "tensorboard").iterdir())
    assert "--resume" in cli(*command)[2]
    assert "another config" in cli(*command, "--resume", "--seed", 1)[2]
    assert "not trained in" in cli("animate", "--dynamics", "run", "-o", "a.mp4")[2]


def test_the_rate_drops_tenfold_at_each_plateau(cli, tmp_path, data):
    # At a rate too small to change any weight, no epoch after the first is better.
    settings = ["--memory", "plain", "--width", 8, "--updates", 1, "--patience", 2, "--learning-rate", 1e-20]
    assert cli("train", "dynamics", "--data", data, "-o", "run", *settings)[0] == 0
    rates = np.array(logged(tmp_path / "run", "learning_rate")) / 1e-20
    np.testing.assert_allclose(rates, [1, 1, 1, 0.1, 0.1, 0.01, 0.01], rtol=1e-4)
