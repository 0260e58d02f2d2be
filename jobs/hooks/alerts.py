"""One card for each thing that a hook reports, kept up to date. Repeats and storms fold."""

from dataclasses import asdict

from sqlmodel import col, select

from engine.kernel import outbox, pacing
from engine.kernel.catalog import Feature
from engine.kernel.events import Tidying
from engine.kernel.phrases import Phrase
from engine.kernel.tx import Tx
from jobs.hooks.payloads import Report, State
from storage.tables import Copy
from storage.tables.jobs import Alert, Hook

feature = Feature()

CARD = "alert"
SAME_CARD_S = 3600
"""What fires again or is sent again within this goes on its earlier card."""
NUDGE_EVERY_S = 3600
STORM_CARDS = 4
STORM_WINDOW_S = 120
"""More new cards than `STORM_CARDS` in this time are a storm, which lasts until there is as long a lull."""
KEPT_S = 30 * 86400


def subject_of(alert: Alert) -> str:
    return f"{CARD}:{alert.id}"


def take(tx: Tx, hook: Hook, report: Report) -> None:
    content = tx.mask.deep({name: value for name, value in asdict(report).items() if name not in ("key", "state")})
    same = (col(Alert.hook_id) == hook.id, col(Alert.key) == report.key)
    earlier = next(iter(tx.select(Alert, *same, order_by=[col(Alert.id).desc()], limit=1)), None)
    if earlier and _goes_on(tx, earlier, report):
        _update(tx, hook, earlier, report.state, content)
    else:
        _open(tx, hook, report, content)


def refresh(tx: Tx, alert: Alert) -> None:
    """One in a storm has a card of its own only if somebody opened it."""
    has_card = alert.storm_id is None or tx.find(Copy, subject=subject_of(alert))
    for shown in filter(None, (alert.id if has_card else None, alert.storm_id)):
        pacing.refresh(tx, f"{CARD}:{shown}", CARD, {"alert": shown})


def _goes_on(tx: Tx, earlier: Alert, report: Report) -> bool:
    """A lasting thing, such as a pull request, keeps its card. A success that follows a success says nothing new."""
    lasting = earlier.state == State.FIRING or "status" in report.labels or report.state == State.RESOLVED
    return lasting or tx.now < max(earlier.changed_at + SAME_CARD_S, earlier.snoozed_until)


def _update(tx: Tx, hook: Hook, earlier: Alert, state: State, content: dict[str, object]) -> None:
    again = earlier.state == State.RESOLVED and state == State.FIRING
    # A pull request that is pushed to reads the same, and has not happened twice.
    repeated = state == State.NEWS and content == earlier.content and "status" not in earlier.content["labels"]
    alert = tx.update(
        earlier,
        state=state,
        content=content,
        repeats=earlier.repeats + repeated,
        acknowledged_by=None if again else earlier.acknowledged_by,
        changed_at=tx.now,
    )
    if (earlier.state, earlier.content, earlier.repeats) != (alert.state, alert.content, alert.repeats):
        refresh(tx, alert)
    # An edit makes no sound.
    unheeded = state == State.FIRING and not alert.acknowledged_by and tx.now >= alert.snoozed_until
    if unheeded and tx.now - alert.announced_at >= (STORM_WINDOW_S if again else NUDGE_EVERY_S):
        shown = tx.get(Alert, alert.storm_id) if alert.storm_id else alert
        if shown is alert or tx.now - shown.announced_at >= NUDGE_EVERY_S:
            _nudge(tx, hook, shown, alert.content["title"] or hook.name, again=again)


def _nudge(tx: Tx, hook: Hook, alert: Alert, title: str, *, again: bool) -> None:
    tx.update(alert, announced_at=tx.now)
    line = Phrase("🔴 Still firing: {title}", "🔴 Sigue activa: {title}", title=title)
    if again:
        line = Phrase("🔴 Firing again: {title}", "🔴 Vuelve a estar activa: {title}", title=title)
    subject = subject_of(alert)
    outbox.say(
        tx,
        hook.address or "",
        line,
        under=subject,
        fold=f"nudge:{subject}",
        priority=outbox.Priority.POST,
        reader_id=hook.member_id,
    )


def _open(tx: Tx, hook: Hook, report: Report, content: dict[str, object]) -> None:
    times = {"hook_id": hook.id, "created_at": tx.now, "changed_at": tx.now, "announced_at": tx.now}
    recent = [at for at in hook.posted_at if at > tx.now - STORM_WINDOW_S]
    storm = tx.find(Alert, id=hook.storm_id)
    if storm and storm.changed_at <= tx.now - STORM_WINDOW_S:
        storm = None
    begins = storm is None and len(recent) >= STORM_CARDS
    if begins:
        storm = tx.insert(Alert, key=State.STORM, state=State.STORM, **times)
        tx.update(hook, storm_id=storm.id)
    alert = tx.insert(
        Alert, key=report.key, state=report.state, content=content, storm_id=storm.id if storm else None, **times
    )
    if storm is None:
        tx.update(hook, posted_at=[*recent, tx.now])
    if storm is None or begins:
        _post(tx, hook, storm or alert)
    else:
        refresh(tx, alert)
        tx.update(storm, changed_at=tx.now)


def _post(tx: Tx, hook: Hook, alert: Alert) -> None:
    outbox.post(
        tx,
        hook.address or "",
        CARD,
        {"alert": alert.id},
        subject=subject_of(alert),
        priority=outbox.Priority.POST,
        reader_id=hook.member_id,
        sender_id=hook.member_id,
    )


@feature.on(Tidying)
def _forget_old_ones(tx: Tx, event: Tidying) -> None:
    in_use = select(Alert.storm_id).where(col(Alert.storm_id).is_not(None))
    event.delete(tx, Alert, col(Alert.changed_at) < tx.now - KEPT_S, col(Alert.id).not_in(in_use))
