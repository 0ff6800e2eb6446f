"""One run of the race. It prints rows of seconds, environment steps and true wrist error, as JSON."""

import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import psutil
import yaml
from jax.tree_util import Partial

from jaxanim import envs
from jaxanim.bench.race import CONTENDERS, GOAL
from jaxanim.config import PolicyConfig
from jaxanim.control.character import ACTION_SCALE
from jaxanim.control.controller import Controller, OwnPolicy
from jaxanim.data.dataset import Dataset
from jaxanim.evaluate.motion import clips_to_score
from jaxanim.evaluate.tracking import Trials
from jaxanim.evaluate.trials import Request, in_simulator
from jaxanim.motion.simulator import Simulator
from jaxanim.runtime import devices
from jaxanim.runtime.sharding import Sharding
from jaxanim.train.policy.training import configured, policy_training, usable
from jaxanim.train.run import run
from jaxanim.train.run_folder import CLOCK

_SCORING_GAP, _MARK = 0.05, 777.0
"""Of the time so far, between two scores; and a value to find the actions' running mean in an observation by."""


class _FinishedError(Exception):
    pass


class _Judge:
    """Its clock stands while it scores."""

    def __init__(self, data: Path, limit: float) -> None:
        self._began, self._limit, self.curve = psutil.Process().create_time(), limit, list[tuple[float, int, float]]()
        self._data, self._trials = data, cache(self._load)

    def _load(self) -> tuple[Simulator, Trials]:
        dataset = Dataset.load(self._data)
        clips = clips_to_score(dataset.body, dataset.clips, "test", ())
        return Simulator(dataset.body), Trials.of(np.random.default_rng(0), dataset.body, clips)

    def __call__(self, steps: int, policy: Callable[[], Controller]) -> None:
        seconds = time.time() - self._began
        if not steps or (self.curve and seconds < min((1 + _SCORING_GAP) * self.curve[-1][0], self._limit)):
            return
        world, trials = self._trials()
        wrists = world.body.effector_index
        pose = in_simulator(policy(), world, trials.subjects, Request(trials.pose[:, :, wrists])).pose
        self.curve.append((round(seconds, 1), steps, round(min(trials.error(pose, wrists[:2]), 9), 4)))
        self._began = time.time() - seconds
        if self.curve[-1][2] <= GOAL or seconds >= self._limit:
            raise _FinishedError


def _ours(settings: dict, seed: int, data: Path, count: int, judge: _Judge) -> None:
    config = PolicyConfig(**settings["policy"], task="tracking", evaluations=0, seed=seed)
    spec = configured(envs.env_spec("tracking", data=data), config)

    def report(state: Any, metrics: dict[str, float]) -> bool:
        judge(int(metrics[CLOCK]), lambda: usable(jax.device_get(state.learner.policy), spec))
        return False

    run(policy_training([(config, spec)], Sharding.of(count)), report=report)


def _brax(settings: dict, seed: int, data: Path, count: int, judge: _Judge) -> None:
    """It is given our action's scale, its residual form and our early end to an episode."""
    env = envs.make("tracking", settings["backend"], settings["reward"], data=data, tracks=1024, overreach=1.2)
    from brax.envs import Wrapper
    from brax.training.agents.ppo import networks, train

    blank = jax.device_get(env.core.reset(jax.numpy.int32(0)))
    marked = blank.replace(character=blank.character.replace(mean_action=np.full(env.action_size, _MARK, np.float32)))
    recalled = np.flatnonzero(env.core.observe(marked) == _MARK)

    def torques(observation: jax.Array, action: jax.Array) -> jax.Array:
        return ACTION_SCALE * (action + observation[recalled])

    class Residual(Wrapper):
        def step(self, state: Any, action: jax.Array) -> Any:
            return self.env.step(state, torques(state.obs, action))

    @cache
    def acting(make: Callable) -> Callable:
        return lambda params, seen: torques(seen, make(params, deterministic=True)(seen, jax.random.key(0))[0])

    def note(steps: int, make: Callable, params: Any) -> None:
        judge(int(steps), lambda: OwnPolicy(Partial(acting(make), jax.device_get(params)), posture=False))

    small = {"mean_kernel_init_fn": jax.nn.initializers.normal, "mean_kernel_init_kwargs": {"stddev": 0.003}}
    train.train(
        Residual(env),
        episode_length=env.episode_length,
        wrap_env_fn=env.wrap,
        run_evals=False,
        seed=seed,
        max_devices_per_host=1 if devices.on_cpu() and settings["backend"] == "mjx" else count,  # split, MJX hangs
        policy_params_fn=note,
        network_factory=partial(networks.make_ppo_networks, **small, **settings["networks"]),
        **settings["ppo"],
    )


if __name__ == "__main__":
    name, seed, data, limit, device, count = sys.argv[1:]
    devices.use_device(device, int(count))
    settings, judge = yaml.safe_load(CONTENDERS.read_text())[name], _Judge(Path(data), float(limit))
    with suppress(_FinishedError):
        (_brax if "ppo" in settings else _ours)(settings, int(seed), Path(data), int(count), judge)
    print(json.dumps(judge.curve))
