"""Turns the rows of CSV, TSV, Parquet and DataFrames into documents, for any format's reader."""

import csv
import io
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import msgspec

from monitor.errors import InputError
from monitor.model.records import MAX_REJECTED_TEXT, Rejected
from monitor.readers.coerce import from_repr, parsed
from monitor.readers.compression import DAMAGE, DAMAGED
from monitor.readers.documents import (
    MAX_DOCUMENT_SIZE,
    MAX_OBJECTS,
    Document,
    excerpt,
    is_undecoded,
    objects_in,
)
from monitor.readers.parsing import METRICS, fold
from monitor.text.encoding import encoding_of

_PARQUET_MARK = b"PAR1"
_TABLE_NAME = re.compile(r"(?i)\.[ct]sv(\.gz|\.zstd?)?$")
_LINES_ABOVE = 20  # at most, above the header
# A row with one of these is the header. Like the names below, they are folded.
_KEY_COLUMNS = {
    *("agentname", "startedat", "promptversion", "trajectory", "toolcalls", "messages"),
    *("traceid", "context.traceid", "spanid", "context.spanid", "runtype", "starttime"),
}
# These hold what someone wrote, which stays text even where it looks like JSON or like NULL.
_FREE_TEXT = re.compile(r"task|input|output|prompttext|query|attributes\.(input|output)\.value")
_NUMERIC = re.compile(r".*(score|durationms|tokens|count)")
_NULLS = {"NULL", "null", r"\N", "NaN", "NaT", "<NA>", "#N/A"}
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_ROUNDED_ID = re.compile(r"\d([.,]\d+)?E\+\d\d")
_MAX_LITERAL = 2**20  # characters; Python's parser takes far more memory than JSON's

csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_SIZE))

Rows = Iterator[Document | Rejected]


class _Layout(NamedTuple):
    delimiter: str
    lines_above: int
    is_spaced: bool = False  # a space follows each delimiter


def rows(head: bytes, stream: IO[bytes], source: str) -> Rows | None:
    """Read a stream that begins with `head` as a table, if it is one."""
    if head.startswith(_PARQUET_MARK):
        return _parquet_rows(stream, source)
    encoding = encoding_of(head)
    layout = _layout(head.decode(encoding, "replace"), is_named=bool(_TABLE_NAME.search(source)))
    if layout is None:
        return None
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    return _csv_rows(io.TextIOWrapper(stream, encoding, errors, newline=""), layout, source)


def frame_rows(frame: Any) -> Iterator[dict[str, Any]]:
    """Yield the rows of a pandas DataFrame as plain records. A named index is a column."""
    if all(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    for row in frame.astype(object).where(frame.notna(), None).to_dict("records"):
        yield _record(_plain(row).items())


def _layout(head: str, *, is_named: bool) -> _Layout | None:
    """Find the header: the first row with a known column, or in a file named so, the widest."""
    if head.lstrip("\ufeff \t\r\n")[:1] in "{[":
        return None
    candidates = []
    for above, line in enumerate(islice(io.StringIO(head, newline=""), _LINES_ABOVE)):
        for delimiter in ",;\t|":
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=delimiter))
                names = set(map(fold, cells)) - {""}
                if len(names) > 1 and not names.isdisjoint(_KEY_COLUMNS):
                    return _Layout(delimiter, above, f"{delimiter} " in line)
                candidates.append((len(names), -above, delimiter))
    width, above, delimiter = max(candidates, default=(0, 0, ""))
    return _Layout(delimiter, -above) if is_named and width > 1 else None


def _csv_rows(text: IO[str], layout: _Layout, source: str) -> Rows:
    taken: list[str] = []  # the lines of the row in hand

    def lines() -> Iterator[str]:
        for line in islice(text, layout.lines_above, None):
            taken.append(line)
            yield line

    table = csv.reader(
        lines(), delimiter=layout.delimiter, skipinitialspace=layout.is_spaced, strict=True
    )
    header: list[str] = []
    while True:
        line = layout.lines_above + table.line_num + 1
        taken.clear()
        try:
            cells = [cell.strip() for cell in raw] if (raw := next(table)) else []
            if not header:
                header = cells
            elif any(cells) and [cells[0].lstrip("\ufeff"), *cells[1:]] != header:
                yield Document(line, _csv_record(header, raw, taken, layout), "".join(taken), None)
        except StopIteration:
            return
        except DAMAGE:
            yield Rejected(source, line, DAMAGED, "", unfinished=True)
            return
        except (csv.Error, InputError) as error:
            is_cut = isinstance(error, _CutOffError) or "end of data" in str(error)
            cause = str(error) if isinstance(error, InputError) else _quoting_problem(error)
            yield Rejected(source, line, cause, excerpt("".join(taken)), is_cut)


class _CutOffError(InputError):
    pass


def _quoting_problem(error: csv.Error) -> str:
    return f'not valid CSV ({error}); close each quote, and write one within a cell as ""'


