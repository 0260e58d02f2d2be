"""Only the run that holds a conversation appends to it. Everything else waits here for the next turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from engine.agents import definitions, prompt
from engine.agents.replies import Block
from engine.kernel import journal
from engine.kernel.events import Event
from engine.kernel.tx import Tx
from storage.tables import Agent, Conversation, InboxEntry, Run

MAX_NOTES = 20
MAX_NOTE_CHARS = 2000


@dataclass(frozen=True)
class InboxFilled(Event):
    """Something came that the agent should answer."""

    conversation_id: int
    gather_s: float = 0
    """More may be about to come."""

    @property
    def key(self) -> str:
        return f"inbox:{self.conversation_id}"


@dataclass(frozen=True)
class MemberTyped(Event):
    """A member's own words, as opposed to what they forwarded, quoted or attached."""

    conversation_id: int
    text: str


@dataclass(frozen=True)
class Opening(Event):
    """A conversation's first message is about to be journalled. What a handler adds to `blocks` goes before it."""

    run: Run
    blocks: list[Block]


def conversation_at(tx: Tx, address: str) -> Conversation:
    """Until someone writes there and we know better, it is taken for a group."""
    found = tx.find(Conversation, open_at=address)
    return found or start(tx, definitions.at(tx, address), address=address, open_at=address, private=False)


def start(tx: Tx, agent: Agent, **columns: Any) -> Conversation:
    return tx.insert(Conversation, agent_id=agent.id, created_at=tx.now, **columns)


def deliver(
    tx: Tx, conversation_id: int, member_id: int, blocks: list[Block], *, gather_s: float = 0, **columns: Any
) -> None:
    """Have the agent answer this, acting for that member."""
    tx.insert(InboxEntry, conversation_id=conversation_id, member_id=member_id, blocks=tx.mask.deep(blocks), **columns)
    tx.emit(InboxFilled(conversation_id, gather_s))


def note(tx: Tx, conversation_id: int, text: str, tag: str = "notice", **attributes: str) -> None:
    """Let the agent know this when it next speaks. Only the latest notes are kept."""
    block = prompt.tagged(tag, tx.mask(text)[:MAX_NOTE_CHARS], **tx.mask.deep(attributes))
    tx.insert(InboxEntry, conversation_id=conversation_id, blocks=[block])
    for old in tx.find_all(InboxEntry, conversation_id=conversation_id, member_id=None)[:-MAX_NOTES]:
        tx.delete(InboxEntry, id=old.id)


def next_speaker(tx: Tx, conversation_id: int) -> int | None:
    entries = tx.find_all(InboxEntry, conversation_id=conversation_id)
    return next((entry.member_id for entry in entries if entry.member_id), None)


def waiting_for(tx: Tx, run: Run) -> list[InboxEntry]:
    """What this run would take: everything up to another member's first message."""
    entries = tx.find_all(InboxEntry, conversation_id=run.conversation_id)
    others = (n for n, entry in enumerate(entries) if entry.member_id not in (None, run.requester_id))
    return entries[: next(others, len(entries))]


def take(tx: Tx, run: Run, entries: list[InboxEntry], more: Sequence[Block] = ()) -> None:
    """Move these entries into the transcript, with more to follow them."""
    conversation = tx.get(Conversation, run.conversation_id)
    agent = tx.get(Agent, conversation.agent_id)
    blocks: list[Block] = []
    if not conversation.agent_version:
        tx.emit(Opening(run, blocks))
    blocks += [block for entry in entries for block in entry.blocks] + list(more)
    if conversation.prompt and conversation.agent_version != agent.version:
        news = f"Your definition has changed. This replaces the earlier one:\n\n{prompt.definition_of(tx, agent)}"
        blocks.insert(0, prompt.tagged("notice", news))
        tx.update(conversation, agent_version=agent.version)
    journal.append(tx, run, journal.Kind.HEARD, {"blocks": blocks}, conversation)
    for entry in entries:
        tx.delete(InboxEntry, id=entry.id)


def set_aside(tx: Tx, entry: InboxEntry) -> None:
    """The agent will know of it, but it starts no turn, and its files are not fetched."""
    unanswered = prompt.tagged("notice", "The message above was stopped before you could answer it.")
    if entry.member_id:
        tx.update(entry, member_id=None, attachments=[], blocks=[*entry.blocks, unanswered])
