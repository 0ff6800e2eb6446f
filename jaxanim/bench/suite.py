"""Which workloads run on which device, and the table of their results."""

import importlib.util
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import jax

from jaxanim import console, devices, envs
from jaxanim.algorithm import Models
from jaxanim.bench import workloads
from jaxanim.bench.timing import Workload, measure

_HEADLINES = {
    "env_steps_per_s": "env",
    "mjx_steps_per_s": "mjx",
    "mujoco_steps_per_s": "mujoco",
    "ppo_steps_per_s": "ppo",
    "frames_per_s_512": "video_512",
    "frames_per_s_512_layers": "video_512_layers",
}
"""Each is its workload's rate at its best batch and device count."""


def _plan(quick: bool) -> list[Callable[[], Workload]]:
    cpu = jax.default_backend() == "cpu"
    batches = (256, 1024, 4096) if cpu else (4096, 32_768, 262_144)
    learned, mjx, models = envs.recipe("all"), envs.recipe("all", "mjx"), Models.load()
    both = (models, models.replace(generator=None))
    every = jax.device_count()
    plan = [partial(workloads.environment, "env", learned, batch) for batch in (batches[1:2] if quick else batches)]
    if every > 1:
        plan.append(partial(workloads.environment, "env", learned, every * batches[1], every))
    # MJX stays on one device, with XLA's threads: sharded over CPU devices, it hangs.
    plan += [partial(workloads.environment, "mjx", mjx, batch) for batch in batches[: 1 if quick else 2]]
    plan += [
        partial(workloads.mujoco, learned, 512),
        partial(workloads.ppo_iteration, learned, 2048 if cpu else 32_768),
    ]
    if not quick:
        plan += [partial(workloads.algorithm, models, size, 1 if cpu else 16) for size in (256, 512)]
    if importlib.util.find_spec("av"):  # accelerator hosts often lack it, and nothing else here needs it
        plan += [partial(workloads.encoded_video, own, 512) for own in both]
    return list(plan)


def run_bench(quick: bool) -> dict[str, Any]:
    jax.config.update("jax_enable_compilation_cache", False)  # so that compile times are cold
    samples, seconds = (3, 0.3) if quick else (5, 1.0)
    rows: list[dict[str, Any]] = [measure(make(), samples, seconds) for make in console.track(_plan(quick), "Timing")]
    rates = {key: [row["median"] for row in rows if row["workload"] == name] for key, name in _HEADLINES.items()}
    return {key: max(own) for key, own in rates.items() if own} | {
        "device": devices.describe_device(),
        "versions": {package: version(package) for package in ("jax", "flax", "mujoco")},
        "rows": rows,
    }
