"""The verbs with which people follow, steer, cancel and reopen tasks."""

from typing import Annotated

from pydantic import StringConstraints
from sqlmodel import col

from engine.kernel import members, runs
from engine.kernel.access import require
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase
from engine.kernel.refs import number_in, run_ref
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.values import MICROS, PAGE_SIZE, Cursor, Dollars, Limit, Name, Page, local_time, page_of
from engine.kernel.verbs import Call, Effect, Stakes, reviewed_for_agents
from engine.tools.environments import presence
from engine.tools.messages import destinations
from engine.tools.web import known
from jobs.tasks import closing, records, views, waiting
from jobs.tasks.creating import USUAL_BUDGET_USD, deadline_in
from jobs.tasks.legs import MAX_LEGS
from jobs.tasks.records import Result, State
from jobs.tasks.views import Moment, TaskSummary, TaskView
from storage.tables import Member, Run
from storage.tables.tasks import Task

feature = Feature()

MAX_CORRECTION_CHARS = 40_000
"""In all. They are carried into every leg, word for word."""

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]


@feature.verb("tasks.list", needs=Permission.RUN_READ, effect=Effect.READ, private=True)
def list_(
    call: Call, closed: bool = False, limit: Limit = PAGE_SIZE, cursor: Cursor | None = None
) -> Page[TaskSummary]:
    """List your open tasks, or your `closed` ones, newest first."""
    ended = col(Task.closed_at)
    where = [col(Task.member_id) == call.member.id, ended.is_not(None) if closed else ended.is_(None)]
    where += [col(Task.id) < int(cursor)] if cursor else []
    rows = call.tx.select(Task, *where, order_by=[col(Task.id).desc()], limit=limit + 1)
    return page_of(rows, limit, views.summary_of, lambda task: task.id)


@feature.verb("tasks.get", needs=Permission.RUN_READ, effect=Effect.READ, audited=True)
def get(call: Call, task: Name) -> TaskView:
    """Get a task's state, result, brief, checkpoint and wait, and what it has done outside."""
    return views.view_of(call, records.read(call, task))


@feature.verb("tasks.timeline", needs=Permission.RUN_READ, effect=Effect.READ, audited=True)
def timeline(call: Call, task: Name, limit: Limit = PAGE_SIZE, cursor: Cursor | None = None) -> Page[Moment]:
    """List a task's legs, newest first: what each did, and what it then waited for."""
    found, locale = records.read(call, task), members.locale_of(call.tx, call.member)
    where = [
        col(Run.conversation_id) == found.conversation_id,
        col(Run.kind) == records.LEG,
        col(Run.started_at).is_not(None),
    ]
    where += [col(Run.id) < int(cursor)] if cursor else []

    def moment(leg: Run) -> Moment:
        told = leg.output or {}
        then = runs.reason_of(leg) or (Phrase.load(told["then"]) if told.get("then") else None)
        at = local_time(leg.started_at or leg.created_at, locale.zone)
        return Moment(
            run_ref(leg.id), at, leg.state, leg.cost / MICROS, told.get("did"), locale.say(then) if then else None
        )

    legs = call.tx.select(Run, *where, order_by=[col(Run.id).desc()], limit=limit + 1)
    return page_of(legs, limit, moment, lambda leg: leg.id)


def writable(call: Call, ref: str) -> Task:
    """Those of whom it has asked something may answer, though they cannot see it."""
    task = call.tx.find(Task, id=number_in(ref, "T"))
    was_asked = task is not None and str(call.member.id) in task.asked
    return records.require_open(task if task and was_asked else records.visible(call, ref))


def _of_saying(call: Call, task: str) -> Stakes:
    """An agent must not have a task do what it could not do by itself."""
    found, agent = writable(call, task), call.caller.agent
    summary = Phrase("Tell the task {ref}", "Decir a la tarea {ref}", ref=records.task_ref(found.id))
    if call.caller.is_model and (found.member_id != call.member.id or (agent and agent.id != found.agent_id)):
        return Stakes(Effect.IRREVERSIBLE, summary)
    return destinations.stakes_of(call, [found.address], summary)


