"""Questions for people. The first answer wins, and silence never approves."""

from datetime import datetime, time, timedelta
from enum import StrEnum
from typing import Any
from zoneinfo import ZoneInfo

from engine.kernel import audiences, members, outbox
from engine.kernel.briefs import ADMINS, Audience, Brief
from engine.kernel.catalog import Feature
from engine.kernel.events import DecisionOpened, DecisionSettled, MemberRemoved, RunEnded
from engine.kernel.runs import State as RunState
from engine.kernel.tx import Tx
from storage.tables import Addressee, Copy, Decision, Member

feature = Feature()

CARD = "decision"
"""The kind of notice that shows a decision."""
WORKDAY_ENDS = time(18)


class State(StrEnum):
    OPEN = "open"
    ANSWERED = "answered"
    EXPIRED = "expired"
    WITHDRAWN = "withdrawn"


def ask(
    tx: Tx,
    kind: str,
    brief: Brief,
    to: Audience,
    *,
    deadline: float | None = None,
    fold: str | None = None,
    **columns: Any,
) -> Decision:
    """Open a decision and post its card. Open decisions with the same `fold` share one card."""
    people = [m for m in audiences.people_in(tx, to) if m.id != columns.get("not_by")]
    if not people and not to.addresses:
        to, people = ADMINS, audiences.people_in(tx, ADMINS)
    zone = members.locale_of(tx, people[0] if people else None).zone
    sibling = tx.find(Decision, fold=fold, state=State.OPEN, held=False) if fold else None
    decision = tx.insert(
        Decision,
        kind=kind,
        state=State.OPEN,
        brief=tx.mask.deep(brief.dump()),
        fold=fold,
        batch_id=(sibling.batch_id or sibling.id) if sibling else None,
        created_at=tx.now,
        deadline=deadline or end_of_next_working_day(tx.now, zone),
        **columns,
    )
    for who in to.rows():
        tx.insert_new(Addressee, decision_id=decision.id, who=who)
    if sibling:
        refresh(tx, decision)
    else:
        show_to_all(tx, decision)
    tx.emit(DecisionOpened(decision))
    return decision


def settle(
    tx: Tx,
    decision: Decision,
    state: State,
    *,
    choice: str | None = None,
    by: Member | None = None,
    note: str | None = None,
    at: str | None = None,
) -> bool:
    """False means that it was settled already."""
    outcome = {"state": state, "choice": choice, "note": note, "answered_by": by.id if by else None}
    still_open = {"id": decision.id, "state": State.OPEN}
    if not tx.update_where(Decision, still_open, **outcome, answered_from=at, settled_at=tx.now):
        return False
    refresh(tx, decision)
    tx.emit(DecisionSettled(tx.get(Decision, decision.id)))
    return True


def state_of(tx: Tx, decision: Decision) -> State:
    """A deadline holds even if no service was running to enforce it."""
    late = decision.state == State.OPEN and decision.deadline <= tx.now and not decision.held
    return State.EXPIRED if late else State(decision.state)


def can_be_asked_again(decision: Decision) -> bool:
    return decision.state == State.EXPIRED and not Brief.load(decision.brief).lapses


def subject_of(decision: Decision) -> str:
    return f"{CARD}:{decision.batch_id or decision.id}"


def subject_alone(decision_id: int) -> str:
    """For a card that shows this decision by itself, even if it shares another."""
    return f"{CARD}:{decision_id}:alone"


def show(tx: Tx, decision: Decision, address: str, reader_id: int | None, *, reminder: bool = False) -> None:
    payload = {"decision": decision.batch_id or decision.id, "reminder": reminder}
    subject = subject_of(decision)
    outbox.post(tx, address, CARD, payload, subject=subject, reader_id=reader_id, sender_id=decision.requester_id)


def show_to_all(tx: Tx, decision: Decision, *, reminder: bool = False) -> None:
    """Its requester sees it where they asked. Other addressees get it in private."""
    audience = audiences.audience_of(tx, decision)
    places = dict.fromkeys(audience.addresses, decision.requester_id)
    for member in audiences.people_in(tx, audience):
        if member.id != decision.not_by:
            at_origin = member.id == decision.requester_id and decision.origin
            places[at_origin or member.address] = member.id
    for address, reader_id in places.items():
        show(tx, decision, address, reader_id, reminder=reminder)


def refresh(tx: Tx, decision: Decision) -> None:
    outbox.refresh(tx, subject_of(decision), CARD, {"decision": decision.batch_id or decision.id})
    outbox.refresh(tx, subject_alone(decision.id), CARD, {"decision": decision.id, "alone": True})


def pass_to_admins(tx: Tx, decision: Decision) -> None:
    if tx.insert_new(Addressee, decision_id=decision.id, who=ADMINS.rows()[0]):
        shown_at = {copy.address for copy in tx.find_all(Copy, subject=subject_of(decision))}
        for admin in audiences.people_in(tx, ADMINS):
            if admin.id != decision.not_by and admin.address not in shown_at:
                show(tx, decision, admin.address, admin.id)


def end_of_next_working_day(now: float, zone: str) -> float:
    day = datetime.fromtimestamp(now, ZoneInfo(zone)).date() + timedelta(days=1)
    while day.isoweekday() > 5:
        day += timedelta(days=1)
    return datetime.combine(day, WORKDAY_ENDS, ZoneInfo(zone)).timestamp()


def open_in(tx: Tx, conversation_id: int) -> list[Decision]:
    return tx.find_all(Decision, conversation_id=conversation_id, state=State.OPEN)


def withdraw_all(tx: Tx, **belonging: int) -> int:
    opened = tx.find_all(Decision, **belonging, state=State.OPEN)
    return sum(settle(tx, decision, State.WITHDRAWN) for decision in opened)


@feature.on(RunEnded)
def _withdraw_with_their_work(tx: Tx, event: RunEnded) -> None:
    run = event.run
    if run.state == RunState.CANCELLED or not tx.kernel.catalog.kinds[run.kind].outlived:
        withdraw_all(tx, run_id=run.id)


@feature.on(MemberRemoved)
def _pass_theirs_on(tx: Tx, event: MemberRemoved) -> None:
    for decision in tx.find_all(Decision, state=State.OPEN):
        if event.member.id in audiences.audience_of(tx, decision).members:
            pass_to_admins(tx, decision)
