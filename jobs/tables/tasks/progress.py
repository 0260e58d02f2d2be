"""How an assignment is going, and keeping its chat told: one card for many rows, one message for a single row."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select
from sqlmodel import col

from engine.kernel import outbox, runs
from engine.kernel.access import granted
from engine.kernel.catalog import Feature, RunKind
from engine.kernel.events import DecisionOpened, DecisionSettled, RunEnded
from engine.kernel.phrases import Locale, Phrase, shortened
from engine.kernel.refs import run_ref
from engine.kernel.runs import State
from engine.kernel.tx import Tx
from engine.kernel.values import MICROS, PAGE_SIZE
from jobs.tables import sheets, views
from jobs.tables.sheets import row_ref, table_ref
from jobs.tables.tasks.assignments import KIND, Stage, subject_of
from jobs.tables.views import MAX_SHOWN_INSTRUCTION_CHARS, Trigger
from storage.tables import Agent, Run
from storage.tables.sheets import Assignment, RowTask, Sheet

feature = Feature()

CARD = "assignment"
ENDED = "row_task_ended"
"""Kinds of notice."""
REFRESH_EVERY_S = 5


@dataclass(frozen=True)
class Progress:
    id: str
    state: Stage
    table: str
    table_name: str
    agent: str
    instruction: str
    when: Trigger
    count: int
    """Its rows, with those that wait for a yes."""
    offered: int
    states: dict[State, int]
    cost_usd: float
    estimate_usd: float | None
    """For the rows that wait for a yes, going by the trial."""
    rows: list[str]
    runs: list[str]
    """Of the first few."""
    notes: list[str]


def view(tx: Tx, locale: Locale, assignment_id: int, notes: tuple[Phrase, ...] = ()) -> Progress:
    assignment = tx.get(Assignment, assignment_id)
    sheet, agent = tx.get(Sheet, assignment.sheet_id), tx.get(Agent, assignment.agent_id)
    its, by = col(RowTask.assignment_id) == assignment.id, (col(Run.state), col(RowTask.retried))
    counting = select(*by, func.count(), func.sum(col(Run.cost))).select_from(RowTask).where(its).group_by(*by)
    groups = tx.execute(counting.outerjoin(Run, col(Run.id) == col(RowTask.run_id))).all()
    states = {State(state): count for state, retried, count, _ in groups if state and not retried}
    done_cost = sum(int(cost) for state, _, _, cost in groups if state == State.COMPLETED)
    done, offered = states.get(State.COMPLETED), len(assignment.offered)
    first = tx.select(RowTask, its, ~col(RowTask.retried), limit=PAGE_SIZE)
    warning = None if sheet.hidden else read_only_warning(tx, sheet, agent)
    return Progress(
        id=views.assignment_ref(assignment.id),
        state=Stage(assignment.state),
        table=table_ref(sheet.id),
        table_name=sheet.name,
        agent=agent.handle,
        instruction=shortened(assignment.instruction, MAX_SHOWN_INSTRUCTION_CHARS),
        when=views.trigger_of(sheet, assignment, locale.zone),
        count=offered + sum(count for _, retried, count, _ in groups if not retried),
        offered=offered,
        states=states,
        cost_usd=sum(int(cost or 0) for *_, cost in groups) / MICROS,
        estimate_usd=done_cost / done * offered / MICROS if done and offered else None,
        rows=[row_ref(task.row_id) for task in first if task.row_id],
        runs=[run_ref(task.run_id) for task in first if task.run_id],
        notes=[locale.say(note) for note in (warning, *notes) if note],
    )


def read_only_warning(tx: Tx, sheet: Sheet, agent: Agent) -> Phrase | None:
    if sheets.attachment(tx, sheet, agent) != "read" and granted(agent.tools, "rows.update"):
        return None
    return Phrase(
        "{agent} has read-only access to {table}: it will run and answer, and change nothing in it.",
        "{agent} solo tiene acceso de lectura a {table}: trabajará y responderá, pero no cambiará nada en ella.",
        agent=agent.name,
        table=sheet.name,
    )


def show(tx: Tx, assignment: Assignment) -> None:
    if assignment.address:
        who: dict[str, Any] = {"reader_id": assignment.requester_id, "sender_id": assignment.requester_id}
        outbox.post(tx, assignment.address, CARD, {"id": assignment.id}, subject=subject_of(assignment.id), **who)


def refresh(tx: Tx, assignment_id: int) -> None:
    outbox.refresh(tx, subject_of(assignment_id), CARD, {"id": assignment_id})


def _refresh_soon(tx: Tx, assignment: Assignment) -> None:
    if not assignment.refresh_due:
        tx.update(assignment, refresh_due=True)
        runs.create(tx, TIMER, state=State.PENDING, wake_at=tx.now + REFRESH_EVERY_S, input={"id": assignment.id})


def _ring(tx: Tx, run: Run) -> None:
    runs.complete(tx, run)
    if tx.update(tx.get(Assignment, run.input["id"]), refresh_due=False).unfinished:
        refresh(tx, run.input["id"])


TIMER = feature.kind(RunKind("assignment_timer", _ring))


@feature.on(RunEnded)
def _count_it(tx: Tx, event: RunEnded) -> None:
    run = event.run
    if run.kind != KIND:
        return
    assignment = tx.get(Assignment, run.input["assignment"])
    assignment = tx.update(assignment, unfinished=assignment.unfinished - 1)
    if assignment.bulk and assignment.unfinished:
        _refresh_soon(tx, assignment)
    elif assignment.bulk or assignment.watched:
        refresh(tx, assignment.id)
    # What nobody is waiting for is reported only if it goes wrong, and one row among many only on their card.
    watched = run.input.get("watched") or (assignment.watched and not assignment.bulk)
    is_news = run.state in (State.FAILED, State.TIMEOUT) or (watched and run.state == State.COMPLETED)
    if is_news and run.address and (watched or not assignment.bulk):
        fold = None if watched else f"{ENDED}:{assignment.sheet_id}"
        outbox.post(tx, run.address, ENDED, {"run": run.id}, reader_id=run.requester_id, fold=fold)


@feature.on(DecisionOpened)
@feature.on(DecisionSettled)
def _show_who_waits(tx: Tx, event: DecisionOpened | DecisionSettled) -> None:
    run = tx.find(Run, id=event.decision.run_id) if event.decision.run_id else None
    if run and run.kind != KIND and run.parent_id:
        run = tx.find(Run, id=run.parent_id)
    if run and run.kind == KIND and (assignment := tx.get(Assignment, run.input["assignment"])).bulk:
        _refresh_soon(tx, assignment)
