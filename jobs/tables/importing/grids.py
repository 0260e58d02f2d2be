"""Finds the table in a file: its lines of cells, its header, and where its rows end."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from typing import Any

from engine.kernel.phrases import Phrase, folded, shortened
from engine.kernel.refusals import Code, Refusal
from jobs.tables.columns import MAX_NAME_CHARS, name_key

Line = tuple[int, list[str]]
"""Its number, as the person's editor shows it, and its cells."""

EXACT = "\x01"
"""Before a number that a workbook stores as one, so that it is not in doubt."""
VERBATIM = "\x02"
"""Before a cell that a workbook says is a code."""
UNSTORABLE = re.compile("[\x00-\x02\ufeff\u200b]")
SAMPLE_LINES = 60
SAMPLE_CHARS = 200_000
MAX_FOOTER_LINES = 5
_DELIMITERS = "\t;|,"
"""From the least likely to be part of a value."""
_TOTAL = re.compile(r"(?:grand |gran )?(?:total|totals|totales|suma|sum)(?: general)?:?")


class Doubt(Exception):
    """The file can be read in several ways. Each has a label, and the arguments that choose it."""

    def __init__(self, problem: Phrase, ways: list[tuple[Phrase, dict[str, Any]]]) -> None:
        self.problem, self.ways = problem, ways


@dataclass
class Grid:
    header_line: int
    header: list[str]
    rows: Iterable[Line] = ()
    notes: list[Phrase] = field(default_factory=list)
    """Complete once the rows have been gone through."""


def unmarked(cell: str) -> str:
    return cell.lstrip(EXACT + VERBATIM)


def csv_lines(text: str) -> Iterator[Line]:
    text = UNSTORABLE.sub("", text)
    declared = re.match(r'"?sep=(.)"?[\r\n]', text)
    delimiter = declared[1] if declared else _delimiter_of(text[:SAMPLE_CHARS])
    source = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8")  # A StringIO takes four times the memory.
    return islice(_parsed(source, delimiter), bool(declared), None)


def _parsed(source: Iterable[str], delimiter: str) -> Iterator[Line]:
    reader, number = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            yield number, list(map(str.strip, cells))
            number = reader.line_num + 1
    except csv.Error:
        raise Refusal(
            Code.INVALID,
            "Line {line:number} has a quotation mark that is not closed where its cell ends. Fix it, or save the "
            "file again from your spreadsheet.",
            "La línea {line:number} tiene unas comillas que no se cierran al acabar su celda. Corrígelo o guarda "
            "de nuevo el archivo desde tu hoja de cálculo.",
            line=number,
        ) from None


def _delimiter_of(sample: str) -> str:
    """The one that splits the most lines in a row, and the most evenly."""

    def merit(delimiter: str) -> tuple[int, int]:
        lines = csv.reader(io.StringIO(sample[: csv.field_size_limit()], newline=None), delimiter=delimiter)
        widths = [len(cells) for cells in islice(lines, SAMPLE_LINES) if cells[1:] or "".join(cells).strip()]
        run = max((list(alike) for split, alike in groupby(widths, lambda n: n > 1) if split), key=len, default=[])
        if len(widths) - len(run) > max(len(run), 2 * MAX_FOOTER_LINES):
            return 0, 0  # Only the odd cell has one.
        return len(run), max(Counter(run).values(), default=0)

    return max(_DELIMITERS, key=merit)


def grid_of(lines: Iterator[Line], header_row: int | None) -> Grid:
    """`header_row` is the header's line, or 0 if there is none."""
    filled = (line for line in lines if any(line[1]) and line[0] >= (header_row or 0))
    sample = list(islice(filled, SAMPLE_LINES))
    if not sample:
        raise Refusal(Code.INVALID, "There is no table in it.", "No contiene ninguna tabla.")
    at = 0 if header_row is not None else _header_among(sample)
    number, header = sample[at] if header_row != 0 else (0, [""] * max(len(cells) for _, cells in sample))
    grid = Grid(number, list(map(unmarked, header)))
    if at:
        grid.notes.append(Phrase("The header is on line {n}.", "El encabezado está en la línea {n}.", n=number))
    grid.rows = _rows(grid, header, chain(sample[at + bool(number) :], filled))
    return grid


