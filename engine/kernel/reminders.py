"""A decision's clock: a check that it arrived, one reminder, and its deadline. Each is a pending run."""

from engine.kernel import audiences, decisions, members, outbox, runs
from engine.kernel.catalog import Feature, RunKind
from engine.kernel.events import DecisionOpened, DecisionSettled, NoticeFailed
from engine.kernel.tx import Tx
from storage.tables import Copy, Decision, Notice, Run

feature = Feature()

DELIVER_WITHIN_S = 3600
REMIND_BEFORE_S = 2 * 3600
MIN_REMINDED_WINDOW_S = 600


def _moments(decision: Decision) -> list[tuple[float, str]]:
    window = decision.deadline - decision.created_at
    moments = [(decision.deadline, "expire"), (decision.created_at + DELIVER_WITHIN_S, "check")]
    if window >= MIN_REMINDED_WINDOW_S:
        moments.append((decision.deadline - min(REMIND_BEFORE_S, window / 2), "remind"))
    return sorted(moment for moment in moments if moment[0] <= decision.deadline)


def _schedule(tx: Tx, decision: Decision, index: int) -> None:
    runs.create(
        tx,
        TIMER,
        state=runs.State.PENDING,
        wake_at=_moments(decision)[index][0],
        key=f"decision:{decision.id}:{index}",
        input={"decision": decision.id, "index": index},
    )


def _ring(tx: Tx, run: Run) -> None:
    runs.complete(tx, run)
    decision, index = tx.get(Decision, run.input["decision"]), run.input["index"]
    duty = _moments(decision)[index][1]
    if duty == "expire" or decision.deadline <= tx.now:
        decisions.settle(tx, decision, decisions.State.EXPIRED)
        return
    if duty == "check":
        _reroute(tx, decision, waited=True)
    elif _leads_its_card(tx, decision):
        decisions.show_to_all(tx, decision, reminder=True)
    _schedule(tx, decision, index + 1)


def _leads_its_card(tx: Tx, decision: Decision) -> bool:
    """Of those that share a card, the oldest that is still open is reminded of, for them all."""
    if decision.batch_id is None:
        return True
    oldest = tx.find(Decision, id=decision.batch_id, state=decisions.State.OPEN)
    oldest = oldest or tx.find(Decision, batch_id=decision.batch_id, state=decisions.State.OPEN)
    return oldest is not None and oldest.id == decision.id


TIMER = feature.kind(RunKind("decision_timer", _ring))


def _reroute(tx: Tx, decision: Decision, *, waited: bool) -> None:
    """If no addressee has the card, try their other channels, and with none left, the admins."""
    subject, audience = decisions.subject_of(decision), audiences.audience_of(tx, decision)
    people = [m for m in audiences.people_in(tx, audience) if m.id != decision.not_by]
    notices = [notice for notice in tx.find_all(Notice, subject=subject) if not notice.refresh]
    reached: list[Copy | Notice] = [*tx.find_all(Copy, subject=subject)]
    if not waited:
        reached += [notice for notice in notices if notice.state != outbox.State.FAILED]
    ids = {member.id for member in people}
    if any(row.reader_id in ids or row.address in audience.addresses for row in reached):
        return
    tried = {notice.address for notice in notices}
    others = [
        (address, member.id)
        for member in people
        for address in members.addresses_of(tx, member)
        if address not in tried and tx.kernel.courier.carries(address)
    ]
    for address, member_id in others:
        decisions.show(tx, decision, address, member_id)
    if not others:
        decisions.pass_to_admins(tx, decision)


@feature.on(DecisionOpened)
def _start(tx: Tx, event: DecisionOpened) -> None:
    _schedule(tx, event.decision, 0)


@feature.on(DecisionSettled)
def _stop(tx: Tx, event: DecisionSettled) -> None:
    for timer in _timers_of(tx, event.decision):
        runs.cancel(tx, timer)


def put_off(tx: Tx, decision: Decision, deadline: float) -> None:
    """Give it a later deadline, and begin its clock again."""
    for timer in _timers_of(tx, decision):
        runs.cancel(tx, tx.update(timer, key=None))
    _schedule(tx, tx.update(decision, deadline=deadline), 0)


def _timers_of(tx: Tx, decision: Decision) -> list[Run]:
    keys = [f"decision:{decision.id}:{index}" for index in range(len(_moments(decision)))]
    return [timer for key in keys if (timer := tx.find(Run, key=key))]


@feature.on(NoticeFailed)
def _try_elsewhere(tx: Tx, event: NoticeFailed) -> None:
    if event.notice.kind == decisions.CARD and not event.notice.refresh:
        decision = tx.get(Decision, event.notice.payload["decision"])
        if decision.state == decisions.State.OPEN:
            _reroute(tx, decision, waited=False)
