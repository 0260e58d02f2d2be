"""Gives the PDFs that come by mail to a flow."""

from dataclasses import dataclass

from sqlmodel import col

from engine.kernel import gate, outbox
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase, folded, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import Name, Page
from engine.kernel.verbs import NO_AGENT, Call, Caller, Effect, Via
from engine.tools.agents.views import look_up
from engine.tools.files.formats import PDF
from engine.tools.mail import watching
from engine.tools.mail.readers import require_reader
from storage import files
from storage.tables import Member, StoredFile
from storage.tables.mail import MailWatch

feature = Feature()

_PREFIX = "flow:"
"""Such a watch's key goes on with the flow's id and its member's."""


@dataclass(frozen=True)
class Feed:
    flow: str
    name: str
    sender: str | None
    subject: str | None


@feature.verb("mail.watch", needs=Permission.MAIL_READ, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def watch(call: Call, flow: Name, sender: Name | None = None, subject: Name | None = None) -> Feed:
    """Give a flow each PDF that comes by mail from now on, in place of any earlier watch for that flow.

    `sender` is an address, an @domain or part of a name, and `subject` is part of the subject.
    """
    require_reader(call)
    ref = _id_of(call, flow)
    for earlier in _watches(call.tx, f"{ref}:"):
        watching.unwatch(call.tx, earlier.key)
    watching.watch(call.tx, f"{_PREFIX}{ref}:{call.member.id}", sender=sender, subject=subject)
    return _feed(call, *_watches(call.tx, f"{ref}:"))


@feature.verb("mail.watches", needs=Permission.MAIL_READ, effect=Effect.READ, callers=NO_AGENT)
def list_(call: Call) -> Page[Feed]:
    """List the flows that are given PDFs from the mailbox."""
    return Page([_feed(call, found) for found in _watches(call.tx)])


@feature.verb("mail.unwatch", needs=Permission.MAIL_READ, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def unwatch(call: Call, flow: Name) -> Feed:
    """Stop giving a flow the PDFs that come by mail."""
    for found in _watches(call.tx):
        feed = _feed(call, found)
        if folded(flow) in (folded(feed.flow), folded(feed.name)):
            watching.unwatch(call.tx, found.key)
            return feed
    raise Refusal(
        Code.NOT_FOUND,
        "No mail goes to a flow called “{name}”. /mail watches lists those that get any.",
        "Ningún correo va a un flujo llamado «{name}». Con /correo vigilados ves los que reciben alguno.",
        name=shortened(flow, 60),
    )


@feature.on(watching.Matched)
def _feed_its_flow(tx: Tx, event: watching.Matched) -> None:
    """A sender can be forged, so this is nobody's yes: a flow that has no review of its own is asked about."""
    if not event.watch_key.startswith(_PREFIX):
        return
    _, ref, member_id = event.watch_key.split(":")
    member = tx.get(Member, int(member_id))
    call = Call(tx, Caller(member, Via.JOB, member.address))
    try:
        require_reader(call)
        _id_of(call, ref)
    except Refusal as refusal:
        watching.unwatch(tx, event.watch_key)
        ended = Phrase(
            "Mail no longer goes to the flow {ref}. {cause}",
            "El correo ya no va al flujo {ref}. {cause}",
            ref=ref,
            cause=refusal.phrase,
        )
        watching.tell_admins(tx, ended)
        return
    for name, media_type, data in event.mail.attachments:
        if name.lower().endswith(".pdf") or media_type == PDF:  # Pictures are mostly a signature's logos.
            _give(call, ref, files.Content(tx.mask(name), PDF, tx.mask.data(data)), event)


def _give(call: Call, ref: str, document: files.Content, event: watching.Matched) -> None:
    tx = call.tx
    lent = files.save(tx, *document, run_id=event.poll.id, now=tx.now)
    purpose = tx.mask(f"✉ {event.mail.author.address}: {event.mail.subject}")
    try:
        gate.submit(tx, call.caller, "flows.run", {"flow": ref, "file": f"F-{lent.id}"}, purpose=purpose)
    except Refusal as refusal:
        left = Phrase(
            "{name}, from the mail {id}, was not given to its flow. {cause}",
            "{name}, del correo {id}, no ha llegado a su flujo. {cause}",
            name=document.name,
            id=event.mail.id,
            cause=refusal.phrase,
        )
        outbox.tell(tx, call.member, left)
    tx.delete(StoredFile, id=lent.id)  # The flow, or its review, has a copy.


def _id_of(call: Call, flow: str) -> str:
    found = gate.submit(call.tx, call.caller, "flows.get", {"flow": flow})
    assert isinstance(found, gate.Done)
    return str(found.result["id"])


def _watches(tx: Tx, of: str = "") -> list[MailWatch]:
    return tx.select(MailWatch, col(MailWatch.key).startswith(_PREFIX + of))


def _feed(call: Call, found: MailWatch) -> Feed:
    ref = found.key.split(":")[1]
    return Feed(ref, (look_up(call, "flows.get", flow=ref) or {}).get("name", ref), found.sender, found.subject)
