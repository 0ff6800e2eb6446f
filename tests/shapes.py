"""The checker that enforces annotations, shapes included, on the package while tests run."""

from typing import Self

from beartype import BeartypeConf, beartype

_check = beartype(conf=BeartypeConf(is_pep484_tower=True))


def check(function):
    # JAX builds pytrees with placeholders for leaves, and beartype cannot resolve `Self` in a lone method.
    if isinstance(function, type) or function.__name__ == "__init__" or function.__annotations__.get("return") is Self:
        return function
    return _check(function)
