"""The environments through Brax's interface."""

import re
import shutil

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxanim
from jaxanim import envs
from jaxanim.arrays import take
from jaxanim.motion.body import UPPER

from support.common import EXAMPLE_PHOTO, ROOT


def head_height(step):
    return -step.after.state.pose[step.body.joints.index("head"), 1]


def test_a_users_term_and_goal_enter_the_reward():
    env = envs.make(
        "reaching",
        rewards={"tall": (2.0, head_height), "alive": 0},
        goal=lambda key, pose, seconds: jnp.full((2, 2), 3.0),
        tracks=64,
    )
    state = jax.jit(env.step)(jax.jit(env.reset)(jax.random.key(0)), jnp.zeros(env.action_size))
    pose = np.asarray(state.pipeline_state.character.state.pose)
    assert state.obs.shape == (env.observation_size,)
    assert state.metrics["reward/tall"] == pytest.approx(-pose[4, 1])
    assert state.metrics["reward/task"] == pytest.approx(-np.linalg.norm(pose[[7, 10]] - 3, axis=1).mean(), abs=1e-3)
    expected = sum(weight * state.metrics[f"reward/{name}"] for name, weight in env.core.weights.items())
    assert state.reward == pytest.approx(float(expected), abs=1e-4)


def test_wrapped_environments_draw_a_fresh_start_each_episode():
    env = envs.make("recovery", tracks=64)
    from brax.envs import Wrapper

    class Counting(Wrapper):
        def reset(self, rng):
            state = self.env.reset(rng)
            return state.replace(obs=jnp.full(1, -1.0), info=state.info | {"age": jnp.zeros(())})

        def step(self, state, action):
            return self.env.step(state, action).replace(
                obs=jnp.ones(1), info=state.info | {"age": state.info["age"] + 1}
            )

    with pytest.raises(jaxanim.InputError, match="randomise"):
        env.wrap(env, randomization_fn=lambda system: system)
    wrapped = env.wrap(Counting(env), episode_length=2)
    state, step, tracks = jax.jit(wrapped.reset)(jax.random.split(jax.random.PRNGKey(0), 4)), jax.jit(wrapped.step), []
    for _ in range(12):
        state = step(state, jnp.zeros((4, env.action_size)))
        tracks.append(int(state.pipeline_state.track[0]))
    assert state.info["truncation"].all()
    assert len(set(tracks)) >= 4
    assert (state.obs == -1).all() and (state.info["age"] == 0).all()
    assert env.render([take(state.pipeline_state, 0)])[0].shape == (240, 320, 3)


@pytest.mark.parametrize("page", ["environments.md", "python.md"])
@pytest.mark.slow
def test_the_examples_in_the_docs_run(page, tmp_path, monkeypatch):
    """Among them, Brax's PPO learns from a user's term."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLE_PHOTO, "me.jpg")
    names = {}
    with jax.numpy_rank_promotion("allow"):  # as it is for users; Brax relies on it
        for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S):
            exec(block, names)
    if page == "python.md":
        assert (tmp_path / "me.mp4").exists()
        assert names["footage"].frames.shape == (2, 32, 256, 256, 3)
    else:
        observation = jax.jit(names["env"].reset)(jax.random.key(0)).obs
        action, _ = names["make_policy"](names["params"], deterministic=True)(observation, jax.random.key(0))
        assert action[0] > 0.2
        assert (tmp_path / "brax.mp4").exists() and (tmp_path / "gymnasium.mp4").exists()
        assert names["returns"][-1] > names["returns"][0]
        assert 0 < names["figures"]["tracking_error_true"] < 3
        assert (tmp_path / "runs" / "nodding" / "metrics.jsonl").read_text().count("reward/nod") == 2


@pytest.mark.slow
def test_mjx_is_one_argument_away():
    env = envs.make("tracking", "mjx", tracks=64)
    state = jax.eval_shape(lambda key: env.step(env.reset(key), jnp.zeros(env.action_size)), jax.random.key(0))
    assert env.backend == "mjx"
    assert state.obs.shape == (envs.make(tracks=64).observation_size,)


@pytest.mark.parametrize("arguments", [{"task": "flying"}, {"backend": "bullet"}, {"rewards": {"style": 1.0}}])
def test_unknown_names_are_refused(arguments):
    with pytest.raises(jaxanim.InputError):
        envs.make(tracks=64, **arguments)


def test_episodes_time_out_or_fall_and_restart_afresh():
    env = envs.env_spec("tracking").draw((0,), 64)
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


def test_gymnasiums_own_checks_pass_and_a_vector_starts_again_a_step_after_its_end():
    from gymnasium.utils.env_checker import check_env

    check_env(envs.make_gymnasium("recovery", tracks=64), skip_render_check=True)
    vector = gymnasium.make_vec("jaxanim/Recovery-v0", 1, tracks=64, render_mode="rgb_array")
    first, _ = vector.reset(seed=1)
    steps = [vector.step(np.zeros((1, 18))) for _ in range(121)]
    end = next(number for number, (_, _, fell, timed_out, _) in enumerate(steps) if fell[0] or timed_out[0])
    assert steps[end][1] != 0 == steps[end + 1][1]
    assert first in vector.observation_space and (vector.reset(seed=1)[0] == first).all()
    assert vector.render()[0].shape == (240, 320, 3)


def test_posture_goals_and_faults_are_opt_in():
    def after_a_step(**options):
        env = envs.make("tracking", tracks=64, **options)
        state = jax.jit(lambda key: env.step(env.reset(key), jnp.full(18, 0.1)))(jax.random.key(0))
        return env, state.obs, state.pipeline_state.character.state.pose

    (env, seen, pose), (_, faulty, moved) = (
        after_a_step(),
        after_a_step(randomise={"strength": 0.3, "delay": 1, "noise": 0.01}),
    )
    assert (seen.shape, envs.make(tracks=64, posture=True).observation_size, env.dt) == ((172,), 200, 1 / 30)
    assert np.abs(moved - pose).max() > 1e-3 < np.abs(faulty - seen).max()
    with pytest.raises(jaxanim.InputError, match="delay"):
        envs.make(randomise={"delay": 2})


@pytest.mark.parametrize("function", [lambda seen: seen[:5], lambda seen: seen @ np.ones((3, 18))])
def test_a_function_that_is_no_policy_is_refused(function):
    with pytest.raises(jaxanim.InputError, match="18 torques"):
        jaxanim.Models.load(policy=function)
