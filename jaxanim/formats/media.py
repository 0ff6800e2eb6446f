"""Opening a video or sound file with PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from jaxanim.errors import InputError
from jaxanim.formats.files import reason

if TYPE_CHECKING:
    from av.container import InputContainer


@contextmanager
def opened(path: Path, kind: str = "a video") -> Iterator["InputContainer"]:
    """That file alone: a playlist in it leads nowhere."""
    import av

    try:
        with path.open("rb") as file, av.open(file, "r", options={"protocol_whitelist": "none"}) as container:
            yield container
    except (OSError, av.FFmpegError, IndexError) as error:
        raise InputError(f"Cannot read {path} as {kind}: {reason(error)}. Check the path and the file.") from error
