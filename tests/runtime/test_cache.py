import os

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
