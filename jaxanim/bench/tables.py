"""Showing one bench result, or two side by side."""

import json
import math
from pathlib import Path
from typing import Any

from jaxanim.errors import InputError
from jaxanim.formats.files import read_text
from jaxanim.runtime import console

_SETTINGS = ("workload", "batch", "precision", "devices")
_PEERS = (
    ("env", "mjx", "The environment", "MJX"),
    ("env", "warp", "The environment", "MuJoCo Warp"),
    ("env", "mujoco", "The environment", "MuJoCo's C rollouts"),
    ("ppo", "brax_ppo", "PPO", "Brax's on the learned environment"),
    ("ppo", "brax_ppo_mjx", "PPO", "Brax's on MJX"),
)


def _short(number: float) -> str:
    """Three figures, with a metric prefix."""
    power = min(max(math.floor(math.log10(max(float(f"{number:.3g}"), 1)) / 3), 0), 5)
    return f"{number / 1000**power:.3g}{' kMGTP'[power]}".strip()


def _name_the_machine(result: dict[str, Any]) -> None:
    versions = ", ".join(" ".join(pair) for pair in result["versions"].items())
    print(f"On {result['device']}, {result['processor']}, with {versions}.")


def show_race(result: dict[str, Any]) -> None:
    def cells(row: dict[str, Any]) -> list[str]:
        over, ratio = "over " * (not row["arrived"]), row["seconds"] / result["time_to_policy"][0]["seconds"]
        runs = ", ".join(
            f"{run['seconds']:.0f} s: {min(error for *_, error in run['curve']):.1%}" for run in row["runs"]
        )
        return [row["contender"], f"{over}{row['seconds']:.0f} s", f"{over}{ratio:.1f}", runs]

    console.table(
        ("contender", f"median to {result['goal']:.0%}", "times ours", "each run, at best"),
        map(cells, result["time_to_policy"]),
    )
    _name_the_machine(result)


def plot_race(path: Path, result: dict[str, Any], format: str) -> None:
    from matplotlib.figure import Figure

    chart = Figure((7, 4.5), layout="constrained")
    axes = chart.add_subplot(
        xscale="log", yscale="log", xlabel="seconds from a cold start", ylabel="true wrist error, %"
    )
    for number, row in enumerate(result["time_to_policy"]):
        for run in row["runs"]:
            seconds, _, errors = zip(*run["curve"], strict=True)
            axes.plot(
                seconds, [100 * error for error in errors], f"C{number}", label=row["contender"] * (not run["seed"])
            )
    axes.axhline(100 * result["goal"], color="grey", linestyle=":")
    axes.set_title(f"{result['device']}, {result['processor']}")
    axes.legend()
    chart.savefig(path, dpi=110, format=format)


def show(result: dict[str, Any]) -> None:
    ceilings = {row["precision"]: row["median"] for row in result["rows"] if row["workload"] == "matmul"}

    def cells(row: dict[str, Any]) -> list[str]:
        flops, ceiling = row.get("flops_per_s"), ceilings.get(row["precision"])
        return [
            *(str(row[key]) for key in _SETTINGS),
            f"{_short(row['median'])} {row['unit']}",
            f"{_short(min(row['samples']))} to {_short(max(row['samples']))}",
            f"{row['compile_s']:.1f} s",
            f"{_short(row['peak_bytes'])}B" if "peak_bytes" in row else "",
            _short(flops) if flops else "",
            f"{flops / ceiling:.0%}" if flops and ceiling else "",
        ]

    header = (*_SETTINGS, "median", "range", "compile", "memory", "FLOP/s", "of matmul")
    console.table(header, map(cells, result["rows"]))
    _name_the_machine(result)
    for ours, peer, subject, name in _PEERS:
        if (rate := result.get(f"{ours}_steps_per_s")) and (other := result.get(f"{peer}_steps_per_s")):
            print(f"{subject} is {rate / other:.1f} times as fast as {name}.")


def plot(path: Path, result: dict[str, Any], format: str) -> None:
    """Rates by batch, in a panel for each unit."""
    from matplotlib.figure import Figure

    series: dict[str, dict[str, list]] = {}
    for row in result["rows"]:
        name = f"{row['workload']}, {row['precision']}, ×{row['devices']}"
        series.setdefault(row["unit"], {}).setdefault(name, []).append(row)
    chart = Figure((5.5 * max(len(series), 1), 4.5), layout="constrained")
    chart.suptitle(result["device"])
    for number, (unit, lines) in enumerate(series.items()):
        axes = chart.add_subplot(1, len(series), number + 1, xscale="log", yscale="log", xlabel="batch", ylabel=unit)
        axes.set_autoscale_on(False)  # it fails for a single batch on a log scale
        for name, rows in lines.items():
            points = sorted((row["batch"], row["median"], min(row["samples"]), max(row["samples"])) for row in rows)
            batch, rate, low, high = zip(*points, strict=True)
            (line,) = axes.plot(batch, rate, "o-", label=name)
            axes.vlines(batch, low, high, line.get_color())
        batches, rates = ([row[key] for rows in lines.values() for row in rows] for key in ("batch", "median"))
        axes.set(xlim=(min(batches) / 4, max(batches) * 4), ylim=(min(rates) / 4, max(rates) * 4))
        axes.tick_params(axis="x", which="minor", labelbottom=False)
        axes.legend(fontsize="small")
    chart.savefig(path, dpi=110, format=format)


def compare(first: Path, second: Path) -> None:
    """Only rows with equal settings."""

    def medians(path: Path) -> dict[tuple, float]:
        try:
            result = json.loads(read_text(path))
            return {(*(row[key] for key in _SETTINGS), result["body"]): float(row["median"]) for row in result["rows"]}
        except (json.JSONDecodeError, LookupError, TypeError) as error:
            raise InputError(f"{path} is not a bench result. Make one with `jaxanim bench --json`.") from error

    a, b = medians(first), medians(second)
    rows = [[*map(str, key), _short(a[key]), _short(b[key]), f"{b[key] / a[key]:.2f}×"] for key in a if key in b]
    if not rows:
        raise InputError("The two results share no workload at equal settings. Run both with the same options.")
    console.table((*_SETTINGS, "body", first.name, second.name, "ratio"), rows)
