"""Cancelling tasks, offers and rules, always with the reason."""

from collections.abc import Callable, Sequence

from sqlalchemy import delete, func, select
from sqlmodel import col

from engine.agents.grants import Detached
from engine.kernel import decisions, outbox, runs
from engine.kernel.catalog import Feature
from engine.kernel.events import MemberRemoved
from engine.kernel.phrases import Phrase
from engine.kernel.runs import State
from engine.kernel.tx import Tx
from jobs.tables import sheets, views
from jobs.tables.columns import CHOICES, Column
from jobs.tables.filters import Condition
from jobs.tables.tasks import progress
from jobs.tables.tasks.assignments import Stage, subject_of
from storage.tables import Agent, Decision, Member, Run
from storage.tables.sheets import Assignment, RowTask, Sheet

feature = Feature()


def of_assignments(*where: Condition) -> Condition:
    return col(RowTask.assignment_id).in_(select(col(Assignment.id)).where(*where))


def tasks(tx: Tx, which: Condition, *, reason: Phrase, states: Sequence[str] = runs.UNFINISHED) -> int:
    """Returns how many were cancelled."""
    # Said so that the database starts from the tasks, and not from every run in those states.
    chosen = [col(Run.id).in_(select(col(RowTask.run_id)).where(which)), (col(Run.state) + "").in_(states)]
    unstarted = select(col(RowTask.assignment_id), func.count()).join(Run, col(Run.id) == col(RowTask.run_id))
    counts = tx.execute(
        unstarted.where(which, chosen[1], col(Run.started_at).is_(None)).group_by(col(RowTask.assignment_id))
    ).all()
    cancelled = runs.cancel_unstarted(tx, *chosen, reason=reason)
    for assignment_id, count in counts:
        assignment = tx.get(Assignment, assignment_id)
        tx.update(assignment, unfinished=assignment.unfinished - count)
        progress.refresh(tx, assignment_id)
    return cancelled + sum(runs.cancel(tx, run, reason) for run in tx.select(Run, *chosen))


def assignments(tx: Tx, *where: Condition, reason: Phrase, states: Sequence[str] = runs.UNFINISHED) -> int:
    """Their tasks, and with them whatever they have saved, on offer or standing."""
    for assignment in tx.select(Assignment, *where, col(Assignment.state).in_([Stage.OFFERED, Stage.RULE])):
        close(tx, assignment)
        if assignment.state == Stage.RULE:
            _tell_its_maker(tx, assignment, reason)
    tx.execute(delete(RowTask).where(of_assignments(*where), col(RowTask.run_id).is_(None)))
    return tasks(tx, of_assignments(*where), reason=reason, states=states)


def close(tx: Tx, assignment: Assignment) -> None:
    tx.update(assignment, state=Stage.CLOSED, offered=[])
    withdraw_question(tx, assignment)
    progress.refresh(tx, assignment.id)


def withdraw_question(tx: Tx, assignment: Assignment) -> None:
    for decision in tx.find_all(Decision, key=subject_of(assignment.id), state=decisions.State.OPEN):
        decisions.settle(tx, decision, decisions.State.WITHDRAWN)


def everything(tx: Tx, sheet: Sheet, reason: Phrase, states: Sequence[str] = runs.UNFINISHED) -> int:
    return assignments(tx, col(Assignment.sheet_id) == sheet.id, reason=reason, states=states)


def follow_column(
    tx: Tx, sheet: Sheet, old: Column, new: Column | None, convert: Callable[[str], str | None] | None
) -> None:
    """A trigger follows its option to a new name, and ends with it."""
    for assignment in tx.find_all(Assignment, sheet_id=sheet.id, column_id=old.id):
        value = convert(assignment.value or "") if convert else assignment.value
        if new and new.type in CHOICES and value in new.options:
            tx.update(assignment, value=value)
            continue
        reason = Phrase(
            "It waited for {column} to become {value}, and that {what} was removed.",
            "Esperaba a que {column} pasara a {value}, y se quitó esa {what}.",
            column=old.name,
            value=assignment.value,
            what=Phrase("option", "opción") if new else Phrase("column", "columna"),
        )
        assignments(tx, col(Assignment.id) == assignment.id, reason=reason, states=[State.PENDING])


def _tell_its_maker(tx: Tx, rule: Assignment, reason: Phrase) -> None:
    maker = tx.get(Member, rule.requester_id)
    if rule.address and maker.removed_at is None:
        ended = Phrase(
            "The rule {ref} has ended. {reason}",
            "La regla {ref} ha terminado. {reason}",
            ref=views.assignment_ref(rule.id),
            reason=reason,
        )
        outbox.say(tx, rule.address, ended, reader_id=maker.id)


@feature.on(Detached)
def _with_their_agent(tx: Tx, event: Detached) -> None:
    grant = event.grant
    if grant.kind == sheets.GRANT:
        name = tx.get(Agent, grant.agent_id).name
        reason = Phrase("{agent} was detached from the table.", "Se desconectó a {agent} de la tabla.", agent=name)
        its = (col(Assignment.sheet_id) == int(grant.ref), col(Assignment.agent_id) == grant.agent_id)
        assignments(tx, *its, reason=reason)


@feature.on(MemberRemoved)
def _with_their_member(tx: Tx, event: MemberRemoved) -> None:
    reason = Phrase("{name} is no longer a member.", "{name} ya no es miembro.", name=event.member.name)
    assignments(tx, col(Assignment.requester_id) == event.member.id, reason=reason)
