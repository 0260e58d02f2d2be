"""Hands over a task. Its brief cannot widen the gate: what it may do unasked is approved once, and ends with it."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import ConfigDict, Field, JsonValue, StringConstraints, with_config

from engine.agents import definitions, inbox
from engine.agents.model import NOT_CONFIGURED, Model
from engine.kernel import access, members, outbox, runs
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase, folded, joined, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.timing.amounts import SPAN
from engine.kernel.values import MICROS, Dollars, Name, last_moment_in, moment_in
from engine.kernel.verbs import Call, Caller, Effect, Scope, Stakes, Via
from engine.tools.environments import presence
from engine.tools.messages import destinations
from engine.tools.web import known
from jobs.tasks import records, views, waiting
from jobs.tasks.legs import MAX_LEGS
from storage.prepared import defaults_of, snapshot
from storage.tables import Agent, Allowance, Run
from storage.tables.tasks import Task

feature = Feature()

USUAL_BUDGET_USD = 10
MAX_TITLE_CHARS = 60

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=8000)]


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Example:
    """A call that stands for all those with the same scope, such as the same host or recipient."""

    verb: Name
    args: dict[str, JsonValue] = field(default_factory=dict)


def deadline_in(call: Call, text: str, *, beyond: float | None = None) -> float:
    """A bare length of time counts from `beyond`, if there is one."""
    zone = members.locale_of(call.tx, call.member).zone
    if beyond and (more := re.fullmatch(rf"(?:\+ ?|by |another |otr[oa]s )?({SPAN})(?: more| mas)?", folded(text))):
        return moment_in(more[1], now=max(beyond, call.tx.now), zone=zone)
    deadline = last_moment_in(re.sub(r"(?i)^(until|to|hasta) ", "", text), now=call.tx.now, zone=zone)
    if deadline <= call.tx.now:
        raise Refusal(Code.INVALID, "The deadline must be in the future.", "El plazo debe estar en el futuro.")
    return deadline


def _where_and_who(call: Call, to: str | None, agent: str | None) -> tuple[str, Agent]:
    address = destinations.address_of(call, to) if to else destinations.default_for(call)
    if agent:
        return address, definitions.to_hand_work_to(call.tx, call.caller, agent)
    return address, call.caller.agent or definitions.at(call.tx, address)


def _scopes(call: Call, address: str, agent: Agent, environment: str, may: list[Example]) -> list[tuple[str, Scope]]:
    leg = snapshot(Run, defaults_of(Run) | {"kind": records.LEG, "input": {"environment": environment}})
    caller = Caller(call.member, Via.AGENT, address, members.is_private(call.tx, call.member, address), agent, leg)
    scopes = []
    for example in may:
        verb = call.tx.kernel.catalog.verb(example.verb, call.tx)
        access.check(verb, caller)
        stakes = verb.stakes(Call(call.tx, caller), verb.parse(example.args))
        if stakes.effect == Effect.IRREVERSIBLE and stakes.scope is None:
            raise Refusal(
                Code.INVALID,
                "{verb} cannot be allowed beforehand. It will be asked for each time.",
                "{verb} no se puede permitir de antemano. Se preguntará cada vez.",
                verb=verb.name,
            )
        if stakes.scope:
            scopes.append((verb.name, stakes.scope))
    return scopes


def _stakes(
    call: Call,
    outcome: str,
    to: str | None,
    agent: str | None,
    environment: str,
    may: list[Example] | None,
    budget_usd: float,
) -> Stakes:
    tx, caller = call.tx, call.caller
    if not tx.kernel.part(Model).configured:
        raise Refusal.of(Code.UNAVAILABLE, NOT_CONFIGURED)
    if caller.run and any(run.kind == records.LEG or run.input.get("monitor") for run in runs.ancestry(tx, caller.run)):
        raise Refusal(
            Code.FORBIDDEN,
            "A task or a monitor cannot start a task. Do the work here, or report it.",
            "Una tarea o un monitor no pueden iniciar otra tarea. Haz el trabajo aquí o informa de ello.",
        )
    (address, worker), environment = _where_and_who(call, to, agent), presence.usable(tx, call.member, environment)
    title = Phrase("Task “{title}”", "Tarea «{title}»", title=shortened(outcome, MAX_TITLE_CHARS))
    if scopes := _scopes(call, address, worker, environment, may or []):
        unasked = joined([scope.label for _, scope in scopes], ", ")
        summary = Phrase(
            "{title}, without asking for {these}", "{title}, sin preguntar por {these}", title=title, these=unasked
        )
        return Stakes(Effect.IRREVERSIBLE, summary, admin_only=True)
    if caller.is_model and (budget_usd > USUAL_BUDGET_USD or (caller.agent or worker).id != worker.id):
        return Stakes(Effect.IRREVERSIBLE, title)
    return destinations.stakes_of(
        call, [address], Phrase("{title}, in {to}", "{title}, en {to}", title=title, to=address)
    )


@feature.verb("tasks.create", needs=Permission.AGENT_RUN, effect=_stakes, featured=True)
def create(
    call: Call,
    outcome: Words,
    title: Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_TITLE_CHARS)] | None = None,
    good_enough: Words | None = None,
    constraints: Annotated[list[Words], Field(max_length=30)] | None = None,
    needs_approval: Words | None = None,
    deadline: Name | None = None,
    to: Name | None = None,
    agent: Name | None = None,
    environment: Name = presence.SERVER,
    may: Annotated[list[Example], Field(max_length=10)] | None = None,
    budget_usd: Dollars = USUAL_BUDGET_USD,
) -> views.TaskSummary:
    """Use when work must wait on people, events or time, or is too long for one turn. It goes on by itself, \
