"""Reading and changing one row."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field, StringConstraints
from sqlmodel import col

from engine.kernel import members, runs
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase
from engine.kernel.refs import run_ref
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.values import PAGE_SIZE, Cursor, Limit, Name, Page, local_time, page_of
from engine.kernel.verbs import Call, Effect
from jobs.tables import columns, reach, readings, records, terms, views
from jobs.tables.columns import MAX_CELL_CHARS, Column, Value
from jobs.tables.records import BODY_COLUMN
from jobs.tables.sheets import columns_of, row_ref
from jobs.tables.tasks import chains, stopping, triggers
from jobs.tables.upkeep import RESTORABLE_DAYS
from jobs.tables.views import RowRecord
from storage.tables import Agent, Member
from storage.tables.sheets import RowTask, Sheet, SheetChange

feature = Feature()

Values = Annotated[dict[str, Any] | str, Field(description="By column name. null empties a field.")]
Body = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_CELL_CHARS)]


@dataclass(frozen=True)
class ChangeView:
    at: datetime
    member: str
    agent: str | None
    run: str | None
    kind: str
    """`added`, `changed`, `deleted`, `restored`, `imported`, or `table` for a change to the table as a whole."""
    what: str
    fields: dict[str, list[Value]]
    """Each one's value before and after."""


@feature.verb("rows.get", needs=Permission.TABLE_READ, effect=Effect.READ)
def get(call: Call, row: Name, table: Name | None = None) -> RowRecord:
    """Get a row's values, body and task."""
    sheet, found = reach.row(call, row, table, "read")
    readings.note(call.tx, readings.reader(call.caller), [found.id])
    return views.row_record(call, sheet, found)


@feature.verb("rows.add", needs=Permission.TABLE_WRITE, effect=Effect.REVERSIBLE, featured=True)
def add(call: Call, table: Name, values: Values | None = None, body: Body | None = None) -> RowRecord:
    """Add a row."""
    sheet = reach.table(call, table, "write")
    fields = _fields(call, sheet, values, body)
    row = records.add(call.tx, call.caller, sheet, fields)
    readings.note(call.tx, readings.reader(call.caller), [row.id])
    return views.row_record(call, sheet, row, triggers.after_write(call, sheet, row.id, fields, added=True))


@feature.verb("rows.update", needs=Permission.TABLE_WRITE, effect=Effect.REVERSIBLE, featured=True)
def update(
    call: Call, row: Name, values: Values | None = None, body: Body | None = None, table: Name | None = None
) -> RowRecord:
    """Set {column: value} of a row, or replace its Markdown body."""
    sheet, found = reach.row(call, row, table, "write")
    fields = [field for field in _fields(call, sheet, values, body) if records.differences(found, [field])]
    readings.check(call.tx, readings.reader(call.caller), sheet, found, fields)
    readings.note_if_first(call.tx, readings.reader(call.caller), found.id)
    if not fields:
        return views.row_record(call, sheet, found)
    changed = records.change(call.tx, call.caller, sheet, found, fields)
    return views.row_record(call, sheet, changed, triggers.after_write(call, sheet, found.id, fields, added=False))


@feature.verb("rows.delete", needs=Permission.TABLE_WRITE, effect=Effect.REVERSIBLE)
def delete(call: Call, row: Name, table: Name | None = None) -> RowRecord:
    """Delete a row, and cancel its task. `rows.restore` brings it back for 30 days."""
    tx, (sheet, found) = call.tx, reach.row(call, row, table, "full")
    run, own = views.run_of(tx, tx.find(RowTask, row_id=found.id)), chains.acting_task(call)
    if run and not runs.is_over(run) and not (own and own.id == run.id):
        stopping.tasks(tx, col(RowTask.row_id) == found.id, reason=Phrase("Its row was deleted.", "Se borró su fila."))
    return views.row_record(call, sheet, records.set_deleted(tx, call.caller, sheet, found, True))


