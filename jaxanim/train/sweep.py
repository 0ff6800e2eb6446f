"""Many runs from one command: every combination of some settings' values, and a table of how each did."""

import csv
import itertools
import math
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path

from jaxanim.config import Settings
from jaxanim.errors import InputError
from jaxanim.formats.checkpoint import open_checkpoint, steps_of
from jaxanim.formats.files import METRICS, check_run_folder, check_writable, staged
from jaxanim.runtime import console
from jaxanim.train.run_folder import RunFolder

MOST_RUNS = 256


def variants[Config: Settings](config: Config, axes: Sequence[tuple[str, Sequence[str]]]) -> dict[str, Config]:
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


def _runs_in(folder: Path) -> list[str]:
    return sorted(path.parent.name for path in folder.glob(f"*=*/{METRICS}"))


def check_sweep(kind: str, folder: Path, configs: Mapping[str, Settings], resume: bool) -> None:
    """A sweep may gain runs, but all in its folder have the same settings, other than those in their names."""
    earlier = [] if "" in configs else _runs_in(folder)
    if earlier and not resume:
        raise InputError(f"{folder} already holds a sweep. Add --resume to continue it, or name a new folder.")
    if not earlier and not any((folder / name).exists() for name in configs):
        check_writable(folder, folder=True)
    for name in configs:
        check_run_folder(folder / name, resume)
    for name in filter(lambda name: steps_of(folder / name), earlier):
        like = name if name in configs else next(iter(configs))
        changed = configs[like].differences(open_checkpoint(kind, folder / name).label["config"])
        if phrases := [changed[key] for key in changed if key not in re.findall(r"([\w.]+)=", f"{name},{like}")]:
            raise InputError(
                f"{folder / name} was trained with another config: {', '.join(phrases)}. "
                "Resume it with the same, or name a new folder."
            )


def in_step[Config: Settings](
    folder: Path, configs: Mapping[str, Config], shape: Callable[[Config], Hashable]
) -> list[list[str]]:
    """The runs that can train together: of one `shape`, and as far on as each other.

    The furthest come first, so that other data is refused before a new run trains on it.
    """
    runs = {name: RunFolder(folder / name, {}) for name in configs}
    reached = {name: len(run.logged()) for name, run in runs.items()}
    groups: dict[tuple[Hashable, int], list[str]] = {}
    for name in sorted(configs, key=lambda name: -reached[name]):
        alike = [key for key in groups if key[0] == shape(configs[name])]
        # One that diverged keeps its place in the program, so that the others' rounding stays the same.
        key = alike[-1] if alike and runs[name].stopped else (shape(configs[name]), reached[name])
        groups.setdefault(key, []).append(name)
    return [[name for name in configs if name in group] for group in groups.values()]


def summarise(folder: Path, names: Sequence[str], headline: Sequence[str]) -> None:
    """Show the last metrics of these runs and of the folder's others, and write them all to summary.csv."""
    found = _runs_in(folder)
    runs = {name: RunFolder(folder / name, {}) for name in (*names, *found) if name in found}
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