def _header_among(sample: list[Line]) -> int:
    """The first line that is about as full as those below it. A title, or a `Date:` and its value, is not."""
    counts = [sum(map(bool, cells)) for _, cells in sample]
    used = [n for n in range(max(len(cells) for _, cells in sample)) if any(any(c[n : n + 1]) for _, c in sample)]
    for at, (number, cells) in enumerate(sample[:-1]):
        first, below = next(filter(None, cells)), max(counts[at + 1 :])
        stands_apart = sample[at + 1][0] > number + 1 and counts[at] < counts[at + 1]
        is_remark = first.startswith("# ") and counts[at] < below
        is_full = 2 * counts[at] > below or (counts[at] > 1 and any(cells[used[-1] :]))
        if is_full and not (stands_apart or is_remark or (first.endswith(":") and counts[at] == 2)):
            return at
    return 0 if counts[0] >= counts[-1] else len(sample) - 1


def _rows(grid: Grid, header: list[str], lines: Iterable[Line]) -> Iterator[Line]:
    """All of the header's width. What may be a footer is held back until it is known whether rows follow it."""
    width, held, previous = len(header), list[Line](), grid.header_line
    for number, cells in lines:
        if len(cells) != width:
            if any(cells[width:]):
                raise _too_wide(number, len(cells), width)
            cells = (cells + [""] * width)[:width]
        may_be_footer = len(held) < MAX_FOOTER_LINES and _is_footer(cells, bool(held) or number > previous + 1)
        previous = number
        if may_be_footer:
            held.append((number, cells))
        elif cells != header or width == 1:  # Pasted exports repeat it.
            if held:
                yield from held
                held = []
            yield number, cells
    for number, cells in held:
        text = shortened(unmarked(next(filter(None, cells))), 40)
        grid.notes.append(
            Phrase(
                "Line {n:number} (“{text}”) is left out.",
                "Se omite la línea {n:number} («{text}»).",
                n=number,
                text=text,
            )
        )


def _is_footer(cells: list[str], stands_apart: bool) -> bool:
    first = cells[0] or next(filter(None, cells))
    if first[0] in "TtSsGg" and _TOTAL.fullmatch(folded(first[:20])):
        rest = [unmarked(cell) for cell in cells if cell][1:]
        return bool(rest) and all(any(map(str.isdigit, cell)) for cell in rest)
    return stands_apart and len(cells) > 2 and cells.count("") == len(cells) - 1 and " " in first


def _too_wide(number: int, cells: int, width: int) -> Refusal:
    return Refusal(
        Code.INVALID,
        "Line {line:number} has {cells} cells and the header has {width}. A value with a separator in it needs "
        "quotation marks. If the header is elsewhere, give its line as header_row.",
        "La línea {line:number} tiene {cells} celdas y el encabezado, {width}. Un valor con un separador dentro "
        "debe ir entre comillas. Si el encabezado está en otra línea, indícala con header_row.",
        line=number,
        cells=cells,
        width=width,
    )


def names_for(header: list[str], unnamed: str) -> list[str]:
    """No two alike, and none empty."""
    names: dict[str, str] = {}
    stems = [shortened(cell, MAX_NAME_CHARS - 5) or f"{unnamed} {n}" for n, cell in enumerate(header, start=1)]
    own = set(map(name_key, stems))
    for stem in stems:
        name, copy = stem, 1
        while name_key(name) in names or (copy > 1 and name_key(name) in own):
            copy += 1
            name = f"{stem} {copy}"
        names[name_key(name)] = name
    return list(names.values())
