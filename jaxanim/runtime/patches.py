"""Every change that we make to another library. Each has a test that fails once the library no longer needs it."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

from jaxanim.arrays import Tree


def restore_device_put_replicated() -> None:
    """JAX has removed it, and Brax 0.14's trainers still call it."""

    def replicate(tree: Tree, devices: Sequence[jax.Device]) -> Tree:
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


@contextmanager
def unfused_quaternions() -> Iterator[None]:
    """While tracing for a CPU, have MJX multiply quaternions by a matrix product, which XLA does not fuse.

    XLA's CPU backend fuses a chain of MJX's own products into one loop that recomputes each factor four times.
    Over the twelve hinges from pelvis to wrist, that makes a step 2,000 times slower.
    """
    from mujoco.mjx._src import math

    with jax.ensure_compile_time_eval():
        table = np.array([math.quat_mul(first, second) for first in np.eye(4) for second in np.eye(4)], np.float32)
    with mock.patch.object(math, "quat_mul", lambda first, second: jnp.outer(first, second).ravel() @ table):
        yield
