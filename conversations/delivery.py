"""Turns a notice into a card in its reader's language, and takes it to its channel."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import structlog

from conversations import buttons, windows
from conversations.cards import Button, Card
from conversations.channels import locale_at
from conversations.features import NoticeCard, Repertoire, Scene
from conversations.layout import card_text
from conversations.port import Channel, Outgoing
from conversations.previews import PREVIEW, Previews
from engine.agents import inbox
from engine.kernel import outbox
from engine.kernel.addresses import channel_of
from engine.kernel.core import Kernel
from engine.kernel.courier import Record, Send
from engine.kernel.phrases import Locale, shortened
from engine.kernel.sending import Hold, Undeliverable
from engine.kernel.tx import Tx
from storage.tables import Copy, Member, Notice

log = structlog.get_logger()

CARD = "card"
"""The kind of copy that follows its subject."""
CLOSED = "closed"
"""The kind of copy that cannot be edited, and whose subject's end has been told there."""
MAX_KNOCK_CHARS = 120


class ChatCarrier:
    def __init__(self, kernel: Kernel, channels: Mapping[str, Channel]) -> None:
        self.kernel, self.channels = kernel, channels
        self.previews = Previews(kernel, channels)

    def prepare(self, tx: Tx, notice: Notice) -> Send:
        reader = tx.get(Member, notice.reader_id) if notice.reader_id else None
        scene = Scene(tx, locale_at(tx, reader, notice.address), reader, notice.address)
        declared = self.kernel.part(Repertoire).notices[notice.kind]
        copies = tx.find_all(Copy, subject=notice.subject, address=notice.address) if notice.subject else []
        channel = self.channels[channel_of(notice.address)]
        ending = None if channel.traits.edits else declared.ending(scene, notice)
        if notice.refresh and not channel.traits.edits:
            card = ending if ending and any(copy.kind == CARD for copy in copies) else Card()
        else:
            card = scene.linked(declared.render(scene, notice))
        first = tx.find(Copy, subject=notice.under, address=notice.address) if notice.under else None
        return _Delivery(
            self,
            channel,
            notice,
            declared,
            scene.locale,
            card,
            copies,
            reply_to=first.message_id if first else notice.reply_to,
            window=windows.standing(tx, notice.address),
            closes=ending is not None,
        ).send


@dataclass
class _Delivery:
    carrier: ChatCarrier
    channel: Channel
    notice: Notice
    declared: NoticeCard
    locale: Locale
    card: Card
    copies: list[Copy]
    reply_to: str | None
    window: windows.Standing | None
    closes: bool
    numbered: tuple[Button, ...] = ()
    preview: str | None = None
    posted: str | None = None

    async def send(self) -> Record:
        notice, traits = self.notice, self.channel.traits
        if notice.subject:
            recorded = next((copy.message_id for copy in self.copies if copy.kind == PREVIEW), None)
            self.preview = await self.carrier.previews.finish(notice.subject) or recorded
        if self.card == Card():
            return self._record
        await buttons.remember(self.carrier.kernel, self.card.buttons)
        if traits.max_buttons is not None and len(self.card.buttons) > traits.max_buttons:
            self.numbered, self.card = self.card.buttons, buttons.numbered(self.locale, self.card)
        if notice.refresh and traits.edits:
            await self._refresh()
        elif self.window is None:
            await self._post()
        else:
            return await self._post_or_hold(self.window)
        return self._record

    async def _refresh(self) -> None:
        last = self.channel.split(replace(self.card, files=()))[-1]
        for message_id in filter(None, [self.preview, *(copy.message_id for copy in self.copies if copy.kind == CARD)]):
            await self._replace(message_id, last)

    async def _post_or_hold(self, window: windows.Standing) -> Record:
        if window.is_open:
            with suppress(Hold):
                await self._post()
                return self._record
        knocks = window.may_knock and not self.notice.refresh
        if knocks:
            sealed = "sealed" in self.notice.payload
            summary = self.card.title or ("" if sealed else card_text(self.card)) or "…"
            try:
                await self.channel.knock(self.notice.address, shortened(summary, MAX_KNOCK_CHARS), self.locale.language)
            except Undeliverable as error:
                log.warning("knock.refused", address=self.notice.address, reason=str(error))
        return partial(windows.hold, address=self.notice.address, found=window, knocked=knocks)

    async def _post(self) -> None:
        notice, parts = self.notice, self.channel.split(self.card)
        first_text = next((number for number, part in enumerate(parts) if not part.files), None)
        taken_over = self.channel.traits.edits and (self.preview or notice.payload.get("replaces"))
        # Its subject may have made it shorter since the first parts went. The last part says how it stands.
        for number, part in list(enumerate(parts))[min(notice.parts_sent, len(parts) - 1) :]:
            if number == first_text and taken_over and await self._replace(taken_over, part):
                self.posted = taken_over
            else:
                reply_to = self.reply_to if notice.under or not number else None
                key = windows.key_of(notice, number)
                outgoing = Outgoing(notice.address, part, key, reply_to, notice.created_at, self.locale.language)
                self.posted = await self.channel.send(outgoing)
            if number + 1 < len(parts):
                await self.carrier.kernel.write(outbox.count_parts, notice, number + 1)

    async def _replace(self, message_id: str, card: Card) -> bool:
        with suppress(Undeliverable):  # Someone deleted it.
            await self.channel.replace(self.notice.address, message_id, card)
            return True
        return False

    def _record(self, tx: Tx) -> None:
        notice, traits = self.notice, self.channel.traits
        if not outbox.delivered(tx, notice, may_bounce=traits.bounces and bool(self.posted)):
            return
        if self.preview:
            tx.delete(Copy, address=notice.address, message_id=self.preview)
        if self.posted:
            self._record_post(tx, self.posted)
        if self.closes:
            tx.update_where(Copy, {"subject": notice.subject, "address": notice.address, "kind": CARD}, kind=CLOSED)

    def _record_post(self, tx: Tx, message_id: str) -> None:
        notice = self.notice
        if self.channel.traits.max_buttons is not None:
            buttons.note_posted(tx, notice.address, message_id, self.numbered)
        if notice.subject and self.declared.copy:
            where = {"address": notice.address, "message_id": message_id, "subject": notice.subject}
            tx.put(Copy, kind=self.declared.copy, reader_id=notice.reader_id, **where)
        if notice.reader_id and self.declared.noted(tx, notice):
            said = "\n".join([*(f"[file: {file.name}]" for file in self.card.files), card_text(self.card)])
            conversation = inbox.conversation_at(tx, notice.address)
            inbox.note(tx, conversation.id, said.strip(), "quoted", posted_by="the service")
