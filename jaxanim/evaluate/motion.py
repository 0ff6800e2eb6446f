"""`evaluate motion`: every figure about a policy and its dynamics model."""

from dataclasses import dataclass

import numpy as np

from jaxanim import console
from jaxanim.control.policy import Policy
from jaxanim.evaluate import tasks
from jaxanim.evaluate.tracking import (
    Takes,
    measure_conditions,
    measure_keypoints,
    measure_planting,
    measure_tracking,
    replay_errors,
)
from jaxanim.motion.bias import Bias
from jaxanim.motion.body import CONTROL_HZ
from jaxanim.motion.learned import Learned
from jaxanim.motion.retarget import Clip


@dataclass(frozen=True)
class MotionReport:
    figures: dict[str, float]
    takes: Takes
    poses: dict[str, np.ndarray]
    """Each method's tracking, by its figures' suffix."""
    replay_errors: np.ndarray


def evaluate_motion(
    policy: Policy, model: Learned, clips: list[Clip], quick: bool = False, bias: Bias | None = None
) -> MotionReport:
    """`quick` measures tracking alone."""
    rng = np.random.default_rng(0)
    takes = Takes.of(rng, model.body, clips, bias)
    figures, poses = measure_tracking(policy, model, takes)
    replay = replay_errors(model, takes)
    figures |= {"replay_error_200ms": replay[CONTROL_HZ // 5 - 1], "replay_error_1s": replay[-1]}
    if model.body.grounded.any():
        figures |= measure_planting(policy, model, takes)
    if bias:
        figures |= measure_keypoints(model, takes, clips)
    if not quick:
        cast, targets = tasks.held_out_poses(rng, model.body, takes, count=250)
        measures = [
            lambda: measure_conditions(rng, policy, model, takes),
            lambda: tasks.measure_reaching(policy, model, cast, targets),
            lambda: tasks.measure_pushes(rng, policy, model, cast),
            lambda: tasks.measure_drift(policy, model, cast[:40]),
            lambda: tasks.measure_abuse(rng, policy, model, cast, episodes=10_000),
        ]
        for measure in console.track(measures, "Measuring"):
            figures |= measure()
    return MotionReport({name: float(value) for name, value in figures.items()}, takes, poses, replay)
