"""Results that every device must agree on. `python -m jaxanim.bench.agreement DEVICE FILE.npz` writes them."""

import sys

import jax
import numpy as np

from jaxanim import devices, envs
from jaxanim.algorithm import Models
from jaxanim.config import GeneratorConfig, PolicyConfig
from jaxanim.person import Person
from jaxanim.scene import Push, Reach, Scene
from jaxanim.train import generator, ppo
from jaxanim.train.policy import new_learner, ppo_sizes, reset_many
from jaxanim.video import Video

TOLERANCES = {"poses_px": 0.25, "frames_levels": 0.25, "ppo_metrics": 0.01, "generator_losses": 0.001}
"""On the mean absolute difference."""


def results() -> dict[str, np.ndarray]:
    video = Video(
        Person.example(),
        Scene(Reach(left=(700, 220)), [Push(1.0, "chest", (200, 0))], seconds=2, size=256),
        Models.load(),
    )
    config, env, key = PolicyConfig(envs=256), envs.recipe("all").draw((0,), 256), jax.random.key(0)
    *_, metrics = ppo.iterate(env, ppo_sizes(config), new_learner(config, env), reset_many(env, key, config.envs), key)
    settings, batch = GeneratorConfig(), np.random.default_rng(0).random((2, 64, 64, 11), np.float32)
    run, _ = generator.update(settings, generator.untrained(settings), None, batch, 1.0)
    _, losses = generator.update(settings, run, None, batch, 1.0)
    return {
        "poses_px": video.poses,
        "frames_levels": video.frames.astype(np.float32),
        "ppo_metrics": np.array(list(metrics.values())),
        "generator_losses": np.array(list(losses.values())),
    }


if __name__ == "__main__":
    devices.use_device(sys.argv[1])
    np.savez(sys.argv[2], allow_pickle=False, **results())
