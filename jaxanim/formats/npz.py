"""NumPy archives, with pickled members read as plain containers and arrays. Nothing in a file can run code."""

import pickletools
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxanim.errors import InputError
from jaxanim.formats.files import reason

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LITERALS = ("BININT", "LONG1", "BINFLOAT", "BINUNICODE", "SHORT_BINUNICODE", "BINBYTES", "SHORT_BINBYTES")
_NUMPY = ("_reconstruct", "ndarray", "dtype", "scalar")


@dataclass(eq=False)
class _Call:
    """What a pickle would have had called. It is only ever interpreted, by `_value`."""

    name: str
    arguments: tuple = ()
    state: tuple = ()


def _named(module: str, name: str) -> str:
    if not ((module.partition(".")[0] == "numpy" and name in _NUMPY) or (module, name) == ("_codecs", "encode")):
        raise ValueError(f"it holds a pickled {module}.{name}, and only plain containers and arrays are read")
    return name


def _parse(file: Any) -> Any:
    """Follows a pickle's instructions for building data, and refuses all others."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[int, Any] = {}

    def pop(count: int) -> list[Any]:
        first = len(stack) - count
        taken, stack[first:] = stack[first:], []
        return taken

    argument: Any
    for opcode, argument, _ in pickletools.genops(file):
        name = opcode.name
        items = pop(len(stack) - marks.pop()) if name in ("TUPLE", "APPENDS", "SETITEMS") else []
        if name.startswith(_LITERALS) or name in _CONSTANTS:
            stack.append(_CONSTANTS.get(name, argument))
        elif name in ("EMPTY_LIST", "EMPTY_DICT"):
            stack.append([] if name == "EMPTY_LIST" else {})
        elif name.startswith("TUPLE"):
            stack.append(tuple(items + pop(int(name[5:] or 0))))
        elif name.startswith("APPEND"):
            items += pop(name == "APPEND")
            stack[-1].extend(items)
        elif name.startswith("SETITEM"):
            items += pop(2 * (name == "SETITEM"))
            stack[-1].update(zip(items[::2], items[1::2], strict=True))
        elif name.endswith("GLOBAL"):
            stack.append(_named(*(argument.split(" ") if argument else pop(2))))
        elif name == "REDUCE":
            stack.append(_Call(*pop(2)))
        elif name == "BUILD":
            state = stack.pop()
            stack[-1].state = state
        elif name == "MARK":
            marks.append(len(stack))
        elif name.endswith(("BINPUT", "MEMOIZE")):
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif name.endswith("BINGET"):
            stack.append(memo[argument])
        elif name not in ("PROTO", "FRAME", "STOP"):
            raise ValueError(f"it holds pickled objects that are not plain containers and arrays ({name})")
    return stack.pop()


def _value(parsed: Any, done: dict[int, Any]) -> Any:
    """`done` keeps what is shared shared, so that a small file cannot unfold into a vast one."""
    if id(parsed) in done:
        return done[id(parsed)]
    if isinstance(parsed, dict):
        value: Any = {key: _value(item, done) for key, item in parsed.items()}
    elif isinstance(parsed, list | tuple):
        value = [_value(item, done) for item in parsed]
    elif not isinstance(parsed, _Call):
        return parsed
    elif parsed.name == "encode":
        value = parsed.arguments[0].encode("latin-1")
    elif parsed.name == "dtype":
        value = np.dtype(str(parsed.arguments[0])).newbyteorder(parsed.state[1])
    elif parsed.name == "scalar":
        kind, data = _value(parsed.arguments, done)
        value = np.frombuffer(data, kind)[0]
    else:
        _, shape, kind, fortran, data = _value(parsed.state, done)
        if kind.hasobject:
            value = data if shape else data[0]
        else:
            value = np.frombuffer(data, kind).reshape(shape, order="F" if fortran else "C")
    return done.setdefault(id(parsed), value)


def _members(archive: zipfile.ZipFile) -> Iterator[tuple[str, Any]]:
    for member in archive.namelist():
        with archive.open(member) as file:
            old = np.lib.format.read_magic(file) == (1, 0)
            *_, kind = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)
            if not kind.hasobject:
                file.seek(0)
            yield member.removesuffix(".npy"), _value(_parse(file), {}) if kind.hasobject else np.load(file)


def read_npz(path: Path) -> dict[str, Any]:
    """An array of objects comes back as a list, or as its one object if it has no axes."""
    try:
        with zipfile.ZipFile(path) as archive:
            return dict(_members(archive))
    except Exception as error:  # zipfile, NumPy and a malformed pickle raise many types
        raise InputError(f"Cannot read {path}: {reason(error)}. Save it again as plain arrays.") from error
