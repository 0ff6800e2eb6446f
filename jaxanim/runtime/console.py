"""Messages and progress, on standard error. What users wrote is shown as text, never as markup."""

from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

_errors = Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(message: str) -> None:
    _errors.print(message, soft_wrap=True)


def track[Item](items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    columns = (TextColumn(label, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    if not _errors.is_terminal:
        yield from items
        return
    with Progress(*columns, console=_errors, transient=True) as progress:
        yield from progress.track(items, total)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A result, on standard output."""
    shown = Table(*header, box=None, pad_edge=False)
    for row in rows:
        shown.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 200
    console.print(shown)
