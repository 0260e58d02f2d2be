"""Shows a long turn's progress. A preview may be dropped; the answer that replaces it never is."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import structlog

from conversations import markup
from conversations.buttons import remember
from conversations.cards import Button, Card
from conversations.document import Span, paragraph
from conversations.port import Channel
from engine.kernel import members
from engine.kernel.addresses import channel_of
from engine.kernel.core import Kernel
from engine.kernel.phrases import Locale, shortened
from engine.kernel.runs import State
from engine.kernel.signals import Changed, Preview
from engine.kernel.tx import Tx
from storage.tables import Copy, Member, Run

log = structlog.get_logger()

PREVIEW = "preview"
"""The kind of copy that the next notice about its run replaces."""
MAX_PREVIEW_CHARS = 8000
KEPT_AFTER_END_S = 120


def subject_of(run_id: int) -> str:
    return f"run:{run_id}"


@dataclass
class _Live:
    latest: Preview
    timer: asyncio.TimerHandle
    task: asyncio.Task[None] | None = None
    shown: str | None = None
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class Previews:
    def __init__(self, kernel: Kernel, channels: Mapping[str, Channel]) -> None:
        self._kernel, self._channels = kernel, channels
        self._live: dict[str, _Live] = {}
        kernel.dispatcher.listeners.add(Preview, self._hear)
        kernel.dispatcher.listeners.add(Changed, self._end)

    async def finish(self, subject: str) -> str | None:
        """Stop previewing, and return the message that was left showing, if this process posted one."""
        live = self._live.pop(subject, None)
        if live is None:
            return None
        live.timer.cancel()
        live.ended.set()
        if live.task:
            await asyncio.wait([live.task])
        return live.shown

    async def close(self) -> None:
        for live in self._live.values():
            if live.task:
                live.task.cancel()
        for subject in list(self._live):
            await self.finish(subject)

    def _hear(self, preview: Preview) -> None:
        subject, channel = subject_of(preview.run_id), self._channels.get(channel_of(preview.address))
        live = self._live.get(subject)
        if live and not live.ended.is_set():
            live.latest = preview
        elif channel and self._kernel.courier.speaks_at(preview.address):
            timer = asyncio.get_running_loop().call_later(channel.preview_after_s, self._start, subject, channel)
            self._live[subject] = _Live(preview, timer)

    def _end(self, changed: Changed) -> None:
        subject = subject_of(changed.run_id)
        if live := self._live.get(subject):
            live.timer.cancel()
            live.ended.set()
            if live.task is None:
                del self._live[subject]

    def _forget(self, subject: str, live: _Live) -> None:
        if self._live.get(subject) is live:
            del self._live[subject]

    def _start(self, subject: str, channel: Channel) -> None:
        live = self._live[subject]
        live.task = asyncio.create_task(self._keep_showing(live, channel))

    async def _keep_showing(self, live: _Live, channel: Channel) -> None:
        try:
            while not live.ended.is_set() and await self._show(live, channel):
                with suppress(TimeoutError):
                    async with asyncio.timeout(channel.preview_every_s):
                        await live.ended.wait()
        except Exception as error:
            log.warning("preview.dropped", cause=type(error).__name__)
        # Kept for the answer that takes it over, if one comes. The signal that its run ended may never come.
        asyncio.get_running_loop().call_later(KEPT_AFTER_END_S, self._forget, subject_of(live.latest.run_id), live)

    async def _show(self, live: _Live, channel: Channel) -> bool:
        preview = live.latest
        running, card, recorded = await self._kernel.read(_prepare, preview)
        if not running or live.ended.is_set() or not self._kernel.courier.speaks_at(preview.address):
            return False
        if card and not recorded:
            await remember(self._kernel, card.buttons)
        live.shown = await channel.preview(preview.address, preview.run_id, card, recorded) or recorded
        if live.shown != recorded:
            copy = {"address": preview.address, "message_id": live.shown, "subject": subject_of(preview.run_id)}
            await self._kernel.write(lambda tx: tx.put(Copy, kind=PREVIEW, **copy))
        return True


def _prepare(tx: Tx, preview: Preview) -> tuple[bool, Card | None, str | None]:
    locale = members.locale_of(tx, tx.find(Member, id=preview.reader_id))
    copy = tx.find(Copy, subject=subject_of(preview.run_id), kind=PREVIEW)
    return tx.get(Run, preview.run_id).state == State.RUNNING, _card(locale, preview), copy.message_id if copy else None


def _card(_: Locale, preview: Preview) -> Card | None:
    if not (preview.text or preview.step):
        return None
    step = [paragraph(Span(f"{shortened(preview.step, 120)}…", italic=True))] if preview.step else []
    stop = Button(_("Stop", "Detener"), "conversations.stop", {"run": preview.run_id}, "danger")
    return Card(text=(*markup.parse(preview.text[-MAX_PREVIEW_CHARS:]), *step), buttons=(stop,))
