"""Every change that we make to another library. Each has a test that fails once the library no longer needs it.

Each imports its library, so that a photo can be cut up before JAX has loaded.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

import numpy as np

_LONGEST_POLL_SECONDS = 2**31 // 1000


def restore_device_put_replicated() -> None:
    """JAX has removed it, and Brax 0.14's trainers still call it."""
    import jax
    import jax.numpy as jnp

    def replicate[Tree](tree: Tree, devices: Sequence[jax.Device]) -> Tree:
        mesh = jax.sharding.Mesh(np.array(devices), "i")  # Brax's name for the axis, or it compiles twice
        copies = jax.tree.map(lambda leaf: jnp.stack([leaf] * len(devices)), tree)
        return jax.device_put(copies, jax.NamedSharding(mesh, jax.P("i")))

    if not hasattr(jax, "device_put_replicated"):
        vars(jax)["device_put_replicated"] = replicate


def bind_cpu_collectives_to_loopback() -> None:
    """JAX gives Gloo no address, so it listens on the machine's public one even if every host is this machine."""
    from jax._src.lib import _jax

    vars(_jax)["make_gloo_tcp_collectives"] = partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")


def let_one_host_save(orbax: ModuleType) -> None:
    """Before saving, Orbax compares the folder's name across all hosts, even if only one is active, and so hangs."""
    vars(sys.modules[orbax.save.__module__].execution)["_check_directory_consistency"] = lambda _: None


def cap_hub_timeout() -> None:
    """The hub's client hands HF_HUB_ETAG_TIMEOUT to `poll` as it is, so one that means "never" overflows there."""
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_POLL_SECONDS)


def drop_damaged_programs(say: Callable[[str], None]) -> None:
    """JAX writes a program in place and never replaces it, so one cut short would be warned of in every later run."""
    from jax._src import compilation_cache, config

    read, write = compilation_cache.get_executable_and_time, compilation_cache.put_executable_and_time

    def drop(key: str, message: str) -> None:
        folder = config.compilation_cache_dir.value
        with suppress(OSError):
            Path(str(folder), f"{key}-cache").unlink()
        say(f"In {folder}, {message}.")

    def reading(key: str, *arguments: Any) -> tuple:
        try:
            return read(key, *arguments)
        except Exception:  # the decompressor and XLA raise many types for a damaged file
            drop(key, "a compiled program was damaged. It is compiled again")
            return None, None

    def writing(key: str, *arguments: Any) -> None:
        try:
            write(key, *arguments)
        except OSError as error:
            drop(key, f"compiled programs cannot be kept: {error.strerror}. Free some space, or set JAXANIM_CACHE")

    vars(compilation_cache).update(get_executable_and_time=reading, put_executable_and_time=writing)


@contextmanager
def unfused_quaternions() -> Iterator[None]:
    """While tracing for a CPU, have MJX multiply quaternions by a matrix product, which XLA does not fuse.

    XLA's CPU backend fuses a chain of MJX's own products into one loop that recomputes each factor four times.
    Over the twelve hinges from pelvis to wrist, that makes a step 2,000 times slower.
    """
    import jax
    import jax.numpy as jnp
    from mujoco.mjx._src import math

    with jax.ensure_compile_time_eval():
        table = np.array([math.quat_mul(first, second) for first in np.eye(4) for second in np.eye(4)], np.float32)
    with mock.patch.object(math, "quat_mul", lambda first, second: jnp.outer(first, second).ravel() @ table):
        yield
