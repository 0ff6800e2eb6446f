"""The three tasks as `brax.envs.Env`, for our PPO, Brax's, or a loop of one's own."""

import importlib.util
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, get_args

from jaxanim.config import Randomisation, RewardWeights, Task
from jaxanim.data.clips import generate_clips
from jaxanim.data.dataset import Dataset
from jaxanim.envs.rewards import Transition
from jaxanim.envs.spec import EnvSpec, GoalFunction, Rewards
from jaxanim.errors import InputError
from jaxanim.formats.checkpoint import open_checkpoint
from jaxanim.formats.validation import parsed
from jaxanim.motion.body import body_called
from jaxanim.motion.figure import Dynamics
from jaxanim.motion.learned import Learned

if TYPE_CHECKING:
    from jaxanim.envs.brax_env import BraxEnv
    from jaxanim.envs.gymnasium_env import GymnasiumEnv, GymnasiumVectorEnv

__all__ = ["Transition", "make", "make_gymnasium"]


def env_spec(
    task: str,
    backend: str = "learned",
    rewards: Rewards | None = None,
    goal: GoalFunction | None = None,
    dynamics: Path | str | None = None,
    data: Path | str | None = None,
    body: str | None = None,
) -> EnvSpec:
    if task not in get_args(Task):
        raise InputError(f"No task is called {task!r}. Choose one of {', '.join(get_args(Task))}.")
    dataset = Dataset.load(Path(data)) if data else None
    table = dataset.body if dataset and not body else body_called(body)
    physics: Dynamics
    inherited: list[str] = []
    if backend == "learned":
        checkpoint = open_checkpoint("dynamics", dynamics, table.name if body or not dynamics else None)
        physics, inherited = (
            Learned.from_weights(checkpoint.label, checkpoint.arrays()),
            checkpoint.label.get("clips", []),
        )
    elif backend == "mjx" and dynamics is None:
        from jaxanim.motion.mjx import MJX

        physics = MJX(table)
    else:
        raise InputError("The backend must be 'learned', or 'mjx' with no dynamics model.")
    if dataset and dataset.body != physics.body:
        raise InputError("The dataset and the dynamics model have different bodies. Train the model on that dataset.")
    clips = dataset.clips["train"] if dataset else generate_clips(physics.body, seed=1)
    weights = RewardWeights().model_dump() | dict(rewards or {})
    return EnvSpec(
        physics, cast(Task, task), weights, clips, goal, inherited, dataset.clips["validation"] if dataset else ()
    )


def make(
    task: str = "tracking",
    backend: str = "learned",
    rewards: Rewards | None = None,
    *,
    goal: GoalFunction | None = None,
    dynamics: Path | str | None = None,
    data: Path | str | None = None,
    body: str | None = None,
    tracks: int = 2048,
    seed: int = 0,
    posture: bool = False,
    randomise: Mapping[str, float] | None = None,
    overreach: float | None = None,
) -> "BraxEnv":
    """`task` is tracking, reaching, recovery or all; `backend` is learned or mjx; `body` is upper or full.

    `rewards` changes the default weights by name, and adds terms as `(weight, function of a Transition)`.
    `goal(key, start_pose, seconds)` replaces the task's targets. `data` is a dataset whose training clips are
    tracked; without one, motion is generated. Each reset chooses among `tracks` episodes drawn from `seed`.
    `posture` adds goals for elbows, knees, neck and head. `randomise` has the fields of `config.Randomisation`. A limb
    that is `overreach` radians beyond the human range ends its episode.
    """
    from jaxanim.envs.brax_env import BraxEnv

    spec, faults = env_spec(task, backend, rewards, goal, dynamics, data, body), parsed(Randomisation, randomise or {})
    return BraxEnv(
        replace(spec, posture=posture, randomise=faults, overreach=overreach), tracks, seed, dict(rewards or {})
    )


def make_gymnasium(
    task: str = "tracking", num_envs: int | None = None, **options: Any
) -> "GymnasiumEnv | GymnasiumVectorEnv":
    """`make`'s environment for Gymnasium: a vector of `num_envs`, or without that a single one."""
    if not importlib.util.find_spec("gymnasium"):
        raise InputError("Gymnasium is not installed. Install jaxanim's `gymnasium` extra.")
    from jaxanim.envs.gymnasium_env import GymnasiumEnv, GymnasiumVectorEnv

    if num_envs is None:
        return GymnasiumEnv(task=task, **options)
    return GymnasiumVectorEnv(num_envs, task=task, **options)
