"""Tables and rows as verbs return them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from engine.kernel import members, runs
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refs import run_ref
from engine.kernel.tx import Tx
from engine.kernel.values import local_time
from engine.kernel.verbs import Call
from jobs.tables import reach, records, sheets
from jobs.tables.columns import Column, Type, Value
from jobs.tables.sheets import columns_of, row_ref, table_ref
from storage.tables import Agent, Grant, Member, Run
from storage.tables.sheets import Assignment, RowTask, Sheet, SheetRow

MAX_SHOWN_INSTRUCTION_CHARS = 200


@dataclass(frozen=True)
class ColumnView:
    name: str
    type: Type
    options: list[str]
    unit: str


@dataclass(frozen=True)
class TableSummary:
    id: str
    name: str
    rows: int
    access: str
    columns: list[ColumnView]


@dataclass(frozen=True)
class TaskSettings:
    max_concurrent: int
    max_minutes: float


@dataclass(frozen=True)
class TableView(TableSummary):
    owner: str
    shared_with: dict[str, str]
    agents: dict[str, str]
    tasks: TaskSettings | None


@dataclass(frozen=True)
class Trigger:
    """With nothing set it is at once, or for a rule, every new row."""

    at: datetime | None = None
    column: str | None = None
    value: str | None = None


@dataclass(frozen=True)
class TaskView:
    state: runs.State | None
    """None while it is saved with no trigger."""
    agent: str
    instruction: str
    when: Trigger | None
    run: str | None
    """Its log is `runs.get` of this."""
    reason: str | None
    assignment: str


@dataclass(frozen=True)
class RowView:
    id: str
    values: dict[str, Value]
    body: str
    task: TaskView | None


@dataclass(frozen=True)
class RowRecord(RowView):
    table: str
    deleted: bool
    notes: list[str]
    """What else followed from the call, such as a task that it started."""


def assignment_ref(assignment_id: int) -> str:
    return f"G-{assignment_id}"


def said(call: Call, phrases: Iterable[Phrase]) -> list[str]:
    return list(map(members.locale_of(call.tx, call.member).say, phrases))


def column_view(column: Column) -> ColumnView:
    return ColumnView(column.name, column.type, list(column.options), column.unit)


def summary_of(call: Call, sheet: Sheet) -> TableSummary:
    access = reach.access_of(call.tx, call.caller, sheet) or "none"
    return TableSummary(
        table_ref(sheet.id), sheet.name, sheet.row_count, access, list(map(column_view, columns_of(sheet)))
    )


def table_view(call: Call, sheet: Sheet) -> TableView:
    tx = call.tx

    def named(who: str) -> str:
        kind, _, which = who.partition(":")
        return tx.get(Member, int(which)).handle if kind == "member" else which or kind

    return TableView(
        **vars(summary_of(call, sheet)),
        owner=tx.get(Member, sheet.owner_id).handle,
        shared_with={named(who): access for who, access in sheet.shares.items()},
        agents={
            tx.get(Agent, grant.agent_id).handle: grant.access
            for grant in tx.find_all(Grant, kind=sheets.GRANT, ref=str(sheet.id))
        },
        tasks=TaskSettings(sheet.max_concurrent, sheet.max_minutes or 0) if sheet.max_concurrent else None,
    )


def trigger_of(sheet: Sheet, assignment: Assignment, zone: str) -> Trigger:
    column = next((column["name"] for column in sheet.columns if column["id"] == assignment.column_id), None)
    at = local_time(assignment.at, zone) if assignment.at else None
    return Trigger(at, column, assignment.value if column else None)


def row_view(call: Call, sheet: Sheet, row: SheetRow) -> RowView:
    return RowView(row_ref(row.id), records.values_of(sheet, row), row.body or "", _task_view(call, sheet, row))


def row_record(call: Call, sheet: Sheet, row: SheetRow, notes: Sequence[Phrase] = ()) -> RowRecord:
    view = row_view(call, sheet, row)
    return RowRecord(**vars(view), table=table_ref(sheet.id), deleted=bool(row.deleted_at), notes=said(call, notes))


def run_of(tx: Tx, task: RowTask | None) -> Run | None:
    return tx.get(Run, task.run_id) if task and task.run_id else None


def _task_view(call: Call, sheet: Sheet, row: SheetRow) -> TaskView | None:
    tx, locale = call.tx, members.locale_of(call.tx, call.member)
    task = tx.find(RowTask, row_id=row.id)
    if task is None:
        return None
    assignment, run = tx.get(Assignment, task.assignment_id), run_of(tx, task)
    reasons = [reason for reason in (run.reason, *run.warnings) if reason] if run else []
    return TaskView(
        state=runs.State(run.state) if run else None,
        agent=tx.get(Agent, task.agent_id).handle,
        instruction=shortened(assignment.instruction, MAX_SHOWN_INSTRUCTION_CHARS),
        when=trigger_of(sheet, assignment, locale.zone) if run else None,
        run=run_ref(run.id) if run else None,
        reason=" ".join(locale.say(Phrase.load(reason)) for reason in reasons) or None,
        assignment=assignment_ref(assignment.id),
    )
