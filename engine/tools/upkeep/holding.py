"""What was unfinished in a backup may have been finished since. It is held until an owner resumes or drops it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, case, select, update
from sqlmodel import col

from engine.agents import inbox
from engine.kernel import calls, decisions, journal, members, outbox, reminders, runs
from engine.kernel.briefs import Brief
from engine.kernel.events import TimerDropped
from engine.kernel.phrases import Phrase, joined
from engine.kernel.refusals import Code, Refusal
from engine.kernel.runs import State
from engine.kernel.tx import Tx
from storage.tables import Conversation, Decision, Fact, InboxEntry, Notice, Run
from storage.transaction import Transaction

HOLD = "hold"
RESTORED_AT = "restored_at"
"""The fact that lasts from a restore until all that it held is settled."""
AT_ONCE = 10
NOTICES_AT_ONCE = 200
MIN_TIME_TO_ANSWER_S = 3600

_HELD = col(Run.held_as).is_not(None)
HELD_RUNS = (_HELD, col(Run.ended_at).is_(None))
HELD_DECISIONS = (col(Decision.state) == decisions.State.OPEN, col(Decision.held).is_(True))
HELD_NOTICES = col(Notice.state) == outbox.State.RESTORED
CLEARED_TO_ACT = (
    col(Run.kind) == calls.CALL.name,
    col(Run.fingerprint).is_not(None),
    col(Run.held_as).in_([State.QUEUED, State.RUNNING]),
)
"""Irreversible calls that had their yes."""

_DROPPED = Phrase("It was dropped after a restore.", "Se descartó tras una restauración.")
_MAY_BE_ANSWERED = Phrase(
    "⚠️ This comes from a backup, and may have been answered already. Check before you answer.",
    "⚠️ Esto viene de una copia de seguridad y puede que ya se respondiera. Compruébalo antes de responder.",
)

Step = Callable[[Tx], bool]
"""Does a little, and returns whether there may be more."""


def hold(tx: Transaction, *, taken_at: float, now: float) -> None:
    """In the transaction that restores, so that no process ever sees this work unheld."""
    state, wake_at, at_work = col(Run.state), col(Run.wake_at), col(Run.state).in_([State.QUEUED, State.RUNNING])
    held = {"held_as": state, "held_wake_at": wake_at, "state": case((at_work, State.PENDING.value), else_=state)}
    tx.execute(update(Run).where(state.in_(runs.UNFINISHED), ~_HELD).values(**held, wake_at=None, slot=None))
    tx.update_where(Decision, {"state": decisions.State.OPEN}, held=True)
    for unsent in (outbox.State.WAITING, outbox.State.HELD):
        tx.update_where(Notice, {"state": unsent}, state=outbox.State.RESTORED)
    # A chat whose turn is held would answer nobody, so it goes on in a new conversation, as after /new.
    busy = tx.select(Conversation, col(Conversation.open_at).is_not(None), col(Conversation.turn_id).is_not(None))
    for conversation in busy:
        tx.update(conversation, open_at=None)
    tx.put(Fact, name=RESTORED_AT, value=now)
    earlier = tx.find(Fact, name=HOLD)
    aside = [*(earlier.value["aside"] if earlier else ()), *(conversation.id for conversation in busy)]
    tx.put(Fact, name=HOLD, value={"taken_at": taken_at, "restored_at": now, "aside": aside})


def _each(action: Callable[[Tx, Run], object], *where: ColumnElement[bool]) -> Step:
    def step(tx: Tx) -> bool:
        # Ordered as the index is, or each step would sort them all.
        some = tx.select(Run, _HELD, *where, order_by=[col(Run.held_as)], limit=AT_ONCE)
        for found in some:
            run = tx.get(Run, found.id)  # Ending one may have ended another.
            tx.update(run, held_as=None, held_wake_at=None)
            if not runs.is_over(run):
                action(tx, run)
        return bool(some)

    return step


def _release(tx: Tx, held: Run) -> None:
    run = tx.get(Run, held.id)
    if runs.is_over(run):
        return
    if held.held_as == State.RUNNING:
        runs.interrupt(tx, tx.update(run, state=State.RUNNING, wake_at=tx.now + run.time_left_s), clean=True)
    elif held.held_as == State.QUEUED:
        runs.wake(tx, run)
    elif held.held_wake_at:
        runs.postpone(tx, run, held.held_wake_at)


def _put_in_doubt(tx: Tx, held: Run) -> None:
    """The service that was backed up went on to do it, most likely. It goes to a person like any unknown result."""
    unknown = Refusal(
        Code.UNKNOWN_RESULT,
        "It was unfinished in the backup that was restored, so it may have been done since.",
        "Estaba sin terminar en la copia restaurada, así que puede que se hiciera después.",
    )
    _note_intent(tx, held)
    runs.fail(tx, tx.update(tx.get(Run, held.id), state=State.QUEUED), unknown)


def _drop_in_doubt(tx: Tx, held: Run) -> None:
    _note_intent(tx, held)
    runs.cancel(tx, held, _DROPPED)


def _note_intent(tx: Tx, run: Run) -> None:
    if not journal.began_to_act(tx, run):
        journal.append(tx, run, journal.Kind.INTENT, {"verb": run.input["verb"]})


def _drop(tx: Tx, held: Run) -> None:
    if held.requester_id is None:
        tx.emit(TimerDropped(held))
        _release(tx, held)
        return
    # Cancelling it cancels its children, and whatever waits in their inboxes would start them all again.
    line = [held]
    for run in line:
        line += tx.find_all(Run, parent_id=run.id, ended_at=None)
        if run.lane and run.conversation_id:
            for entry in tx.find_all(InboxEntry, conversation_id=run.conversation_id):
                inbox.set_aside(tx, entry)
    runs.cancel(tx, held, _DROPPED)


def _reopen_decisions(tx: Tx) -> bool:
    some = tx.select(Decision, *HELD_DECISIONS, limit=AT_ONCE)
    for decision in some:
        brief = Brief.load(decision.brief)
        changed = joined([_MAY_BE_ANSWERED, *filter(None, [brief.changed])], "\n")
        decisions.refresh(tx, tx.update(decision, held=False, brief=replace(brief, changed=changed).dump()))
        if decision.deadline < tx.now + MIN_TIME_TO_ANSWER_S and not brief.lapses:
            reminders.put_off(tx, decision, decisions.end_of_next_working_day(tx.now, members.locale_of(tx, None).zone))
    return bool(some)


def _withdraw_decisions(tx: Tx) -> bool:
    some = tx.select(Decision, *HELD_DECISIONS, limit=AT_ONCE)
    for decision in some:
        decisions.settle(tx, decision, decisions.State.WITHDRAWN)
    return bool(some)


def _some_notices() -> Any:
    """Oldest first for each address, so that they go out in their order."""
    order = (col(Notice.address), col(Notice.priority), col(Notice.id))
    return select(col(Notice.id)).where(HELD_NOTICES).order_by(*order).limit(NOTICES_AT_ONCE)


def _send_notices(tx: Tx) -> bool:
    sending = update(Notice).where(col(Notice.id).in_(_some_notices())).values(state=outbox.State.WAITING)
    return bool(tx.execute(sending).rowcount)


def _delete_notices(tx: Tx) -> bool:
    return bool([tx.delete(Notice, id=notice_id) for notice_id in tx.execute(_some_notices()).scalars().all()])


def _rejoin_chats(tx: Tx) -> bool:
    """Each conversation that was set aside is its chat's again, unless people have talked there meanwhile."""
    state = tx.fact(HOLD)
    if not (state and state["aside"]):
        return False
    for conversation in tx.select(Conversation, col(Conversation.id).in_(state["aside"][:AT_ONCE])):
        current = tx.find(Conversation, open_at=conversation.address or "")
        if current is None or (current.last_turn_at is None and current.agent_id == conversation.agent_id):
            tx.update_where(Conversation, {"open_at": conversation.address or ""}, open_at=None)
            tx.update(conversation, open_at=conversation.address)
    tx.set_fact(HOLD, state | {"aside": state["aside"][AT_ONCE:]})
    return True


RESUMING: tuple[Step, ...] = (
    _send_notices,
    _each(_put_in_doubt, *CLEARED_TO_ACT),
    _reopen_decisions,
    _each(_release, col(Run.held_as) == State.RUNNING),  # They get their slots back first.
    _each(_release),
    _rejoin_chats,
)
DROPPING: tuple[Step, ...] = (
    _delete_notices,
    _each(_drop_in_doubt, *CLEARED_TO_ACT),
    _withdraw_decisions,
    _each(_drop),
    _rejoin_chats,
)
