"""A table as a grid, a board and a calendar; a row; and agents' row tasks."""

import re
from calendar import Calendar
from datetime import date, timedelta
from typing import Any

from fastapi import Response

from bot.pages.visits import Visit
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.values import local_time

ROWS_A_PAGE = 50
_MONTH = re.compile(r"[1-8][0-9]{3}-(0[1-9]|1[0-2])")


async def tables(visit: Visit) -> Response:
    return visit.show("tables", page=await visit.call("tables.list", limit=ROWS_A_PAGE, **visit.query("cursor")))


async def grid(visit: Visit) -> Response:
    """`column` and `value` narrow it to one pile of the board or the calendar, and `q` is chat's `where`."""
    table, asked = await visit.call("tables.get", table=visit.ref), visit.query("q", "column", "value")
    where: Any = {asked["column"]: asked.get("value")} if "column" in asked else asked.get("q")
    try:
        page = await visit.call(
            "rows.list", table=table.id, where=where, limit=ROWS_A_PAGE, **visit.query("sort", "cursor")
        )
    except Refusal as refusal:
        if refusal.code != Code.INVALID:
            raise
        problem = visit.kernel.vault.mask(visit.locale.say(refusal.phrase))
        return visit.show("grid", 422, table=table, page=None, asked=asked, problem=problem)
    return visit.show("grid", table=table, page=page, asked=asked, problem="")


async def board(visit: Visit) -> Response:
    found = await visit.call("rows.board", table=visit.ref, **visit.query("column"))
    return visit.show("board", table=found.table, board=found)


async def calendar(visit: Visit) -> Response:
    today = local_time(visit.kernel.clock.now(), visit.locale.zone).date()
    month = visit.query("month").get("month", f"{today:%Y-%m}")
    if not _MONTH.fullmatch(month):
        raise Refusal(Code.INVALID, "Write the month like 2027-01.", "Escribe el mes como 2027-01.")
    first = date.fromisoformat(f"{month}-01")
    found = await visit.call("rows.calendar", table=visit.ref, month=str(first), **visit.query("column"))
    return visit.show(
        "calendar",
        table=found.table,
        board=found,
        piles={date.fromisoformat(pile.value): pile for pile in found.piles},
        weeks=Calendar().monthdatescalendar(first.year, first.month),
        first=first,
        today=today,
        earlier=f"{first - timedelta(days=1):%Y-%m}",
        later=f"{first + timedelta(days=31):%Y-%m}",
    )


async def row(visit: Visit) -> Response:
    found = await visit.call("rows.get", row=visit.ref)
    table, card = await visit.call("tables.get", table=found.table), await visit.card("rows.get", found)
    history = await visit.call("rows.history", row=found.id, **visit.query("cursor"))
    may_write = table.access != "read"
    return visit.show(
        "row",
        row=found,
        table=table,
        moves=[button for button in card.buttons if may_write and button.verb == "rows.update"],
        of_task=[b for b in card.buttons if b.verb != "rows.update" and (may_write or b.verb == "runs.get")],
        history=history,
        changes=await visit.card("rows.history", history),
    )


async def row_tasks(visit: Visit) -> Response:
    page = await visit.call("rows.tasks", limit=ROWS_A_PAGE, **visit.query("agent", "table", "cursor"))
    agents = (await visit.call("agents.list", limit=200)).items if visit.may(Permission.AGENT_READ) else []
    return visit.show("row_tasks", page=page, agents=agents)
