"""Reading text, and writing outputs so that a failure leaves what was there before."""

import errno
import json
import lzma
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from filelock import FileLock, Timeout

from jaxanim.errors import InputError

DRAFT = ".jaxanim-"
"""Begins the name of a folder that holds an unfinished output."""
METRICS = "metrics.jsonl"
"""Marks a folder as a training run's."""
PACKAGE = Path(__file__).parents[1]
SHIPPED = (PACKAGE if (PACKAGE / "checkpoints").exists() else PACKAGE.parent) / "checkpoints"
"""Inside the package when installed from a wheel, beside it in a checkout."""
FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """A UTF-8 file, which may be xz-compressed."""
    try:
        with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise InputError(f"Cannot read {path}: {reason(error)}. Check the path and the file.") from error


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def read_label(path: Path, format: str, version: int, remedy: str) -> dict[str, Any]:
    """The JSON file that names a stored folder's format and version. `remedy` is the command that makes one."""
    try:
        label = json.loads(path.read_bytes())
        known = label["format"] == format and int(label["version"]) <= version
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path.parent} is not a {format} folder. Name one made by {remedy}.") from error
    if not known:
        raise InputError(f"{path.parent} is in a format newer than this jaxanim reads. Upgrade jaxanim.")
    return label


def reason(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error).rstrip(".")


def check_writable(path: Path, folder: bool = False) -> None:
    """Refuse, before any long work, an output that `staged` could not put in place."""
    if folder and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists. Name a new or empty folder.")
    if not folder and path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError(f"{path} is not a regular file. Name another output.")
    try:
        nearest = next(parent for parent in path.resolve().parents if parent.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        remedy = "Free some space" if error.errno in FULL_DISK else "Name another output"
        raise InputError(f"Cannot write {path}: {reason(error)}. {remedy}.") from error


def check_run_folder(folder: Path, resume: bool) -> None:
    """A training run never overwrites another."""
    if not (folder / METRICS).exists():
        check_writable(folder, folder=True)
    elif not resume:
        raise InputError(f"{folder} already holds a run. Add --resume to continue it, or name a new folder.")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """A disk that fills up in this block is reported as that, under this name."""
    try:
        yield
    except OSError as error:
        if error.errno not in FULL_DISK or DRAFT in str(path):  # a draft is reported under its output's name
            raise
        raise OSError(f"Cannot write {path}: {os.strerror(error.errno)}. Free some space, and try again.") from error


def clear_drafts(drafts: Iterable[Path]) -> None:
    """One that can be locked was left by a process that was killed."""
    for draft in drafts:
        with suppress(OSError, Timeout), FileLock(draft / "lock", timeout=0):
            shutil.rmtree(draft)


@contextmanager
def staged(path: Path, folder: bool = False, replace: bool = False) -> Iterator[Path]:
    """A draft beside `path`, which takes its place only if the block succeeds. A full folder's only with `replace`."""
    if not replace:
        check_writable(path, folder)
    with writing(path), ExitStack() as held:
        name, path = path.name, path.resolve()  # the name given sets the format, even if it is a link's
        path.parent.mkdir(parents=True, exist_ok=True)
        clear_drafts(begun.parent for begun in path.parent.glob(f"{DRAFT}*/new"))
        scratch = held.enter_context(tempfile.TemporaryDirectory(prefix=DRAFT, dir=path.parent))
        held.enter_context(FileLock(Path(scratch, "lock")))
        draft = Path(scratch, "new", name or path.name)
        (draft if folder else draft.parent).mkdir(parents=True)
        yield draft
        if path.is_dir():
            path.rename(Path(scratch, "old")) if replace else path.rmdir()
        elif path.exists():
            shutil.copymode(path, draft)  # a private file stays private
        os.replace(draft, path)


def _visible(folder: Path) -> list[Path]:
    """The files below it but hidden ones, such as the `._clip.mp4` that macOS leaves beside a clip."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(file for file in files if not any(part[0] == "." for part in file.relative_to(folder).parts))


def files_in(paths: Sequence[Path], suffixes: tuple[str, ...]) -> list[tuple[Path, Path]]:
    """Each with its group: the subfolder that holds it, which is taken to show one person, or else itself."""
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"{missing[0]} does not exist. Check the path.")
    found = [(path, file) for path in paths for file in ([path] if path.is_file() else _visible(path))]
    return [
        (file if path in (file, file.parent) else file.parent, file)
        for path, file in found
        if file.suffix.lower() in suffixes
    ]
