"""Timing one workload: compiling apart, then several samples, then a check of what it computed."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median
from typing import Any

import jax
import numpy as np

from jaxanim.bench.flops import matrix_flops
from jaxanim.errors import BenchError

Row = dict[str, Any]


@dataclass(frozen=True)
class Workload:
    name: str
    batch: int
    unit: str
    count: int
    """How many of `unit` one call does."""
    call: Callable[[], Any]
    """Returns arrays that depend on all its work."""
    correct: Callable[[Any], bool | np.bool_]
    """Given the last call's result, which must also be finite."""
    devices: int = 1
    precision: str = "float32"
    facts: Row = field(default_factory=dict)
    """From `compiled`. Without them, compile time is how much longer the first call takes than the others."""


def compiled(function: Callable, *arguments: object) -> tuple[Callable, Row]:
    """The program for these arguments, with its compile time, its memory on each device and its matrix FLOPs."""
    jax.block_until_ready(arguments)
    began = time.perf_counter()
    traced = jax.jit(function).trace(*arguments)
    program = traced.lower().compile()
    facts: Row = {"compile_s": time.perf_counter() - began, "flops": matrix_flops(traced.jaxpr.jaxpr)}
    if memory := program.memory_analysis():
        parts = memory.argument_size_in_bytes, memory.output_size_in_bytes, memory.temp_size_in_bytes
        facts["peak_bytes"] = sum(parts)
    return program, facts


def row_of(workload: Workload, rates: list[float], first: float, result: object) -> Row:
    """`first` is how long the first call took."""
    if not (all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(result)) and workload.correct(result)):
        raise BenchError(f"{workload.name} computed a wrong result at batch {workload.batch}, so it has no time.")
    facts, rate = dict(workload.facts), median(rates)
    if flops := facts.pop("flops", 0):
        facts["flops_per_s"] = flops * rate / workload.count
    return {
        "workload": workload.name,
        "batch": workload.batch,
        "precision": workload.precision,
        "devices": workload.devices,
        "unit": f"{workload.unit}/s",
        "median": rate,
        "samples": rates,
        "compile_s": max(first - workload.count / rate, 0),
    } | facts


def measure(workload: Workload, samples: int, seconds: float) -> Row:
    """Each sample repeats the call for at least `seconds`."""
    began = time.perf_counter()
    result = jax.block_until_ready(workload.call())
    first, rates = time.perf_counter() - began, []
    jax.block_until_ready(workload.call())  # the second call, too, is slow: its memory is new
    for _ in range(samples):
        began, calls = time.perf_counter(), 0
        while not calls or time.perf_counter() - began < seconds:
            result = jax.block_until_ready(workload.call())
            calls += 1
        rates.append(calls * workload.count / (time.perf_counter() - began))
    return row_of(workload, rates, first, result)
