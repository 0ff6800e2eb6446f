"""The user's cache folder, and JAX's compiled programs in it."""

import os
import stat
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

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
def _drop_damaged_programs() -> None:
    """JAX writes a program in place and never replaces it, so one cut short would be warned of in every later run."""
    from jax._src import compilation_cache, config

    read, write = compilation_cache.get_executable_and_time, compilation_cache.put_executable_and_time

    def drop(key: str, message: str) -> None:
        folder = config.compilation_cache_dir.value
        with suppress(OSError):
            Path(str(folder), f"{key}-cache").unlink()
        _say_once(f"In {folder}, {message}.")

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


def keep_compiled_programs() -> None:
    """Turn on JAX's persistent cache, unless the user has set one up."""
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder("compiled")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
        compilation_cache.reset_cache()
        _drop_damaged_programs()
