"""A mail that someone asks for, sent once and with the very files that were approved."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

from pydantic import Field, StringConstraints

from engine.kernel import runs
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase
from engine.kernel.roles import Permission
from engine.kernel.values import Name, Names
from engine.kernel.verbs import Call, Effect, Errand, Scope, Stakes
from engine.tools.files import sources
from engine.tools.files.verbs import enclosure
from engine.tools.mail import letters
from engine.tools.mail.addresses import Addresses, Recipients, recipients_in
from engine.tools.mail.mailbox import opened
from engine.tools.mail.readers import require_reader
from engine.tools.mail.servers import MailServers
from storage.files import Content

feature = Feature()

MAX_FILES = 10
Subject = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
Body = Annotated[str, StringConstraints(max_length=100_000)]


@dataclass(frozen=True)
class Sent:
    id: str
    """Its Message-ID."""
    to: list[str]
    refused: dict[str, str]
    """Those who did not get it, with the server's reasons."""


def _stakes(call: Call, to: list[str], cc: list[str] | None, files: list[str] | None, in_reply_to: str) -> Stakes:
    sender = call.tx.kernel.part(MailServers).sender
    if in_reply_to:
        require_reader(call)
    everyone = ", ".join(sorted(address.lower() for address in recipients_in([*to, *(cc or ())])))
    return Stakes(
        Effect.IRREVERSIBLE,
        Phrase("Mail to {to}, from {sender}", "Correo para {to}, de {sender}", to=everyone, sender=sender.address),
        Scope(f"mail:{everyone}", Phrase("mail to {to}", "los correos a {to}", to=everyone)),
        files=partial(_attachments, call, files or []),
    )


def _attachments(call: Call, paths: list[str]) -> list[Content]:
    attached = []
    for path in dict.fromkeys(paths):
        attached.append(enclosure(call.tx, *sources.now(call, path, most_bytes=letters.MAX_ATTACHED_BYTES)))
        letters.require_room(sum(len(file.data) for file in attached))
    return attached


@feature.verb("mail.send", needs=Permission.TOOL_USE, effect=_stakes)
async def send(
    errand: Errand,
    to: Recipients,
    subject: Subject,
    body: Body,
    files: Annotated[Names, Field(max_length=MAX_FILES)] | None = None,
    cc: Addresses | None = None,
    in_reply_to: Name | None = None,
) -> Sent:
    """Send a mail from the organisation's address. `body` is Markdown, and `files` are workspace paths.

    The files go as they are now: changing one afterwards changes nothing. `in_reply_to` is the id of a mail in the
    mailbox, whose thread this joins. Those listed in the result's `refused` did not get it.
    """
    from engine.tools.mail.smtp import hand_over

    kernel = errand.claim.kernel
    servers, thread = kernel.part(MailServers), ""
    if in_reply_to:
        async with opened(servers) as mailbox:
            thread = (await mailbox.named(in_reply_to)).thread
    attachments = await kernel.read(letters.attachments_of, errand.files)
    written = (servers.sender, to, subject, body, letters.new_token(), kernel.clock.now())
    letter = letters.Letter(*written, cc=cc or (), attachments=attachments, thread=thread)
    everyone = recipients_in([*to, *letter.cc])
    refused = await hand_over(servers, letter, everyone)
    if refused:
        await errand.claim.finish(runs.warn, left_out(refused))
    return Sent(letter.message_id, [address for address in everyone if address not in refused], refused)


def left_out(refused: dict[str, str]) -> Phrase:
    return Phrase(
        "It was not sent to: {who}.",
        "No se envió a: {who}.",
        who=", ".join(f"{address} ({reason})" for address, reason in refused.items()),
    )
