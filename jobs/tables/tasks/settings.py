"""Switching a table's row tasks on and off."""

from typing import Annotated

from pydantic import Field

from engine.kernel import runs
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase
from engine.kernel.roles import Permission
from engine.kernel.runs import State
from engine.kernel.values import Name, Switch
from engine.kernel.verbs import Call, Effect, Stakes
from jobs.tables import reach, sheets, views
from jobs.tables.tasks import assignments, stopping
from jobs.tables.views import TableView
from storage.tables.sheets import Sheet

feature = Feature()

USUAL_AT_ONCE = 3
USUAL_MINUTES = 15
MAX_AT_ONCE = 100
MAX_MINUTES = 24 * 60


def set_limits(call: Call, sheet: Sheet, at_once: int | None = None, minutes: float | None = None) -> Sheet:
    at_once, minutes = at_once or sheet.max_concurrent or USUAL_AT_ONCE, minutes or sheet.max_minutes or USUAL_MINUTES
    if (at_once, minutes) != (sheet.max_concurrent, sheet.max_minutes):
        more_s = 60 * (minutes - (sheet.max_minutes or minutes))
        runs.resize(call.tx, assignments.lane_of(sheet), limit=at_once, more_s=more_s)
        what = Phrase(
            "Row tasks: {n} at once, {minutes:number} min each",
            "Tareas de fila: {n} a la vez, {minutes:number} min cada una",
            n=at_once,
            minutes=minutes,
        )
        sheets.note_change(call.tx, call.caller, sheet, what)
    return call.tx.update(sheet, max_concurrent=at_once, max_minutes=minutes)


@feature.verb("tables.enable_tasks", needs=Permission.TABLE_WRITE, effect=Effect.REVERSIBLE)
def enable(
    call: Call,
    table: Name,
    max_concurrent: Annotated[int, Field(ge=1, le=MAX_AT_ONCE)] | None = None,
    max_minutes: Annotated[float, Field(gt=0, le=MAX_MINUTES)] | None = None,
) -> TableView:
    """Switch on row tasks, or change their limits while they run: 3 at once and 15 minutes each, unless given."""
    return views.table_view(call, set_limits(call, reach.table(call, table, "write"), max_concurrent, max_minutes))


def _stakes_of_disabling(call: Call, table: str, confirm: bool) -> Stakes:
    sheet = reach.table(call, table, "full")
    summary = Phrase(
        "Switch off row tasks in {table}, ending its rules and the tasks that wait",
        "Desactivar las tareas de fila de {table}, con sus reglas y las tareas en espera",
        table=sheet.name,
    )
    return Stakes(Effect.IRREVERSIBLE if sheet.max_concurrent else Effect.REVERSIBLE, summary, unconfirmed=not confirm)


@feature.verb("tables.disable_tasks", needs=Permission.TABLE_WRITE, effect=_stakes_of_disabling)
def disable(call: Call, table: Name, confirm: Switch = False) -> TableView:
    """Switch off row tasks: cancel the pending and queued ones, and remove limits and rules. The rows stay whole.

    It asks first, unless a person passes `confirm`.
    """
    tx, sheet = call.tx, reach.table(call, table, "full")
    reason = Phrase("Row tasks were switched off.", "Se desactivaron las tareas de fila.")
    stopping.everything(tx, sheet, reason, states=[State.PENDING, State.QUEUED])
    sheets.note_change(tx, call.caller, sheet, Phrase("Switch off row tasks", "Desactivar las tareas de fila"))
    return views.table_view(call, tx.update(sheet, max_concurrent=None, max_minutes=None))
