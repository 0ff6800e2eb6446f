"""Our environment behind Brax's interface."""

import contextlib
import io

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxanim.control.policy import ACTION_SCALE
from jaxanim.envs.spec import EnvSpec
from jaxanim.envs.tracks import EPISODE_STEPS
from jaxanim.motion.learned import Learned
from jaxanim.runtime import patches

with contextlib.redirect_stdout(io.StringIO()):  # it prints about Warp, which is not used here
    from brax import envs
    from brax.envs.wrappers import training

patches.restore_device_put_replicated()


class BraxEnv(envs.Env):
    """Actions are shares of each motor's strength, from -1 to 1. `done` means a fall; time is Brax's to limit."""

    episode_length = EPISODE_STEPS

    def __init__(self, spec: EnvSpec, tracks: int, seed: int) -> None:
        self.spec, self.core = spec, spec.draw((seed,), tracks)

    def reset(self, rng: Array) -> envs.State:
        track_key, rng = jax.random.split(rng)
        episode, zero = self.core.reset(self.core.draw(track_key)), jnp.zeros(())
        metrics = {f"reward/{name}": zero for name, _ in self.core.terms}
        return envs.State(episode, self.core.observe(episode), zero, zero, metrics, {"rng": rng})

    def step(self, state: envs.State, action: Float[Array, "dof"]) -> envs.State:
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

    @staticmethod
    def wrap(env: envs.Env, episode_length: int = EPISODE_STEPS, action_repeat: int = 1, **_: object) -> envs.Wrapper:
        """For `wrap_env_fn` in Brax's trainers. Brax's own wrappers replay each environment's first start forever."""
        return _FreshStarts(training.EpisodeWrapper(training.VmapWrapper(env), episode_length, action_repeat))


class _FreshStarts(training.AutoResetWrapper):
    """Draws anew the start that Brax's wrapper falls back on."""

    def step(self, state: envs.State, action: Float[Array, "env dof"]) -> envs.State:
        fresh = jax.vmap(self.unwrapped.reset)(state.info["rng"])
        info = state.info | fresh.info | {"first_pipeline_state": fresh.pipeline_state, "first_obs": fresh.obs}
        return super().step(state.replace(info=info), action)
