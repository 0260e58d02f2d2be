"""Searching and reading the mailbox."""

import asyncio
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import Field

from engine.kernel import access, members
from engine.kernel.catalog import Feature
from engine.kernel.masking import Mask
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import Cursor, Name, Page, Switch, local_time, page_of
from engine.kernel.verbs import Call, Effect, Errand, Stakes
from engine.tools.files.owners import workspace_of
from engine.tools.mail.mailbox import Mailbox, missing, opened
from engine.tools.mail.messages import Envelope, plain
from engine.tools.mail.readers import require_reader
from engine.tools.mail.servers import MailServers
from storage.tables import Run

feature = Feature()

RECENT_MAILS = 300
"""Servers tell `Munoz` from `Muñoz`. For this many of the newest mails, we compare sender and subject ourselves."""


@dataclass(frozen=True)
class MailSummary:
    id: str
    at: datetime
    sender: str
    subject: str


@dataclass(frozen=True)
class Attachment:
    name: str
    size: int
    path: str | None
    """In the workspace, if it was saved."""


@dataclass(frozen=True)
class MailView(MailSummary):
    to: list[str]
    cc: list[str]
    reply_to: str
    attachments: list[Attachment]
    text: str


def _stakes(call: Call) -> Stakes:
    require_reader(call)
    return Stakes(Effect.READ)


@feature.verb("mail.search", needs=Permission.TOOL_USE, effect=_stakes, private=True)
async def search(
    errand: Errand,
    text: Name | None = None,
    sender: Name | None = None,
    subject: Name | None = None,
    since: date | None = None,
    limit: Annotated[int, Field(ge=1, le=100)] = 10,
    cursor: Cursor | None = None,
) -> Page[MailSummary]:
    """Find mail in the organisation's mailbox, newest first. `text` is a phrase, looked for anywhere in a mail."""
    zone, _ = await errand.claim.write(_begin, errand)
    start = datetime.combine(since, time(), ZoneInfo(zone)).timestamp() if since else 0
    wanted = {key: value for key, value in {"TEXT": text, "FROM": sender, "SUBJECT": subject}.items() if value}
    found: list[Envelope] = []
    async with opened(errand.claim.kernel.part(MailServers)) as mailbox:
        uids = await _narrowed(mailbox, await (mailbox.since(start) if since else mailbox.search("ALL")), wanted)
        left = sorted(uid for uid in uids if cursor is None or uid < int(cursor))
        while left and len(found) <= limit:
            left, newest = left[: -limit - 1], left[-limit - 1 :]
            found += [mail for mail in reversed(await mailbox.envelopes(newest)) if mail.came_after(start)]
    return page_of(found, limit, lambda envelope: _summary(envelope, zone), lambda envelope: envelope.uid)


@feature.verb("mail.read", needs=Permission.TOOL_USE, effect=_stakes, private=True)
async def read(errand: Errand, id: Name, save: Switch = False) -> MailView:
    """Read a mail as text. With `save`, its attachments are put in the workspace. It is not marked as read."""
    kernel = errand.claim.kernel
    zone, mask = await errand.claim.write(_begin, errand)
    async with opened(kernel.part(MailServers)) as mailbox:
        mail = await mailbox.mail(await mailbox.named(id))
    if mail is None:
        raise missing(id)
    workspace = await kernel.read(workspace_of, errand.caller) if save else None
    attachments = []
    for name, _, data in mail.attachments:
        path = await asyncio.to_thread(workspace.add, mask(name), mask.data(data)) if workspace else None
        attachments.append(Attachment(name, len(data), path))
    return MailView(
        **vars(_summary(mail, zone)),
        to=list(mail.to),
        cc=list(mail.cc),
        reply_to=mail.reply_to,
        attachments=attachments,
        text=mail.text,
    )


def _begin(tx: Tx, run: Run, errand: Errand) -> tuple[str, Mask]:
    """Reads are not usually audited. These are, since a mail can be the key to another account."""
    access.audit(tx, errand.caller, run.input["verb"], run.input["args"], "read", run_id=run.id)
    return members.locale_of(tx, errand.caller.member).zone, tx.mask


async def _narrowed(mailbox: Mailbox, uids: set[int], wanted: dict[str, str]) -> set[int]:
    recent = await mailbox.envelopes(sorted(uids)[-RECENT_MAILS:]) if wanted else []
    for key, value in wanted.items():
        alike = {envelope.uid for envelope in recent if plain(value) in plain(_part_of(envelope, key))}
        uids = uids & (alike | await mailbox.search(key, value))
    return uids


def _part_of(envelope: Envelope, key: str) -> str:
    return {"FROM": envelope.sender, "SUBJECT": envelope.subject}.get(key, f"{envelope.sender} {envelope.subject}")


def _summary(envelope: Envelope, zone: str) -> MailSummary:
    return MailSummary(envelope.id, local_time(envelope.arrived_at, zone), envelope.sender, envelope.subject)
