import json
import os
import signal
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from conftest import ROOT, compilations

import jaxanim
from jaxanim import envs
from jaxanim.arrays import take
from jaxanim.config import DatasetConfig, DynamicsConfig, GeneratorConfig, PolicyConfig
from jaxanim.errors import InputError, TrainingError
from jaxanim.fleet import Fleet
from jaxanim.formats.checkpoint import open_checkpoint
from jaxanim.motion.body import UPPER
from jaxanim.motion.figure import at_rest, rollout
from jaxanim.motion.simulator import Simulator
from jaxanim.train import ppo
from jaxanim.train.clips import clips_by_split
from jaxanim.train.dataset import Dataset
from jaxanim.train.policy import policy_training
from jaxanim.train.run import Training, run
from jaxanim.train.simulate import build_dataset

TINY = PolicyConfig(
    envs=64,
    unroll=8,
    minibatches=2,
    width=32,
    tracks=64,
    iterations=3,
    tune_iterations=0,
    tune_envs=16,
    tune_horizon=12,
    tune_updates=10,
)


def logged(folder, name):
    rows = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    return [row[name] for row in rows if name in row]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset") / "data"
    build_dataset(UPPER, clips_by_split(UPPER, None), DatasetConfig(episodes=64, steps=16)).save(folder)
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


def test_advantages_tell_a_fall_from_a_time_out():
    ended = jnp.array([[False] * 3, [True, False, False]])
    found = ppo.advantages(jnp.ones((2, 3)), jnp.full((3, 3), 4.0), ended, jnp.roll(ended, 1, axis=1), 0.5, 1.0)
    # A step is worth 1 + 0.5 × 4 against the expected 4; a fall only 1; a time-out is no evidence.
    np.testing.assert_allclose(found, [[-2.5, -1, -1.5], [-3, 0, -1]])


def push_right(step):
    return -((step.action[0] - 1) ** 2)


def test_ppo_solves_a_probe_task_given_as_a_users_reward():
    recipe = replace(envs.recipe("recovery"), rewards={"probe": (1.0, push_right)})
    config = TINY.model_copy(update={"iterations": 120, "discount": 0.0, "learning_rate": 0.01})
    state, env = jax.device_get(run(policy_training([(config, recipe)], Fleet.of(1)))), recipe.draw((5,), 64)
    actions, _ = jax.vmap(lambda own: state.learner.policy(env.observe(own), own.character.notes))(state.episodes)
    assert np.abs(actions[:, 0] - 1).mean() < 0.2

    with compilations() as compiled:
        changed = replace(recipe, rewards={"probe": (3.0, push_right)})
        run(policy_training([(config.changed({"iterations": 1, "clip": 0.3, "seed": 1}), changed)], Fleet.of(1)))
    assert not [name for name in compiled if "iterate" in name]


def test_an_interrupted_policy_run_resumes_to_the_same_weights(tmp_path, person):
    config = TINY.model_copy(update={"tune_iterations": 12})
    env = envs.make("reaching", tracks=64)
    jaxanim.train_policy(config, env, tmp_path / "whole", devices=1)
    training = policy_training([(config, env.recipe)], Fleet.of(1))

    def interrupted(state, step):
        if step in (1, 6):
            os.kill(os.getpid(), signal.SIGINT)
        return training.iterate(state, step)

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            run(replace(training, iterate=interrupted), [tmp_path / "broken"], resume=True)
    run(training, [tmp_path / "broken"], resume=True)
    whole, broken = (open_checkpoint("policy", tmp_path / name).label for name in ("whole", "broken"))
    assert whole == broken
    assert logged(tmp_path / "broken", "step") == list(range(1, 16))
    errors = -np.array(logged(tmp_path / "whole", "reward/task"))
    assert errors[-3:].mean() < 0.7 * errors[3:6].mean()
    models = jaxanim.Models.load(policy=tmp_path / "whole", generator="none")
    assert np.isfinite(jaxanim.animate(person, models=models, seconds=0.2).poses).all()


def test_training_can_start_from_a_policy_of_the_same_width(cli, tmp_path):
    (tmp_path / "tiny.yaml").write_text(json.dumps(TINY.model_dump() | {"iterations": 1, "learning_rate": 1e-9}))
    command = ["train", "policy", "--config", "tiny.yaml", "--devices", 1, "-o"]
    assert cli(*command, "first", "--seed", 1)[0] == cli(*command, "second", "--start", "first")[0] == 0
    first, second = (open_checkpoint("policy", tmp_path / name) for name in ("first", "second"))
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-6), *(own.arrays()["params"] for own in (first, second)))
    assert "start" in second.label
    assert "Its width is" in cli(*command, "third", "--start", ROOT / "checkpoints" / "policy")[2]


