"""Choosing the device, and keeping compiled programs between runs."""

import os

import jax
from jax.experimental.compilation_cache import compilation_cache

from jaxanim.errors import InputError
from jaxanim.formats.downloads import cache_folder


def use_device(kind: str | None = None) -> None:
    """Make this kind of device JAX's only accelerator. Call it before any array exists."""
    if kind:
        jax.config.update("jax_platforms", {"cpu": "cpu", "gpu": "cuda,cpu", "tpu": "tpu,cpu"}[kind])
    try:
        found = jax.default_backend()
    except RuntimeError:
        found = None
    if found is None or (kind and found != kind):
        remedy = "Install the `cuda` extra and a driver" if kind == "gpu" else "Install its JAX plugin"
        raise InputError(f"No {kind or 'usable device'} was found. {remedy}, or use --device cpu.")
    # TF32 keeps 10 bits of each factor, which is too coarse for joint angles that add up over thousands of steps.
    jax.config.update("jax_default_matmul_precision", "highest")


def one_device_per_core() -> None:
    """Let work be sharded over a CPU's cores: XLA's own threads gain little on operations as small as ours."""
    jax.config.update("jax_num_cpu_devices", os.cpu_count() or 1)


def describe_device() -> str:
    device = jax.devices()[0]
    return f"cpu ({os.cpu_count()} cores)" if device.platform == "cpu" else f"{device.platform} ({device.device_kind})"


def keep_compiled_programs() -> None:
    """Turn on JAX's persistent cache, unless the user has set one up."""
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder("compiled")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
        compilation_cache.reset_cache()
