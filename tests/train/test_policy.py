import json
import os
import signal
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxanim
from jaxanim import envs
from jaxanim.control.character import MEMORY_SIZE
from jaxanim.control.observation import observe
from jaxanim.control.policy import PolicyNetwork
from jaxanim.data.dataset import Dataset
from jaxanim.formats.checkpoint import open_checkpoint
from jaxanim.motion.body import FULL, UPPER
from jaxanim.motion.figure import at_rest
from jaxanim.runtime.sharding import Sharding
from jaxanim.train.policy import mirror, ppo
from jaxanim.train.policy.training import policy_training
from jaxanim.train.run import run

from support.common import ROOT, compilations
from support.recordings import write_recordings
from support.training import TINY, logged


def test_advantages_tell_a_fall_from_a_time_out():
    ended = jnp.array([[False] * 3, [True, False, False]])
    found = ppo.advantages(jnp.ones((2, 3)), jnp.full((3, 3), 4.0), ended, jnp.roll(ended, 1, axis=1), 0.5, 1.0)
    # A step is worth 1 + 0.5 × 4 against the expected 4; a fall only 1; a time-out is no evidence.
    np.testing.assert_allclose(found, [[-2.5, -1, -1.5], [-3, 0, -1]])


def push_right(step):
    return -((step.action[0] - 1) ** 2)


def test_ppo_solves_a_probe_task_given_as_a_users_reward():
    spec = replace(envs.env_spec("recovery"), rewards={"probe": (1.0, push_right)})
    config = TINY.model_copy(update={"iterations": 120, "discount": 0.0, "learning_rate": 0.01, "residual": 0.0})
    state, env = jax.device_get(run(policy_training([(config, spec)], Sharding.of(1)))), spec.draw((5,), 64)
    actions, _ = jax.vmap(lambda episode: state.learner.policy(*env.senses(episode)))(state.episodes)
    assert np.abs(actions[:, 0] - 1).mean() < 0.2

    with compilations() as compiled:
        changed = replace(spec, rewards={"probe": (3.0, push_right)})
        run(policy_training([(config.changed({"iterations": 1, "clip": 0.3, "seed": 1}), changed)], Sharding.of(1)))
    assert not [name for name in compiled if "iterate" in name]


def test_an_interrupted_policy_run_resumes_to_the_same_weights(tmp_path, person):
    config = TINY.model_copy(update={"tune_iterations": 36, "tune_hold": 0})  # holds favour the worst episodes
    env = envs.make("reaching", tracks=64)
    jaxanim.train_policy(config, env, tmp_path / "whole", devices=1)
    training = policy_training([(config, env.spec)], Sharding.of(1))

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
    assert logged(tmp_path / "broken", "step") == list(range(1, 40))
    errors = -np.array(logged(tmp_path / "whole", "reward/task"))
    assert errors[-3:].mean() < 0.7 * errors[3:6].mean()
    models = jaxanim.Models.load(policy=tmp_path / "whole", generator="none")
    assert np.isfinite(jaxanim.animate(person, models=models, seconds=0.2).poses).all()


@pytest.mark.slow
def test_training_can_start_from_a_policy_of_the_same_width(cli, tmp_path):
    (tmp_path / "tiny.yaml").write_text(
        json.dumps(TINY.model_dump() | {"iterations": 1, "learning_rate": 1e-9, "posture": True})
    )
    command = ["train", "policy", "--config", "tiny.yaml", "--devices", 1, "-o"]
    assert cli(*command, "first", "--seed", 1)[0] == cli(*command, "second", "--start", "first")[0] == 0
    first, second = (open_checkpoint("policy", tmp_path / name) for name in ("first", "second"))
    jax.tree.map(
        partial(np.testing.assert_allclose, atol=1e-6), *(saved.arrays()["params"] for saved in (first, second))
    )
    assert "start" in second.label
    assert "Its width is" in cli(*command, "third", "--start", ROOT / "checkpoints" / "policy")[2]


@pytest.mark.slow
def test_one_command_goes_from_recordings_to_a_policy_for_animate(cli, tmp_path, person):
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
    dataset = Dataset.load(tmp_path / "run" / "data")
    episodes = dataset.episodes["test"]
    for kind in ("dynamics", "policy"):
        assert open_checkpoint(kind, tmp_path / "run").label["clips"] == sorted(c.name for c in dataset.clips["train"])
    ideal = jax.vmap(partial(at_rest, UPPER))(episodes.figure, episodes.angles[:, 0]).pose
    learned = jax.vmap(models.dynamics.start)(episodes.figure, episodes.angles[:, 0]).pose
    gaps = [np.abs(pose - episodes.pose[:, 0])[:, UPPER.effector_index].mean() for pose in (ideal, learned)]
    assert gaps[0] > 0.01
    assert gaps[1] < 0.6 * gaps[0], "the model must predict the real keypoints, not the projection"


@pytest.mark.parametrize("body", [UPPER, FULL], ids=lambda body: body.name)
def test_a_tied_policy_answers_a_mirrored_person_with_mirrored_torques(body, rng):
    plain, mirrored = (mirror._senses(body, True, flag) for flag in (False, True))
    seen = [jax.jit(jax.vmap(partial(observe, body)))(*senses) for senses in (plain, mirrored)]
    np.testing.assert_allclose(mirror.of_observations(body, True)(seen[0]), seen[1], atol=1e-5)
    network, memory = PolicyNetwork(body.dof, 16), jnp.zeros(MEMORY_SIZE)
    shapes = jax.eval_shape(network.init, jax.random.key(0), seen[0][0], memory)["params"]
    params = mirror.tied_policy(body, True, jax.tree.map(lambda leaf: rng.normal(0, 0.2, leaf.shape), shapes))
    first, second = (network.apply({"params": params}, rows[0], memory)[0] for rows in seen)
    np.testing.assert_allclose(body.mirror(np.asarray(first)), second, atol=1e-3)


@pytest.mark.slow
def test_a_run_is_scored_filmed_and_keeps_its_best_until_a_callback_stops_it(tmp_path):
    calls, config = [], TINY.changed({"steps": 6 * 64 * 8, "evaluations": 3, "target_kl": 1.0})

    def callback(steps, metrics, policy):
        calls.append((steps, metrics))
        return len(calls) == 4

    jaxanim.train_policy(config, output=tmp_path, devices=1, callback=callback)
    assert [steps for steps, _ in calls] == logged(tmp_path, "env_steps") == [512, 1024, 1536, 2048]
    assert {"kl", "clip_fraction", "explained_variance", "validation/error"} < calls[1][1].keys()
    assert calls[3][1]["learning_rate"] > 1.5 * calls[0][1]["learning_rate"]
    assert open_checkpoint("policy", tmp_path / "best").label["score"] == min(logged(tmp_path, "validation/error_true"))
    assert open_checkpoint("policy", tmp_path).label["step"] == 4
    assert list((tmp_path / "videos").glob("*.mp4"))
