"""Reading many rows: a page, a summary, a board."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlalchemy import Text, cast, func, select

from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import PAGE_SIZE, Cursor, Limit, Name, Names, Page, Switch
from engine.kernel.verbs import Call, Effect, Errand, Stakes, Via
from jobs.tables import cells, columns, filters, reach, readings, records, views
from jobs.tables.columns import CHOICES, Column, Value
from jobs.tables.filters import Where
from jobs.tables.records import ROWS
from jobs.tables.sheets import columns_of, table_ref
from jobs.tables.views import RowView, TableSummary
from storage.tables.sheets import Sheet

feature = Feature()

MAX_GROUPS = 200
ROWS_A_PILE = 3
FEW_PILES = 10
MAX_BOARD_ROWS = ROWS_A_PILE * (columns.MAX_OPTIONS + 1)


@dataclass(frozen=True)
class RowPage(Page[RowView]):
    items: list[RowView]
    table: str = ""
    table_name: str = ""


@dataclass(frozen=True)
class Group:
    by: dict[str, Value]
    count: int
    sum: dict[str, Value]
    average: dict[str, Value]


@dataclass(frozen=True)
class Summary:
    table: str
    count: int
    sum: dict[str, Value]
    average: dict[str, Value]
    groups: list[Group]
    """The largest, if there are more than 200."""


@dataclass(frozen=True)
class Pile:
    value: str | None
    count: int
    rows: list[RowView]


@dataclass(frozen=True)
class Board:
    table: TableSummary
    column: str
    piles: list[Pile]


@feature.verb("rows.list", needs=Permission.TABLE_READ, effect=Effect.READ, featured=True)
def list_(
    call: Call,
    table: Name,
    where: Where | None = None,
    sort: Name | None = None,
    limit: Limit = PAGE_SIZE,
    cursor: Cursor | None = None,
    deleted: Switch = False,
) -> RowPage:
    """Such as where={"Stage":"New","Score":{"gt":5}}, sort="-Score".

    With `deleted`, it lists the rows that can be restored.
    """
    tx, sheet = call.tx, reach.table(call, table, "read")
    shown = [*records.revealed(sheet), ROWS.c.deleted_at.is_not(None)] if deleted else records.live(sheet)
    wanted = select(ROWS.c.id).where(*shown, *filters.conditions(call, sheet, where)).limit(limit + 1)
    after = int(cursor or 0)
    if sort:
        wanted = wanted.order_by(*filters.ordering(sheet, sort), ROWS.c.id).offset(after)
    else:
        wanted = wanted.where(ROWS.c.id > after).order_by(ROWS.c.id)
    ids = list(tx.execute(wanted).scalars())
    readings.note(tx, readings.reader(call.caller), ids[:limit])
    items = [views.row_view(call, sheet, row) for row in records.fetch(tx, sheet, ids[:limit])]
    following = str(after + limit if sort else ids[limit - 1]) if ids[limit:] else None
    return RowPage(items, following, table_ref(sheet.id), sheet.name)


def _reading(call: Call, table: str) -> Stakes:
    name = reach.table(call, table, "read").name
    return Stakes(Effect.READ, Phrase("Summary of {table}", "Resumen de {table}", table=name))


# These two go through every row, so they read beside the writer, and never in its way.
@feature.verb("rows.summary", needs=Permission.TABLE_READ, effect=_reading, featured=True)
async def summary(
    errand: Errand, table: Name, where: Where | None = None, group_by: Names | None = None, sum: Names | None = None
) -> Summary:
    """Count, sum and average, grouped by columns.

    Without `sum`, every number column is summed.
    """

    def read(tx: Tx) -> Summary:
        call = Call(tx, errand.caller)
        sheet = reach.table(call, table, "read")
        whole, matching = columns_of(sheet), filters.conditions(call, sheet, where)
        summed = [_number(whole, name) for name in sum] if sum else [c for c in whole if c.type == "number"]
        (total,) = _groups(tx, sheet, matching, [], summed)
        by = [columns.named(whole, name) for name in group_by or ()]
        groups = _groups(tx, sheet, matching, by, summed) if by else []
        return Summary(sheet.name, total.count, total.sum, total.average, groups)

    return await errand.claim.kernel.read(read)


@feature.verb("tables.board", needs=Permission.TABLE_READ, effect=_reading)
async def board(errand: Errand, table: Name, column: Name | None = None, where: Where | None = None) -> Board:
    """Get how many rows have each option of a status or select column, and the first few of each."""

    def read(tx: Tx) -> Board:
        call = Call(tx, errand.caller)
        sheet = reach.table(call, table, "read")
        return _board(call, sheet, column, filters.conditions(call, sheet, where), ROWS_A_PILE)

    found = await errand.claim.kernel.read(read)
    shown = [number_in(row.id, "L") or 0 for pile in found.piles for row in pile.rows]
    await errand.claim.write(lambda tx, run: readings.note(tx, readings.reader(errand.caller), shown))
    return found


# These go through every row too. Only the pages call them, and never from the writer.
@feature.verb("rows.board", needs=Permission.TABLE_READ, effect=Effect.READ, callers=frozenset({Via.WEB}))
def full_board(call: Call, table: Name, column: Name | None = None, limit: Limit = PAGE_SIZE) -> Board:
    """Get a pile for each option of a status or select column, with its first rows."""
    return _board(call, reach.table(call, table, "read"), column, [], limit)


@feature.verb("rows.calendar", needs=Permission.TABLE_READ, effect=Effect.READ, callers=frozenset({Via.WEB}))
def calendar(call: Call, table: Name, month: date, column: Name | None = None, limit: Limit = ROWS_A_PILE) -> Board:
    """Get a pile for each day of a month that a date column has, with its first rows."""
    sheet = reach.table(call, table, "read")
    candidates = [columns.named(columns_of(sheet), column)] if column else columns_of(sheet)
    by = next((candidate for candidate in candidates if candidate.type == "date"), None)
    if by is None:
        raise Refusal(
            Code.INVALID,
            "A calendar needs a date column. To make one: /table column TABLE COLUMN type=date",
            "Un calendario necesita una columna de fecha. Para tener una: /tabla columna TABLA COLUMNA tipo=fecha",
        )
    slot = ROWS.c[by.slot]
    piles = _piles(call, sheet, func.substr(slot, 1, 10), [slot.like(f"{month:%Y-%m}-%")], limit)
    return Board(views.summary_of(call, sheet), by.name, [piles[day] for day in sorted(piles)])


def _board(call: Call, sheet: Sheet, column: str | None, matching: list[filters.Condition], most: int) -> Board:
    by = _board_column(sheet, column)
    most = min(most, MAX_BOARD_ROWS // (len(by.options) + 1))
    found = _piles(call, sheet, ROWS.c[by.slot], matching, most, [*by.options, None])
    piles = [found.get(value) or Pile(value, 0, []) for value in (*by.options, *[None] * (None in found))]
    return Board(views.summary_of(call, sheet), by.name, piles)


def _piles(
    call: Call, sheet: Sheet, key: Any, matching: list[filters.Condition], most: int, values: Sequence[str | None] = ()
) -> dict[Any, Pile]:
    """In one pass, since looking for each pile's first rows apart takes a pass for every small one.

    If the key's `values` are known and few, the rows need not even be sorted.
    """
    listing, where = func.aggregate_strings(cast(ROWS.c.id, Text), ","), [*records.live(sheet), *matching]
    if 0 < len(values) <= FEW_PILES:
        lists = call.tx.execute(select(*(listing.filter(key == value) for value in values)).where(*where)).one()
        found = dict(zip(values, lists, strict=True))
    else:
        found = dict(call.tx.execute(select(key, listing).where(*where).group_by(key)).all())
    ids = {value: listed.split(",") for value, listed in found.items() if listed}
    first = {value: sorted(map(int, listed))[:most] for value, listed in ids.items()}
    rows = records.fetch(call.tx, sheet, [row_id for shown in first.values() for row_id in shown])
    seen = {row.id: views.row_view(call, sheet, row) for row in rows}
    return {value: Pile(value, len(ids[value]), [seen[n] for n in first[value] if n in seen]) for value in ids}


def _groups(
    tx: Tx, sheet: Sheet, matching: list[filters.Condition], by: list[Column], summed: list[Column]
) -> list[Group]:
    keys = [ROWS.c[column.slot] for column in by]
    numbers = [filters.comparable(sheet, column) for column in summed]
    counting = select(func.count(), *keys, *map(func.sum, numbers), *map(func.avg, numbers)).select_from(ROWS)
    counting = counting.where(*records.live(sheet), *matching).group_by(*keys).order_by(func.count().desc(), *keys)

    def group(count: int, *figures: Any) -> Group:
        rest = iter(figures)
        values = {column.name: column.shown(next(rest)) for column in by}
        sums = {column.name: _rounded(column, next(rest) or 0) for column in summed}
        return Group(values, count, sums, {column.name: _rounded(column, next(rest)) for column in summed})

    return [group(*figures) for figures in tx.execute(counting.limit(MAX_GROUPS))]


def _rounded(column: Column, figure: float | None) -> Value:
    return None if figure is None else column.shown(cells.stored_number(float(f"{figure:.13g}")))


def _number(whole: list[Column], name: str) -> Column:
    column = columns.named(whole, name)
    if column.type != "number":
        raise Refusal(
            Code.INVALID,
            "{column} cannot be summed. The number columns are: {numbers}.",
            "{column} no se puede sumar. Las columnas de números son: {numbers}.",
            column=column.name,
            numbers=columns.listed([column.name for column in whole if column.type == "number"]),
        )
    return column


def _board_column(sheet: Sheet, name: str | None) -> Column:
    whole = columns_of(sheet)
    candidates = [columns.named(whole, name)] if name else sorted(whole, key=lambda column: column.type != "status")
    found = next((column for column in candidates if column.type in CHOICES), None)
    if found is None:
        raise columns.no_choice(name)
    return found
