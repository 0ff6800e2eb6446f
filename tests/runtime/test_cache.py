import os
import subprocess
import sys

import pytest

from jaxanim.runtime.cache import cache_folder


@pytest.mark.parametrize("flaw", [None, 0o770, 0o707, "owner"])
def test_a_cache_folder_is_used_only_if_it_is_the_users_alone(tmp_path, monkeypatch, capsys, flaw):
    monkeypatch.setenv("JAXANIM_CACHE", str(tmp_path))
    (tmp_path / "compiled").mkdir()
    (tmp_path / "compiled").chmod(flaw if isinstance(flaw, int) else 0o755)
    if flaw == "owner":
        monkeypatch.setattr(os, "getuid", lambda: tmp_path.stat().st_uid + 1)
    folder = cache_folder("compiled")
    assert (folder == tmp_path / "compiled") == (flaw is None) == ("Not using" not in capsys.readouterr().err)
    assert not folder.stat().st_mode & 0o022


def test_a_damaged_program_is_reported_once_and_replaced(tmp_path):
    code = """
import os, pathlib, jax
from jaxanim.runtime.cache import cache_folder, keep_compiled_programs
keep_compiled_programs()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
for attempt in range(3):
    jax.clear_caches()
    assert jax.jit(lambda x: x + 1)(1) == 2
    (program,) = cache_folder("compiled").glob("*lambda*")
    assert program.stat().st_size > 50
    if not attempt:
        os.truncate(program, 50)
"""
    environment = os.environ | {"JAXANIM_CACHE": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (done.stderr.count("was damaged"), done.stderr.count("Warning")) == (1, 0)
