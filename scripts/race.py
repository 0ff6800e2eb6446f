#!/usr/bin/env python
"""Wall time from a cold start to a policy that tracks within 8% in the true simulator, for jaxanim or Brax's PPO.

Every contender gets the dataset's retargeted clips, and the tracking task. Compiling counts; evaluating does not.
"""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

BEGAN = time.monotonic()

import jax  # noqa: E402
import numpy as np  # noqa: E402
import yaml  # noqa: E402
from flax import struct  # noqa: E402

from jaxanim import envs  # noqa: E402
from jaxanim.config import DatasetConfig, DynamicsConfig, PolicyConfig  # noqa: E402
from jaxanim.control.policy import ACTION_SCALE  # noqa: E402
from jaxanim.data.dataset import Dataset  # noqa: E402
from jaxanim.data.simulate import build_dataset  # noqa: E402
from jaxanim.data.splits import is_arm_work  # noqa: E402
from jaxanim.evaluate.tracking import Trials  # noqa: E402
from jaxanim.evaluate.trials import Request, in_simulator  # noqa: E402
from jaxanim.motion.learned import Learned  # noqa: E402
from jaxanim.runtime import devices  # noqa: E402
from jaxanim.runtime.sharding import Sharding  # noqa: E402
from jaxanim.train.dynamics import dynamics_training  # noqa: E402
from jaxanim.train.policy.training import policy_training  # noqa: E402
from jaxanim.train.run import run  # noqa: E402

GOAL = 0.08
Note = Callable[[object], None]


class TimeUpError(Exception):
    pass


class BraxPolicy(struct.PyTreeNode):
    """With the interface of ours."""

    make: Callable = struct.field(pytree_node=False)
    params: Any
    log_std: Any

    def __call__(self, observation: jax.Array, memory: jax.Array) -> tuple[jax.Array, jax.Array]:
        return self.make(self.params, deterministic=True)(observation, jax.random.key(0))[0], memory


def ours(settings: dict, data: Path, note: Note) -> None:
    sharding, spec = Sharding.of(settings["devices"]), envs.env_spec("tracking", data=data)
    if "dataset" in settings:
        dataset = build_dataset(spec.dynamics.body, Dataset.load(data).clips, DatasetConfig(**settings["dataset"]))
        model = run(dynamics_training(DynamicsConfig(**settings["dynamics"]), dataset, sharding)).best
        spec = replace(spec, dynamics=jax.device_get(model))
    config = PolicyConfig(**settings["policy"])
    training = policy_training([(config, replace(spec, rewards=config.reward.model_dump()))], sharding)

    def iterate(state: Any, step: int) -> tuple:
        state, metrics = training.iterate(state, step)
        note(state.learner.policy)
        return state, metrics

    run(replace(training, iterate=iterate))


def brax(settings: dict, data: Path, note: Note) -> None:
    env = envs.make("tracking", settings["backend"], settings["reward"], data=data, tracks=1024)
    from brax.envs import Wrapper
    from brax.training.agents.ppo import networks, train

    class Scaled(Wrapper):
        """Actions of the size that our policy's are."""

        def step(self, state: Any, action: jax.Array) -> Any:
            return self.env.step(state, ACTION_SCALE * action)

    small = {"mean_kernel_init_fn": jax.nn.initializers.normal, "mean_kernel_init_kwargs": {"stddev": 0.003}}
    train.train(
        Scaled(env),
        episode_length=env.episode_length,
        wrap_env_fn=env.wrap,
        run_evals=False,
        max_devices_per_host=settings["devices"],
        policy_params_fn=lambda _, make, params: note(BraxPolicy(make, params, np.zeros(env.action_size, "f4"))),
        network_factory=partial(networks.make_ppo_networks, **small, **settings["networks"]),
        **settings["ppo"],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contender", help="a name in the config")
    parser.add_argument("data", type=Path, help="a folder from `jaxanim dataset`")
    parser.add_argument("--config", type=Path, default=Path(__file__).parents[1] / "configs" / "race.yaml")
    parser.add_argument("--seconds", type=float, default=600, help="give up after this long")
    parser.add_argument("--split", default="test", choices=("test", "validation"), help="tune on validation")
    options = parser.parse_args()
    settings, snapshots = yaml.safe_load(options.config.read_text())[options.contender], {}
    devices.use_device()

    def note(policy: object) -> None:
        policy = jax.device_get(policy)
        snapshots[time.monotonic() - BEGAN] = policy
        if max(snapshots) > options.seconds:
            raise TimeUpError

    try:  # noqa: SIM105
        (brax if "ppo" in settings else ours)(settings, options.data, note)
    except TimeUpError:
        pass
    model = Learned.load()
    clips = [clip for clip in Dataset.load(options.data).clips[options.split] if is_arm_work(model.body, clip)]
    trials, wrists, times = (
        Trials.of(np.random.default_rng(0), model.body, clips),
        model.body.effector_index,
        [*snapshots],
    )
    errors = {}
    for moment in sorted({*times[:: -max(len(times) // 12, 1)]}):
        pose = in_simulator(snapshots[moment], model, trials.subjects, Request(trials.pose[:, :, wrists])).pose
        errors[round(moment, 1)] = round(trials.error(pose, wrists), 4)
    reached = next((moment for moment, error in errors.items() if error <= GOAL), None)
    print(json.dumps({"contender": options.contender, "seconds_to_goal": reached, "errors": errors}))


if __name__ == "__main__":
    main()
