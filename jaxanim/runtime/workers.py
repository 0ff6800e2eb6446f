"""Host work in a process for each core."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

import cv2

from jaxanim.errors import InputError
from jaxanim.runtime import console, devices
from jaxanim.runtime.cache import keep_compiled_programs

_FEW = 8
"""So many jobs are done before workers could start."""


def _prepare() -> None:
    os.environ["JAX_PLATFORMS"] = "cpu"
    cv2.setNumThreads(1)
    devices.use_device("cpu", 1)
    keep_compiled_programs()


def _attempt[Result](job: Callable[[], Result]) -> Result | str:
    try:
        return job()
    except InputError as error:
        return str(error)


def results_of[Result](jobs: Sequence[Callable[[], Result]], doing: str) -> Iterator[Result | str]:
    """In order. A job that refuses its input gives its message."""
    with ExitStack() as held:
        each: Callable = map
        if len(jobs) > _FEW:
            pool = ProcessPoolExecutor(devices.cores(), multiprocessing.get_context("spawn"), _prepare)
            held.callback(pool.shutdown, cancel_futures=True)
            each = pool.map
        yield from console.track(each(_attempt, jobs), doing, len(jobs))
