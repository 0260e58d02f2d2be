"""What a change to rows sets off: the tasks that wait for a value, and the standing rules."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import exists, select
from sqlmodel import col

from engine.kernel import decisions, runs
from engine.kernel.briefs import Audience, Brief, Option
from engine.kernel.catalog import Feature
from engine.kernel.events import DecisionSettled
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Refusal
from engine.kernel.runs import State
from engine.kernel.tx import Tx
from engine.kernel.verbs import Call
from jobs.tables import records, views
from jobs.tables.columns import CHOICES
from jobs.tables.filters import Condition
from jobs.tables.records import ROWS
from jobs.tables.sheets import columns_of, row_ref
from jobs.tables.tasks import assignments, chains, progress, stopping
from jobs.tables.tasks.assignments import ASK_ABOVE_ROWS, Stage
from storage.tables import Agent, Run
from storage.tables.sheets import Assignment, RowTask, Sheet

feature = Feature()

QUESTION = "bulk_rule"
"""The kind of decision about a rule that would fire for many rows."""
_START, _TRIAL = "start", "trial"


def after_write(call: Call, sheet: Sheet, row_id: int, fields: records.Fields, *, added: bool) -> list[Phrase]:
    """Returns what the writer should know of it."""
    tx, became = call.tx, {(column.id, value) for column, value in fields if column.type in CHOICES}
    if sheet.max_concurrent is None or not (added or became):
        return []
    notes = []
    run = views.run_of(tx, tx.find(RowTask, row_id=row_id))
    if run and run.state == State.PENDING:
        waiting = tx.get(Assignment, run.input["assignment"])
        if (waiting.column_id, waiting.value) in became:
            notes.append(_wake(call, run) or _started(tx, waiting, 1))
    for rule in tx.find_all(Assignment, sheet_id=sheet.id, state=Stage.RULE):
        if (rule.column_id, rule.value) in became or (added and rule.column_id is None):
            notes += _fire(call, sheet, rule, [row_id])
    return notes


def after_import(call: Call, sheet: Sheet, *, updated: bool) -> list[Phrase]:
    """For the import that has just been revealed, while the records that it replaced are still there."""
    tx, notes = call.tx, []
    if updated:
        on_values = (col(Assignment.column_id).is_not(None), col(Assignment.unfinished) > 0)
        for waiting in tx.select(Assignment, col(Assignment.sheet_id) == sheet.id, *on_values):
            met = select(ROWS.c.id).where(*records.live(sheet), *_just_became(sheet, waiting))
            tasks = select(col(RowTask.run_id)).where(
                col(RowTask.assignment_id) == waiting.id, col(RowTask.row_id).in_(met)
            )
            due = tx.select(Run, col(Run.id).in_(tasks), col(Run.state) == State.PENDING)
            stopped = [reason for run in due if (reason := _wake(call, run))]
            notes += stopped[:1] or [_started(tx, waiting, len(due))] * bool(due)
    for rule in tx.find_all(Assignment, sheet_id=sheet.id, state=Stage.RULE):
        notes += _fire(call, sheet, rule, records.ids_where(tx, sheet, *_just_became(sheet, rule)))
    return notes


def _just_became(sheet: Sheet, trigger: Assignment) -> list[Condition]:
    """With no column, the rows that are new."""
    before = ROWS.alias("earlier")
    was = [before.c.sheet_id == sheet.id, before.c.id == ROWS.c.id, before.c.until == sheet.edition]
    now = [ROWS.c.since == sheet.edition]
    for column in columns_of(sheet):
        if column.id == trigger.column_id:
            was.append(before.c[column.slot] == trigger.value)
            now.append(ROWS.c[column.slot] == trigger.value)
    return [*now, ~exists().where(*was)]


def _wake(call: Call, run: Run) -> Phrase | None:
    """Returns why it was stopped, if its chain is too long."""
    tx = call.tx
    try:
        link = chains.link(call, 1)
    except Refusal as too_long:
        runs.wake(tx, run)
        runs.fail(tx, tx.get(Run, run.id), too_long)
        return too_long.phrase
    runs.wake(tx, tx.update(run, **link) if link else run)
    return None


def _fire(call: Call, sheet: Sheet, rule: Assignment, row_ids: Sequence[int]) -> list[Phrase]:
    tx, busy = call.tx, assignments.busy_among(call.tx, row_ids)
    free = [row_id for row_id in row_ids if row_id not in busy]
    notes = [_passed_over(call, rule, sorted(busy))] if busy else []
    if not free:
        return notes
    asks, behalf = len(free) > ASK_ABOVE_ROWS, assignments.behalf_in(rule)
    made = tx.insert(
        Assignment,
        sheet_id=sheet.id,
        state=Stage.OFFERED if asks else Stage.STARTED,
        agent_id=rule.agent_id,
        instruction=rule.instruction,
        offered=free if asks else [],
        bulk=len(free) > 1,
        created_at=tx.now,
        **behalf,
    )
    if asks:
        return [*notes, _ask(tx, sheet, rule, made)]
    if made.bulk:
        progress.show(tx, made)
    try:
        link = chains.link(call, len(free))
    except Refusal as too_long:  # The change stays, and each row shows why its task did not run.
        for run_id in assignments.start(tx, sheet, made, free, behalf):
            runs.fail(tx, tx.get(Run, run_id), too_long)
        return [*notes, too_long.phrase]
    assignments.start(tx, sheet, made, free, behalf | link)
    return [*notes, _started(tx, made, len(free))]


def _started(tx: Tx, assignment: Assignment, count: int) -> Phrase:
    return Phrase(
        "That started {n:a task|# tasks} for {agent}.",
        "Eso ha iniciado {n:una tarea|# tareas} de {agent}.",
        n=count,
        agent=tx.get(Agent, assignment.agent_id).name,
    )


def _passed_over(call: Call, rule: Assignment, busy: Sequence[int]) -> Phrase:
    note = Phrase(
        "The rule {rule} did not start for {rows}, which had an unfinished task.",
        "La regla {rule} no se inició para {rows}, por tener una tarea sin terminar.",
        rule=views.assignment_ref(rule.id),
        rows=row_ref(busy[0]) if len(busy) == 1 else Phrase("{n:number} rows", "{n:number} filas", n=len(busy)),
    )
    if acting := chains.acting_task(call):
        runs.warn(call.tx, acting, note)
    return note


def _ask(tx: Tx, sheet: Sheet, rule: Assignment, offer: Assignment) -> Phrase:
    nothing = Phrase("the rows stay, with no task.", "las filas se quedan, sin tarea.")
    about = Phrase(
        "The rule {rule} would start {n:number} tasks for {agent} in {table}.",
        "La regla {rule} iniciaría {n:number} tareas de {agent} en {table}.",
        rule=views.assignment_ref(rule.id),
        n=len(offer.offered),
        agent=tx.get(Agent, rule.agent_id).name,
        table=sheet.name,
    )
    trial = Phrase(
        "one row runs, to show what the rest would cost.", "se hace una fila, para ver qué costaría el resto."
    )
    brief = Brief(
        title=Phrase("Tasks in {table}", "Tareas en {table}", table=sheet.name),
        changed=about,
        details=shortened(rule.instruction, views.MAX_SHOWN_INSTRUCTION_CHARS),
        done=Phrase("the rows are imported.", "las filas están importadas."),
        question=Phrase("Start them?", "¿Las inicio?"),
        options=(
            Option(_TRIAL, Phrase("Try one first", "Probar con una"), trial, tone="primary"),
            Option(_START, Phrase("Start all", "Iniciar todas")),
            Option("reject", Phrase("Don't start", "No iniciar"), nothing),
        ),
        fallback=nothing,
        after=Phrase("one card shows how they go.", "una tarjeta mostrará cómo van."),
        lapses=True,
    )
    asked: dict[str, Any] = {
        "key": assignments.subject_of(offer.id),
        "requester_id": rule.requester_id,
        "origin": rule.address,
    }
    decisions.ask(tx, QUESTION, brief, Audience(members=(rule.requester_id,)), data={"id": offer.id}, **asked)
    return Phrase("{about} It waits for a yes.", "{about} Espera confirmación.", about=about)


@feature.on(DecisionSettled)
def _act_on_the_answer(tx: Tx, event: DecisionSettled) -> None:
    decision = event.decision
    if decision.kind != QUESTION or decision.state == decisions.State.WITHDRAWN:
        return
    offer = tx.get(Assignment, decision.data["id"])
    if decision.choice not in (_START, _TRIAL):
        stopping.close(tx, offer)
        return
    sheet = tx.get(Sheet, offer.sheet_id)
    assignments.take_up(tx, sheet, offer, assignments.behalf_in(offer), trial=decision.choice == _TRIAL)
    progress.show(tx, offer)
