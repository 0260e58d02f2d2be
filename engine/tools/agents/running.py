"""Running an agent from a program, a command or another agent, and reading back what it said."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal, cast

from pydantic import Field, StringConstraints

from engine.agents import budget, definitions, inbox
from engine.agents.parts import parts_of
from engine.kernel import decisions, journal, members, runs
from engine.kernel.catalog import Feature
from engine.kernel.core import Kernel
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refs import decision_ref, number_in, run_ref
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.runs import State
from engine.kernel.tx import Tx
from engine.kernel.values import MICROS, Name, local_time
from engine.kernel.verbs import Call, Effect, Errand, Stakes
from engine.tools.agents import talks
from engine.tools.agents.views import link_to
from storage.errors import AlreadyServing
from storage.tables import Agent, Conversation, Decision, Member, Run, Step

feature = Feature()

MAX_TOOL_CHARS = 2000
Role = Literal["user", "assistant", "tool", "notice"]
_ROLES: Mapping[str, Role] = {
    "notice": "notice",
    "said": "assistant",
    "call": "tool",
    "result": "tool",
    "error": "tool",
}
"""Not what it thought or was reminded of, nor the prompt again."""

MAX_WAIT_S = 120
MAX_WAITING_PROMPTS = 20
"""In one conversation."""
Prompt = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100_000)]
Status = Literal["running", "needs_review", "completed", "failed", "timeout", "cancelled"]


@dataclass(frozen=True)
class Progress:
    id: str
    agent: str
    status: Status
    answer: str | None
    conversation: str
    url: str | None
    reason: str | None
    """Why it failed, or what it waits for."""
    decisions: list[str]
    """Those that a person has yet to answer. The conversation goes on by itself when they do."""
    cost_usd: float


@dataclass(frozen=True)
class Said:
    run: str
    role: Role
    text: str
    at: datetime


@dataclass(frozen=True)
class Record(Progress):
    messages: list[Said]


def _stakes(call: Call, agent: str, conversation: str | None) -> Stakes:
    found = definitions.to_hand_work_to(call.tx, call.caller, agent)
    if conversation and _open(call, conversation)[0].agent_id != found.id:
        raise Refusal(
            Code.CONFLICT,
            "That conversation is with another agent. Leave it out to start one with {agent}.",
            "Esa conversación es con otro agente. No la indiques y empezará una con {agent}.",
            agent=found.name,
        )
    return Stakes(Effect.REVERSIBLE, Phrase("Ask {agent}", "Preguntar a {agent}", agent=found.name))


@feature.verb("agents.run", needs=Permission.AGENT_RUN, effect=_stakes, resumes=True, personal=True)
async def run(
    errand: Errand,
    agent: Name,
    prompt: Prompt,
    conversation: Name | None = None,
    wait_s: Annotated[float, Field(ge=0, le=MAX_WAIT_S)] = MAX_WAIT_S,
) -> Progress:
    """Give an agent something to do, and wait for its answer. The same `conversation` continues it.

    After `wait_s` the status is `running`, and the run goes on: read it with agents.get_run. One of our own
    agents need not, since it gets a notice when the run ends.
    """

    def start(tx: Tx, own: Run) -> Run:
        key = f"agent:{own.id}"
        return tx.find(Run, key=key) or _start(Call(tx, errand.caller), agent, prompt, conversation, key)

    claim = errand.claim
    started = await claim.write(start)
    await _wait(claim.kernel, started.id, started.created_at + wait_s - claim.kernel.clock.now())
    outcome = await claim.write(lambda tx, own: _conclude(Call(tx, errand.caller), tx.get(Run, started.id)))
    if isinstance(outcome, Refusal):
        raise outcome
    return outcome


def _start(call: Call, ref: str, prompt: str, continued: str | None, key: str) -> Run:
    tx, agent = call.tx, definitions.named(call.tx, ref)
    if continued is None:
        return talks.start(tx, call.caller, agent, inbox.start(tx, agent, private=call.caller.private), prompt, key=key)
    conversation = tx.get(Conversation, _open(call, continued)[0].conversation_id)
    if len(talks.unfinished_in(tx, conversation.id)) >= MAX_WAITING_PROMPTS:
        raise Refusal(
            Code.RATE_LIMITED,
            "That conversation already has {most} prompts waiting. Wait for their answers, or start another.",
            "Esa conversación ya tiene {most} peticiones en espera. Espera sus respuestas o empieza otra.",
            most=MAX_WAITING_PROMPTS,
        )
    return talks.start(tx, call.caller, agent, conversation, prompt, key=key)


async def _wait(kernel: Kernel, run_id: int, seconds: float) -> None:
    async def stopped() -> None:
        if not (kernel.serving or await asyncio.to_thread(_is_served_elsewhere, kernel)):
            await kernel.worker.work(run_id)
        await kernel.watch(run_id, until=lambda run: _status(run) != "running")

    waits = [asyncio.create_task(stopped()), asyncio.create_task(kernel.clock.sleep(max(0, seconds)))]
    try:
        for finished in (await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED))[0]:
            finished.result()
    finally:
        for wait in waits:
            wait.cancel()


def _is_served_elsewhere(kernel: Kernel) -> bool:
    """Then the run is left to that service, where it outlasts this process."""
    with suppress(AlreadyServing), kernel.db.backend.service_lock():
        return False
    return True


def _conclude(call: Call, run: Run) -> Progress | Refusal:
    """A run that the model never got to answer is a refusal, so that sending it again repeats nothing."""
    tx = call.tx
    if tx.find(Step, run_id=run.id, kind=journal.Kind.REPLY) is None:
        if run.event_key == budget.RAISED:
            runs.fail(tx, run, _budget_spent(tx))
            run = tx.get(Run, run.id)
        if run.state == State.FAILED and (reason := runs.reason_of(run)):
            return Refusal.of(Code(run.code or Code.FAILED), reason)
    return progress_of(tx, run if runs.is_over(run) else talks.let_go(tx, run))


def _budget_spent(tx: Tx) -> Refusal:
    return Refusal(
        Code.BUDGET_SPENT,
        "Today's budget is spent. There is more at {midnight:when}, or sooner if an admin raises it.",
        "El presupuesto de hoy se ha agotado. Habrá más el {midnight:when}, o antes si un administrador lo amplía.",
        midnight=budget.midnight(tx),
    )


@feature.verb("agents.get_run", needs=Permission.AGENT_READ, effect=Effect.READ)
def get_run(call: Call, run: Name | None = None, conversation: Name | None = None) -> Record:
    """Get every message so far in a conversation from agents.run, and how that `run`, or its latest, stands."""
    if not (run or conversation):
        raise Refusal(
            Code.INVALID,
            "Give the run or the conversation that agents.run returned.",
            "Indica la ejecución (run) o la conversación (conversation) que devolvió agents.run.",
        )
    tx, theirs = call.tx, _open(call, run or conversation or "")
    asked_for = next((found for found in theirs if found.id == number_in(run or "", "R")), theirs[-1])
    zone = members.locale_of(tx, call.member).zone
    return Record(
        **vars(progress_of(tx, asked_for)), messages=[said for one in theirs for said in _said(tx, one, zone)]
    )


def _open(call: Call, ref: str) -> list[Run]:
    """A conversation's runs, by its id or one of theirs. It is its requester's alone, and stays where it was had."""
    tx, caller = call.tx, call.caller
    named = None if ref.isdigit() else tx.find(Run, id=number_in(ref, "R"), kind=talks.TALK.name)
    theirs = talks.runs_of(tx, named.conversation_id if named else number_in(ref, "C"))
    first = theirs[0] if theirs else None
    if (
        first is None
        or first.requester_id != call.member.id
        or first.private != caller.private
        or not (first.private or first.address == caller.address)
        or (caller.run and not (caller.run.conversation_id and first.input["asked_from"] == caller.run.conversation_id))
    ):
        raise Refusal(
            Code.NOT_FOUND,
            "There is no conversation {ref} of yours here. Use the id that agents.run returned.",
            "Aquí no hay ninguna conversación {ref} tuya. Usa el identificador que devolvió agents.run.",
            ref=shortened(ref, 30),
        )
    return theirs


def progress_of(tx: Tx, run: Run) -> Progress:
    locale = members.locale_of(tx, tx.get(Member, run.requester_id))
    reason = _budget_spent(tx).phrase if run.event_key == budget.RAISED else runs.reason_of(run)
    waiting = tx.find_all(Decision, conversation_id=run.conversation_id, state=decisions.State.OPEN)
    return Progress(
        id=run_ref(run.id),
        agent=tx.get(Agent, run.agent_id).handle,
        status=_status(run),
        answer=talks.answer_of(run),
        conversation=f"C-{run.conversation_id}",
        url=link_to(tx, f"runs/{run_ref(run.id)}"),
        reason=locale.say(reason) if reason else None,
        decisions=[decision_ref(decision.id) for decision in waiting],
        cost_usd=run.cost / MICROS,
    )


def _status(run: Run) -> Status:
    return "running" if run.state in (State.PENDING, State.QUEUED) else cast(Status, State(run.state).value)


def _said(tx: Tx, run: Run, zone: str) -> Iterator[Said]:
    ref = run_ref(run.id)
    if run.input["prompt"]:
        yield Said(ref, "user", run.input["prompt"], local_time(run.created_at, zone))
    for step in journal.steps_of(tx, run):
        for part in parts_of(step):
            if role := _ROLES.get(part.kind):
                text = f"Called {part.name} {part.text}" if part.kind == "call" else part.text
                yield Said(ref, role, text[:MAX_TOOL_CHARS] if role == "tool" else text, local_time(step.at, zone))
