"""Turns a notice into a card in its reader's language, and takes it to its channel."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from conversations.buttons import remember
from conversations.cards import Card
from conversations.features import NoticeCard, Repertoire, Scene
from conversations.layout import card_text
from conversations.port import Channel, Outgoing
from conversations.previews import PREVIEW, Previews
from engine.agents import inbox
from engine.kernel import members
from engine.kernel.addresses import channel_of
from engine.kernel.core import Kernel
from engine.kernel.courier import Record, Send
from engine.kernel.sending import Undeliverable
from engine.kernel.tx import Tx
from storage.tables import Copy, Member, Notice


class ChatCarrier:
    def __init__(self, kernel: Kernel, channels: Mapping[str, Channel]) -> None:
        self.kernel, self.channels = kernel, channels
        self.previews = Previews(kernel, channels)

    def prepare(self, tx: Tx, notice: Notice) -> Send:
        reader = tx.get(Member, notice.reader_id) if notice.reader_id else None
        scene = Scene(tx, members.locale_of(tx, reader), reader, notice.address, self.channels)
        declared = self.kernel.part(Repertoire).notices[notice.kind]
        copies = tx.find_all(Copy, subject=notice.subject, address=notice.address) if notice.subject else []
        channel = self.channels[channel_of(notice.address)]
        return _Delivery(self, channel, notice, declared, declared.render(scene, notice), copies).send


@dataclass
class _Delivery:
    carrier: ChatCarrier
    channel: Channel
    notice: Notice
    declared: NoticeCard
    card: Card
    copies: list[Copy]
    preview: str | None = None
    posted: str | None = None

    async def send(self) -> Record:
        notice = self.notice
        await remember(self.carrier.kernel, self.card)
        if notice.subject:
            recorded = next((copy.message_id for copy in self.copies if copy.kind == PREVIEW), None)
            self.preview = await self.carrier.previews.finish(notice.subject) or recorded
        if notice.refresh:
            last = self.channel.split(replace(self.card, files=()))[-1]
            for message_id in filter(None, [self.preview, *(c.message_id for c in self.copies if c.kind == "card")]):
                await self._replace(message_id, last)
        else:
            await self._post()
        return self._record

    async def _post(self) -> None:
        notice, parts = self.notice, self.channel.split(self.card)
        first_text = next((number for number, part in enumerate(parts) if not part.files), None)
        taken_over = self.preview or notice.payload.get("replaces")
        for number, part in list(enumerate(parts))[notice.parts_sent :]:
            if number == first_text and taken_over and await self._replace(taken_over, part):
                self.posted = taken_over
            else:
                reply_to = None if number else notice.reply_to
                self.posted = await self.channel.send(Outgoing(notice.address, part, f"{notice.id}.{number}", reply_to))
            if number + 1 < len(parts):
                await self.carrier.kernel.write(_count_parts, notice, number + 1)

    async def _replace(self, message_id: str, card: Card) -> bool:
        with suppress(Undeliverable):  # Someone deleted it.
            await self.channel.replace(self.notice.address, message_id, card)
            return True
        return False

    def _record(self, tx: Tx) -> None:
        notice = self.notice
        if self.preview:
            tx.delete(Copy, address=notice.address, message_id=self.preview)
        if self.posted is None:
            return
        if notice.subject and self.declared.copy:
            where = {"address": notice.address, "message_id": self.posted, "subject": notice.subject}
            tx.put(Copy, kind=self.declared.copy, reader_id=notice.reader_id, **where)
        if notice.reader_id and self.declared.noted(tx, notice):
            said = "\n".join([*(f"[file: {file.name}]" for file in self.card.files), card_text(self.card)])
            inbox.note(
                tx, inbox.conversation_at(tx, notice.address).id, said.strip(), "quoted", posted_by="the service"
            )


def _count_parts(tx: Tx, notice: Notice, sent: int) -> None:
    tx.update(notice, parts_sent=sent)
