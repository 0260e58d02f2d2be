"""Puts what a member says into the conversation at that address."""

from dataclasses import asdict

from sqlmodel import col

from conversations.features import DropCall
from conversations.port import Message
from engine.agents import budget, inbox, prompt
from engine.agents.model import NOT_CONFIGURED, Model
from engine.agents.replies import Block
from engine.kernel import outbox
from engine.kernel.addresses import place_of
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission, may
from engine.kernel.runs import State
from engine.kernel.tx import Tx
from engine.kernel.values import local_time
from storage.tables import Agent, Conversation, InboxEntry, Member, Run

ALBUM_GATHER_S = 0.8
STAYS_IN_THREAD_S = 24 * 3600
MAX_QUOTED_CHARS = 2000
MAX_WAITING_MESSAGES = 200


def hear(tx: Tx, member: Member, message: Message, call: DropCall | None = None) -> None:
    """With `call`, its words are a command for its files, which a turn has to fetch first."""
    if not (message.text or message.attachments or message.quoted or message.threaded):
        return
    conversation = inbox.conversation_at(tx, message.address)
    if conversation.private != message.private:
        conversation = tx.update(conversation, private=message.private)
    if not (message.addressed or _is_for_us(tx, conversation, member, message)):
        if message.text:
            inbox.note(tx, conversation.id, message.text, "quoted", said_by=member.name)
        return
    if not may(member, Permission.AGENT_RUN):
        raise Refusal(
            Code.FORBIDDEN,
            "Your role is for answering decisions: /review shows yours. To talk with me, ask an admin for another.",
            "Tu rol es para responder decisiones: con /revisar ves las tuyas. Para hablar conmigo, pide otro a un "
            "administrador.",
        )
    if not (tx.kernel.part(Model).configured or message.attachments):  # A file may be taken with no model.
        raise Refusal.of(Code.UNAVAILABLE, NOT_CONFIGURED)
    if conversation.turn_id:
        _while_busy(tx, conversation, member)
    if not message.forwarded:
        tx.emit(inbox.MemberTyped(conversation.id, tx.mask(message.text)))
    if _begins_thread(message):
        _bring_the_groups_notes(tx, conversation, message)
    quoted_files = message.quoted.attachments if message.quoted and not call else ()
    inbox.deliver(
        tx,
        conversation.id,
        member.id,
        _blocks(tx, conversation, member, message),
        gather_s=ALBUM_GATHER_S if message.album else 0,
        attachments=[
            *(asdict(attachment) | {"quoted": True} for attachment in quoted_files),
            *(asdict(attachment) | {"call": call and asdict(call)} for attachment in message.attachments),
        ],
        message_id=message.message_id,
        wordless=bool(call) or not message.text,
        forwarded=message.forwarded,
        joins_thread=_joins_thread(tx, conversation, message),
    )


def _is_for_us(tx: Tx, conversation: Conversation, member: Member, message: Message) -> bool:
    """In a thread that we are in, or the rest of an album whose caption named us."""
    if message.album and conversation.turn_id:
        turn = tx.get(Run, conversation.turn_id)
        if turn.state == State.PENDING and turn.requester_id == member.id:
            return True
    recent = message.sent_at - (conversation.last_turn_at or 0) < STAYS_IN_THREAD_S
    return message.threaded and recent and may(member, Permission.AGENT_RUN)


def _begins_thread(message: Message) -> bool:
    return message.address.endswith(f"/{message.message_id}")


def _bring_the_groups_notes(tx: Tx, thread: Conversation, message: Message) -> None:
    """It was said in the group itself, after whatever was last said and posted there."""
    group = tx.find(Conversation, open_at=place_of(message.address))
    for note in tx.find_all(InboxEntry, conversation_id=group.id, member_id=None) if group else ():
        tx.insert(InboxEntry, conversation_id=thread.id, blocks=note.blocks)


def _joins_thread(tx: Tx, conversation: Conversation, message: Message) -> bool:
    """Not one that this message begins, nor after /new, which is asked for so that it forgets."""
    if not message.threaded or conversation.last_turn_at or _begins_thread(message):
        return False
    return tx.count(Conversation, col(Conversation.address) == message.address) == 1


def _while_busy(tx: Tx, conversation: Conversation, member: Member) -> None:
    waiting = (col(InboxEntry.conversation_id) == conversation.id, col(InboxEntry.member_id) == member.id)
    if tx.count(InboxEntry, *waiting) >= MAX_WAITING_MESSAGES:
        raise Refusal(
            Code.RATE_LIMITED,
            "I already have {most} messages of yours waiting, so I did not take this one. Wait, or use /stop.",
            "Ya tengo {most} mensajes tuyos en espera, así que no he recogido este. Espera o usa /parar.",
            most=MAX_WAITING_MESSAGES,
        )
    if tx.get(Run, conversation.turn_id).event_key == budget.RAISED and conversation.address:
        kept = Phrase(
            "The budget is still spent. I have your message, and will answer when there is more.",
            "El presupuesto sigue agotado. Tengo tu mensaje y responderé cuando haya más.",
        )
        outbox.say(tx, conversation.address, kept, reader_id=member.id, fold=budget.RAISED)


def _blocks(tx: Tx, conversation: Conversation, member: Member, message: Message) -> list[Block]:
    zone = member.timezone or tx.get(Agent, conversation.agent_id).timezone or tx.kernel.config.locale.zone
    speaker = {
        "from": member.name,
        "handle": member.handle,
        "at": f"{local_time(message.sent_at, zone):%a %F %R} {zone}",
    }
    if not message.private:
        speaker["in"] = "a group"
    blocks = []
    if (quoted := message.quoted) and quoted.text:
        text = tx.mask(quoted.text)[:MAX_QUOTED_CHARS]
        blocks.append(prompt.tagged("quoted", text, said_by=quoted.author, role="the next message replies to this"))
    if message.forwarded:
        return [*blocks, prompt.tagged("message", "(forwards this)", **speaker), prompt.tagged("quoted", message.text)]
    return [*blocks, prompt.tagged("message", message.text, **speaker)]
