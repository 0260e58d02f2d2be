"""Who started a bot or a flow, and so who hears how it went."""

from enum import StrEnum
from typing import Any

import orjson

from engine.agents import definitions, inbox, prompt, toolbox
from engine.kernel import members, outbox, runs
from engine.kernel.phrases import Phrase
from engine.kernel.refs import run_ref
from engine.kernel.roles import Role
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller, Via
from jobs.browser.finding import FLOW_KIND
from storage.tables import Member, Run


class Origin(StrEnum):
    CHAT = "chat"
    AGENT = "agent"
    SCHEDULE = "schedule"
    API = "api"
    """Or the command line, a hook, or somebody's assistant."""


def origin_of(caller: Caller) -> Origin:
    if caller.run and caller.run.kind == FLOW_KIND:
        return Origin(caller.run.input["origin"])
    return {Via.CHAT: Origin.CHAT, Via.AGENT: Origin.AGENT, Via.JOB: Origin.SCHEDULE}.get(caller.via, Origin.API)


def columns_for(tx: Tx, caller: Caller, given: dict[str, Any]) -> dict[str, Any]:
    """For `runs.create`. The run has an address only if somebody there is waiting for it."""
    asking, origin = caller.run, origin_of(caller)
    watched = origin in (Origin.CHAT, Origin.AGENT)
    if asking and asking.kind == FLOW_KIND:
        parent, given = tx.find(Run, id=asking.parent_id), given | {"flow_run": asking.id}
    else:
        parent = asking if origin == Origin.AGENT else None
        watched = watched and not (asking and asking.background)
    return {
        **(runs.next_link(tx, asking) if asking else {}),
        "parent": parent,  # An agent's background run stays until its children have ended.
        "requester_id": caller.member.id,
        "agent_id": definitions.named(tx, definitions.DEFAULT_HANDLE).id,
        "conversation_id": None,
        "address": caller.address if watched else None,
        "private": caller.private,
        "background": True,
        "input": given | {"origin": origin},
    }


def retrier_of(tx: Tx, failed: Run) -> Caller:
    """Whoever retries is shown how it goes, however the first try was started."""
    member = tx.get(Member, failed.requester_id)
    return Caller(member, Via.CHAT, failed.address or member.address, failed.private or not failed.address)


def tell_agent(tx: Tx, run: Run) -> None:
    """How it ended, if an agent started it. A cancel wakes nobody."""
    parent = tx.find(Run, id=run.parent_id)
    if parent is None or parent.conversation_id is None:
        return
    about = f"{run_ref(run.id)} ({Phrase.load(run.input['summary'])}) ended: {run.state}. {runs.reason_of(run) or ''}"
    if run.state == runs.State.CANCELLED or tx.get(Member, parent.requester_id).removed_at:
        inbox.note(tx, parent.conversation_id, about)
        tx.emit(inbox.InboxFilled(parent.conversation_id))
        return
    shown = " The chat has been shown this, with any files: add only what is still needed." if run.address else ""
    blocks = [prompt.tagged("notice", about.strip() + shown)]
    if run.output is not None:
        output = toolbox.text_for(tx, parent, orjson.dumps(run.output).decode())
        blocks.append(prompt.tagged("data", output, of=f"the output of {run_ref(run.id)}"))
    inbox.deliver(tx, parent.conversation_id, parent.requester_id or 0, blocks)


def keepers(tx: Tx, creator_id: int) -> list[Member]:
    """Who hears of trouble with what that member made."""
    creator = tx.get(Member, creator_id)
    return members.with_role(tx, Role.ADMIN) if creator.removed_at else [creator]


def post_outcome(tx: Tx, run: Run, kind: str, creator_id: int, **columns: Any) -> list[str]:
    """To the chat that is waiting for it, or if nobody is and it went wrong, to its creator. Returns where."""
    readers = {run.address: run.requester_id} if run.address else {}
    if not (readers or run.parent_id) and run.state != runs.State.COMPLETED:
        readers = {member.address: member.id for member in keepers(tx, creator_id)}
    for address, reader_id in readers.items():
        outbox.post(tx, address, kind, {"run": run.id}, reader_id=reader_id, **columns)
    return list(readers)
