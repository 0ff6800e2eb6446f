"""Many runs from one command: every combination of some settings' values, and a table of how each did."""

import csv
import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from jaxanim.config import Settings
from jaxanim.errors import InputError
from jaxanim.formats.files import staged
from jaxanim.runtime import console
from jaxanim.train.run_folder import METRICS, RunFolder

Config = TypeVar("Config", bound=Settings)
MOST_RUNS = 256


def variants(config: Config, axes: Sequence[tuple[str, Sequence[str]]]) -> dict[str, Config]:
    """By a name such as `seed=0,reward.task=0.1`, which is also its folder's."""
    names = [name for name, _ in axes]
    if len(set(names)) < len(names):
        raise InputError("A setting is swept twice. Give all its values in one --sweep.")
    if math.prod(len(values) for _, values in axes) > MOST_RUNS:
        raise InputError(f"The sweep has over {MOST_RUNS} runs. Split it.")
    found = {}
    for values in itertools.product(*(values for _, values in axes)):
        chosen = dict(zip(names, values, strict=True))
        found[",".join(f"{name}={value}" for name, value in chosen.items())] = config.changed(chosen)
    return found


def summarise(folder: Path, names: Sequence[str], headline: Sequence[str]) -> None:
    """Show each run's last metrics, and write them all to summary.csv."""
    runs = {name: RunFolder(folder / name, {}) for name in names if (folder / name / METRICS).exists()}
    rows = [{"run": name, "diverged": run.stopped} | run.last_metrics() for name, run in runs.items()]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with staged(folder / "summary.csv") as draft, draft.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(rows)
    shown = [name for name in ("step", *headline) if name in columns]
    console.table(
        ("run", *shown, ""),
        (
            [str(row["run"]), *(f"{row.get(name, math.nan):.4g}" for name in shown), "diverged" * bool(row["diverged"])]
            for row in rows
        ),
    )
