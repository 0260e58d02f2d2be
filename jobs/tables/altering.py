"""Changing a table's name and columns."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import BeforeValidator
from sqlalchemy import func, select
from sqlmodel import col

from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import Name, Switch
from engine.kernel.verbs import Call, Caller, Effect, Errand, Stakes
from jobs.tables import columns, reach, sheets, terms, upkeep, views
from jobs.tables.alterations import Plan, Wish, plan_for
from jobs.tables.filters import Condition
from jobs.tables.records import ROWS
from jobs.tables.sheets import Title, columns_of
from jobs.tables.table_verbs import Options, TypeName
from jobs.tables.tasks import stopping
from jobs.tables.views import TableView
from storage.tables import Run
from storage.tables.sheets import Sheet, SheetChange, SheetRow

feature = Feature()

ROWS_A_STEP = 500
Renamings = Annotated[
    Mapping[Title, Title],
    BeforeValidator(lambda given: terms.settings_in(given, lambda _: False) if isinstance(given, str) else given),
]
Style = Literal["day-first", "month-first", "point", "comma"]


def _stakes(
    call: Call,
    table: str,
    column: str | None,
    rename: str | None,
    type: columns.Type | None,
    options: list[str] | None,
    drop_options: list[str] | None,
    rename_options: Mapping[str, str] | None,
    drop: bool,
    written: str | None,
    confirm: bool,
) -> Stakes:
    wish, sheet = Wish.of(locals()), reach.table(call, table, "write")
    plan = plan_for(call.tx, sheet, wish)
    if not plan.loses:
        return Stakes(Effect.REVERSIBLE, plan.summary)
    reach.require(call, sheet, "full")
    summary = Phrase(
        "{what} in {table}, losing {loss}",
        "{what} en {table} y perder {loss}",
        what=plan.summary,
        table=sheet.name,
        loss=plan.loses,
    )
    return Stakes(Effect.IRREVERSIBLE, summary, unconfirmed=not confirm)


@feature.verb("tables.alter", needs=Permission.TABLE_WRITE, effect=_stakes)
async def alter(
    errand: Errand,
    table: Name,
    column: Title | None = None,
    rename: Title | None = None,
    type: TypeName | None = None,
    options: Options | None = None,
    drop_options: Options | None = None,
    rename_options: Renamings | None = None,
    drop: Switch = False,
    written: Style | None = None,
    confirm: Switch = False,
) -> TableView:
    """Add, rename, retype or drop one column, or change its options. With no `column`, `rename` is for the table.

    A `column` that is not there yet is added, with its `type`. `options` are added to those that it has. A text
    column that becomes a select or a status gets its values as options. `written` says how to read text that
    becomes dates or numbers. What would lose values asks first, unless a person passes `confirm`.
    """
    wish, claim = Wish.of(locals()), errand.claim
    found = await claim.kernel.read(lambda tx: reach.table(Call(tx, errand.caller), table, "write"))
    sheet = await upkeep.hold(claim, found.id)
    plan = await claim.kernel.read(plan_for, sheet, wish)
    since = 0
    if plan.convert:
        # The converted values go to a spare slot, which takes the column's place in one commit.
        plan = replace(plan, new=plan.new and replace(plan.new, slot=sheets.free_slots(sheet)[0]))
        since = await claim.write(_begin_converting, sheet.id, plan)
        after: int | None = 0
        while after is not None:
            after = await claim.write(_convert_next, sheet.id, plan, after)
    return await claim.write(_apply, errand.caller, sheet.id, wish, plan, since)


def _begin_converting(tx: Tx, run: Run, sheet_id: int, plan: Plan) -> int:
    assert plan.new
    tx.update(upkeep.held(tx, run, sheet_id), untidy=True, stale_slots=[plan.new.slot])
    return tx.execute(select(func.max(col(SheetChange.id)))).scalar() or 0


def _convert_next(tx: Tx, run: Run, sheet_id: int, plan: Plan, after: int) -> int | None:
    upkeep.held(tx, run, sheet_id)
    return max(_convert(tx, sheet_id, plan, ROWS.c.id > after, most=ROWS_A_STEP), default=None)


def _convert(tx: Tx, sheet_id: int, plan: Plan, which: Condition, most: int | None = None) -> list[int]:
    assert plan.old
    assert plan.new
    assert plan.convert
    values = select(ROWS.c.id, ROWS.c[plan.old.slot], ROWS.c[plan.new.slot]).where(ROWS.c.sheet_id == sheet_id, which)
    found = tx.execute(values.order_by(ROWS.c.id).limit(most)).all()
    for row_id, old, new in found:
        if (converted := None if old is None else plan.convert(old)) != new:
            tx.update_where(SheetRow, {"sheet_id": sheet_id, "id": row_id}, **{plan.new.slot: converted})
    return [row_id for row_id, *_ in found]


def _apply(tx: Tx, run: Run, caller: Caller, sheet_id: int, wish: Wish, plan: Plan, since: int) -> TableView:
    call, sheet = Call(tx, caller), upkeep.held(tx, run, sheet_id)
    if plan.convert:
        changed_meanwhile = select(col(SheetChange.row_id)).where(col(SheetChange.id) > since)
        _convert(tx, sheet_id, plan, ROWS.c.id.in_(changed_meanwhile))
    if plan.old:
        kept = [plan.new if column.id == plan.old.id else column for column in columns_of(sheet)]
        stale = [] if plan.new and plan.new.slot == plan.old.slot else [plan.old.slot]
        sheet = sheets.set_columns(tx, sheet, list(filter(None, kept)), untidy=bool(stale), stale_slots=stale)
        stopping.follow_column(tx, sheet, plan.old, plan.new, plan.convert)
    elif plan.new:
        sheet = sheets.set_columns(tx, sheet, sheets.with_added(sheet, [plan.new]))
    elif wish.rename:
        sheet = _renamed(call, sheet, wish.rename)
    sheets.note_change(tx, caller, sheet, plan.summary)
    return views.table_view(call, sheet)


def _renamed(call: Call, sheet: Sheet, name: str) -> Sheet:
    reach.check_name_free(call, name, but=sheet.id)
    return call.tx.update(sheet, name=name, folded_name=columns.name_key(name))
