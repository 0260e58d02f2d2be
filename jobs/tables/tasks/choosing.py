"""The rows that a call about tasks is for."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.values import Name
from engine.kernel.verbs import Call
from jobs.tables import filters, reach, records
from jobs.tables.sheets import table_ref
from jobs.tables.tasks import assignments
from storage.tables.sheets import Sheet

MAX_ROWS = 100_000


def _listed(given: Any) -> Any:
    return str(given).replace(",", " ").split() if isinstance(given, str | int) else given


Rows = Annotated[list[Name], Field(min_length=1, max_length=MAX_ROWS), BeforeValidator(_listed)]


def chosen(
    call: Call, table: str | None, rows: list[str] | None, where: dict[str, Any] | str | None
) -> tuple[Sheet, list[int]]:
    if (rows is None) == (where is None) or not (rows or table):
        raise Refusal(
            Code.INVALID,
            "Say which rows: either `rows`, with their ids, or a `table` and `where`. An empty `where` is all of them.",
            "Indica qué filas: o bien `rows`, con sus códigos, o bien `table` y `where`. Un `where` vacío son todas.",
        )
    if rows:
        sheet, _ = reach.row(call, rows[0], table, "write")
        row_ids = [number_in(ref, "L") or 0 for ref in rows]
        present = set(assignments.among(call.tx, sheet, row_ids))
        for ref, row_id in zip(rows, row_ids, strict=True):
            if row_id not in present:
                reach.row(call, ref, table_ref(sheet.id), "write")  # It refuses, with the cause.
        return sheet, list(dict.fromkeys(row_ids))
    sheet = reach.table(call, table or "", "write")
    row_ids = records.ids_where(call.tx, sheet, *filters.conditions(call, sheet, where), most=MAX_ROWS + 1)
    if len(row_ids) > MAX_ROWS:
        raise Refusal(
            Code.TOO_LARGE,
            "That is more than {most:number} rows. Choose fewer with `where`.",
            "Son más de {most:number} filas. Elige menos con `donde`.",
            most=MAX_ROWS,
        )
    return sheet, row_ids
