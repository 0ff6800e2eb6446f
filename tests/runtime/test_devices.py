import json
import socket
import subprocess
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import jaxanim
from jaxanim.runtime.sharding import Sharding
from jaxanim.scene.scene import Scene

from support.training import FLAGS, assert_alike, weights


def on_two_hosts(*arguments):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        cluster = ["--coordinator", f"127.0.0.1:{free.getsockname()[1]}", "--hosts", "2", "--devices", "1"]
    hosts = [subprocess.Popen([sys.executable, "-m", "jaxanim", *arguments, *cluster, "--rank", rank]) for rank in "01"]
    try:
        assert [host.wait(200) for host in hosts] == [0, 0]
    finally:
        for host in hosts:
            host.kill()


@pytest.mark.slow
def test_two_hosts_share_a_script_and_render_what_one_does(cli, tmp_path, person, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", jax.config.values["jax_compilation_cache_dir"])
    monkeypatch.setenv("JAXANIM_CACHE", str(tmp_path / "cache"))
    for name in "abc":
        person.save(tmp_path / "rigs" / name)
    scene = {"photo": "rigs/*", "size": 256, "seconds": 0.5, "generator": "none", "output": "out/{photo}"}
    (tmp_path / "scenes.yaml").write_text(json.dumps({"scenes": [scene]}))
    on_two_hosts("render", "scenes.yaml", "--report", "report.json")
    counts = [json.loads((tmp_path / f"report.{rank}.json").read_text())["counts"] for rank in "01"]
    assert counts == [{"rendered": 2}, {"rendered": 1}]
    alone = jaxanim.animate(person, seconds=0.5, size=256, models=jaxanim.Models.load(generator="none")).frames
    for name in "abc":
        frames = np.array([Image.open(path) for path in sorted((tmp_path / "out" / name).glob("*.png"))], int)
        assert np.abs(frames - alone).mean() < 0.01


@pytest.mark.slow
def test_two_devices_and_two_hosts_train_as_one_device_does(cli, tmp_path, alone):
    on_two_hosts("train", "policy", *FLAGS, "-o", "hosts")
    assert "as 2 devices" in cli("train", "policy", *FLAGS, "-o", "devices")[2]
    for name in ("devices", "hosts"):
        assert_alike(alone[0], weights(tmp_path / name), alone[1])


@pytest.mark.parametrize("count", [6, 5], ids=["even", "uneven"])
def test_a_gradient_over_two_devices_is_that_of_the_whole_batch(rng, count):
    weights, batch = rng.random(3, np.float32), rng.random((count, 3), np.float32)

    def work(weights, batch):
        return jax.grad(lambda w: jnp.mean((batch @ w) ** 2))(weights), 2 * batch

    found = jax.jit(partial(Sharding.of(2).map, work))(weights, batch)
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-5), found, work(weights, batch))


@pytest.mark.slow
def test_two_devices_draw_what_one_does(person, models):
    one, two = (
        jaxanim.Video(person, Scene(seconds=0.7, size=256), models, Sharding.of(count)).frames for count in (1, 2)
    )
    assert np.abs(one.astype(int) - two).max() <= 2
    assert (one[-1] != one[0]).any()