def _csv_record(
    header: Sequence[str], cells: Sequence[str], lines: Sequence[str], layout: _Layout
) -> dict[str, Any]:
    if any(map(is_undecoded, lines)):
        raise InputError("not UTF-8 text; save it as CSV UTF-8")
    if any(cell.strip() for cell in cells[len(header) :]):
        raise InputError(
            f"the row has {len(cells)} cells, and the header {len(header)}; "
            f"put a cell that holds {layout.delimiter!r} in quotes"
        )
    if len(cells) < len(header) and not lines[-1].endswith(("\n", "\r")):
        raise _CutOffError("the row is cut off")
    pairs = zip(header, cells, strict=False)
    return _record((name, _typed(name, cell, layout)) for name, cell in pairs if cell.strip())


def _typed(name: str, cell: str, layout: _Layout) -> str | None:
    """Undo what a spreadsheet or a database did to a cell, or refuse it where that is a guess."""
    column = fold(name)
    if _FREE_TEXT.fullmatch(column):
        return cell
    cell = cell.strip()
    if column.endswith("id") and _ROUNDED_ID.fullmatch(cell):
        raise InputError(f"{name}: a spreadsheet has rounded the id to {cell}; export it again")
    if layout.delimiter == ";" and _NUMERIC.fullmatch(column):
        if _GROUPED.fullmatch(cell) and not column.endswith("score"):
            raise InputError(f"{name}: {cell} may have thousands or decimals; save it ungrouped")
        cell = cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell
    return None if cell in _NULLS else cell


def _record(cells: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Make a record of a row. Empty cells are left out, and JSON in cells is parsed."""
    record: dict[str, Any] = {}
    for name, cell in sorted(cells, key=lambda each: len(_place_of(each[0]))):  # objects first
        if not name or cell is None:
            continue
        is_nested = type(cell) is str and cell[:1] in ("{", "[")
        value = _nested(cell) if is_nested and not _FREE_TEXT.fullmatch(fold(name)) else cell
        *parents, key = _place_of(name)
        if type(value) is str and fold(key) == "toolcalls":
            raise InputError(f"{name}: not a JSON list; a spreadsheet may have cut it short")
        within = record
        for parent in parents:
            within = within.setdefault(parent, {}) if type(within) is dict else within
        if type(within) is not dict or within.setdefault(key, value) != value:
            raise InputError(f"another column says otherwise than {name!r}; drop one of them")
    return record


@lru_cache(maxsize=4096)
def _place_of(name: str) -> tuple[str, ...]:
    """Find where a column belongs in a native record, whose objects a table may spread out."""
    if fold(name) in METRICS:
        return "metrics", name
    head, *rest = name.split(".")
    return (fold(head), *rest) if fold(head) in ("metrics", "trajectory", "labels") else (name,)


def _nested(cell: str) -> Any:
    """Parse JSON, or the Python literal that pandas writes for an object."""
    if objects_in(cell) > MAX_OBJECTS:
        raise InputError(f"a cell has more than the limit of {MAX_OBJECTS:,} objects and lists")
    value = parsed(cell)
    return from_repr(cell, _plain) if type(value) is str and len(cell) <= _MAX_LITERAL else value


def _parquet_rows(stream: IO[bytes], source: str) -> Rows:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError as error:
        cure = "pip install 'driftline[parquet]'"
        raise InputError(f"{source} is Parquet, which needs a package: {cure}") from error
    number = 0
    with TemporaryFile() as copy:  # its index is at its end, and a stream cannot go back
        try:
            shutil.copyfileobj(stream, copy)
            table = parquet.ParquetFile(copy, buffer_size=2**20, pre_buffer=False)
            for batch in table.iter_batches(batch_size=256, use_threads=False):
                for row in batch.to_pylist(maps_as_pydicts="lossy"):
                    number += 1
                    yield _parquet_row(row, number, source)
        except (pyarrow.ArrowException, OSError, ValueError, *DAMAGE) as error:
            cause = f"the Parquet data is damaged or cut off ({str(error)[:200]})"
            if not number:
                raise InputError(f"{source}: {cause}") from None
            yield Rejected(source, number + 1, cause, "", unfinished=True)


def _parquet_row(row: Mapping[str, Any], number: int, source: str) -> Document | Rejected:
    text = _encode(row).decode()
    try:
        return Document(number, _record(msgspec.json.decode(text).items()), text, None)
    except InputError as error:
        return Rejected(source, number, str(error), text[:MAX_REJECTED_TEXT])


def _plain(value: Any) -> Any:
    return msgspec.json.decode(_encode(value))


def _as_builtin(value: Any) -> Any:
    """Convert what NumPy and pandas put in cells: arrays, scalars and timestamps."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


_encode = msgspec.json.Encoder(enc_hook=_as_builtin, decimal_format="number").encode
