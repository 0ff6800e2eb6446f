"""Which outputs are up to date. A record in the user's cache holds the hashes of each job's inputs and outputs."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from jaxanim.formats.files import staged
from jaxanim.runtime.cache import cache_folder


@lru_cache(maxsize=256)
def _file_hash(path: Path, *_changes: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_hash(path: Path) -> str | None:
    """Of a file, or of the files in a folder."""
    if path.is_dir():
        return hash_of((child.name, content_hash(child)) for child in sorted(path.iterdir()))
    status = path.stat() if path.is_file() else None
    return status and _file_hash(path.resolve(), status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)


def hash_of(values: Iterable[object]) -> str:
    return hashlib.sha256(json.dumps(list(values)).encode()).hexdigest()


@dataclass(frozen=True)
class Record:
    output: Path

    @property
    def _path(self) -> Path:
        return cache_folder("rendered") / f"{hashlib.sha256(os.fsencode(self.output.resolve())).hexdigest()}.json"

    def read(self) -> dict[str, Any]:
        """What was noted about the output, if it is still just as it was written."""
        noted = json.loads(self._path.read_text()) if self._path.exists() else {}
        return noted if noted and noted["content"] == content_hash(self.output) else {}

    def write(self, draft: Path, **facts: object) -> None:
        """Before the draft takes the output's place, so that a kill never leaves an output that is not known."""
        with staged(self._path) as file:
            file.write_text(json.dumps(facts | {"content": content_hash(draft)}))
