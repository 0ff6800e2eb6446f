"""Showing one bench result, or two side by side."""

import json
from pathlib import Path
from typing import Any

from jaxanim import console
from jaxanim.errors import InputError
from jaxanim.formats.files import read_text

_SETTINGS = ("workload", "batch", "precision", "devices")


def show(result: dict[str, Any]) -> None:
    def cells(row: dict[str, Any]) -> list[str]:
        spread = f"{min(row['samples']):,.0f} to {max(row['samples']):,.0f}"
        return [
            row["workload"],
            f"{row['batch']:,}",
            str(row["devices"]),
            f"{row['median']:,.0f} {row['unit']}",
            spread,
            f"{row['compile_s']:.1f} s",
        ]

    console.table(("workload", "batch", "devices", "median", "range", "compile"), map(cells, result["rows"]))
    ratios = (
        f"{result['env_steps_per_s'] / result[f'{peer}_steps_per_s']:.1f}× {name}"
        for peer, name in (("mjx", "MJX"), ("mujoco", "MuJoCo's C rollouts"))
    )
    print(f"On {result['device']}, the learned environment steps at {' and '.join(ratios)}.")


def compare(first: Path, second: Path) -> None:
    """Only rows with equal settings."""

    def medians(path: Path) -> dict[tuple, float]:
        try:
            return {
                tuple(row[key] for key in _SETTINGS): float(row["median"])
                for row in json.loads(read_text(path))["rows"]
            }
        except (json.JSONDecodeError, LookupError, TypeError) as error:
            raise InputError(f"{path} is not a bench result. Make one with `jaxanim bench --json`.") from error

    a, b = medians(first), medians(second)
    rows = [[*map(str, key), f"{a[key]:,.0f}", f"{b[key]:,.0f}", f"{b[key] / a[key]:.2f}×"] for key in a if key in b]
    if not rows:
        raise InputError("The two results share no workload at equal settings. Run both with the same options.")
    console.table((*_SETTINGS, first.name, second.name, "ratio"), rows)
