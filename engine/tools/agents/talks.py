"""A conversation with an agent that no chat carries: each prompt is a run, and they take their turns in order."""

from typing import Any

from sqlmodel import col

from engine.agents import budget, inbox, loop, prompt, toolbox
from engine.agents.duties import Duty
from engine.kernel import outbox, runs
from engine.kernel.catalog import Feature, RunKind, Work
from engine.kernel.events import RunEnded
from engine.kernel.phrases import Phrase
from engine.kernel.refs import run_ref
from engine.kernel.runs import State
from engine.kernel.tx import Tx
from engine.kernel.values import local_time
from engine.kernel.verbs import Caller, Via
from storage.tables import Agent, Conversation, Member, Run, Step

feature = Feature()

LATE_ANSWER = "agent_answer"
"""The kind of notice that brings a chat an answer that it had stopped waiting for."""
_DUTY = Duty(lambda tx, run, said: runs.complete(tx, run, {"answer": said}), previews=False)


def _begin(tx: Tx, run: Run) -> Work | None:
    return loop.begin_with(tx, run, _DUTY, lambda: run.input["opening"])


TALK = feature.kind(RunKind("agent", _begin, outlived=True))


def start(tx: Tx, caller: Caller, agent: Agent, conversation: Conversation, text: str, *, key: str) -> Run:
    """An agent that asks lends its place, budget and environment, and the run is one link deeper in its chain."""
    member = caller.member
    zone = member.timezone or agent.timezone or tx.kernel.config.locale.zone
    speaker = {"from": member.name, "handle": member.handle, "at": f"{local_time(tx.now, zone):%a %F %R} {zone}"}
    if not caller.private:
        speaker["in"] = "a group"
    if caller.agent:
        speaker["through"] = f"the agent {caller.agent.name}"
    elif not (caller.is_model or caller.via == Via.JOB):
        tx.emit(inbox.MemberTyped(conversation.id, text))
    given = {
        "summary": Phrase("Question for {agent}", "Consulta a {agent}", agent=agent.name).dump(),
        "prompt": text,
        "opening": [prompt.tagged("message", text, **speaker)],
        "via": caller.via,
        "asked_from": caller.run.conversation_id if caller.run else None,
        "environment": caller.run and caller.run.input.get("environment"),
        budget.PARENT_PAYS: bool(caller.run),
    }
    where = {"requester_id": member.id, "address": caller.address, "private": caller.private}
    return _queue(tx, conversation, parent=caller.run, awaited=bool(caller.run), key=key, input=given, **where)


def let_go(tx: Tx, run: Run) -> Run:
    """Its caller waits no longer. It goes on, and a chat or an agent is told when it ends."""
    return tx.update(run, awaited=False, input=run.input | {"late": True})


def runs_of(tx: Tx, conversation_id: int | None) -> list[Run]:
    return tx.find_all(Run, conversation_id=conversation_id, kind=TALK.name)


def unfinished_in(tx: Tx, conversation_id: int | None) -> list[Run]:
    here = (col(Run.conversation_id) == conversation_id, col(Run.kind) == TALK.name)
    return tx.select(Run, *here, col(Run.state).in_(runs.UNFINISHED))


def _queue(tx: Tx, conversation: Conversation, **columns: Any) -> Run:
    # A run that is parked has given up its place in the lane, but it has not finished with the transcript.
    state = State.PENDING if unfinished_in(tx, conversation.id) else State.QUEUED
    whose: dict[str, Any] = {"agent_id": conversation.agent_id, "conversation_id": conversation.id}
    return runs.create(tx, TALK, state=state, lane=f"conversation:{conversation.id}", **whose, **columns)


def _go_on(tx: Tx, conversation: Conversation) -> None:
    """With the next prompt, or else with what came meanwhile, such as the answer to a decision."""
    if unfinished := unfinished_in(tx, conversation.id):
        if unfinished[0].state == State.PENDING:
            runs.wake(tx, unfinished[0])
    elif inbox.next_speaker(tx, conversation.id) and (earlier := runs_of(tx, conversation.id)):
        last = earlier[-1]
        same = ("requester_id", "address", "private", "background", "parent_id", "root_id", "depth")
        given: dict[str, Any] = last.input | {"prompt": None, "opening": [], "late": True}
        _queue(tx, conversation, input=given, **{name: getattr(last, name) for name in same})


@feature.on(inbox.InboxFilled)
def _answer_it(tx: Tx, event: inbox.InboxFilled) -> None:
    conversation = tx.get(Conversation, event.conversation_id)
    if conversation.address is None:
        _go_on(tx, conversation)


@feature.on(RunEnded)
def _report_and_go_on(tx: Tx, event: RunEnded) -> None:
    run = event.run
    if run.kind != TALK.name:
        return
    if run.input.get("late"):
        _report(tx, run)
    if tx.find(Step, run_id=run.id) is None:  # Or the next run would be this one over again.
        for entry in inbox.waiting_for(tx, run):
            inbox.set_aside(tx, entry)
    _go_on(tx, tx.get(Conversation, run.conversation_id))


def _report(tx: Tx, run: Run) -> None:
    asked_from, is_member = run.input["asked_from"], tx.get(Member, run.requester_id).removed_at is None
    if run.input["via"] == Via.CHAT and run.address and is_member:
        outbox.post(tx, run.address, LATE_ANSWER, {"run": run.id}, reader_id=run.requester_id)
    if asked_from is None:
        return
    news = f"{run_ref(run.id)}, which you gave to {tx.get(Agent, run.agent_id).name}, has ended: {run.state}."
    if run.state == State.CANCELLED or not is_member:
        inbox.note(tx, asked_from, news)
        tx.emit(inbox.InboxFilled(asked_from))  # A parked run has one thing less to wait for.
        return
    outcome = toolbox.text_for(tx, tx.get(Run, run.parent_id), answer_of(run) or str(runs.reason_of(run) or ""))
    inbox.deliver(
        tx, asked_from, run.requester_id or 0, [prompt.tagged("notice", news), prompt.tagged("data", outcome)]
    )


def answer_of(run: Run) -> str | None:
    return str(run.output["answer"]) if run.output else None
