"""Tasks as callers see them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from engine.kernel import members
from engine.kernel.phrases import Phrase
from engine.kernel.refs import decision_ref, run_ref
from engine.kernel.values import MICROS, local_time
from engine.kernel.verbs import Call
from jobs.tasks import accounts
from jobs.tasks.records import Result, State, task_ref
from storage.tables import Agent, Member
from storage.tables.tasks import Task


@dataclass(frozen=True)
class TaskSummary:
    id: str
    title: str
    state: State
    result: Result | None
    to: str


@dataclass(frozen=True)
class Wait:
    kind: str
    reason: str
    until: datetime
    fallback: str | None
    person: str | None
    decision: str | None


@dataclass(frozen=True)
class OutsideAction:
    run: str
    summary: str
    outcome: accounts.Outcome


@dataclass(frozen=True)
class TaskView(TaskSummary):
    member: str
    agent: str
    outcome: str
    good_enough: str | None
    constraints: list[str]
    needs_approval: str | None
    corrections: list[str]
    environment: str
    deadline: datetime | None
    cost_usd: float
    budget_usd: float
    checkpoint: dict[str, Any] | None
    wait: Wait | None
    actions: list[OutsideAction]
    closing: dict[str, Any] | None


@dataclass(frozen=True)
class Moment:
    """One leg of a task."""

    run: str
    at: datetime
    state: str
    cost_usd: float
    did: str | None
    then: str | None
    """What it went on to wait for, or why it failed."""


def summary_of(task: Task) -> TaskSummary:
    return TaskSummary(
        task_ref(task.id), task.title, State(task.state), Result(task.result) if task.result else None, task.address
    )


def view_of(call: Call, task: Task) -> TaskView:
    tx, locale = call.tx, members.locale_of(call.tx, call.member)
    told = ("produced", "artifacts", "checks", "facts", "assumptions", "risks")
    closing = task.closing and {name: task.closing[name] for name in told}
    if closing and task.closing and task.closing["reason"]:
        closing["reason"] = locale.say(Phrase.load(task.closing["reason"]))
    as_stored = ("outcome", "good_enough", "constraints", "needs_approval", "environment", "checkpoint")
    return TaskView(
        **vars(summary_of(task)),
        **{name: getattr(task, name) for name in as_stored},
        member=tx.get(Member, task.member_id).handle,
        agent=tx.get(Agent, task.agent_id).handle,
        corrections=[correction["text"] for correction in task.corrections],
        deadline=local_time(task.deadline, locale.zone) if task.deadline else None,
        cost_usd=task.cost / MICROS,
        budget_usd=task.budget / MICROS,
        wait=_wait(call, task.wait) if task.wait else None,
        actions=[
            OutsideAction(run_ref(a.run.id), locale.say(a.summary), a.outcome) for a in accounts.actions_of(tx, task)
        ],
        closing=closing,
    )


def _wait(call: Call, wait: dict[str, Any]) -> Wait:
    locale, decision = members.locale_of(call.tx, call.member), wait.get("question") or wait.get("decision")
    return Wait(
        kind=wait["kind"],
        reason=locale.say(Phrase.load(wait["reason"])),
        until=local_time(wait["until"], locale.zone),
        fallback=wait["fallback"],
        person=call.tx.get(Member, wait["person"]).handle if wait.get("person") else None,
        decision=decision_ref(decision) if decision else None,
    )
