"""Which workloads run on which device, and the result that they add up to."""

import importlib.util
import platform
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax

from jaxanim import __version__
from jaxanim.bench import drawing, learning, stepping
from jaxanim.bench.race import GOAL, race
from jaxanim.bench.timing import Row, Workload, measure
from jaxanim.config import GeneratorConfig, PolicyConfig
from jaxanim.data.dataset import read_dataset_label
from jaxanim.errors import InputError
from jaxanim.runtime import console, devices
from jaxanim.runtime.sharding import Sharding
from jaxanim.train.run import is_out_of_memory

_HEADLINES = {
    "env_steps_per_s": "env",
    "mjx_steps_per_s": "mjx",
    "warp_steps_per_s": "warp",
    "mujoco_steps_per_s": "mujoco",
    "ppo_steps_per_s": "ppo",
    "brax_ppo_steps_per_s": "brax_ppo",
    "brax_ppo_mjx_steps_per_s": "brax_ppo_mjx",
    "frames_per_s_256_on_device": "synthesize_256",
    "frames_per_s_512": "video_512",
    "frames_per_s_512_layers": "video_512_layers",
    "matmul_flops_per_s": "matmul",
}
"""Each is its workload's best rate."""
_BATCHES = (1, 16, 256, 1024, 4096, 16_384, 65_536, 262_144)
Plan = list[tuple[str, Callable[[], Workload | Row]]]


def _stepping(body: str, quick: bool, sharding: Sharding) -> Plan:
    cpu, one = devices.on_cpu(), Sharding.of(1)
    plan: Plan = [
        ("matmul", partial(stepping.matrix_product, 1024 if cpu else 8192, precision, sharding))
        for precision in ("float32", "bfloat16")[: 1 if cpu and quick else 2]
    ]
    for batch in [1024 * sharding.size if cpu else _BATCHES[-1]] if quick else _BATCHES:
        plan.append(("env", partial(stepping.environment, body, "learned", batch, sharding if batch >= 256 else one)))
    if sharding.size > 1 and not quick:
        plan.append(("env", partial(stepping.environment, body, "learned", 1024, one)))
    # On a CPU, MJX has one device and XLA's threads: split over CPU devices, it hangs.
    for batch in ((1024, 256) if cpu else (65_536, 8192))[: 1 if quick else 2]:
        plan.append(("mjx", partial(stepping.environment, body, "mjx", batch, one if cpu else sharding)))
        if not cpu and importlib.util.find_spec("warp"):
            plan.append(("warp", partial(stepping.environment, body, "warp", batch, one)))
    return [*plan, ("mujoco", partial(stepping.mujoco_rollouts, body, 256 * devices.cores()))]


def _learning(body: str, quick: bool, sharding: Sharding, samples: int) -> Plan:
    cpu = devices.on_cpu()
    config = PolicyConfig(envs=1024 if cpu else 65_536, unroll=16, minibatches=8, optimiser="adam", learning_rate=3e-4)
    brax = partial(learning.brax_ppo, body, config=config, samples=samples, repeats=1 if cpu else 4)
    plan: Plan = [
        ("ppo", partial(learning.ppo, "ppo", body, config, sharding)),
        ("brax_ppo", partial(brax, "learned", sharding=sharding)),
        ("brax_ppo_mjx", partial(brax, "mjx", sharding=Sharding.of(1) if cpu else sharding)),
    ]
    if quick:
        return plan
    for name, change in {"ppo_muon": {"optimiser": "muon"}, "ppo_bfloat16": {"precision": "bfloat16"}}.items():
        plan.append((name, partial(learning.ppo, name, body, config.changed(change), sharding)))
    gan = GeneratorConfig() if cpu else GeneratorConfig(batch=32, patch=256)
    for precision in ("float32", "bfloat16")[: 1 if cpu else 2]:
        plan.append(("gan_training", partial(learning.gan_update, gan.changed({"precision": precision}), sharding)))
    return [*plan, ("dynamics_training", partial(learning.dynamics_epoch, body, 512 if cpu else 16_384, sharding))]


def _drawing(body: str, quick: bool, sharding: Sharding) -> Plan:
    cpu, plan = devices.on_cpu(), []
    shapes = [(256, 2), (256, 1), (512, 1), (1024, 1)] if cpu else [(256, 64), (256, 1), (512, 16), (1024, 4)]
    for size, batch in shapes[: not cpu] if quick else shapes:
        plan.append(("synthesize", partial(drawing.algorithm, body, size, batch * sharding.size, sharding)))
    if importlib.util.find_spec("av"):  # accelerator hosts often lack it, and nothing else here needs it
        plan += [
            ("video", partial(drawing.encoded_video, body, 512, generator, sharding)) for generator in (True, False)
        ]
    return list(plan)


def run_bench(
    sharding: Sharding, body: str = "upper", quick: bool = False, only: Sequence[str] = (), trace: Path | None = None
) -> dict[str, Any]:
    """`only` names the workloads to run. With `trace`, one more call of each of ours is profiled into that folder."""
    samples, seconds = (3, 0.3) if quick else (5, 0.5)
    plan = (
        _stepping(body, quick, sharding) + _learning(body, quick, sharding, samples) + _drawing(body, quick, sharding)
    )
    if unknown := set(only) - dict(plan).keys():
        raise InputError(f"No workload is called {unknown.pop()}. Choose among {', '.join(dict(plan))}.")
    rows: list[Row] = []
    for name, make in console.track([entry for entry in plan if not only or entry[0] in only], "Timing"):
        try:
            made = make()
            rows.append(measure(made, samples, seconds) if isinstance(made, Workload) else made)
        except (jax.errors.JaxRuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            console.say(f"Left out a size of {name} that does not fit in memory.")
            continue
        if trace and isinstance(made, Workload):
            with jax.profiler.trace(trace / f"{len(rows):02d}_{name}"):
                jax.block_until_ready(made.call())
    rates = {key: [row["median"] for row in rows if row["workload"] == name] for key, name in _HEADLINES.items()}
    return {key: max(found) for key, found in rates.items() if found} | _setting() | {"body": body, "rows": rows}


def run_race(sharding: Sharding, data: Path, only: list[str], seeds: int) -> dict[str, Any]:
    """`only` names the contenders to race ours against."""
    read_dataset_label(data)
    contenders = [name for name in only if name != "time_to_policy"]
    return _setting() | {
        "goal": GOAL,
        "time_to_policy": race(data, contenders, seeds, jax.default_backend(), sharding.size),
    }


def _setting() -> dict[str, Any]:
    packages = {package: version(package) for package in ("jax", "flax", "mujoco", "brax")}
    versions = {"jaxanim": __version__, "python": platform.python_version()} | packages
    return {"device": devices.describe_device(), "processor": devices.processor(), "versions": versions}