def test_a_nan_stops_the_run_and_keeps_the_last_checkpoint(tmp_path):
    def iterate(state, step):
        return state + (np.nan if step == 2 else 1), {"loss": state + (np.nan if step == 2 else 1)}

    training = Training([{"kind": "policy"}], jnp.zeros(()), 5, iterate, lambda state: {"w": state}, (), Fleet.of(1))
    with pytest.raises(TrainingError, match="step 3"):
        run(training, [tmp_path / "run"])
    assert open_checkpoint("policy", tmp_path / "run").arrays()["w"] == 2


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("dynamics", DynamicsConfig),
        ("dynamics_full", DynamicsConfig),
        ("policy", PolicyConfig),
        ("policy_full_finish", PolicyConfig),
        ("generator", GeneratorConfig),
    ],
)
def test_shipped_weights_come_from_the_committed_configs(name, settings):
    label = open_checkpoint(name.partition("_")[0], ROOT / "checkpoints" / name.removesuffix("_finish")).label
    assert settings(**label["config"]) == settings.load(ROOT / "configs" / f"{name}.yaml")


def test_one_command_goes_from_recordings_to_a_policy_for_animate(cli, tmp_path, person):
    from test_positions import write_recordings

    write_recordings(tmp_path / "mocap", offset=0.05)
    stages = {
        "dataset": {"episodes": 64, "steps": 16},
        "dynamics": {"epochs": 6, "updates": 60, "batch": 64, "width": 32, "learning_rate": 0.005},
        "policy": TINY.model_dump() | {"iterations": 1},
    }
    command = ["train", "motion", "--mocap", "mocap", "-o", "run", "--devices", 1]
    for stage, settings in stages.items():
        (tmp_path / f"{stage}.yaml").write_text(json.dumps(settings))
        command += [f"--{stage}-config", f"{stage}.yaml"]
    assert cli(*command)[0] == cli(*command, "--resume")[0] == 0
    assert cli(*command)[0] == 2
    models = jaxanim.Models.load(policy=tmp_path / "run")
    episodes = Dataset.load(tmp_path / "run" / "data").episodes["test"]
    ideal = jax.vmap(partial(at_rest, UPPER))(episodes.figure, episodes.angles[:, 0]).pose
    learned = jax.vmap(models.dynamics.start)(episodes.figure, episodes.angles[:, 0]).pose
    gaps = [np.abs(own - episodes.pose[:, 0])[:, UPPER.effector_index].mean() for own in (ideal, learned)]
    assert gaps[0] > 0.01
    assert gaps[1] < 0.6 * gaps[0], "the model must predict the real keypoints, not the projection"


def test_the_papers_rewards_are_configs():
    for name, task in (("tracking", 0.1), ("reaching", 1.0)):
        config = PolicyConfig.load(ROOT / "configs" / f"paper_{name}.yaml")
        weights = {name: weight for name, weight in config.reward if weight}
        assert weights == {"task": task, "upright": 0.01, "control": 0.01, "alive": 1.0}
    paper = {"task": 0.05, "imitate": 0.05, "upright": 0.01, "control": 0.01, "alive": 0.5}
    for name in ("paper_full_body", "policy_full", "policy_full_finish"):
        assert paper.items() <= dict(PolicyConfig.load(ROOT / "configs" / f"{name}.yaml").reward).items()
    gan = GeneratorConfig.load(ROOT / "configs" / "paper_generator.yaml")
    assert (gan.patch, gan.learning_rate, gan.discriminator_rate, gan.sees) == (256, 1e-4, 1e-4, "pose")


@pytest.mark.parametrize("text", ["envs: -1", "envz: 1", "reward: {task: .nan}", "[1, 2]", "a: [", "minibatches: 7"])
def test_bad_settings_are_refused(tmp_path, text):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError):
        PolicyConfig.load(tmp_path / "a.yaml")


def test_episodes_time_out_or_fall_and_restart_afresh():
    env = envs.recipe("tracking").draw((0,), 64)
    episodes = env.reset_many(jax.random.key(0), 2).replace(deadline=jnp.array([1, 120]))
    bend = np.isin(UPPER.hinge_names, ["pelvis_tilt", "spine_tilt", "chest_tilt"])
    actions = jnp.stack([take(episodes, 0).character.action, 4.0 * bend])
    step, outcomes = jax.jit(jax.vmap(env.step_or_reset)), []
    for _ in range(45):
        episodes, outcome = step(episodes, actions, jnp.array([7, 9]))
        outcomes.append(outcome)
    assert (outcomes[0].timed_out.tolist(), outcomes[0].fell.tolist()) == ([True, False], [False, False])
    assert any(outcome.fell[1] and not outcome.timed_out[1] and outcome.terms["alive"][1] == 0 for outcome in outcomes)
    assert episodes.track.tolist() == [7, 9]
