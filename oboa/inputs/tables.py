"""CSV files as spreadsheets save them: any separator, decimal commas, titles and empty rows."""

from __future__ import annotations

import csv
import io
import re
import statistics
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from oboa.errors import OboaError, listing, suggest

# In order of preference: a file with decimal commas may also split evenly at its commas.
_SEPARATORS = "\t;|,"
_ROWS_TO_JUDGE_BY = 200
_MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_NUMBER = {
    decimal: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}'’ ]\d{{3}})+)(?:[{decimal}]\d*)?|[{decimal}]\d+)"
        r"(?:[eE][-+]?\d+)? ?%?"
    )
    for decimal, group in (".,", ",.")
}


def name_key(name: object) -> str:
    """A name in a form for comparing, in which letter case, spaces, `_` and `-` make no difference."""
    return re.sub(r"[\s_]+|(?<=\w)-(?=\w)", "_", " ".join(str(name).casefold().split()))


def find_column(columns: Iterable[str], *names: str) -> str | None:
    """The column that matches the earliest of these names, compared by `name_key`; None if none does."""
    present = list(columns)
    for name in names:
        matches = (
            [name] if name in present else [each for each in present if name_key(each) == name_key(name)]
        )
        if matches:
            return matches[0]
    return None


@dataclass(frozen=True, eq=False)
class CsvTable:
    """The cells below a header, as text. `lines` says where each row is in the file, for messages."""

    path: Path
    columns: tuple[str, ...]
    rows: list[list[str]]
    lines: list[int]
    separator: str

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, *names: str) -> str | None:
        """The column that goes by one of these names, in any letter case."""
        return find_column(self.columns, *names)

    def require(self, name: str) -> str:
        """The column of this name, in any letter case. A missing one is an error."""
        column = self.find(name)
        if column is None:
            raise OboaError(f"{self.path} has no column '{name}'. {suggest(name, self.columns)}")
        return column

    def texts(self, name: str) -> list[str]:
        position = self.columns.index(self.require(name))
        return [row[position] for row in self.rows]

    def numbers(self, name: str, *, complete: bool = False) -> np.ndarray:
        """A column as floats; 25% is 0.25. Empty cells are NaN, or refused if it must be `complete`."""
        cells = self.texts(name)
        for line, cell in zip(self.lines, cells, strict=True):
            if not _decimal_marks(cell) and (complete or cell.casefold() not in _MISSING):
                found = f"'{cell}', which is not a number" if cell else "no value"
                raise OboaError(
                    f"{self.path}, line {line}: the column '{name}' has {found}. Put a number there, or "
                    "delete the row."
                )
        decimal = self._decimal_mark(name, cells)
        return np.array([_to_number(cell, decimal) for cell in cells], float)

    def values(self, name: str) -> np.ndarray:
        """A column as floats if it holds only numbers, or else as text with None for empty cells."""
        cells = self.texts(name)
        if all(_decimal_marks(cell) or cell.casefold() in _MISSING for cell in cells):
            return self.numbers(name)
        return np.array([cell or None for cell in cells], object)

    def _decimal_mark(self, name: str, cells: list[str]) -> str:
        """The column's decimal mark, as its own numbers show it, or else as the rest of the file does."""
        marks = _proven_marks(cells)
        doubtful = [
            (line, cell)
            for line, cell in zip(self.lines, cells, strict=True)
            if ("," in cell or "." in cell) and len(_decimal_marks(cell)) == 2
        ]
        if len(marks) == 2:
            raise OboaError(
                f"{self.path}, line {self.lines[cells.index(marks[','])]}: the column '{name}' has both "
                f"'{marks[',']}' and '{marks['.']}'. Use one decimal mark throughout."
            )
        if marks or not doubtful:
            return next(iter(marks), ".")
        line, cell = doubtful[0]
        written = "," if "," in cell else "."
        if len(self._marks_of_file) == 1:
            return next(iter(self._marks_of_file))
        if (self.separator, written) in ((",", "."), (";", ",")):
            return written
        raise OboaError(
            f"{self.path}, line {line}: '{cell}' in the column '{name}' could have a decimal mark or a "
            f"thousands separator. Write it as {cell}0 or as {cell.replace(written, '')}."
        )

    @cached_property
    def _marks_of_file(self) -> dict[str, str]:
        return _proven_marks(cell for row in self.rows for cell in row)