without this chat's history: put all it needs in `outcome`, and their `constraints` word for word.

    Do not make one for what you can finish now, nor for what only repeats, which is a job. It gets a card of its
    own, so say no more than that you have taken it on. `may` lists example calls, [{verb, args}], whose like it
    may make unasked until it closes; an admin approves that once. `environment` is where its files and shell are.
    """
    tx, (address, worker) = call.tx, _where_and_who(call, to, agent)
    conversation = inbox.start(tx, worker, private=members.is_private(tx, call.member, address))
    brief: dict[str, Any] = {
        "good_enough": good_enough,
        "constraints": constraints or [],
        "needs_approval": needs_approval,
    }
    task = tx.insert(
        Task,
        title=title or shortened(outcome, MAX_TITLE_CHARS),
        state=records.State.ACCEPTED,
        member_id=call.member.id,
        agent_id=worker.id,
        address=address,
        conversation_id=conversation.id,
        outcome=outcome,
        environment=presence.usable(tx, call.member, environment),
        deadline=deadline_in(call, deadline) if deadline else None,
        budget=round(budget_usd * MICROS),
        legs_left=MAX_LEGS,
        listens_since=tx.now,
        created_at=tx.now,
        **brief,
    )
    known.remember(
        tx, conversation.id, known.vouched_for(call, "\n".join([outcome, good_enough or "", *task.constraints]))
    )
    subject, approver = records.subject_of(task), (tx.cause and tx.cause.input.get("approved_by")) or call.member.id
    for verb, scope in _scopes(call, address, worker, task.environment, may or []):
        label = Phrase("{scope}, in {ref}", "{scope}, en {ref}", scope=scope.label, ref=records.task_ref(task.id))
        grant = {"label": label.dump(), "granted_by": approver, "created_at": tx.now}
        tx.insert_new(Allowance, verb=verb, scope=scope.key, agent_id=worker.id, holder=subject, **grant)
    outbox.post(
        tx,
        address,
        records.CARD,
        {"task": task.id},
        subject=subject,
        reader_id=call.member.id,
        sender_id=call.member.id,
    )
    return views.summary_of(waiting.next_leg(tx, task))
