"""Workloads that step bodies, and the matrix product that shows what the device can do."""

from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jaxtyping import Array, Float, Int

from jaxanim import envs
from jaxanim.arrays import AnyArray, singles, take
from jaxanim.bench.timing import Workload, compiled
from jaxanim.envs.env import Env
from jaxanim.motion.simulator import SUBSTEPS, BatchSimulator, Simulator
from jaxanim.runtime.sharding import Sharding

STEPS = 16
TRACKS = 1024
_WATCHED = 8
"""The first few environments are also stepped in MuJoCo's C engine, to check the rest by."""
_LARGEST_ERROR = {"learned": 0.35, "mjx": 0.01, "warp": 0.01}
"""After half a second without feedback, as a share of how far the keypoints moved."""


@cache
def bench_env(body: str) -> Env:
    return envs.env_spec("all", body=body).draw((0,), TRACKS)


def _roll(
    env: Env, actions: Float[AnyArray, "time env dof"], tracks: Int[AnyArray, "time env"], sharding: Sharding
) -> tuple:
    def step(carry: tuple, given: tuple) -> tuple[tuple, Array]:
        episodes, _ = carry
        episodes, results = jax.vmap(env.step_or_reset)(episodes, episodes.character.mean_action + given[0], given[1])
        return (episodes, jax.vmap(env.observe)(episodes)), results.reward

    episodes = sharding.split(jax.vmap(env.reset)(jnp.asarray(tracks[0])))
    blank = jax.eval_shape(jax.vmap(env.observe), episodes)
    return jax.lax.scan(step, (episodes, sharding.split(jnp.zeros(blank.shape))), (actions, tracks))


def _chance(env: Env, batch: int) -> tuple[np.ndarray, np.ndarray]:
    """Actions and tracks. Those of the first environments do not depend on the batch."""
    actions = 0.1 * np.random.default_rng(0).standard_normal((batch, STEPS, env.dynamics.body.dof), np.float32)
    return actions.swapaxes(0, 1), np.random.default_rng(1).integers(TRACKS, size=(batch, STEPS), dtype=np.int32).T


@cache
def _true_poses(body: str) -> tuple[np.ndarray, np.ndarray]:
    """Of the watched environments, at the start and the end."""
    env = bench_env(body)
    actions, tracks = _chance(env, _WATCHED)
    (ends, _), _ = jax.jit(partial(_roll, sharding=Sharding.of(1)))(
        env.replace(dynamics=Simulator(env.dynamics.body)), actions, tracks
    )
    return np.asarray(env.tracks.start.pose)[tracks[0]], np.asarray(ends.character.state.pose)


def environment(body: str, backend: str, batch: int, sharding: Sharding) -> Workload:
    """Whole steps: physics, every reward term, the work of resetting, and observations, under random actions."""
    dynamics: Any = envs.env_spec("all", "learned" if backend == "learned" else "mjx", body=body).dynamics
    env = sharding.put(
        bench_env(body).replace(dynamics=dynamics.replace(impl=backend) if backend == "warp" else dynamics)
    )
    arguments = env, *jax.jit(partial(sharding.split, axis=1))(_chance(env, batch))
    program, facts = compiled(partial(_roll, sharding=sharding), *arguments)

    def correct(result: tuple) -> np.bool_:
        start, end = take(_true_poses(body), slice(batch))
        found = np.asarray(result[0][0].character.state.pose)[:_WATCHED]
        return np.abs(found - end).mean() < _LARGEST_ERROR[backend] * np.abs(end - start).mean()

    name = "env" if backend == "learned" else backend
    return Workload(
        name, batch, "steps", batch * STEPS, partial(program, *arguments), correct, sharding.size, facts=facts
    )


def mujoco_rollouts(body: str, batch: int) -> Workload:
    """MuJoCo's threaded C rollouts: physics alone, with all torques known in advance."""
    table = bench_env(body).dynamics.body
    simulator, still = BatchSimulator(table, np.ones((batch, len(table.bones)))), np.zeros((batch, table.dof))
    torques = 0.025 * table.of_hinges("strength") * np.random.default_rng(0).normal(size=(batch, 4 * STEPS, table.dof))

    def correct(result: tuple) -> bool:
        data = mujoco.MjData(simulator.models[-1])
        for torque in torques[-1]:
            data.ctrl[:] = torque
            mujoco.mj_step(simulator.models[-1], data, SUBSTEPS)
        return np.allclose(data.qpos, result[0][-1, -1])

    roll = partial(simulator.roll, still, still, torques)
    return Workload("mujoco", batch, "steps", batch * 4 * STEPS, roll, correct, len(simulator.threads), "float64")


def matrix_product(side: int, precision: str, sharding: Sharding) -> Workload:
    """Of random square matrices, one for each device."""
    values = singles(np.random.default_rng(0).standard_normal((side, side), np.float32))
    right = sharding.put(values.astype(jnp.dtype(precision)))
    left = jax.jit(lambda matrix: sharding.split(jnp.tile(matrix, (sharding.size, 1))))(right)
    program, facts = compiled(partial(jnp.matmul, precision="highest"), left, right)

    def correct(result: Array) -> bool:
        return np.allclose(singles(result)[0], values[0] @ values, atol=0.05 * side**0.5)

    call = partial(program, left, right)
    return Workload("matmul", side, "FLOP", facts["flops"], call, correct, sharding.size, precision, facts)
