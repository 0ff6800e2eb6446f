"""Our environment behind Brax's interface."""

import contextlib
import io
from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray
from jaxanim.control.character import ACTION_SCALE
from jaxanim.control.goal import NOW
from jaxanim.envs.env import Episode
from jaxanim.envs.spec import EnvSpec
from jaxanim.envs.tracks import TRACK_STEPS
from jaxanim.errors import InputError
from jaxanim.motion.body import CONTROL_HZ
from jaxanim.motion.learned import Learned
from jaxanim.rig.raster import Picture
from jaxanim.runtime import patches
from jaxanim.video.sticks import stick_figure

with contextlib.redirect_stdout(io.StringIO()):  # it prints about Warp, which is not used here
    from brax import envs
    from brax.envs.wrappers import training

patches.restore_device_put_replicated()


class BraxEnv(envs.Env):
    """Actions are shares of each motor's strength, from -1 to 1. `done` means a fall; time is Brax's to limit."""

    episode_length = TRACK_STEPS
    dt = 1 / CONTROL_HZ

    def __init__(self, spec: EnvSpec, tracks: int, seed: int, asked_rewards: dict[str, Any]) -> None:
        self.spec, self.core, self.asked_rewards = spec, spec.draw((seed,), tracks), asked_rewards

    def reset(self, rng: Array) -> envs.State:
        track_key, rng = jax.random.split(rng)
        episode, zero = self.core.reset(self.core.draw(track_key)), jnp.zeros(())
        metrics = {f"reward/{name}": zero for name, _ in self.core.terms}
        return envs.State(episode, self.core.observe(episode), zero, zero, metrics, {"rng": rng})

    def step(self, state: envs.State, action: Float[AnyArray, "dof"]) -> envs.State:
        episode, result = self.core.step(state.pipeline_state, action / ACTION_SCALE)
        return state.replace(
            pipeline_state=episode,
            obs=self.core.observe(episode),
            reward=result.reward,
            done=result.fell.astype(jnp.float32),
            metrics=state.metrics | {f"reward/{name}": value for name, value in result.terms.items()},
        )

    @property
    def observation_size(self) -> int:
        return jax.eval_shape(self.reset, jax.random.key(0)).obs.size

    @property
    def action_size(self) -> int:
        return self.core.dynamics.body.dof

    @property
    def backend(self) -> str:
        return "learned" if isinstance(self.core.dynamics, Learned) else "mjx"

    def render(
        self, trajectory: Episode | Sequence[Episode], height: int = 240, width: int = 320, camera: None = None
    ) -> Picture | list[Picture]:
        """A stick figure for a `pipeline_state`, or for each of a list of them, with its targets."""
        if not isinstance(trajectory, Episode):
            return [cast(Picture, self.render(episode, height, width)) for episode in trajectory]
        goal = jax.device_get(self.core.goal(trajectory))
        pose, targets = np.asarray(trajectory.character.state.pose), goal.targets[NOW][goal.active]
        return stick_figure(self.core.dynamics.body, pose, targets, (width, height))

    @staticmethod
    def wrap(
        env: envs.Env, episode_length: int = TRACK_STEPS, action_repeat: int = 1, randomization_fn: object = None
    ) -> envs.Wrapper:
        """For `wrap_env_fn` in Brax's trainers. Brax's own wrappers replay each environment's first start forever."""
        if randomization_fn is not None:
            raise InputError("randomization_fn varies a Brax System, and there is none. Give `randomise` to envs.make.")
        return _FreshStarts(training.EpisodeWrapper(training.VmapWrapper(env), episode_length, action_repeat), env)


class _FreshStarts(envs.Wrapper):
    """Resets those that are done through `single`, which holds the user's wrappers. Their `info` begins again too."""

    def __init__(self, env: envs.Env, single: envs.Env) -> None:
        super().__init__(env)
        self._single = single

    def _restarted(self, state: envs.State) -> envs.State:
        fresh = jax.vmap(self._single.reset)(state.info["rng"])
        kept = state.pipeline_state, state.obs, {name: state.info[name] for name in fresh.info}
        choose = partial(jax.vmap(jnp.where), state.done)
        episodes, obs, info = jax.tree.map(choose, (fresh.pipeline_state, fresh.obs, fresh.info), kept)
        return state.replace(pipeline_state=episodes, obs=obs, info=state.info | info)

    def step(self, state: envs.State, action: Float[AnyArray, "env dof"]) -> envs.State:
        info = state.info | {"steps": jnp.where(state.done, 0, state.info["steps"])}
        state = self.env.step(state.replace(done=jnp.zeros_like(state.done), info=info), action)
        return jax.lax.cond(state.done.any(), self._restarted, lambda state: state, state)
