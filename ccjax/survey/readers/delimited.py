"""Tables as people save them: any common separator, a title above, empty rows, decimal commas."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ccjax.base.errors import InputError

MAX_BYTES = 2**32  # the text is held in memory several times over
HEADER_WITHIN = 200  # lines; no title or preamble is longer
SEPARATORS = ",;\t| "  # the space comes last, as it is the least sure
# What people and programs write for a missing value.
BLANKS = ["", "-", "--", "?", "nan", "na", "n/a", "#n/a", "null", "none", "missing", "-inf"]
# A spreadsheet's #N/A or #DIV/0!, or a label such as #3, starts a row and not a comment.
NO_ROW = re.compile(r"$|#(?!\d|N/A|[A-Z/0]+[!?])")
# How a last row of totals begins.
SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average)\b", re.IGNORECASE)
NUMBER_THEN_UNIT = r"^'?(.*?\d\.?)\s*(?:dbm|db|deg|°)?$"  # a cell such as -61.5 dBm


def plain(name: str) -> str:
    """A column name in lower case, with one underscore for each run of other characters."""
    return re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")


def read_text(path: Path) -> str:
    """The text of a file of a sane size."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 30} GiB")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as CSV (UTF-8)") from error


class Sheet(NamedTuple):
    """A table's cells, by column number, and where each row stands in its file."""

    path: Path
    names: list[str]
    cells: pd.DataFrame
    line: np.ndarray

    def find(self, pattern: str) -> int | None:
        """The one column whose plain name matches, if any."""
        found = [i for i, name in enumerate(self.names) if re.fullmatch(pattern, plain(name))]
        if len(found) > 1:
            both = " and ".join(repr(self.names[i]) for i in found[:2])
            raise InputError(f"{self.path}: the columns {both} mean the same; keep one")
        return found[0] if found else None

    def fault(self, row: int, column: int, cause: str) -> InputError:
        """An error about one cell."""
        return InputError(
            f"{self.path}, line {self.line[row]}, column {self.names[column]!r}: {cause}"
        )

    def text(self, column: int) -> pd.Series:
        """A column that may have no gaps, as trimmed text."""
        text = self.cells[column].fillna("").astype(str).str.strip()
        if (text == "").any():
            raise self.fault(int((text == "").argmax()), column, "it is empty")
        return text

    def numbers(self, column: int) -> np.ndarray:
        """A column as numbers, with NaN for gaps."""
        cells = self.cells[column]
        if cells.dtype.kind in "iuf":
            return cells.to_numpy(float)
        text = (
            cells.fillna("")
            .astype(str)
            .str.strip()
            .str.lower()
            .str.replace("[−–]", "-", regex=True)
        )
        text = text.str.replace(NUMBER_THEN_UNIT, r"\1", regex=True).str.replace(",", ".")
        values = pd.to_numeric(text.mask(text.isin(BLANKS)), errors="coerce").to_numpy(float)
        if (bad := np.isnan(values) & ~text.isin(BLANKS).to_numpy()).any():
            row = int(bad.argmax())
            raise self.fault(row, column, f"{str(cells.iloc[row])[:40]!r} is not a number")
        return values


def _fields(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _find_header(
    lines: list[str], is_header: Callable[[list[str]], bool]
) -> tuple[int, str] | None:
    for number, line in enumerate(lines[:HEADER_WITHIN]):
        # A title may well mention beams, so spaces separate only a row that numbers follow.
        tabular = re.fullmatch(r"[-+\d.eE ]+", "".join(lines[number + 1 : number + 2]))
        for separator in sorted(SEPARATORS[:-1], key=line.count, reverse=True) + [" "] * bool(
            tabular
        ):
            if separator in line and is_header([plain(f) for f in _fields(line, separator)]):
                return number, separator
    return None


def _refuse_cut_number(path: Path, rows: list[str], separator: str, line: int) -> None:
    """A file that stops without a line end, in a number shorter than all above it, was cut."""
    digits = [len(re.sub(r"\D", "", row.rsplit(separator, 1)[-1])) for row in rows[-200:]]
    if len(digits) > 10 and digits[-1] < min(digits[:-1]):
        raise InputError(f"{path}, line {line}: the file is cut off in its last value")


def read_sheet(path: Path, is_header: Callable[[list[str]], bool], expected: str) -> Sheet:
    """The table under the first row whose plain names satisfy `is_header`."""
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    lines = [line.strip(" ") for line in text.split("\n")]
    try:
        header = _find_header(lines, is_header)
        if header is None:
            raise InputError(f"{path}: no header row with {expected}")
        top, separator = header
        names = _fields(lines[top], separator)
        kept = [
            number
            for number in range(top + 1, len(lines))
            if not NO_ROW.match(lines[number].strip(separator + ' \t"\x1a'))
            and lines[number] != lines[top]
        ]
        if [bool(SUMMARY.match(lines[number].lstrip('"'))) for number in kept[-2:]] == [
            False,
            True,
        ]:
            kept.pop()
        rows = [lines[number] for number in kept]
        if not rows:
            raise InputError(f"{path}: there are no rows under the header on line {top + 1}")
        named = max(i for i, name in enumerate(names) if name.strip()) + 1
        for number, row in zip(kept, rows, strict=True):
            if '"' in row or separator == " " or row.count(separator) + 1 != named:
                fields = _fields(row, separator)
                if len(fields) < named or any(field.strip() for field in fields[len(names) :]):
                    cause = "the file is cut off" if number == kept[-1] else "the table is ragged"
                    raise InputError(
                        f"{path}, line {number + 1}: {len(fields)} values under {named} "
                        f"names; {cause}"
                    )
        if lines[-1]:
            _refuse_cut_number(path, rows, separator, kept[-1] + 1)
        cells = pd.read_csv(
            io.BytesIO("\n".join(rows).encode()),
            sep=separator,
            header=None,
            usecols=range(named),
            skipinitialspace=True,
            decimal="," if separator != "," and re.search(r"\d,\d", rows[0]) else ".",
            low_memory=False,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{path}: not a table: {error}") from error
    if len(cells) != len(rows):
        raise InputError(f"{path}: a quotation mark is never closed")
    return Sheet(path, [name.strip() for name in names[:named]], cells, np.array(kept) + 1)
