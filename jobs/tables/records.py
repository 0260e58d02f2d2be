"""Rows as they are stored, and the record of each change to them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, FromClause, select

from engine.kernel.events import Happened
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller
from jobs.tables import sheets
from jobs.tables.columns import BODY, Column, Value
from jobs.tables.sheets import columns_of, row_ref, table_ref
from storage.prepared import snapshot, table_of
from storage.tables.sheets import Sheet, SheetChange, SheetRow

T = TypeVar("T")

ROWS = table_of(SheetRow)
BODY_COLUMN = Column(0, BODY, BODY, "text")
"""A row's body is written and recorded as one more field."""
IDS_A_QUERY = 5000
_LAST_ROW_ID = "last_row_id"

Fields = Sequence[tuple[Column, str | None]]
"""Columns, each with a value as it is stored."""


def revealed(sheet: Sheet, rows: FromClause = ROWS) -> list[ColumnElement[bool]]:
    """The one record of each row that counts now."""
    unreplaced = rows.c.until.is_(None) | (rows.c.until > sheet.edition)
    return [rows.c.sheet_id == sheet.id, rows.c.since <= sheet.edition, unreplaced]


def live(sheet: Sheet) -> list[ColumnElement[bool]]:
    return [*revealed(sheet), ROWS.c.deleted_at.is_(None)]


def current(sheet: Sheet, stored: Iterable[SheetRow]) -> SheetRow | None:
    """`revealed`, for records that have been read."""
    earlier = [record for record in stored if record.sheet_id == sheet.id and record.since <= sheet.edition]
    return max(earlier, key=lambda record: record.since, default=None)


def get(tx: Tx, sheet: Sheet, row_id: int) -> SheetRow | None:
    return current(sheet, tx.find_all(SheetRow, sheet_id=sheet.id, id=row_id))


def fetch(tx: Tx, sheet: Sheet, row_ids: Sequence[int]) -> list[SheetRow]:
    """In the order given."""
    kept = [ROWS.c[name] for name in ("id", "since", "deleted_at", BODY, *(c["slot"] for c in sheet.columns))]
    found = tx.execute(select(*kept).where(*revealed(sheet), ROWS.c.id.in_(row_ids))).mappings()
    by_id = {record["id"]: snapshot(SheetRow, dict(record)) for record in found}
    return [by_id[row_id] for row_id in row_ids if row_id in by_id]


def ids_where(tx: Tx, sheet: Sheet, *where: ColumnElement[bool], most: int | None = None) -> list[int]:
    return list(tx.execute(select(ROWS.c.id).where(*live(sheet), *where).order_by(ROWS.c.id).limit(most)).scalars())


def in_parts(items: Sequence[T], size: int = IDS_A_QUERY) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def stored_in(row: SheetRow, column: Column) -> str | None:
    return vars(row).get(column.slot)


def values_of(sheet: Sheet, row: SheetRow) -> dict[str, Value]:
    return {column.name: column.shown(stored_in(row, column)) for column in columns_of(sheet)}


def new_ids(tx: Tx, count: int) -> range:
    last = tx.fact(_LAST_ROW_ID, 0)
    tx.set_fact(_LAST_ROW_ID, last + count)
    return range(last + 1, last + count + 1)


def add(tx: Tx, caller: Caller, sheet: Sheet, fields: Fields) -> SheetRow:
    (row_id,) = new_ids(tx, 1)
    row = tx.insert(SheetRow, sheet_id=sheet.id, id=row_id, **{column.slot: value for column, value in fields})
    _count(tx, sheet, 1)
    data = _record(tx, caller, sheet, row, "added", differences(None, fields))
    announce_rows(tx, sheet, f"Row {row_ref(row.id)} was added: {data['values']}", data | {"added": 1, "updated": 0})
    return row


def change(tx: Tx, caller: Caller, sheet: Sheet, row: SheetRow, fields: Fields) -> SheetRow:
    changed = _write(tx, sheet, row, {column.slot: value for column, value in fields})
    _record(tx, caller, sheet, changed, "changed", differences(row, fields))
    return changed


def set_deleted(tx: Tx, caller: Caller, sheet: Sheet, row: SheetRow, deleted: bool) -> SheetRow:
    row = _write(tx, sheet, row, {"deleted_at": tx.now if deleted else None})
    _count(tx, sheet, -1 if deleted else 1)
    _record(tx, caller, sheet, row, "deleted" if deleted else "restored", {})
    return row


def differences(row: SheetRow | None, fields: Fields) -> dict[str, list[str | None]]:
    pairs = {str(column.id): [stored_in(row, column) if row else None, value] for column, value in fields}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def announce_rows(tx: Tx, sheet: Sheet, text: str, data: Mapping[str, Any]) -> None:
    ref = table_ref(sheet.id)
    tx.emit(Happened(f"table:{ref}", f"Table {sheet.name} ({ref}). {text}", {"table": ref, **data}))


def _write(tx: Tx, sheet: Sheet, row: SheetRow, values: dict[str, Any]) -> SheetRow:
    # To every record of the row, so that an import which is under way does not undo it when it is revealed.
    tx.update_where(SheetRow, {"sheet_id": sheet.id, "id": row.id}, **dict(sorted(values.items())))
    return snapshot(SheetRow, vars(row) | values)


def _count(tx: Tx, sheet: Sheet, more: int) -> None:
    tx.update(sheet, row_count=tx.get(Sheet, sheet.id).row_count + more)


def _record(tx: Tx, caller: Caller, sheet: Sheet, row: SheetRow, kind: str, detail: dict[str, Any]) -> dict[str, Any]:
    tx.insert(SheetChange, sheet_id=sheet.id, row_id=row.id, kind=kind, detail=detail, **sheets.author(tx, caller))
    ref, values = row_ref(row.id), values_of(sheet, row)
    changed = [column.name for column in (*columns_of(sheet), BODY_COLUMN) if str(column.id) in detail]
    data = {"table": table_ref(sheet.id), "row": ref, "values": values, "changed": changed}
    what = f" ({', '.join(changed)})" if kind == "changed" else ""
    tx.emit(Happened(f"row:{ref}", f"Row {ref} of {sheet.name} was {kind}{what}. It has: {values}", data))
    return data
