"""Choosing devices, and joining other hosts."""

import contextlib
import os
from dataclasses import dataclass

import jax

from jaxanim.errors import InputError
from jaxanim.runtime import patches

_MOST_CPU_DEVICES = 8
"""By default. Beyond this, the usual batches leave each device too little to do."""
_LONGEST_WAIT = 14 * 24 * 3600
"""Seconds that a host which is done waits for the others. When that runs out, JAX ends them all."""
_PRODUCTS_BY_EIGEN = "xla_cpu_experimental_ynn_fusion_type", "individual_convolution,reduce"
"""With YNNPACK's matrix products, two busy CPU devices step the environment only 1.4 times as fast as one."""
_FLAGS_TESTED = (0, 12)
"""The series of JAX that gets that flag. XLA aborts at one that it does not know."""


@dataclass(frozen=True)
class Cluster:
    coordinator: str
    """HOST:PORT, at which host 0 listens."""
    hosts: int
    rank: int

    def join(self) -> None:
        host, _, port = self.coordinator.rpartition(":")
        if not (host and port.isdigit() and 0 <= self.rank < self.hosts):
            raise InputError("Several hosts need --coordinator HOST:PORT, --hosts N, and a --rank from 0 to N - 1.")
        # Left to itself, JAX probes for cloud and batch systems, and listens on every interface.
        jax.distributed.initialize(
            self.coordinator,
            self.hosts,
            self.rank,
            cluster_detection_method="deactivate",
            coordinator_bind_address=self.coordinator,
            shutdown_timeout_seconds=_LONGEST_WAIT,
        )
        if host in ("127.0.0.1", "localhost"):
            patches.bind_cpu_collectives_to_loopback()


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _default_flag(name: str, value: str) -> None:
    """Unless the user has set it."""
    if name not in (flags := os.environ.get("XLA_FLAGS", "")):
        os.environ["XLA_FLAGS"] = f"{flags} --{name}={value}".strip()


def use_device(kind: str | None = None, count: int | None = None, cluster: Cluster | None = None) -> None:
    """Make this kind of device JAX's only accelerator. Call it before any array exists.

    A CPU becomes `count` devices, by default one for each core: XLA's own threads gain little on operations as
    small as ours.
    """
    if count is not None and not 1 <= count <= 1024:
        raise InputError("--devices must be from 1 to 1024.")
    count = count or min(cores(), _MOST_CPU_DEVICES)
    _default_flag("xla_gpu_enable_triton_gemm", "false")  # tuning those kernels takes minutes, and gains nothing here
    if count > 1 and jax.__version_info__[:2] == _FLAGS_TESTED:
        _default_flag(*_PRODUCTS_BY_EIGEN)
    if kind:
        jax.config.update("jax_platforms", {"cpu": "cpu", "gpu": "cuda,cpu", "tpu": "tpu,cpu"}[kind])
    with contextlib.suppress(RuntimeError):  # a program that has started JAX keeps its devices
        jax.config.update("jax_num_cpu_devices", count)
    if cluster:
        cluster.join()
    try:
        found = jax.default_backend()
    except RuntimeError:
        found = None
    if found is None or (kind and found != kind):
        remedy = "Install the `cuda` extra and a driver" if kind == "gpu" else "Install its JAX plugin"
        raise InputError(f"No {kind or 'usable device'} was found. {remedy}, or use --device cpu.")
    # TF32 keeps 10 bits of each factor, which is too coarse for joint angles that add up over thousands of steps.
    jax.config.update("jax_default_matmul_precision", "highest")


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def processor() -> str:
    """The CPU's model."""
    import cpuinfo

    return str(cpuinfo.get_cpu_info().get("brand_raw", "an unknown CPU"))


def describe_device() -> str:
    device = jax.local_devices()[0]
    return f"cpu ({cores()} cores)" if on_cpu() else f"{device.platform} ({device.device_kind})"
