"""Results that every device must agree on. `python -m jaxanim.bench.agreement DEVICE FILE.npz` writes them."""

import sys

import numpy as np

from jaxanim import envs
from jaxanim.algorithm import Models
from jaxanim.config import GeneratorConfig, PolicyConfig
from jaxanim.data.pairs import Pairs
from jaxanim.rig.person import Person
from jaxanim.runtime import devices
from jaxanim.runtime.sharding import Sharding
from jaxanim.scene.moves import Push, Reach
from jaxanim.scene.scene import Scene
from jaxanim.train.generator import training as generator
from jaxanim.train.generator.crops import Crops
from jaxanim.train.policy import training as policy
from jaxanim.video.video import Video

TOLERANCES = {"poses_px": 0.25, "frames_levels": 0.25, "ppo_metrics": 0.01, "generator_losses": 0.001}
"""On the mean absolute difference."""


def results() -> dict[str, np.ndarray]:
    video = Video(
        Person.example(),
        Scene(Reach(left=(700, 220)), [Push(1.0, "chest", (200, 0))], seconds=2, size=256),
        Models.load(),
    )
    config, env = PolicyConfig(envs=256), envs.env_spec("all").draw((0,), 256)
    run = policy.new_run(env, config)
    _, metrics = policy.iterate(
        policy.by_ppo, env, policy.ppo_hyperparameters(config, Sharding.of(1)), policy.Moment(0, 0, True), run
    )
    rng, settings = np.random.default_rng(0), GeneratorConfig(batch=2)
    zeros = np.zeros((1, 2), int)
    pairs = Pairs(
        rng.integers(256, size=(1, 256, 256, 15), dtype=np.uint8), zeros[0, :1], zeros[0, :1] > 0, zeros, zeros[None]
    )
    given, gan = (
        (None, pairs.pictures, Crops.choose(rng, pairs, 2, 2, 64, 1), np.ones(())),
        generator.untrained(settings),
    )
    for _ in range(2):
        gan, losses = generator.update(settings, Sharding.of(1), Sharding.of(1).put(gan), *given)
    return {
        "poses_px": video.poses,
        "frames_levels": video.frames.astype(np.float32),
        "ppo_metrics": np.array(list(metrics.values())),
        "generator_losses": np.array(list(losses.values())),
    }


if __name__ == "__main__":
    devices.use_device(sys.argv[1])
    np.savez(sys.argv[2], allow_pickle=False, **results())
