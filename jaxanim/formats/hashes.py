"""Telling whether files have changed."""

import hashlib
import json
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path


def status_of(path: Path) -> tuple[int, ...] | None:
    """Changes whenever a file is written, even if back to what it held."""
    status = path.stat() if path.is_file() else None
    return status and (status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)


@lru_cache(maxsize=256)
def _file_hash(path: Path, _status: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_hash(path: Path) -> str | None:
    """Of a file, or of the files in a folder."""
    if path.is_dir():
        return hash_of((child.name, content_hash(child)) for child in sorted(path.iterdir()))
    status = status_of(path)
    return _file_hash(path.absolute(), status) if status else None


def hash_of(values: Iterable[object]) -> str:
    return hashlib.sha256(json.dumps(list(values)).encode()).hexdigest()
