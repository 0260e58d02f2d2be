"""Following, starting, cancelling and retrying tasks that have been assigned."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import exists
from sqlmodel import col

from engine.agents import definitions
from engine.kernel import access, members, runs
from engine.kernel.catalog import Feature
from engine.kernel.phrases import shortened
from engine.kernel.refs import number_in, run_ref
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.values import MICROS, PAGE_SIZE, Cursor, Limit, Name, Page, Switch, page_of
from engine.kernel.verbs import NO_AGENT, Call, Effect, Via
from engine.tools.runs.verbs import stopped_by
from jobs.tables import reach, records
from jobs.tables.filters import Where
from jobs.tables.sheets import row_ref
from jobs.tables.tasks import assignments, chains, choosing, progress, stopping
from jobs.tables.tasks.assignments import Stage
from jobs.tables.tasks.progress import Progress
from jobs.tables.views import assignment_ref
from storage.tables import Run
from storage.tables.sheets import Assignment, RowTask, Sheet

feature = Feature()

INSTRUCTION_START_CHARS = 80


@dataclass(frozen=True)
class Moved:
    count: int


@dataclass(frozen=True)
class TaskLine:
    run: str
    """Its log is `runs.get` of this."""
    table: str
    row: str
    state: runs.State
    duration_s: float | None
    cost_usd: float
    instruction: str


def assignment_in_reach(call: Call, ref: str, needs: reach.Access) -> tuple[Sheet, Assignment]:
    found = call.tx.find(Assignment, id=number_in(ref, "G"))
    sheet = call.tx.get(Sheet, found.sheet_id) if found else None
    if not (found and sheet and reach.access_of(call.tx, call.caller, sheet)):
        raise Refusal(Code.NOT_FOUND, "There is no {ref} here.", "Aquí no existe {ref}.", ref=shortened(ref, 30))
    return reach.require(call, sheet, needs), found


def _view(call: Call, assignment: Assignment) -> Progress:
    return progress.view(call.tx, members.locale_of(call.tx, call.member), assignment.id)


def _acting_for(call: Call) -> dict[str, Any]:
    access.require(call.member, Permission.AGENT_RUN)
    return assignments.behalf_of(call.caller)


@feature.verb("assignments.get", needs=Permission.TABLE_READ, effect=Effect.READ)
def get(call: Call, assignment: Name) -> Progress:
    """Get how many of an assignment's rows are in each state, and what they have cost."""
    return _view(call, assignment_in_reach(call, assignment, "read")[1])


@feature.verb("assignments.start", needs=Permission.TABLE_WRITE, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def start(call: Call, assignment: Name, trial: Switch = False) -> Progress:
    """Start the rows of an assignment that waits for a yes, or as a `trial`, only one of them."""
    sheet, offer = assignment_in_reach(call, assignment, "write")
    if offer.state != Stage.OFFERED or (trial and offer.unfinished):
        raise Refusal(
            Code.CONFLICT,
            "{ref} is already under way, or over. /table progress {ref} shows how it is.",
            "{ref} ya está en marcha o terminó. Con /tabla progreso {ref} ves cómo va.",
            ref=assignment_ref(offer.id),
        )
    assignments.take_up(call.tx, sheet, offer, _acting_for(call), trial=trial)
    stopping.withdraw_question(call.tx, offer)
    progress.refresh(call.tx, offer.id)
    return _view(call, offer)


@feature.verb("assignments.cancel", needs=Permission.TABLE_WRITE, effect=Effect.REVERSIBLE)
def cancel_all(call: Call, assignment: Name) -> Progress:
    """Cancel what is unfinished of an assignment. What has been written stays."""
    _, found = assignment_in_reach(call, assignment, "write")
    stopping.assignments(call.tx, col(Assignment.id) == found.id, reason=stopped_by(call.member))
    return _view(call, found)


@feature.verb("assignments.retry", needs=Permission.TABLE_WRITE, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def retry_all(call: Call, assignment: Name) -> Progress:
    """Run again the rows of an assignment that failed or timed out."""
    sheet, found = assignment_in_reach(call, assignment, "write")
    if not assignments.retry(call.tx, sheet, _acting_for(call), col(RowTask.assignment_id) == found.id):
        raise _nothing_to_retry()
    progress.refresh(call.tx, found.id)
    return _view(call, found)


@feature.verb("rows.cancel", needs=Permission.TABLE_WRITE, effect=Effect.REVERSIBLE)
def cancel(
    call: Call, rows: choosing.Rows | None = None, table: Name | None = None, where: Where | None = None
) -> Moved:
    """Cancel the unfinished tasks of these rows. What they have written stays, and they write no more."""
    _, row_ids = choosing.chosen(call, table, rows, where)
    parts, reason = records.in_parts(row_ids), stopped_by(call.member)
    return Moved(sum(stopping.tasks(call.tx, col(RowTask.row_id).in_(part), reason=reason) for part in parts))


@feature.verb("rows.retry", needs=Permission.TABLE_WRITE, effect=Effect.REVERSIBLE)
def retry(
    call: Call, rows: choosing.Rows | None = None, table: Name | None = None, where: Where | None = None
) -> Moved:
    """Run again, on the rows as they are now, those of their tasks that failed or timed out."""
    tx, (sheet, row_ids) = call.tx, choosing.chosen(call, table, rows, where)
    shared = _acting_for(call) | chains.link(call, len(row_ids))
    parts = (col(RowTask.row_id).in_(part) for part in records.in_parts(row_ids))
    watched = call.caller.via == Via.CHAT and len(row_ids) == 1
    count = sum(len(assignments.retry(tx, sheet, shared, part, watched=watched)) for part in parts)
    if not count:
        raise _nothing_to_retry()
    return Moved(count)


@feature.verb("rows.tasks", needs=Permission.TABLE_READ, effect=Effect.READ)
def tasks(
    call: Call,
    agent: Name | None = None,
    table: Name | None = None,
    limit: Limit = PAGE_SIZE,
    cursor: Cursor | None = None,
) -> Page[TaskLine]:
    """List row tasks, newest first: an agent's, a table's, or all in the tables that you can see."""
    tx = call.tx
    names = {sheet.id: sheet.name for sheet in ([reach.table(call, table, "read")] if table else reach.visible(call))}
    of_tables = (col(Assignment.id) == col(RowTask.assignment_id), col(Assignment.sheet_id).in_(names))
    where = [exists().where(*of_tables), col(RowTask.run_id).is_not(None)]
    where += [col(RowTask.agent_id) == definitions.named(tx, agent).id] if agent else []
    where += [col(RowTask.id) < int(cursor)] if cursor else []

    def line(task: RowTask) -> TaskLine:
        run, assignment = tx.get(Run, task.run_id), tx.get(Assignment, task.assignment_id)
        return TaskLine(
            run=run_ref(run.id),
            table=names[assignment.sheet_id],
            row=row_ref(run.input["row"]),
            state=runs.State(run.state),
            duration_s=round((run.ended_at or tx.now) - run.started_at, 1) if run.started_at else None,
            cost_usd=run.cost / MICROS,
            instruction=shortened(assignment.instruction, INSTRUCTION_START_CHARS),
        )

    found = tx.select(RowTask, *where, order_by=[col(RowTask.id).desc()], limit=limit + 1)
    return page_of(found, limit, line, lambda task: task.id)


def _nothing_to_retry() -> Refusal:
    return Refusal(
        Code.CONFLICT,
        "There is nothing to retry: that is for a row whose latest task failed or ran out of time.",
        "No hay nada que reintentar: solo vale para una fila cuya última tarea falló o se quedó sin tiempo.",
    )