@feature.verb("tasks.say", needs=Permission.SELF, effect=_of_saying)
def say(call: Call, task: Name, text: Text, forwarded: bool = False) -> TaskSummary:
    """Tell a task something, which wakes it. From whoever it works for, that is a correction that it keeps."""
    tx, found, name = call.tx, writable(call, task), call.member.name
    if call.caller.run and call.caller.run.conversation_id == found.conversation_id:
        raise Refusal(Code.CONFLICT, "A task cannot correct itself.", "Una tarea no puede corregirse a sí misma.")
    if forwarded or not records.leads(call.member, found):
        waiting.tell(tx, found, text, "quoted", said_by=name, to="this task")
        return views.summary_of(found)
    if len(text) + sum(len(correction["text"]) for correction in found.corrections) > MAX_CORRECTION_CHARS:
        raise Refusal(
            Code.TOO_LARGE,
            "A task keeps up to {most:number} characters of corrections. Send long material as a file.",
            "Una tarea guarda hasta {most:number} caracteres de correcciones. Envía el material largo como archivo.",
            most=MAX_CORRECTION_CHARS,
        )
    by = f"{name}, as relayed by an agent" if call.caller.is_model else name
    found = tx.update(found, corrections=[*found.corrections, {"by": by, "at": tx.now, "text": text}])
    known.remember(tx, found.conversation_id, known.vouched_for(call, text))
    waiting.tell(tx, found, text, "message", **{"from": by})
    return views.summary_of(found)


@feature.verb(
    "tasks.cancel",
    needs=Permission.AGENT_RUN,
    effect=reviewed_for_agents(Phrase("Cancel a task", "Cancelar una tarea")),
)
def cancel(call: Call, task: Name) -> TaskSummary:
    """Stop a task, and withdraw its decisions. What it has done stays."""
    found = records.require_open(records.led(call, task))
    reason = Phrase("{name} cancelled it.", "{name} la canceló.", name=call.member.name)
    return views.summary_of(closing.close(call.tx, found, Result.CANCELLED, reason=reason))


@feature.verb(
    "tasks.reopen", needs=Permission.AGENT_RUN, effect=reviewed_for_agents(Phrase("Reopen a task", "Reabrir una tarea"))
)
def reopen(call: Call, task: Name, note: Text | None = None, deadline: Name | None = None) -> TaskSummary:
    """Take a closed task up again from its checkpoint, with a `note` of what has changed."""
    tx, found = call.tx, records.led(call, task)
    if found.state != State.CLOSED:
        return views.summary_of(found)
    require(tx.get(Member, found.member_id), Permission.AGENT_RUN)
    was, produced = found.result, (found.closing or {}).get("produced")
    still_ahead = found.deadline if (found.deadline or 0) > tx.now else None
    found = records.change(
        tx,
        found,
        state=State.ACCEPTED,
        deadline=deadline_in(call, deadline) if deadline else still_ahead,
        budget=max(found.budget, found.cost + USUAL_BUDGET_USD * MICROS),
        legs_left=MAX_LEGS,
        failures=0,
        listens_since=tx.now,
        **dict.fromkeys(("result", "closing", "closed_at")),
    )
    waiting.tell(tx, found, f"{call.member.name} reopened the task. It had closed as {was}, with: {produced}")
    found = waiting.next_leg(tx, found)
    return say(call, task, note) if note else views.summary_of(found)


@feature.verb(
    "tasks.extend", needs=Permission.AGENT_RUN, effect=reviewed_for_agents(Phrase("Extend a task", "Ampliar una tarea"))
)
def extend(call: Call, task: Name, deadline: Name | None = None, budget_usd: Dollars | None = None) -> TaskSummary:
    """Give a task another deadline or budget. A length of time, such as `2d`, is added to the deadline that it has."""
    tx, found = call.tx, records.require_open(records.led(call, task))
    found = records.change(
        tx,
        found,
        deadline=deadline_in(call, deadline, beyond=found.deadline) if deadline else found.deadline,
        budget=found.budget if budget_usd is None else round(budget_usd * MICROS),
    )
    waiting.wake(tx, found)  # With no news, it only sets its limit anew.
    return views.summary_of(found)


@feature.verb(
    "tasks.move",
    needs=Permission.AGENT_RUN,
    effect=reviewed_for_agents(Phrase("Move a task to another environment", "Llevar una tarea a otro entorno")),
)
def move(call: Call, task: Name, environment: Name) -> TaskSummary:
    """Have a task go on in another environment. Its files stay where they are."""
    tx, found = call.tx, records.require_open(records.led(call, task))
    earlier, environment = found.environment, presence.usable(tx, tx.get(Member, found.member_id), environment)
    if environment != earlier:
        found, leg = records.change(tx, found, environment=environment, leg_id=None), tx.get(Run, found.leg_id)
        # A call that was meant for the other computer must not run here.
        runs.cancel(tx, leg, Phrase("Its task was moved.", "Su tarea cambió de entorno."))
        waiting.tell(tx, found, f"The task was moved from {earlier} to {environment}. None of its files came along.")
        found = waiting.next_leg(tx, found, retry_of=leg.id if leg.started_at else None)
    return views.summary_of(found)
