"""A chat turn: one run that takes a member's waiting messages and answers them."""

from functools import partial

from sqlalchemy import func
from sqlmodel import col

from conversations.channels import Channels
from conversations.chat import threads, uploads
from conversations.features import ChatFeature
from conversations.previews import subject_of
from engine.agents import inbox, loop, prompt
from engine.agents.duties import Duty
from engine.agents.moves import OutOfBudget
from engine.agents.transcript import readable
from engine.kernel import calls, journal, outbox, runs
from engine.kernel.catalog import RunKind, Work
from engine.kernel.claims import Claim
from engine.kernel.events import MemberRemoved, RunEnded, Tidying
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal
from engine.kernel.runs import State
from engine.kernel.signals import Preview
from engine.kernel.tx import Tx
from engine.tools.upkeep.uses import HISTORY_KEPT_S
from storage.tables import Conversation, InboxEntry, Run, Step

feature = ChatFeature()

ANSWER = "answer"
NO_ANSWER = "no_answer"
CLOSED_AT_ONCE = 200
_SUMMARY = Phrase("Conversation", "Conversación").dump()


def _begin(tx: Tx, run: Run) -> Work | None:
    if tx.find(Step, run_id=run.id):
        return loop.begin(tx, run, _DUTY)
    entries = inbox.waiting_for(tx, run)
    if any(entry.attachments or entry.joins_thread for entry in entries):
        return partial(_fetch_then_answer, entries)
    return _take(tx, run, entries)


def _take(tx: Tx, run: Run, entries: list[InboxEntry]) -> Work | None:
    inbox.take(tx, run, entries)
    asked_in = next((entry.message_id for entry in reversed(entries) if entry.message_id), None)
    if asked_in and not run.private:
        run = tx.update(run, input=run.input | {"reply_to": asked_in})
    return loop.begin(tx, run, _DUTY)


async def _fetch_then_answer(entries: list[InboxEntry], claim: Claim) -> None:
    # With no text it shows only that we are at work, and so posts nothing that an answer would have to replace.
    claim.kernel.dispatcher.publish(Preview(claim.run.id, claim.run.address or "", claim.run.requester_id, "", ""))
    joining = next((entry for entry in entries if entry.joins_thread), None)
    earlier = await threads.read(claim, before=joining.message_id) if joining else threads.Earlier()
    fetched = {
        entry.id: await uploads.fetch(claim, entry, earlier.files if entry is joining else ()) for entry in entries
    }

    def take(tx: Tx, run: Run) -> Work | None:
        whole = [uploads.attach(tx, run, entry, fetched[entry.id]) for entry in entries]
        if earlier.blocks:
            whole[0] = tx.update(whole[0], blocks=[*tx.mask.deep(list(earlier.blocks)), *whole[0].blocks])
        if all(uploads.needs_no_answer(entry, fetched[entry.id]) for entry in entries if entry.member_id):
            inbox.take(tx, run, whole)
            runs.complete(tx, run)
            return None
        return _take(tx, run, whole)

    if work := await claim.write(take):
        await work(claim)


def _finish(tx: Tx, run: Run, said: str) -> None:
    _post(tx, run, ANSWER, {"run": run.id, "text": said, "warnings": run.warnings})
    runs.complete(tx, run)


def _post(tx: Tx, run: Run, kind: str, payload: dict[str, object], *, refresh: bool = False) -> None:
    """Under the run's subject, so that it takes the place of its preview."""
    outbox.post(
        tx,
        run.address or "",
        kind,
        payload,
        subject=subject_of(run.id),
        refresh=refresh,
        reply_to=run.input.get("reply_to"),
        reader_id=run.requester_id,
        sender_id=run.requester_id,
    )


