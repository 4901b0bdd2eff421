"""Text files and tables as people, Windows and spreadsheets save them."""

import csv
import io
import math
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from kws.errors import InputError
from kws.io.files import atomic_path

DELIMITERS = ",;\t"
MAX_TITLE_ROWS = 20

# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first. Counting apostrophes
# that are already there makes the escape reversible.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")

Columns = dict[str, int]  # the position of each field that a reader wants


def row_error(path: Path, row: int, cause: str) -> InputError:
    """The error for one row. Rows count from 1 and include the header, as an editor shows them."""
    return InputError(f"{path}, row {row}: {cause}")


def parse_number(text: str) -> float | None:
    """A finite number with a decimal point or comma, or None."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if _NUMBER.fullmatch(text) and math.isfinite(number := float(text.replace(",", "."))):
        return number
    return None


@dataclass(frozen=True, slots=True)
class Row:
    """The wanted fields of one table row, as trimmed text. A field that the table lacks reads as empty."""

    path: Path
    line: int
    fields: dict[str, str]
    delimiter: str

    def __getitem__(self, field: str) -> str:
        return self.fields.get(field, "")

    def error(self, cause: str) -> InputError:
        return row_error(self.path, self.line, cause)

    def number(self, field: str) -> float:
        # Spreadsheets delimit with semicolons where the comma is the decimal mark.
        if self.delimiter != ";" and _THOUSANDS.fullmatch(self[field]):
            raise self.error(f"{field} {self[field]} is ambiguous; use a decimal point and no thousands separator")
        if (number := parse_number(self[field])) is None:
            raise self.error(f"{field} must be a number, not {self[field]!r}")
        return number


@dataclass(frozen=True)
class Layout:
    """Where a table keeps its fields. `has_header` is false if the row that showed this is itself data."""

    columns: Columns
    has_header: bool = True


Recogniser = Callable[[Sequence[str]], Layout | None]


def read_text(path: Path, encoding: str | None = None) -> str:
    """Read UTF-8, or the named encoding, without its byte-order mark and with every line ending as a newline."""
    try:
        return Path(path).read_text(encoding=encoding or "utf-8").removeprefix("\ufeff")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except LookupError as error:
        raise InputError(f"{path}: there is no text encoding called {encoding!r}") from error
    except UnicodeError as error:
        raise InputError(
            f"{path}: not {encoding or 'UTF-8'} text; save it as UTF-8 (in Excel, 'CSV UTF-8'), "
            "or name its encoding, such as --encoding gb18030 or --encoding utf-16"
        ) from error


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    """Every line of a text file without its ending. Blank ones are kept, so that positions are line numbers."""
    text = read_text(path, encoding)
    return text.removesuffix("\n").split("\n") if text else []


def find_columns(cells: Sequence[str], names: dict[str, Sequence[str]]) -> Columns:
    """Locate in a header each field that has one of its `names`, ignoring case and how words are joined."""
    header = [_fold(cell) for cell in cells]
    columns = {}
    for field, spellings in names.items():
        if present := [name for name in map(_fold, spellings) if name in header]:
            columns[field] = header.index(present[0])
    return columns


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), encoding: str | None = None
) -> Iterator[Row]:
    """Yield the rows of a table whose header has the `required` columns."""

    def recognise(cells: Sequence[str]) -> Layout | None:
        columns = find_columns(cells, {name: [name] for name in (*required, *optional)})
        return Layout(columns) if columns.keys() >= set(required) else None

    return read_rows(path, recognise, f"a header with the columns {', '.join(required)}", encoding)


def read_rows(path: Path, recognise: Recogniser, expected: str, encoding: str | None = None) -> Iterator[Row]:
    """Yield the non-empty rows of a table, which starts at the first row that `recognise` accepts, however split."""
    source = io.StringIO(read_text(path, encoding))
    if (found := _find_first_row(source, recognise)) is None:
        raise InputError(f"{path}: expected {expected}")
    start, first, delimiter, layout = found
    if layout.has_header:
        _check_header(path, start, first, layout)
    else:
        yield _make_row(path, start, first, layout, delimiter)
    width = max(position for position, cell in enumerate(first, 1) if cell)
    for number, cells in _split_rows(path, source, delimiter, start + 1):
        if any(cells[width:]):
            raise row_error(path, number, f"more cells than the {width} columns; quote text that has {delimiter!r}")
        if any(cells):
            yield _make_row(path, number, cells, layout, delimiter)


def write_table(
    path: Path | None, header: Sequence[str], rows: Iterable[Sequence[object]], encoding: str = "utf-8"
) -> None:
    """Write CSV atomically, or to standard output if `path` is None.

    Text that a spreadsheet would run gets an apostrophe, which the readers here remove.
    Excel shows Chinese only if the file has a byte-order mark: pass `utf-8-sig` for tables meant for people.
    """
    with ExitStack() as stack:
        file = sys.stdout
        if path is not None:
            file = stack.enter_context(stack.enter_context(atomic_path(path)).open("w", encoding=encoding, newline=""))
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows([_escape(cell) for cell in row] for row in rows)


def _fold(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _find_first_row(lines: Iterable[str], recognise: Recogniser) -> tuple[int, list[str], str, Layout] | None:
    """Skip any title rows, and return the next row's number, cells, delimiter and layout."""
    for number, line in enumerate(islice(lines, MAX_TITLE_ROWS + 1), 1):
        head = line[: csv.field_size_limit()]  # a file that is no table may be one huge line
        for delimiter in DELIMITERS:
            cells = [cell.strip() for cell in next(csv.reader([head], delimiter=delimiter, skipinitialspace=True))]
            if layout := recognise(cells):
                return number, cells, delimiter, layout
    return None


def _split_rows(path: Path, lines: Iterable[str], delimiter: str, start: int) -> Iterator[tuple[int, list[str]]]:
    # Strict parsing refuses an open quote, which would otherwise swallow the rows below it.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = start
    try:
        for cells in reader:
            yield number, [cell.strip() for cell in cells]
            number = start + reader.line_num
    except csv.Error as error:
        raise row_error(path, number, f"a quotation mark is unpaired or misplaced ({error})") from error


def _check_header(path: Path, number: int, cells: Sequence[str], layout: Layout) -> None:
    header = [_fold(cell) for cell in cells]
    for position in layout.columns.values():
        if header.count(header[position]) > 1:
            raise row_error(path, number, f"two columns are called {cells[position]!r}")


def _make_row(path: Path, number: int, cells: Sequence[str], layout: Layout, delimiter: str) -> Row:
    fields = {name: _unescape(cells[at]) if at < len(cells) else "" for name, at in layout.columns.items()}
    return Row(path, number, fields, delimiter)


def _escape(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
