"""Refusing, before it starts, work whose result this machine could not hold."""

import psutil

from jaxanim.errors import InputError


def check_memory(size: int, what: str, remedy: str) -> None:
    """`size` is the least that `what` needs, in bytes."""
    if size > (total := psutil.virtual_memory().total):
        raise InputError(
            f"{what} need {size // 10**9:,} GB of memory, and this machine has {total // 10**9:,}. {remedy}."
        )
