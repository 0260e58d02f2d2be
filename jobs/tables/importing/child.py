"""From a file's bytes to typed columns and batches of rows. It runs in a child process, with limits."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import orjson

from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal
from engine.tools.files import formats
from engine.tools.files.parser_child import serve
from jobs.tables import columns
from jobs.tables.columns import BODY, BODY_HEADER, MAX_COLUMNS, Column
from jobs.tables.importing import grids
from jobs.tables.importing.grids import Doubt, Grid, Line
from jobs.tables.importing.inference import Guess

MAX_ROWS = 1_000_000
CELLS_A_BATCH = 4000
MAX_ROWS_A_BATCH = 400
"""A batch is one transaction, which chat waits for."""
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def parse(data: bytes, wishes: str) -> dict[str, Any]:
    try:
        return _table_in(data, **orjson.loads(wishes))
    except Refusal as refusal:
        return {"problem": refusal.phrase.dump(), "code": refusal.code, "ways": []}
    except Doubt as doubt:
        ways = [(label.dump(), args) for label, args in doubt.ways]
        return {"problem": doubt.problem.dump(), "code": Code.INVALID, "ways": ways}


def _table_in(
    data: bytes,
    known: list[dict[str, Any]],
    unnamed: str,
    sheet: str | None,
    header_row: int | None,
    dates: str | None,
    decimal: str | None,
) -> dict[str, Any]:
    notes: list[Phrase] = []
    grid = grids.grid_of(_lines(data, sheet, notes), header_row)
    there = [Column(**column) for column in known]
    there += [Column(0, BODY, name, "text") for name in (BODY_HEADER.en, BODY_HEADER.es)]
    guesses = [Guess(name, columns.find(there, name)) for name in grids.names_for(grid.header, unnamed)]
    chunks = _survey(grid, guesses)
    kept = [n for n, guess in enumerate(guesses) if grid.header[n] or guess.filled]
    if len(kept) > MAX_COLUMNS + 1:
        raise columns.too_many()
    notes += grid.notes
    notes += [note for n in kept for note in guesses[n].conclude({"date": dates, "number": decimal}, guesses)]
    if header_row is None:
        _check_header(grid, guesses)
    batches = []
    while chunks:  # Each is dropped as it is converted, so that the file is in memory only once.
        cells = orjson.loads(chunks.pop())
        rows = zip(*(guesses[n].stored(cells[n]) for n in kept), strict=True)
        batches.append(orjson.dumps(list(filter(any, rows))).decode())
    return {
        "columns": [vars(guesses[n].column) for n in kept],
        "few_valued": [guesses[n].column.name for n in kept if guesses[n].suits_status()],
        "notes": [note.dump() for note in notes],
        "batches": batches[::-1],
    }


def _lines(data: bytes, sheet: str | None, notes: list[Phrase]) -> Iterator[Line]:
    if data.startswith(_WORKBOOK_SIGNATURES):
        from jobs.tables.importing.workbooks import workbook_lines

        return workbook_lines(data, sheet, notes)
    reading = formats.parse(data, "")
    if reading.get("kind") != "text" or "media_type" in reading:
        raise Refusal(
            Code.INVALID,
            "It is not a spreadsheet. Save it as xlsx or CSV.",
            "No es una hoja de cálculo. Guárdalo como xlsx o CSV.",
        )
    return grids.csv_lines(reading["text"])


def _survey(grid: Grid, guesses: list[Guess]) -> list[bytes]:
    """Show every cell to its column's guess. Returns them in chunks, by column."""
    chunks, count, rows = [], 0, iter(grid.rows)
    while chunk := list(islice(rows, max(1, min(MAX_ROWS_A_BATCH, CELLS_A_BATCH // len(guesses))))):
        count += len(chunk)
        if count > MAX_ROWS:
            raise Refusal(
                Code.TOO_LARGE,
                "It has more than {most:number} rows. Split it in several files.",
                "Tiene más de {most:number} filas. Divídelo en varios archivos.",
                most=MAX_ROWS,
            )
        numbers = [number for number, _ in chunk]
        by_column = list(zip(*(cells for _, cells in chunk), strict=True))
        for guess, values in zip(guesses, by_column, strict=True):
            guess.take(values, numbers)
        chunks.append(orjson.dumps(by_column))
    return chunks


def _check_header(grid: Grid, guesses: list[Guess]) -> None:
    typed = [(guess, cell) for guess, cell in zip(guesses, grid.header, strict=True) if guess.style is not None]
    if typed and all(guess.could_be_a_value(cell) for guess, cell in typed):
        problem = Phrase(
            "Line {n} looks like data, and not like the names of the columns. What is it?",
            "La línea {n} parece de datos y no de nombres de columnas. ¿Qué es?",
            n=grid.header_line,
        )
        ways = [(Phrase("Data", "Datos"), 0), (Phrase("The header", "El encabezado"), grid.header_line)]
        raise Doubt(problem, [(label, {"header_row": line}) for label, line in ways])


if __name__ == "__main__":
    serve(parse)
