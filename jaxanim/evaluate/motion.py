"""`evaluate motion`: every figure about a policy and its dynamics model."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jaxanim.control.controller import Controller, PolicySource, controller
from jaxanim.data.clips import SHORTEST_FRAMES, bias_of, clips_by_split
from jaxanim.data.dataset import Dataset
from jaxanim.data.splits import SPLITS, Splits, deal, is_arm_work, performance
from jaxanim.errors import InputError
from jaxanim.evaluate import tasks
from jaxanim.evaluate.tracking import (
    Trials,
    measure_conditions,
    measure_keypoints,
    measure_planting,
    measure_posture,
    measure_tracking,
    replay_errors,
)
from jaxanim.formats.checkpoint import open_checkpoint
from jaxanim.motion.bias import Bias
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.learned import Learned
from jaxanim.motion.retarget import Clip
from jaxanim.runtime import console
from jaxanim.runtime.cache import keep_compiled_programs


@dataclass(frozen=True)
class MotionReport:
    figures: dict[str, float]
    trials: Trials
    poses: dict[str, np.ndarray]
    """Each method's tracking, by its figures' suffix."""
    replay_errors: np.ndarray


def clips_to_score(body: Body, splits: Splits, split: str, trained_on: Collection[str]) -> list[Clip]:
    """A split's arm work, less what trained the policy. `all` asks for every clip, whatever it is."""
    clips = [clip for name in sorted(splits) if split in (name, "all") for clip in splits[name]]
    clips = [
        clip for clip in clips if len(clip.angles) >= SHORTEST_FRAMES and (split == "all" or is_arm_work(body, clip))
    ]
    seen = {clip.name for clip in clips if performance(clip.name) in trained_on}
    if seen:
        console.say(
            f"{len(seen)} clips trained this policy, {'and are scored' if split == 'all' else 'so are left out'}."
        )
    if not (clips := [clip for clip in clips if split == "all" or clip.name not in seen]):
        raise InputError(f"The {split} split holds no unseen arm work. Give more recordings, or use --split all.")
    return clips


def evaluate_motion(
    policy: Controller, model: Learned, clips: list[Clip], quick: bool = False, bias: Bias | None = None
) -> MotionReport:
    """`quick` measures tracking alone."""
    rng = np.random.default_rng(0)
    trials = Trials.of(rng, model.body, clips, bias)
    figures, poses = measure_tracking(policy, model, trials)
    replay = replay_errors(model, trials)
    figures |= {"replay_error_200ms": replay[CONTROL_HZ // 5 - 1], "replay_error_1s": replay[-1]}
    if model.body.grounded.any():
        figures |= measure_planting(policy, model, trials)
    if bias:
        figures |= measure_keypoints(model, trials, clips)
    if not quick:
        subjects, targets = tasks.held_out_poses(rng, model.body, trials, count=250)
        measures = [
            lambda: measure_conditions(rng, policy, model, trials),
            lambda: tasks.measure_reaching(policy, model, subjects, targets),
            lambda: tasks.measure_pushes(rng, policy, model, subjects),
            lambda: tasks.measure_drift(policy, model, subjects[:40]),
            lambda: tasks.measure_abuse(rng, policy, model, subjects, episodes=10_000),
            lambda: tasks.measure_settling(rng, policy, model, subjects),
            lambda: measure_posture(policy, model, trials),
        ]
        for measure in console.track(measures, "Measuring"):
            figures |= measure()
    return MotionReport({name: float(value) for name, value in figures.items()}, trials, poses, replay)


def held_out_clips(
    policy: PolicySource, body: Body, data: Path | str | None, mocap: Path | str | None, split: str
) -> tuple[list[Clip], Bias | None]:
    """From a dataset, from recordings, or generated; and how their 2D keypoints miss the joints."""
    dataset = Dataset.load(Path(data)) if data else None
    if dataset and dataset.body != body:
        raise InputError(f"{data} is for the {dataset.body.name} body. Add --body, or name a matching policy.")
    splits = dataset.clips if dataset else clips_by_split(body, Path(mocap) if mocap else None)[0]
    trained_on = [] if callable(policy) else open_checkpoint("policy", policy, body.name).label.get("clips")
    if trained_on is None:
        splits, trained_on = splits if dataset else deal(body, [clip for part in splits.values() for clip in part]), []
    return clips_to_score(body, splits, split, trained_on), bias_of(splits["train"])


def evaluate_policy(
    policy: PolicySource = None,
    data: Path | str | None = None,
    *,
    mocap: Path | str | None = None,
    split: str = "test",
    quick: bool = True,
    dynamics: Path | str | None = None,
    body: str | None = None,
) -> dict[str, float]:
    """The figures of `jaxanim evaluate motion`, for a checkpoint or a function from an observation to an action."""
    keep_compiled_programs()
    if split not in (*SPLITS, "all"):
        raise InputError(f"No split is called {split!r}. Choose one of {', '.join(SPLITS)} and all.")
    driver, model = controller(policy, dynamics, body)
    clips, bias = held_out_clips(policy, model.body, data, mocap, split)
    return evaluate_motion(driver, model, clips, quick, bias).figures
