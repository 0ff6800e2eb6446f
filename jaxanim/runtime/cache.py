"""The user's cache folder, and JAX's compiled programs in it."""

import os
import stat
import tempfile
from functools import cache
from pathlib import Path

import platformdirs

from jaxanim.errors import InputError
from jaxanim.runtime import console


@cache
def _stand_in(folder: Path) -> tempfile.TemporaryDirectory:
    console.say(f"Not using {folder}, which someone else owns or may write to. Delete it, or set JAXANIM_CACHE.")
    return tempfile.TemporaryDirectory()


def cache_folder(name: str) -> Path:
    """Private to this user, since programs are loaded from it. One that is not gives way to a temporary folder."""
    folder = Path(os.environ.get("JAXANIM_CACHE") or platformdirs.user_cache_dir("jaxanim"), name)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the cache folder {folder}: {error.strerror}. Set JAXANIM_CACHE to a writable one."
        ) from error
    status = folder.stat()
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)):
        return Path(_stand_in(folder).name)
    return folder


@cache
def _say_once(message: str) -> None:
    console.say(message)


@cache
def keep_compiled_programs() -> None:
    """Turn on JAX's persistent cache, unless the user has set one up."""
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    from jaxanim.runtime import patches

    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder("compiled")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
        compilation_cache.reset_cache()
        patches.drop_damaged_programs(_say_once)
