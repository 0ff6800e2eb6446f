"""Which outputs are ours and up to date. A record in the user's cache holds the hashes of each and of its inputs."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from jaxanim.formats.files import staged
from jaxanim.formats.hashes import content_hash
from jaxanim.formats.paths import real
from jaxanim.formats.validation import Strict
from jaxanim.runtime.cache import cache_folder


class Note(Strict):
    stamp: str | None
    """Of all that the output was made from. None if that changed meanwhile."""
    frames: int
    tracking_error: float | None
    doubts: tuple[str, ...] = ()
    content: str | None
    replaced: str | None = None
    """The content of our own that it was to replace, which is still there if the render then failed."""


@dataclass(frozen=True)
class Record:
    output: Path

    @property
    def _path(self) -> Path:
        return cache_folder("rendered") / f"{hashlib.sha256(os.fsencode(real(self.output))).hexdigest()}.json"

    def read(self) -> Note | None:
        """None if it is missing or damaged."""
        try:
            return Note.model_validate_json(self._path.read_bytes())
        except (OSError, ValidationError):
            return None

    def current(self, stamp: str) -> Note | None:
        """If the output was made from this, and is still just as it was written."""
        note = self.read()
        return note if note and note.stamp == stamp and note.content == content_hash(self.output) else None

    def is_ours(self) -> bool:
        """Whether the output is there, just as some render left it."""
        note = self.read()
        return bool(note and self.output.exists() and content_hash(self.output) in (note.content, note.replaced))

    def write(
        self, draft: Path, stamp: str | None, frames: int, tracking_error: float | None, doubts: tuple[str, ...]
    ) -> None:
        """Before the draft takes the output's place, so that a kill never leaves an output that is not known."""
        replaced = content_hash(self.output) if self.is_ours() else None
        note = Note(
            stamp=stamp,
            frames=frames,
            tracking_error=tracking_error,
            doubts=doubts,
            content=content_hash(draft),
            replaced=replaced,
        )
        with staged(self._path) as file:
            file.write_text(note.model_dump_json())
