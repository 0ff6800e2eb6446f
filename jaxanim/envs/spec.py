"""What defines an environment: the dynamics, the rewards, and how to draw fresh episodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxanim.arrays import AnyArray, singles
from jaxanim.config import Randomisation, Task
from jaxanim.envs.env import Env
from jaxanim.envs.faults import Faults
from jaxanim.envs.rewards import TERMS, Term
from jaxanim.envs.tracks import TRACK_STEPS, draw_tracks
from jaxanim.errors import InputError
from jaxanim.motion.body import CONTROL_HZ
from jaxanim.motion.figure import Dynamics
from jaxanim.motion.retarget import Clip

Rewards = Mapping[str, float | tuple[float, Term]]
"""By name: the weight of a built-in term, or a weight and a term of one's own."""
GoalFunction = Callable[[PRNGKeyArray, Float[Array, "joint 2"], Float[Array, ""]], Float[Array, "effector 2"]]
"""From an episode's key, its start pose and a time in seconds to the targets at that time."""


@dataclass(frozen=True)
class EnvSpec:
    dynamics: Dynamics
    task: Task
    rewards: Rewards
    clips: Sequence[Clip]
    goal: GoalFunction | None = None
    inherited_clips: Sequence[str] = ()
    """Names of those that trained the dynamics model, or the policy that training starts from."""
    held_out: Sequence[Clip] = ()
    posture: bool = False
    randomise: Randomisation = field(default_factory=Randomisation)
    episode_steps: int = TRACK_STEPS
    overreach: float | None = None

    def weighted_terms(self) -> dict[str, tuple[float, Term]]:
        terms = {}
        for name, reward in self.rewards.items():
            if not isinstance(reward, tuple) and name not in TERMS:
                raise InputError(
                    f"No reward term is called {name}. Give (weight, function), or one of {', '.join(TERMS)}."
                )
            terms[name] = reward if isinstance(reward, tuple) else (reward, TERMS[name])
        return terms

    def weights(self) -> dict[str, AnyArray]:
        return {name: jnp.float32(weight) for name, (weight, _) in self.weighted_terms().items()}

    def draw(self, seed: Sequence[int], count: int) -> Env:
        rng = np.random.default_rng(seed)
        tracks = draw_tracks(rng, self.dynamics, self.clips, self.task, count, self.posture)
        faults = Faults.draw(rng, self.dynamics.body, self.randomise, count)
        tracks = tracks.replace(faults=faults, steps=np.full(count, self.episode_steps, np.int32))
        if self.goal is not None:
            keys = jax.random.split(jax.random.key(rng.integers(2**31)), count)
            seconds = jnp.arange(tracks.targets.shape[1]) / CONTROL_HZ
            targets = jax.vmap(jax.vmap(self.goal, (None, None, 0)), (0, 0, None))(
                keys, jnp.asarray(tracks.start.pose), seconds
            )
            held = jnp.broadcast_to(tracks.reference[:, :1], tracks.reference.shape)
            tracks = tracks.replace(targets=targets, active=jnp.ones_like(tracks.active), reference=held)
            tracks = tracks.replace(posture=jax.tree.map(np.zeros_like, tracks.posture))
        functions = tuple((name, term) for name, (_, term) in self.weighted_terms().items())
        overreach = None if self.overreach is None else singles(self.overreach)
        return jax.device_put(Env(self.dynamics, tracks, self.weights(), functions, overreach))
