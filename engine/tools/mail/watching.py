"""Mail as an event. While anything is watched for, a pending run looks at the mailbox now and then."""

from collections.abc import Sequence
from dataclasses import dataclass

import structlog
from sqlalchemy import update
from sqlmodel import col

from engine.kernel import members, outbox, runs
from engine.kernel.catalog import Feature, RunKind, Work
from engine.kernel.claims import Claim
from engine.kernel.events import Event, Happened, RunEnded, ServiceStarted
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal, unexpected
from engine.kernel.roles import Role
from engine.kernel.tx import Tx
from engine.tools.mail import uses
from engine.tools.mail.letters import OUR_ID_PREFIX
from engine.tools.mail.mailbox import Mailbox, opened
from engine.tools.mail.messages import Envelope, Mail, Match
from engine.tools.mail.servers import MailServers
from storage.tables import Fact, Run
from storage.tables.mail import MailWatch

log = structlog.get_logger()
feature = Feature()

POLL_EVERY_S = 30
MISCONFIGURED_POLL_EVERY_S = 15 * 60
"""Trying a wrong password any oftener gets an account locked."""
TELL_OUTAGE_AFTER_S = 5 * 60
MAILS_A_POLL = 100

_POLL = "mail:poll"
_OUTAGE = "mailbox_outage"


@dataclass(frozen=True)
class Matched(Event):
    """The whole mail, unmasked, for a watcher that needs its attachments."""

    watch_key: str
    mail: Mail
    poll: Run


def watch(
    tx: Tx,
    key: str,
    *,
    sender: str | None = None,
    subject: str | None = None,
    containing: str | None = None,
    since: float | None = None,
) -> None:
    """Have `Happened("mail:KEY")` emitted once for each match that comes after `since`, which by default is now.

    It replaces any watch with this key, and no mail is reported twice under one key. The event's `data` has `id`,
    `from`, `subject`, `text` and the names of its `files`. Whoever calls this has checked `readers.require_reader`.
    """
    tx.kernel.part(MailServers).imap  # noqa: B018 - Refuses if there is no mailbox to watch.
    tx.delete(MailWatch, key=key)
    since = tx.now if since is None else since
    tx.insert(MailWatch, key=key, sender=sender, subject=subject, containing=containing, since=since)
    _schedule(tx, after_s=0)


def unwatch(tx: Tx, key: str) -> None:
    tx.delete(MailWatch, key=key)
    if tx.find(MailWatch) is None:
        tx.delete(Fact, name=_OUTAGE)
        if poll := tx.find(Run, key=_POLL, state=runs.State.PENDING):
            runs.cancel(tx, poll)


def _schedule(tx: Tx, *, after_s: float) -> None:
    if tx.find(MailWatch) and tx.find(Run, key=_POLL) is None:
        runs.create(
            tx, POLL, state=runs.State.PENDING, wake_at=tx.now + after_s, key=_POLL, lane=_POLL, background=True
        )


def _begin(tx: Tx, run: Run) -> Work:
    for state in (runs.State.COMPLETED, runs.State.FAILED):  # Thousands a day, and none is worth keeping.
        tx.delete(Run, state=state, lane=_POLL)
    return _poll


POLL = feature.kind(RunKind("mail_poll", _begin))


async def _poll(claim: Claim) -> None:
    watches, more = await claim.kernel.read(lambda tx: tx.find_all(MailWatch)), False
    if watches:
        async with opened(claim.kernel.part(MailServers)) as mailbox:
            more = await _catch_up(claim, mailbox, watches)
    await claim.finish(runs.complete, {"more": more})


async def _catch_up(claim: Claim, mailbox: Mailbox, watches: Sequence[MailWatch]) -> bool:
    """Look at the oldest mails that some watch has not seen, and return whether more are left."""
    numbering, horizon = mailbox.numbering, claim.kernel.clock.now() - uses.LOOK_BACK_S
    seen = {watch.id: watch.last_uid for watch in watches if watch.numbering == numbering}
    # Asked first, so that a mail which comes between two searches is left whole for the next poll.
    newest, unseen = max(await mailbox.search("UID *"), default=0), set[int]()
    if seen and (oldest := min(seen.values())) < newest:
        unseen |= await mailbox.search(f"UID {oldest + 1}:{newest}")
    if starts := [watch.since for watch in watches if watch.id not in seen]:
        unseen |= await mailbox.since(max(min(starts), horizon))
    due = sorted(uid for uid in unseen if uid <= newest)
    for envelope in await mailbox.envelopes(due[:MAILS_A_POLL]):
        # Our own mail starts nothing, or a result sent to this mailbox could set off its own cause for ever.
        if envelope.came_after(horizon) and not envelope.message_id.startswith(OUR_ID_PREFIX):
            await _offer(claim, mailbox, envelope, [w for w in watches if envelope.uid > seen.get(w.id, 0)])
    more = len(due) > MAILS_A_POLL
    await claim.write(_advance, watches[-1].id, numbering, due[MAILS_A_POLL - 1] if more else newest)
    return more


