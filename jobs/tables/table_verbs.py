"""Making, finding and deleting tables."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from engine.agents import grants
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.values import PAGE_SIZE, Cursor, Limit, Name, Page, Switch, page_of
from engine.kernel.verbs import Call, Effect, Stakes
from jobs.tables import reach, sheets, upkeep, views
from jobs.tables.columns import CHOICES, MAX_COLUMNS, Column, Type, distinct, type_named
from jobs.tables.sheets import Title
from jobs.tables.tasks import stopping
from jobs.tables.views import TableSummary, TableView
from storage.tables import Grant

feature = Feature()


def _split(text: Any) -> Any:
    return [part.strip() for part in re.split(r"[,|]", text) if part.strip()] if isinstance(text, str) else text


TypeName = Annotated[Type, BeforeValidator(type_named)]
Options = Annotated[list[Title], BeforeValidator(_split)]


class NewColumn(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, coerce_numbers_to_str=True)

    name: Title
    type: TypeName = "text"
    options: Options = []


def _spelt_out(given: Any) -> Any:
    """`Company, Score:number, Stage:status(New|Won)` as a list of columns."""

    def column(text: str) -> dict[str, Any]:
        head, _, options = text.strip().partition("(") if ":" in text.partition("(")[0] else (text, "", "")
        name, _, type_ = head.partition(":")
        return {"name": name, "type": type_ or "text", "options": options.removesuffix(")")}

    listed = re.findall(r"(?:[^,(]|\([^)]*\)?)+", given) if isinstance(given, str) else given
    return [column(item) if isinstance(item, str) else item for item in listed] if isinstance(listed, list) else given


def new_column(name: str, type_: Type, options: list[str]) -> Column:
    if bool(options) != (type_ in CHOICES):
        raise misplaced_options(name)
    return Column(0, "", name, type_, distinct(options))


def misplaced_options(name: str) -> Refusal:
    return Refusal(
        Code.INVALID,
        "A select or status column needs options, and no other has them. Check {name}.",
        "Una columna de selección o de estado necesita opciones, y ninguna otra las tiene. Revisa {name}.",
        name=name,
    )


@feature.verb("tables.list", needs=Permission.TABLE_READ, effect=Effect.READ, featured=True)
def list_(call: Call, limit: Limit = PAGE_SIZE, cursor: Cursor | None = None) -> Page[TableSummary]:
    """Your tables, with their columns."""
    found = [sheet for sheet in reach.visible(call) if not cursor or sheet.id < int(cursor)]
    return page_of(found, limit, lambda sheet: views.summary_of(call, sheet), lambda sheet: sheet.id)


@feature.verb("tables.get", needs=Permission.TABLE_READ, effect=Effect.READ)
def get(call: Call, table: Name) -> TableView:
    """Get a table's columns, who shares it, its agents and its task limits."""
    return views.table_view(call, reach.table(call, table, "read"))


@feature.verb("tables.create", needs=Permission.TABLE_WRITE, effect=Effect.REVERSIBLE)
def create(
    call: Call,
    name: Title,
    columns: Annotated[list[NewColumn], Field(min_length=1, max_length=MAX_COLUMNS), BeforeValidator(_spelt_out)],
) -> TableView:
    """Create a table. It is private to you, or if it is made in a group, shared with that group."""
    reach.check_name_free(call, name)
    tx, sheet = call.tx, sheets.create(call.tx, call.caller, name)
    added = [new_column(column.name, column.type, column.options) for column in columns]
    sheet = sheets.set_columns(tx, sheet, sheets.with_added(sheet, added))
    sheets.note_change(tx, call.caller, sheet, Phrase("Create the table", "Crear la tabla"))
    return views.table_view(call, sheet)


def _stakes_of_deleting(call: Call, table: str, confirm: bool) -> Stakes:
    sheet = reach.table(call, table, "full")
    summary = Phrase(
        "Delete {table} and its {rows:# row|# rows} for good",
        "Borrar para siempre {table}, con {rows:# fila|# filas}",
        table=sheet.name,
        rows=sheet.row_count,
    )
    return Stakes(Effect.IRREVERSIBLE, summary, unconfirmed=not confirm)


@feature.verb("tables.delete", needs=Permission.TABLE_WRITE, effect=_stakes_of_deleting)
def delete(call: Call, table: Name, confirm: Switch = False) -> TableSummary:
    """Delete a table with its rows and tasks. It asks first, unless a person passes `confirm`."""
    tx, sheet = call.tx, reach.table(call, table, "full")
    summary = views.summary_of(call, sheet)
    stopping.everything(tx, sheet, Phrase("Its table was deleted.", "Se borró su tabla."))
    for grant in tx.find_all(Grant, kind=sheets.GRANT, ref=str(sheet.id)):
        grants.detach(tx, grant)
    tx.update(sheet, hidden=True, untidy=True, held_by=None, shares={}, columns=[], row_count=0)
    upkeep.schedule(tx)
    return summary
