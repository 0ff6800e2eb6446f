"""The three tasks as `brax.envs.Env`, for our PPO, Brax's, or a loop of one's own."""

from pathlib import Path
from typing import TYPE_CHECKING, cast, get_args

from jaxanim.config import RewardWeights, Task
from jaxanim.data.clips import generate_clips
from jaxanim.data.dataset import Dataset
from jaxanim.envs.rewards import Transition
from jaxanim.envs.spec import EnvSpec, GoalFunction, Rewards
from jaxanim.errors import InputError
from jaxanim.formats.checkpoint import open_checkpoint
from jaxanim.motion.body import body_called
from jaxanim.motion.figure import Dynamics
from jaxanim.motion.learned import Learned

if TYPE_CHECKING:
    from jaxanim.envs.brax_env import BraxEnv

__all__ = ["Transition", "make"]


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
    return EnvSpec(
        physics, cast(Task, task), RewardWeights().model_dump() | dict(rewards or {}), clips, goal, inherited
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
) -> "BraxEnv":
    """`task` is tracking, reaching, recovery or all; `backend` is learned or mjx; `body` is upper or full.

    `rewards` changes the default weights by name, and adds terms as `(weight, function of a Transition)`.
    `goal(key, start_pose, seconds)` replaces the task's targets. `data` is a dataset whose training clips are
    tracked; without one, motion is generated. Each reset chooses among `tracks` episodes drawn from `seed`.
    """
    from jaxanim.envs.brax_env import BraxEnv

    return BraxEnv(env_spec(task, backend, rewards, goal, dynamics, data, body), tracks, seed)
