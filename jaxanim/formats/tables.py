"""Paths and poses as CSV, in the forms that spreadsheets save."""

import csv
import io
import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jaxanim.errors import InputError
from jaxanim.formats.files import read_text


def _column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", re.sub(r"[(\[](s|sec|seconds|px|pixels)[)\]]", "", cell.lower()).strip())


def _rows(path: Path) -> tuple[list[str], list[tuple[int, list[str]]], str]:
    """The header, the numbered rows below it that are not empty, and the separator. Titles above it are skipped."""
    text = read_text(path)
    for separator in ",;\t":
        try:
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            rows = [(reader.line_num, row) for row in reader if any(cell.strip() for cell in row)]
        except csv.Error as error:
            raise InputError(f"{path} is not a CSV file: {error}.") from error
        for index, (_, row) in enumerate(rows):
            header = [_column_name(cell) for cell in row]
            if "time" in header and any(name.endswith("_x") for name in header):
                return header, rows[index + 1 :], separator
    raise InputError(f"{path} has no header. Its first row should be like time,left_wrist_x,left_wrist_y.")


def read_paths(path: Path, joints: Sequence[str]) -> dict[str, Float[np.ndarray, "_ 3"]]:
    """Rows of time, x and y for each of `joints` that has any. Empty cells are gaps; other columns are ignored."""
    header, rows, separator = _rows(path)
    commas = separator != "," and any(re.fullmatch(r"\s*-?\d*,\d+\s*", cell) for _, row in rows for cell in row)

    def column(name: str) -> np.ndarray:
        if header.count(name) != 1:
            raise InputError(f"{path} needs exactly one column called {name}.")
        return np.array([number(line, (row + [""] * len(header))[header.index(name)]) for line, row in rows])

    def number(line: int, cell: str) -> float:
        if commas and re.fullmatch(r"\s*-?[1-9]\d{0,2}\.\d{3}\s*", cell):
            raise InputError(
                f"{path}, line {line}: {cell!r} may have a thousands separator. Use one decimal mark, and no other."
            )
        try:
            value = float(cell if separator == "," else cell.replace(",", ".")) if cell.strip() else math.nan
        except ValueError:
            value = math.inf
        if math.isinf(value):
            raise InputError(f"{path}, line {line}: {cell!r} is not a number. Use plain seconds and pixels.")
        return value

    for line, row in rows:
        if any(cell.strip() for cell in row[len(header) :]):
            raise InputError(f"{path}, line {line} has more cells than the header. Use points for decimals.")
    times, paths = column("time"), {}
    for joint in joints:
        if f"{joint}_x" in header or f"{joint}_y" in header:
            table = np.column_stack([times, column(f"{joint}_x"), column(f"{joint}_y")])
            given = ~np.isnan(table[:, 1:]).all(axis=1)
            if (partial := given & np.isnan(table).any(axis=1)).any():
                raise InputError(f"{path}, line {rows[partial.argmax()][0]}: {joint} needs a time, an x and a y.")
            if given.any():
                paths[joint] = table[given]
    if not paths:
        raise InputError(f"{path} gives no path. Add rows under {joints[0]}_x and {joints[0]}_y.")
    return paths


def write_table(
    path: Path, columns: Sequence[str], times: Float[np.ndarray, "row"], values: Float[np.ndarray, "row column"]
) -> None:
    form = "%.4f" + ",%.2f" * len(columns) + "\n"
    with path.open("w") as file:
        file.write(",".join(["time", *columns]) + "\n")
        file.writelines(form % (time, *row.tolist()) for time, row in zip(times, values, strict=True))
