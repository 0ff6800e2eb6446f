"""Runs that finish at once."""

import json

import jax
import numpy as np

from jaxanim.config import PolicyConfig
from jaxanim.formats.checkpoint import open_checkpoint

TINY = PolicyConfig(
    envs=64,
    unroll=8,
    minibatches=2,
    width=32,
    tracks=64,
    iterations=3,
    evaluations=0,
    tune_iterations=0,
    tune_envs=16,
    tune_horizon=12,
    tune_updates=10,
)


def logged(folder, name):
    rows = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    return [row[name] for row in rows if name in row]


PPO = TINY.changed({"iterations": 2})


FLAGS = [
    word
    for name in (
        "envs",
        "unroll",
        "minibatches",
        "width",
        "tracks",
        "iterations",
        "tune_iterations",
        "tune_envs",
        "evaluations",
    )
    for word in (f"--{name.replace('_', '-')}", str(getattr(PPO, name)))
]


def weights(folder):
    return np.concatenate(
        [np.ravel(leaf) for leaf in jax.tree.leaves(open_checkpoint("policy", folder).arrays()["params"])]
    )


def assert_alike(first, second, moved):
    """They differ by far less than training moved them."""
    assert np.abs(first - second).mean() < 0.02 * np.abs(first - moved).mean()
