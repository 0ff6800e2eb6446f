"""How a policy is doing on held-out clips while it trains, in its own world and in the true simulator."""

import importlib.util
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from jaxanim.control.policy import Policy
from jaxanim.data.clips import bias_of, generate_clips
from jaxanim.data.splits import is_arm_work
from jaxanim.envs.spec import EnvSpec
from jaxanim.evaluate.tracking import Trials
from jaxanim.evaluate.trials import Request, in_model, in_simulator
from jaxanim.motion.learned import Learned
from jaxanim.train.run import Metrics

SCORE = "validation/error_true"
_MOST_TRIALS, _GENERATED_CLIPS, _GENERATED_SEED = 64, 8, 2


@dataclass
class Watch:
    spec: EnvSpec
    iterations: int
    evaluations: int

    @cached_property
    def _trials(self) -> Trials:
        body, held_out = self.spec.dynamics.body, self.spec.held_out
        clips = [clip for clip in held_out if is_arm_work(body, clip)] or list(held_out)
        clips = clips or generate_clips(body, _GENERATED_CLIPS, seed=_GENERATED_SEED)
        return Trials.of(np.random.default_rng(0), body, clips, bias_of(list(self.spec.clips)), _MOST_TRIALS)

    def is_due(self, iteration: int) -> bool:
        return (iteration + 1) * self.evaluations // self.iterations > iteration * self.evaluations // self.iterations

    def _poses(self, policy: Policy) -> dict[str, np.ndarray]:
        model, trials = self.spec.dynamics, self._trials
        given = policy, model, trials.subjects, Request(trials.pose[:, :, model.body.effector_index])
        worlds = ({"": in_model} if isinstance(model, Learned) else {}) | {"_true": in_simulator}
        return {suffix: np.asarray(world(*given).pose) for suffix, world in worlds.items()}

    def score(self, policy: Policy) -> Metrics:
        ends, poses = self.spec.dynamics.body.effector_index, self._poses(policy)
        errors = {f"validation/error{suffix}": self._trials.error(pose, ends) for suffix, pose in poses.items()}
        return errors | {"validation/jerk_ratio_true": self._trials.jerk_ratio(poses["_true"], ends)}

    def film(self, policy: Policy, run: Path, iteration: int) -> None:
        """The longest trial. Accelerators' hosts often lack PyAV."""
        if self.evaluations and importlib.util.find_spec("av"):
            from jaxanim.evaluate.charts import write_comparison

            longest = int(self._trials.real.sum(axis=1).argmax())
            path = run / "videos" / f"{iteration:08d}.mp4"
            write_comparison(path, self.spec.dynamics.body, self._trials, self._poses(policy), [longest])
