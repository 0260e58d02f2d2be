"""Ends a task: everything that it holds stops, and its closing note goes out."""

from collections.abc import Mapping
from typing import Any

from sqlmodel import col

from engine.kernel import decisions, runs
from engine.kernel.events import Happened
from engine.kernel.phrases import Phrase
from engine.kernel.tx import Tx
from jobs.tasks import accounts, records
from jobs.tasks.accounts import Outcome
from jobs.tasks.records import Result, State
from storage.tables import Allowance, Decision, Run
from storage.tables.tasks import Task

NOTE = "task_closing"
MAX_ACTIONS_NOTED = 30

_LEFT_OPEN = Phrase(
    "It is not done, because something was left unreviewed or with an unknown result.",
    "No está hecha, porque algo quedó sin revisar o con resultado desconocido.",
)


def close(tx: Tx, task: Task, result: Result, *, reason: Phrase | None = None, told: Mapping[str, Any] = {}) -> Task:
    """`told` is the agent's own account. With none, the last checkpoint stands in for it."""
    leg, unanswered = tx.find(Run, id=task.leg_id), decisions.open_in(tx, task.conversation_id)
    task = records.change(tx, records.stop_listening(tx, task), state=State.CLOSED, leg_id=None, closed_at=tx.now)
    if leg and tx.cause and tx.cause.id == leg.id:
        runs.complete(tx, leg, {"did": told.get("produced")})
    ended = Phrase("Its task was closed.", "Su tarea se cerró.")
    for run in tx.select(Run, col(Run.conversation_id) == task.conversation_id, col(Run.state).in_(runs.UNFINISHED)):
        runs.cancel(tx, run, ended)
    decisions.withdraw_all(tx, conversation_id=task.conversation_id)
    if question := tx.find(Decision, id=(task.wait or {}).get("question")):
        decisions.settle(tx, question, decisions.State.WITHDRAWN)
    tx.delete(Allowance, holder=records.subject_of(task))
    tx.emit(Happened(records.subject_of(task), "The task was closed.", {"closed": True}))
    actions = accounts.actions_of(tx, task)
    if result == Result.DONE and (
        unanswered or any(a.outcome in (Outcome.UNREVIEWED, Outcome.UNKNOWN) for a in actions)
    ):
        result, reason = Result.BLOCKED, _LEFT_OPEN
    checkpoint = task.checkpoint or {}
    closing = {
        "produced": checkpoint.get("last_action", ""),
        **{name: checkpoint.get(name, []) for name in ("artifacts", "assumptions")},
        **{name: [] for name in ("checks", "facts", "risks", "files")},
        **told,
        "unfinished": not told,
        "reason": reason and tx.mask.deep(reason.dump()),
        "actions": [{"summary": a.summary.dump(), "outcome": a.outcome} for a in actions[-MAX_ACTIONS_NOTED:]],
        "earlier_actions": max(0, len(actions) - MAX_ACTIONS_NOTED),
    }
    records.post(tx, task, NOTE, {"result": result, "closing": closing})
    return tx.update(tx.get(Task, task.id), result=result, closing=closing, wait=None)