def _retry(tx: Tx, failed: Run) -> Run:
    conversation = tx.get(Conversation, failed.conversation_id)
    if conversation.turn_id or conversation.open_at is None or failed.requester_id is None:
        raise Refusal(
            Code.CONFLICT,
            "That conversation is busy or has ended. Ask again in your own words.",
            "Esa conversación está ocupada o ya terminó. Vuelve a pedirlo con tus palabras.",
        )
    asked = next(map(readable, journal.steps_of(tx, failed)), "(see above)")
    done = [f"{call.input['verb']} {call.input['args']}" for call in calls.carried_out_by(tx, failed)]
    already = f"\n\nAlready carried out, or possibly so; do not repeat: {'; '.join(done)}" if done else ""
    again = prompt.tagged(
        "notice", f"Your turn failed, and the person pressed Retry. It answered what follows.{already}"
    )
    inbox.deliver(tx, conversation.id, failed.requester_id, [again, {"type": "text", "text": asked}])
    return tx.get(Run, tx.get(Conversation, conversation.id).turn_id)


_DUTY = Duty(_finish)
TURN = feature.kind(RunKind("turn", _begin, outlived=True, retry=_retry))


def _start_next(tx: Tx, conversation: Conversation, gather_s: float = 0) -> None:
    speaker = inbox.next_speaker(tx, conversation.id)
    turn = speaker and runs.create(
        tx,
        TURN,
        state=State.PENDING if gather_s else State.QUEUED,
        wake_at=tx.now + gather_s if gather_s else None,
        lane=f"conversation:{conversation.id}",
        requester_id=speaker,
        agent_id=conversation.agent_id,
        conversation_id=conversation.id,
        address=conversation.address,
        private=conversation.private,
        input={"summary": _SUMMARY},
    )
    if turn:
        tx.update(conversation, turn_id=turn.id, last_turn_at=tx.now)
    elif conversation.turn_id:
        tx.update(conversation, turn_id=None)


@feature.on(inbox.InboxFilled)
def _answer_it(tx: Tx, event: inbox.InboxFilled) -> None:
    conversation = tx.get(Conversation, event.conversation_id)
    if conversation.address and conversation.turn_id is None:
        _start_next(tx, conversation, event.gather_s)
    elif event.gather_s and (gathering := tx.find(Run, id=conversation.turn_id, state=State.PENDING)):
        runs.postpone(tx, gathering, tx.now + event.gather_s)


@feature.on(RunEnded)
def _go_on(tx: Tx, event: RunEnded) -> None:
    run = event.run
    if run.kind != TURN.name:
        return
    if run.state != State.COMPLETED:
        _post(tx, run, NO_ANSWER, {"run": run.id}, refresh=run.state == State.CANCELLED)
        if tx.find(Step, run_id=run.id) is None:  # Or the next turn would be this one over again.
            for entry in inbox.waiting_for(tx, run):
                inbox.set_aside(tx, entry)
    _start_next(tx, tx.get(Conversation, run.conversation_id))


@feature.on(OutOfBudget)
def _say_why_it_waits(tx: Tx, event: OutOfBudget) -> None:
    if event.run.kind == TURN.name:
        _post(tx, event.run, outbox.LINE, {"phrase": event.reason.dump()})


@feature.on(MemberRemoved)
def _drop_their_messages(tx: Tx, event: MemberRemoved) -> None:
    tx.delete(InboxEntry, member_id=event.member.id)


@feature.on(Tidying)
def _close_idle_threads(tx: Tx, event: Tidying) -> None:
    """An open conversation keeps its last segment for ever. Called there again, the agent reads the thread afresh."""
    idle = func.coalesce(Conversation.last_turn_at, Conversation.created_at) < tx.now - HISTORY_KEPT_S
    for name, channel in tx.kernel.part(Channels).by_name.items():
        if channel.traits.passing_threads:
            threads = col(Conversation.open_at).like(f"{name}:%/%")
            over = tx.select(Conversation, threads, idle, col(Conversation.turn_id).is_(None), limit=CLOSED_AT_ONCE)
            for conversation in over:
                tx.update(conversation, open_at=None)
            if len(over) == CLOSED_AT_ONCE:
                event.unfinished.append(Conversation)
