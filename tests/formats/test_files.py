import os
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from jaxanim.errors import InputError
from jaxanim.formats import downloads
from jaxanim.formats.checkpoint import LABEL, open_checkpoint, save_checkpoint
from jaxanim.formats.files import staged


def test_checkpoints_round_trip_and_refuse_what_is_not_theirs(tmp_path):
    save_checkpoint(tmp_path / "a", {"kind": "policy"}, {"w": {"x": np.arange(3.0)}})
    assert open_checkpoint("policy", tmp_path / "a").arrays()["w"]["x"].tolist() == [0, 1, 2]
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    with pytest.raises(InputError, match="holds a policy"):
        open_checkpoint("dynamics", tmp_path / "a")
    label = tmp_path / "a" / LABEL
    label.write_text(label.read_text().replace('"fingerprint": "', '"fingerprint": "0'))
    with pytest.raises(InputError, match="not its own"):
        open_checkpoint("policy", tmp_path / "a").arrays()
    label.write_text(label.read_text().replace('"version": 1', '"version": 99'))
    with pytest.raises(InputError, match="Upgrade"):
        open_checkpoint("policy", tmp_path / "a")


def test_model_files_download_once_and_are_verified(tmp_path, monkeypatch):
    index = tmp_path / "index"
    index.mkdir()
    with zipfile.ZipFile(index / "toy-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("toy/net.bin", b"abc")
        wheel.writestr("toy-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: toy\nVersion: 1.0\n")
        wheel.writestr("toy-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    for name, value in {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": index, "JAXANIM_CACHE": tmp_path / "cache"}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.delenv("JAXANIM_MODELS", raising=False)
    toy = downloads.Wheel(
        "toy==1.0", {"toy/net.bin": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}
    )
    assert toy.read("net.bin") == b"abc"
    next(index.iterdir()).unlink()
    assert toy.read("net.bin") == b"abc"

    (index / "net.bin").write_bytes(b"abd")
    monkeypatch.setenv("JAXANIM_MODELS", str(index))
    with pytest.raises(InputError, match="missing or altered"):
        toy.read("net.bin")


def test_the_draft_of_a_killed_process_is_cleared_and_a_live_one_is_not(tmp_path):
    code = "import os, pathlib, sys; from jaxanim.formats.files import staged\n"
    code += "with staged(pathlib.Path(sys.argv[1])): os._exit(1)"
    subprocess.run([sys.executable, "-c", code, tmp_path / "a"])
    assert len(list(tmp_path.iterdir())) == 1
    with staged(tmp_path / "a") as first:
        with staged(tmp_path / "a") as second:
            second.write_text("second")
        first.write_text("first")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]


def test_a_download_does_not_wait_for_a_login(tmp_path, monkeypatch):
    class Locked(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(401)

    toy = downloads.Wheel("toy==1.0", {"toy/net.bin": "0"})
    with HTTPServer(("127.0.0.1", 0), Locked) as index:
        threading.Thread(target=index.serve_forever, daemon=True).start()
        for name in [name for name in os.environ if name.startswith(("PIP_", "JAXANIM_"))]:
            monkeypatch.delenv(name)
        settings = {"PIP_INDEX_URL": f"http://127.0.0.1:{index.server_port}", "PIP_CONFIG_FILE": os.devnull}
        for name, value in (settings | {"JAXANIM_CACHE": str(tmp_path), "no_proxy": "127.0.0.1"}).items():
            monkeypatch.setenv(name, value)
        with pytest.raises(InputError, match=r"No matching distribution.*login"):  # a prompt would end in EOFError
            toy.read("net.bin")
        index.shutdown()
