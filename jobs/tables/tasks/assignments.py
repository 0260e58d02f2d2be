"""An assignment, and the runs that it starts. Each row's task is a run in its table's lane."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

from sqlalchemy import delete, select, update
from sqlmodel import col

from engine.kernel import runs
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal
from engine.kernel.runs import State
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller, Via
from jobs.tables import records
from jobs.tables.records import ROWS
from jobs.tables.sheets import columns_of, row_ref
from storage.tables import Run
from storage.tables.sheets import Assignment, RowTask, Sheet

KIND = "row_task"
ASK_ABOVE_ROWS = 20
"""What a rule, or an agent in a chat, may start without a yes."""


class Stage(StrEnum):
    SAVED = "saved"
    OFFERED = "offered"
    """It waits for a yes, and may have had a trial."""
    STARTED = "started"
    CLOSED = "closed"
    RULE = "rule"


def lane_of(sheet: Sheet) -> str:
    return f"table:{sheet.id}"


def subject_of(assignment_id: int) -> str:
    return f"assignment:{assignment_id}"


def behalf_of(caller: Caller) -> dict[str, Any]:
    """Whom a task acts for, and where it reports. The command line and the API are no place to report to."""
    address = caller.address if caller.via in (Via.CHAT, Via.AGENT) else None
    return {"requester_id": caller.member.id, "address": address, "private": caller.private}


def behalf_in(made: Assignment | Run) -> dict[str, Any]:
    return {"requester_id": made.requester_id, "address": made.address, "private": made.private}


def require_enabled(sheet: Sheet) -> None:
    if sheet.max_concurrent is None:
        raise Refusal(
            Code.CONFLICT,
            "Row tasks are off in {table}. Switch them on with tables.enable_tasks, or /table enable.",
            "Las tareas de fila están desactivadas en {table}. Actívalas con /tabla activar.",
            table=sheet.name,
        )


def busy_among(tx: Tx, row_ids: Sequence[int]) -> set[int]:
    """The rows that have an unfinished task."""
    tasks = select(col(RowTask.row_id)).join(Run, col(Run.id) == col(RowTask.run_id)).where(col(Run.ended_at).is_(None))
    found = (tx.execute(tasks.where(col(RowTask.row_id).in_(part))).scalars() for part in records.in_parts(row_ids))
    return {row_id for part in found for row_id in part if row_id}


def among(tx: Tx, sheet: Sheet, row_ids: Sequence[int], *where: Any) -> list[int]:
    parts = records.in_parts(row_ids)
    return [row_id for part in parts for row_id in records.ids_where(tx, sheet, ROWS.c.id.in_(part), *where)]


def already_at(tx: Tx, sheet: Sheet, row_ids: Sequence[int], column_id: int | None, value: str | None) -> set[int]:
    """The rows whose trigger could not fire, since they have its value."""
    slot = next((column.slot for column in columns_of(sheet) if column.id == column_id), None)
    return set(among(tx, sheet, row_ids, ROWS.c[slot] == value)) if slot else set()


def save(tx: Tx, assignment: Assignment, row_ids: Sequence[int]) -> None:
    _become_latest(tx, assignment, row_ids, [None] * len(row_ids))


def start(
    tx: Tx,
    sheet: Sheet,
    assignment: Assignment,
    row_ids: Sequence[int],
    shared: Mapping[str, Any],
    *,
    at_once: bool = False,
    retrying: Sequence[int | None] = (),
    watched: bool = False,
) -> list[int]:
    """Give these rows, which are free, a run each. `shared` has whom they act for, and their place in a chain.

    With `watched`, someone waits to hear how each ends, whatever the assignment's other rows do.
    """
    require_enabled(sheet)
    waits = not at_once and (assignment.column_id or (assignment.at or 0) > tx.now)
    more = {"watched": True} if watched else {"fold": subject_of(assignment.id)} if assignment.bulk else {}

    def input_for(row_id: int) -> dict[str, Any]:
        summary = Phrase.literal(f"{row_ref(row_id)} · {sheet.name}").dump()
        return {"row": row_id, "assignment": assignment.id, "summary": summary, **more}

    run_ids = runs.create_many(
        tx,
        tx.kernel.catalog.kinds[KIND],
        ["input", "retry_of"],
        list(zip(map(input_for, row_ids), retrying or [None] * len(row_ids), strict=True)),
        lane=lane_of(sheet),
        state=State.PENDING if waits else State.QUEUED,
        wake_at=assignment.at if waits else None,
        lane_limit=sheet.max_concurrent,
        time_left_s=60 * (sheet.max_minutes or 0),
        agent_id=assignment.agent_id,
        background=True,
        **shared,
    )
    _become_latest(tx, assignment, row_ids, run_ids)
    tx.update(assignment, unfinished=tx.get(Assignment, assignment.id).unfinished + len(run_ids))
    return run_ids


def retry(tx: Tx, sheet: Sheet, shared: Mapping[str, Any], *which: Any, watched: bool = False) -> list[int]:
    """New runs for those of these tasks that failed or timed out, and are still their rows' latest."""
    failed = select(col(RowTask.assignment_id), col(RowTask.row_id), col(RowTask.run_id)).order_by(col(RowTask.id))
    failed = failed.join(Run, col(Run.id) == col(RowTask.run_id)).where(*which, col(RowTask.row_id).is_not(None))
    by_assignment: dict[int, dict[int, int | None]] = {}
    for assignment_id, row_id, run_id in tx.execute(failed.where(col(Run.state).in_([State.FAILED, State.TIMEOUT]))):
        by_assignment.setdefault(assignment_id, {})[row_id] = run_id
    started = []
    for assignment_id, run_ids in by_assignment.items():
        row_ids = among(tx, sheet, list(run_ids))
        for part in records.in_parts(row_ids):
            tx.execute(update(RowTask).where(col(RowTask.row_id).in_(part)).values(retried=True))
        earlier = [run_ids[row_id] for row_id in row_ids]
        assignment = tx.get(Assignment, assignment_id)
        started += start(tx, sheet, assignment, row_ids, shared, at_once=True, retrying=earlier, watched=watched)
    return started


def take_up(tx: Tx, sheet: Sheet, offer: Assignment, shared: Mapping[str, Any], *, trial: bool) -> None:
    """Start an offer's rows that are still free, or as a trial, the first of them at once."""
    left_out = busy_among(tx, offer.offered) | already_at(tx, sheet, offer.offered, offer.column_id, offer.value)
    row_ids = [row_id for row_id in among(tx, sheet, offer.offered) if row_id not in left_out]
    now, later = (row_ids[:1], row_ids[1:]) if trial else (row_ids, [])
    start(tx, sheet, offer, now, shared, at_once=trial)
    tx.update(offer, offered=later, state=Stage.OFFERED if later else Stage.STARTED)


def _become_latest(tx: Tx, assignment: Assignment, row_ids: Sequence[int], run_ids: Sequence[int | None]) -> None:
    for part in records.in_parts(row_ids):
        earlier = col(RowTask.row_id).in_(part)
        tx.execute(delete(RowTask).where(earlier, col(RowTask.run_id).is_(None)))
        tx.execute(update(RowTask).where(earlier).values(row_id=None))
    tasks = list(zip(row_ids, run_ids, strict=True))
    tx.insert_many(RowTask, ["row_id", "run_id"], tasks, assignment_id=assignment.id, agent_id=assignment.agent_id)
