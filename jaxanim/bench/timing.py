"""Timing one workload: the first call apart, then several samples."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

import jax
import numpy as np


@dataclass(frozen=True)
class Workload:
    name: str
    batch: int
    unit: str
    count: int
    """How many of `unit` one call does."""
    call: Callable[[], object]
    """Returns arrays that depend on all its work; they must be finite."""
    devices: int = 1


def measure(workload: Workload, samples: int, seconds: float) -> dict[str, object]:
    """A row of the table. Each sample repeats the call for at least `seconds`."""
    began = time.perf_counter()
    result = jax.block_until_ready(workload.call())
    first = time.perf_counter() - began
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(result)):
        raise FloatingPointError(f"{workload.name} gave a result that is not finite")
    rates = []
    for _ in range(samples):
        began, calls = time.perf_counter(), 0
        while not calls or time.perf_counter() - began < seconds:
            jax.block_until_ready(workload.call())
            calls += 1
        rates.append(calls * workload.count / (time.perf_counter() - began))
    return {
        "workload": workload.name,
        "batch": workload.batch,
        "precision": "float64" if workload.name == "mujoco" else "float32",
        "devices": workload.devices,
        "unit": f"{workload.unit}/s",
        "median": median(rates),
        "samples": rates,
        "compile_s": max(first - workload.count / median(rates), 0),
    }
