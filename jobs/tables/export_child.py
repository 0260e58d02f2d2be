"""Writes rows as CSV or xlsx, in a child process. No text becomes a formula."""

import base64
import csv
import io
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import orjson

from engine.tools.files.parser_child import serve
from jobs.tables.cells import unmistakable
from jobs.tables.columns import Column

FIRST_EXCEL_YEAR = "1900"
COLUMN_WIDTH_CHARS = 18
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![0-9 ]*\Z)")
"""A phone number such as `+34 600 123 456` can run nothing."""

Rows = Iterable[Sequence[str | None]]


def write(data: bytes, kind: str) -> dict[str, Any]:
    """The first line has the columns, and each of the others a batch of rows."""
    lines = io.BytesIO(data)
    columns = [Column(**column) for column in orjson.loads(next(lines))]
    rows = (row for line in lines for row in orjson.loads(line))
    return {"file": base64.b64encode((_xlsx if kind == "xlsx" else _csv)(columns, rows)).decode()}


def _csv(columns: list[Column], rows: Rows) -> bytes:
    def guarded(text: str) -> str:
        return f"'{text}" if _FORMULA.match(text) else text

    file = io.BytesIO()
    text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")  # Without the mark, Excel shows “MuÃ±oz”.
    writer, shown = csv.writer(text), [unmistakable if column.type == "number" else guarded for column in columns]
    writer.writerow(guarded(column.name) for column in columns)
    writer.writerows([value and show(value) for show, value in zip(shown, row, strict=True)] for row in rows)
    text.flush()
    return file.getvalue()


def _xlsx(columns: list[Column], rows: Rows) -> bytes:
    from xlsxwriter import Workbook

    file = io.BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        day, moment = (book.add_format({"num_format": code}) for code in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm"))
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(columns) - 1, COLUMN_WIDTH_CHARS)
        for x, column in enumerate(columns):
            sheet.write_string(0, x, column.name, bold)
        for y, row in enumerate(rows, start=1):
            for x, (column, value) in enumerate(zip(columns, row, strict=True)):
                if value is None:
                    continue
                if column.type == "number":
                    sheet.write_number(y, x, float(value))
                elif column.type == "boolean":
                    sheet.write_boolean(y, x, value == "true")
                elif (
                    column.type == "date"
                    and value > FIRST_EXCEL_YEAR
                    and not (at := datetime.fromisoformat(value)).tzinfo
                ):
                    sheet.write_datetime(y, x, at, moment if "T" in value else day)
                elif value.startswith("<r>") and value.endswith("</r>"):  # The library's own markup.
                    sheet.write_rich_string(y, x, value[:1], value[1:2], value[2:])
                else:
                    sheet.write_string(y, x, value)
    return file.getvalue()


if __name__ == "__main__":
    serve(write)
