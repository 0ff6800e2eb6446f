"""Each test fails once a library no longer needs its patch in `runtime/patches.py`. Then delete both."""

import inspect
import socket
import subprocess
import sys
from contextlib import nullcontext

import huggingface_hub
import jax
import numpy as np
import pytest

from jaxanim.runtime import patches


def holds_unpatched(code):
    return subprocess.run([sys.executable, "-c", f"import inspect, sys\n{code}"], capture_output=True).returncode == 0


def test_brax_still_calls_what_jax_has_removed():
    assert holds_unpatched(
        "import jax; from brax.training.agents.ppo import train\n"
        "assert 'jax.device_put_replicated' in inspect.getsource(train) and not hasattr(jax, 'device_put_replicated')"
    )


def test_jax_still_gives_gloo_no_address():
    from jax._src import xla_bridge

    call = inspect.getsource(xla_bridge).split("make_gloo_tcp_collectives(")[1].partition(")")[0]
    assert "hostname" not in call
    assert "interface" not in call


def test_orbax_still_asks_every_host_before_saving():
    assert holds_unpatched(
        "from orbax.checkpoint import v1\n"
        "check = inspect.getsource(sys.modules[v1.save.__module__].execution._check_directory_consistency)\n"
        "assert 'broadcast_one_to_all' in check and 'active_processes' not in check"
    )


def test_jax_still_never_replaces_a_stored_program():
    from jax._src.lru_cache import LRUCache

    assert "if cache_path.exists():\n        return" in inspect.getsource(LRUCache.put)


@pytest.mark.parametrize("patched", [False, True])
def test_xla_still_fuses_a_whole_chain_of_quaternion_products(patched):
    from mujoco.mjx._src import math

    def chain(quaternions):
        product = quaternions[0]
        for quaternion in quaternions[1:]:
            product = math.quat_mul(product, quaternion)
        return product

    with patches.unfused_quaternions() if patched else nullcontext():
        program = jax.jit(jax.vmap(chain)).lower(np.ones((8, 6, 4), np.float32)).compile().as_text()
    most = max(loop.count(" multiply(") for loop in program.split("\n\n"))
    assert most <= 16 if patched else most >= 5 * 16


def test_the_hubs_client_still_overflows_on_an_endless_timeout():
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(OverflowError):
        huggingface_hub.get_session().get(f"http://localhost:{server.getsockname()[1]}", timeout=1.5e9)
