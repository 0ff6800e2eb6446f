"""Our environment behind Gymnasium's interfaces. Importing this registers it as `jaxanim/Tracking-v0` and so on."""

from functools import partial
from typing import Any, get_args

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from jaxtyping import Array, Bool, Float, Int

from jaxanim import envs
from jaxanim.arrays import AnyArray, singles, take
from jaxanim.config import Task
from jaxanim.control.character import ACTION_SCALE
from jaxanim.envs.env import Env, Episode, StepResult
from jaxanim.errors import InputError
from jaxanim.motion.body import CONTROL_HZ
from jaxanim.runtime.cache import keep_compiled_programs

_METADATA = {"render_modes": ["rgb_array"], "render_fps": CONTROL_HZ}
_LARGEST = np.finfo(np.float32).max


@jax.jit
@partial(jax.vmap, in_axes=(None, 0))
def _reset(env: Env, track: Int[AnyArray, ""]) -> Episode:
    return env.reset(jnp.asarray(track))


@jax.jit
@partial(jax.vmap, in_axes=(None, 0, 0, 0, 0))
def _step(
    env: Env, episode: Episode, action: Float[AnyArray, "dof"], ended: Bool[AnyArray, ""], track: Int[AnyArray, ""]
) -> tuple[Episode, Array, StepResult]:
    """One that has `ended` begins again instead, and earns nothing."""
    episode, result = env.step(episode, action / ACTION_SCALE)
    fresh = env.reset(jnp.where(ended, track, 0)), jax.tree.map(jnp.zeros_like, result)
    episode, result = jax.tree.map(partial(jnp.where, ended), fresh, (episode, result))
    return episode, env.observe(episode), result


class GymnasiumVectorEnv(VectorEnv):
    """The whole batch steps in one compiled call. An episode that has ended begins again on the next step."""

    def __init__(self, num_envs: int, render_mode: str | None = None, **options: Any) -> None:
        if num_envs < 1:
            raise InputError("num_envs must be at least 1.")
        keep_compiled_programs()
        self.num_envs, self.render_mode, self._env = num_envs, render_mode, envs.make(**options)
        self.metadata = _METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space = Box(-_LARGEST, _LARGEST, (self._env.observation_size,), np.float32)
        self.single_action_space = Box(-1, 1, (self._env.action_size,), np.float32)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._episodes, self._ended = _reset(self._env.core, np.zeros(num_envs, np.int32)), np.ones(num_envs, bool)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._ended = np.ones(self.num_envs, bool)
        return self.step(np.zeros((self.num_envs, self._env.action_size)))[0], {}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict]:
        tracks = self.np_random.integers(len(self._env.core.tracks.known), size=self.num_envs, dtype=np.int32)
        self._episodes, *seen = _step(self._env.core, self._episodes, singles(actions), self._ended, tracks)
        observations, result = jax.tree.map(np.array, seen)
        info = {f"reward/{name}": values for name, values in result.terms.items()}
        info |= {f"_{name}": ~self._ended for name in info}
        self._ended = result.fell | result.timed_out
        return observations, result.reward, result.fell, result.timed_out, info

    def render(self) -> Any:
        if self.render_mode:
            return tuple(self._env.render([take(self._episodes, number) for number in range(self.num_envs)]))
        return None


class GymnasiumEnv(gymnasium.Env):
    metadata = _METADATA

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.render_mode, self._batch = render_mode, GymnasiumVectorEnv(1, render_mode, **options)
        self.observation_space, self.action_space = (
            self._batch.single_observation_space,
            self._batch.single_action_space,
        )

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._batch.np_random = self.np_random
        return self._batch.reset()[0][0], {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        observation, reward, fell, timed_out, info = take(self._batch.step([action]), 0)
        terms = {name: float(value) for name, value in info.items() if not name.startswith("_")}
        return observation, float(reward), bool(fell), bool(timed_out), terms

    def render(self) -> Any:
        return self._batch.render()[0] if self.render_mode else None


for _task in get_args(Task):
    gymnasium.register(
        f"jaxanim/{_task.capitalize()}-v0",
        f"{__name__}:GymnasiumEnv",
        vector_entry_point=f"{__name__}:GymnasiumVectorEnv",
        kwargs={"task": _task},
    )