def read_table(path: str | Path) -> CsvTable:
    """Read a CSV file in UTF-8, whatever its separator, passing over titles and empty rows."""
    path = Path(path)
    try:
        text = path.read_text(encoding="utf-8-sig")
        separator = max(_SEPARATORS, key=lambda separator: _evenness(text, separator))
        _refuse_open_quote(path, text, separator)
        rows = list(_rows(text, separator))
    except OSError as error:
        raise OboaError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise OboaError(f"{path} is not a table in UTF-8 ({error}). Save it as 'CSV UTF-8'.") from error
    except csv.Error as error:
        raise OboaError(
            f"Cannot read {path} as a table ({error}). Look for a quote that is never closed. For long "
            "outlines in WKT, save the features as a GeoPackage."
        ) from error
    if not rows:
        raise OboaError(f"{path} is empty. It needs a row of column names, and rows of values below it.")

    trimmed = [(line, _trimmed(cells)) for line, cells in rows]
    start = _header_index([cells for _, cells in trimmed])
    header_line, header = trimmed[start]
    body = [(line, cells) for line, cells in trimmed[start + 1 :] if cells != header]
    for line, cells in body:
        if len(cells) > len(header):
            raise OboaError(
                f"{path}, line {line}: '{cells[-1]}' is in column {len(cells)}, but line {header_line} names "
                f"only {len(header)}. Name every column, and quote values that hold '{separator}'."
            )
    repeated = [name for name, count in Counter(map(name_key, header)).items() if name and count > 1]
    if repeated:
        raise OboaError(
            f"{path}, line {header_line}: more than one column is named {listing(repeated)}. The first row "
            "of the table must give each column its own name."
        )
    # Spreadsheets save the empty columns beside a table too.
    kept = [
        position
        for position, name in enumerate(header)
        if name or any(cell for _, cells in body for cell in cells[position : position + 1])
    ]
    return CsvTable(
        path,
        tuple(header[position] or f"column_{position + 1}" for position in kept),
        [[cells[position] if position < len(cells) else "" for position in kept] for _, cells in body],
        [line for line, _ in body],
        separator,
    )


def _reader(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _refuse_open_quote(path: Path, text: str, separator: str) -> None:
    """A quote that is never closed would make one cell of all the rows after it."""
    # The added empty line is a row of its own, unless a quote is still open.
    padded = text + "\n\n"
    (last,) = deque(_reader(padded, separator), maxlen=1)
    if last and "\n" in last[-1].strip():
        line = padded.count("\n") - last[-1].count("\n") + 1
        raise OboaError(f"{path}, line {line}: a quote starts here and is never closed. Close or remove it.")


def _rows(text: str, separator: str) -> Iterable[tuple[int, list[str]]]:
    """Each row that holds anything, with its line number."""
    reader = _reader(text, separator)
    for row in reader:
        cells = [" ".join(cell.split()).replace("−", "-") for cell in row]
        if any(cells):
            yield reader.line_num, cells


def _evenness(text: str, separator: str) -> int:
    """How many of the first rows a separator cuts into the same number of cells."""
    widths = Counter(len(cells) for _, cells in islice(_rows(text, separator), _ROWS_TO_JUDGE_BY))
    return max((count for width, count in widths.items() if width > 1), default=-(separator != ","))


def _header_index(rows: list[list[str]]) -> int:
    """The position of the header, which is the first row of the usual width.

    If that row starts with a number, it holds data, and the header is the shorter row above it.
    """
    usual = statistics.median_high([len(cells) for cells in rows if len(cells) > 1] or [1])
    first = next(index for index, cells in enumerate(rows) if len(cells) >= usual)
    return first - 1 if first and _decimal_marks(rows[first][0]) else first


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max(position for position, cell in enumerate(cells) if cell) + 1]


def _decimal_marks(cell: str) -> str:
    """The decimal marks under which a cell is a number: none, one, or both as for 12 and 1,234."""
    return "".join(decimal for decimal, pattern in _NUMBER.items() if pattern.fullmatch(cell))


def _proven_marks(cells: Iterable[str]) -> dict[str, str]:
    """The decimal marks that are certain, each with a cell that is a number only under that mark."""
    return {marks: cell for cell in cells if len(marks := _decimal_marks(cell)) == 1}


def _to_number(cell: str, decimal: str) -> float:
    if cell.casefold() in _MISSING:
        return np.nan
    number = float(re.sub(rf"[^-+\deE{decimal}]", "", cell).replace(",", "."))
    return number / 100 if cell.endswith("%") else number
