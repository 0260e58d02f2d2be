from dataclasses import dataclass

from sqlalchemy import ColumnElement
from sqlmodel import col, select

from conversations.features import ChatFeature
from engine.agents import definitions, inbox
from engine.kernel import decisions, runs
from engine.kernel.addresses import place_of
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission, is_admin
from engine.kernel.values import Name
from engine.kernel.verbs import IN_PERSON, Call, Effect
from engine.tools.runs.verbs import stopped_by
from storage.tables import Conversation, Decision, InboxEntry, Run

feature = ChatFeature()


@dataclass(frozen=True)
class Started:
    agent: str
    starters: list[str]


@dataclass(frozen=True)
class Stopped:
    runs: int
    decisions: int


@feature.verb("conversations.new", needs=Permission.AGENT_RUN, effect=Effect.REVERSIBLE, callers=IN_PERSON)
def new(call: Call) -> Started:
    """Start a new conversation here. Files and open decisions stay."""
    call.tx.update_where(Conversation, {"open_at": call.caller.address or ""}, open_at=None)
    agent = definitions.at(call.tx, call.caller.address or "")
    return Started(agent.name, agent.starters)


@feature.verb("conversations.stop", needs=Permission.AGENT_RUN, effect=Effect.REVERSIBLE, callers=IN_PERSON)
def stop(call: Call, run: Name | None = None) -> Stopped:
    """Stop your work here, or an admin anyone's, and withdraw its decisions. `run` names just one turn."""
    tx, member = call.tx, call.member
    here = select(Conversation.id).where(col(Conversation.address).in_(_stoppable_at(call)))
    where: list[ColumnElement[bool]] = [col(Run.conversation_id).in_(here), col(Run.state).in_(runs.UNFINISHED)]
    asked = [col(Decision.conversation_id).in_(here), col(Decision.state) == decisions.State.OPEN]
    if run:
        where.append(col(Run.id) == number_in(run, "R"))
        asked.append(col(Decision.run_id) == number_in(run, "R"))
    at_work = tx.select(Run, *where)
    stoppable = [found for found in at_work if found.requester_id == member.id or is_admin(member)]
    own = (col(InboxEntry.conversation_id).in_(here), col(InboxEntry.member_id) == member.id)
    waiting = tx.select(InboxEntry, *own) if stoppable or not run else []
    if at_work and not (stoppable or waiting):
        raise Refusal(
            Code.FORBIDDEN,
            "That work is someone else's. They or an admin can stop it.",
            "Ese trabajo es de otra persona. Puede detenerlo ella o un administrador.",
        )
    questions = [found for found in tx.select(Decision, *asked) if found.requester_id == member.id or is_admin(member)]
    for entry in waiting:  # What they wrote meanwhile would start it all again.
        inbox.set_aside(tx, entry)
    for found in stoppable:
        runs.cancel(tx, found, stopped_by(member))
    for question in questions:
        decisions.settle(tx, question, decisions.State.WITHDRAWN)
    stopped = sum(found.state != runs.State.NEEDS_REVIEW or bool(found.lane) for found in stoppable)
    return Stopped(stopped or int(bool(waiting)), len(questions))


def _stoppable_at(call: Call) -> list[str]:
    """Here, and with no turn of theirs here, the threads where they have one: a command may not be typed in those."""
    address = call.caller.address or ""
    # Found from the conversations, since a member's runs are a year's worth.
    under_way = (col(Conversation.turn_id).is_not(None), col(Conversation.address).startswith(address))
    turns = [call.tx.get(Run, conversation.turn_id) for conversation in call.tx.select(Conversation, *under_way)]
    busy = {turn.address or "" for turn in turns if turn.requester_id == call.member.id}
    return [address] if address in busy else [address, *(at for at in busy if place_of(at) == address)]
