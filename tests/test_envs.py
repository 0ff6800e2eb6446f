"""The environments through Brax's interface."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxanim
from jaxanim import envs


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
    assert state.reward == pytest.approx(expected, abs=1e-4)


def test_wrapped_environments_draw_a_fresh_start_each_episode():
    env = envs.make("recovery", tracks=64)
    wrapped = env.wrap(env, episode_length=2)
    state, step, tracks = jax.jit(wrapped.reset)(jax.random.split(jax.random.key(0), 4)), jax.jit(wrapped.step), []
    for _ in range(12):
        state = step(state, jnp.zeros((4, env.action_size)))
        tracks.append(int(state.pipeline_state.track[0]))
    assert state.info["truncation"].all()
    assert len(set(tracks)) >= 4


def test_braxs_ppo_learns_a_users_term():
    from jaxanim.bench.brax_peer import brax_ppo

    rewards = dict.fromkeys(jaxanim.PolicyConfig().reward.model_dump(), 0.0) | {
        "probe": (1.0, lambda step: step.action[0])
    }
    env = envs.make("tracking", rewards=rewards, tracks=64)
    config = jaxanim.PolicyConfig(envs=64, unroll=8, minibatches=2, width=32, iterations=30, discount=0.0)
    with jax.numpy_rank_promotion("allow"):
        make_policy, params, _ = brax_ppo(env, config)
        action, _ = make_policy(params, deterministic=True)(
            jax.jit(env.reset)(jax.random.key(0)).obs, jax.random.key(0)
        )
    assert action[0] > 0.5


def test_mjx_is_one_argument_away():
    env = envs.make("tracking", "mjx", tracks=64)
    state = jax.eval_shape(lambda key: env.step(env.reset(key), jnp.zeros(env.action_size)), jax.random.key(0))
    assert env.backend == "mjx"
    assert state.obs.shape == (envs.make(tracks=64).observation_size,)


@pytest.mark.parametrize("arguments", [{"task": "flying"}, {"backend": "bullet"}, {"rewards": {"style": 1.0}}])
def test_unknown_names_are_refused(arguments):
    with pytest.raises(jaxanim.InputError):
        envs.make(tracks=64, **arguments)