@feature.verb("rows.restore", needs=Permission.TABLE_WRITE, effect=Effect.REVERSIBLE)
def restore(call: Call, row: Name, table: Name | None = None) -> RowRecord:
    """Bring back a row that was deleted in the last 30 days."""
    sheet, found = reach.row(call, row, table, "write", deleted=True)
    if found.deleted_at is None:
        return views.row_record(call, sheet, found)
    if call.tx.now - found.deleted_at > RESTORABLE_DAYS * 24 * 3600:
        raise Refusal(
            Code.NOT_FOUND,
            "{ref} was deleted more than {days} days ago, so it cannot be restored.",
            "{ref} se borró hace más de {days} días, así que no se puede recuperar.",
            ref=row_ref(found.id),
            days=RESTORABLE_DAYS,
        )
    return views.row_record(call, sheet, records.set_deleted(call.tx, call.caller, sheet, found, False))


@feature.verb("rows.history", needs=Permission.TABLE_READ, effect=Effect.READ)
def history(
    call: Call, row: Name, table: Name | None = None, limit: Limit = PAGE_SIZE, cursor: Cursor | None = None
) -> Page[ChangeView]:
    """List who or which run changed a row, newest first."""
    sheet, found = reach.row(call, row, table, "read", deleted=True)
    page = _changes(call, sheet, found.id, limit, cursor)
    # An import is recorded once, and not for each row that it adds.
    imported = call.tx.find(SheetChange, sheet_id=sheet.id, row_id=found.id, kind="added") is None
    if imported and page.next is None:
        imports = call.tx.find_all(SheetChange, sheet_id=sheet.id, row_id=None, kind="imported")
        page.items.extend(_view(call, sheet, each) for each in imports if _added(each, found.id))
    return page


@feature.verb("tables.history", needs=Permission.TABLE_READ, effect=Effect.READ)
def table_history(call: Call, table: Name, limit: Limit = PAGE_SIZE, cursor: Cursor | None = None) -> Page[ChangeView]:
    """List who imported into a table, or changed its columns or its sharing, newest first."""
    return _changes(call, reach.table(call, table, "read"), None, limit, cursor)


def _fields(call: Call, sheet: Sheet, values: Mapping[str, Any] | str | None, body: str | None) -> records.Fields:
    whole = columns_of(sheet)
    if isinstance(values, str):
        values = terms.settings_in(values, lambda name: columns.find(whole, name))
    given: dict[int, tuple[Column, str | None]] = {}
    for name, value in (values or {}).items():
        column = columns.named(whole, name)
        given[column.id] = (column, terms.stored(call, column, value))
    return [*given.values(), *([] if body is None else [(BODY_COLUMN, body or None)])]


def _added(imported: SheetChange, row_id: int) -> bool:
    return any(first <= row_id <= last for first, last in imported.detail["ids"])


def _changes(call: Call, sheet: Sheet, row_id: int | None, limit: int, cursor: str | None) -> Page[ChangeView]:
    where = [col(SheetChange.sheet_id) == sheet.id, col(SheetChange.row_id) == row_id]
    where += [col(SheetChange.edition) <= sheet.edition, *([col(SheetChange.id) < int(cursor)] if cursor else [])]
    found = call.tx.select(SheetChange, *where, order_by=[col(SheetChange.id).desc()], limit=limit + 1)
    return page_of(found, limit, lambda change: _view(call, sheet, change), lambda change: change.id)


def _view(call: Call, sheet: Sheet, change: SheetChange) -> ChangeView:
    tx, locale = call.tx, members.locale_of(call.tx, call.member)

    def shown(column: Column, stored: str | None) -> Value:
        try:
            return column.shown(stored)
        except ValueError:  # The column had another type then.
            return stored

    return ChangeView(
        at=local_time(change.at, locale.zone),
        member=tx.get(Member, change.member_id).handle,
        agent=tx.get(Agent, change.agent_id).handle if change.agent_id else None,
        run=run_ref(change.run_id) if change.run_id else None,
        kind=change.kind,
        what="" if change.row_id else locale.say(Phrase.load(change.detail)),
        fields={
            column.name: [shown(column, stored) for stored in change.detail[str(column.id)]]
            for column in (*columns_of(sheet), BODY_COLUMN)
            if str(column.id) in change.detail
        },
    )
