"""Time to a policy: from a cold process to wrists within 4% of torso length in the true simulator.

Each run is a process of its own, `python -m jaxanim.bench.contender`. Compiling counts, and scoring does not.
"""

import json
import math
import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import Any

from jaxanim.errors import BenchError, InputError
from jaxanim.formats.yaml_file import read_yaml
from jaxanim.runtime import console

GOAL = 0.04
SEEDS = (0, 1, 2)
PATIENCE, _OUR_LIMIT_SECONDS = 10, 1800
"""A peer runs for at most so many times our median."""
CONTENDERS = Path(__file__).with_name("race.yaml")
Result = dict[str, Any]


def _run(name: str, seed: int, data: Path, limit: float, device: str, devices: int) -> Result:
    command = [sys.executable, "-m", "jaxanim.bench.contender", name, seed, data.absolute(), limit, device, devices]
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2])
    if done.returncode:
        raise BenchError(f"{name} failed with seed {seed}, so it has no time.")
    curve = json.loads(done.stdout.splitlines()[-1])
    arrived = next((seconds for seconds, _, error in curve if error <= GOAL), None)
    return {"seed": seed, "arrived": arrived is not None, "seconds": arrived or curve[-1][0], "curve": curve}


def race(data: Path, only: list[str], seeds: int, device: str, devices: int) -> list[Result]:
    """A row for each contender, ours first. If the median run has not `arrived`, its time is a lower bound."""
    known = list(read_yaml(CONTENDERS))
    if unknown := set(only) - {*known}:
        raise InputError(f"No contender is called {min(unknown)}. Choose among {', '.join(known)}.")
    rows, limit = list[Result](), float(_OUR_LIMIT_SECONDS)
    for name in (name for number, name in enumerate(known) if not (number and only) or name in only):
        runs = [
            _run(name, seed, data, limit, device, devices) for seed in console.track(SEEDS[:seeds], f"Racing {name}")
        ]
        arrived = math.isfinite(median(run["seconds"] if run["arrived"] else math.inf for run in runs))
        rows.append(
            {"contender": name, "seconds": median(run["seconds"] for run in runs), "arrived": arrived, "runs": runs}
        )
        limit = PATIENCE * rows[0]["seconds"]
    return rows