async def _offer(claim: Claim, mailbox: Mailbox, envelope: Envelope, watches: Sequence[MailWatch]) -> None:
    keen = [watch for watch in watches if envelope.came_after(watch.since) and _match(watch).may_fit(envelope)]
    mail = await mailbox.mail(envelope) if keen else None
    for watch in keen:
        if mail and _match(watch).fits(mail):
            await claim.write(_report, watch, mail)


def _match(watch: MailWatch) -> Match:
    return Match(watch.sender, watch.subject, watch.containing)


def _report(tx: Tx, run: Run, watch: MailWatch, mail: Mail) -> None:
    topic = f"mail:{watch.key}"
    if not (tx.find(MailWatch, id=watch.id) and uses.take(tx, mail, topic)):
        return
    tx.cause = None  # Each mail begins a chain of its own, with its own limits.
    try:
        with tx.savepoint():
            names = [file.name for file in mail.attachments]
            about = {"id": mail.id, "from": mail.sender, "subject": mail.subject, "text": mail.text, "files": names}
            tx.emit(Happened(topic, tx.mask(mail.summary), tx.mask.deep(about)))
            tx.emit(Matched(watch.key, mail, run))
    except Exception as error:  # One mail that cannot be acted on must not hold up all that come after it.
        if not isinstance(error, Refusal):
            log.exception("mail.watcher.crashed", topic=topic)
        dropped = Phrase(
            "The mail {id} matched {key}, which could not act on it. {cause}",
            "El correo {id} coincide con {key}, que no pudo procesarlo. {cause}",
            id=mail.id,
            key=watch.key,
            cause=(error if isinstance(error, Refusal) else unexpected()).masked(tx.mask).phrase,
        )
        tell_admins(tx, dropped)


def _advance(tx: Tx, run: Run, last_watch_id: int, numbering: str, uid: int) -> None:
    """A watch that was recorded during this poll has a higher id, and stays where it is."""
    behind = (col(MailWatch.numbering) != numbering) | (col(MailWatch.last_uid) < uid)
    polled = update(MailWatch).where(col(MailWatch.id) <= last_watch_id, behind)
    tx.execute(polled.values(numbering=numbering, last_uid=uid))


@feature.on(RunEnded)
def _poll_again(tx: Tx, event: RunEnded) -> None:
    """However a poll ends, another follows."""
    run = event.run
    if run.kind != POLL.name:
        return
    tx.update(run, key=None)
    after_s = POLL_EVERY_S
    if run.state == runs.State.COMPLETED:
        after_s = 0 if run.output["more"] else after_s
        _note_recovery(tx)
    elif run.state != runs.State.CANCELLED:
        after_s = MISCONFIGURED_POLL_EVERY_S if run.code == Code.FAILED else after_s
        _note_outage(tx, run)
    _schedule(tx, after_s=after_s)


@feature.on(ServiceStarted)
def _poll_now(tx: Tx, event: ServiceStarted) -> None:
    """A setting may just have been corrected."""
    if poll := tx.find(Run, key=_POLL):
        runs.postpone(tx, poll, tx.now)


def _note_outage(tx: Tx, run: Run) -> None:
    outage = tx.fact(_OUTAGE, {"since": tx.now, "told": False})
    matters = run.code == Code.FAILED or tx.now - outage["since"] >= TELL_OUTAGE_AFTER_S
    if matters and not outage["told"]:
        paused = Phrase(
            "I can't check the mailbox. I'll keep trying, and catch up on its mail when it is back. {cause}",
            "No puedo consultar el buzón. Seguiré intentándolo y me pondré al día cuando vuelva. {cause}",
            cause=runs.reason_of(run) or "",
        )
        tell_admins(tx, paused)
    tx.set_fact(_OUTAGE, outage | {"told": outage["told"] or matters})


def _note_recovery(tx: Tx) -> None:
    if outage := tx.fact(_OUTAGE):
        tx.delete(Fact, name=_OUTAGE)
        if outage["told"]:
            tell_admins(tx, Phrase("I can check the mailbox again.", "Ya puedo volver a consultar el buzón."))


def tell_admins(tx: Tx, phrase: Phrase) -> None:
    for admin in members.with_role(tx, Role.ADMIN):
        outbox.tell(tx, admin, phrase)
