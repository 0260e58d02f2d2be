"""The terminal behind the channel port: a prompt for a person, or line after line from a pipe."""

import asyncio
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import structlog
from rich.console import Console

from adapters.terminal import files, piped, render
from adapters.terminal.inbound import ADDRESS, Transcript, messages_in, new_id
from conversations.cards import Card
from conversations.port import Attachment, Channel, Door, Outgoing
from engine.kernel.clock import Clock
from engine.kernel.phrases import Locale, Phrase
from engine.kernel.refusals import Refusal
from engine.kernel.sending import Undeliverable

if TYPE_CHECKING:
    from adapters.terminal.prompt import Prompt

NOT_STORED = Phrase(
    "That could not be stored, so nothing was done. Send it again; if it still fails, run relevo doctor.",
    "No se ha podido guardar, así que no se ha hecho nada. Reenvíalo; si falla, ejecuta relevo doctor.",
)
GOODBYE = Phrase(
    "Everything is saved. Reminders and other work go on when Relevo runs again.",
    "Todo queda guardado. Los recordatorios y demás trabajos seguirán cuando vuelvas a arrancar Relevo.",
)

log = structlog.get_logger()


class TerminalChannel(Channel):
    name = "terminal"
    listens_alone = False
    preview_after_s = 0.2
    preview_every_s = 0.1

    def __init__(self, *, locale: Locale, clock: Clock, home: Path, welcome: Card | None = None) -> None:
        """The `welcome` is shown to a person, and left out of a pipe's output."""
        self._locale = locale
        self._clock = clock
        self._home = home
        self._welcome = welcome
        self._interactive = bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())
        self._console = Console(force_terminal=self._interactive)
        self._transcript = Transcript(locale)
        self._door: Door | None = None
        self._prompt: Prompt | None = None
        self._settling: asyncio.Task[None] | None = None

    async def listen(self, door: Door) -> None:
        self._door = door
        if self._interactive:
            await self._converse(door)
            return
        await door.settled(ADDRESS)
        if sys.stdin is None:
            return
        async for line in piped.lines(sys.stdin.fileno()):
            if line.strip():
                await self._hand_in(door, line)
                await door.settled(ADDRESS)

    async def close(self) -> None:
        """It holds nothing open."""

    async def check(self) -> str:
        return ADDRESS

    def split(self, card: Card) -> Sequence[Card]:
        rest = replace(card, files=())
        return [Card(files=card.files), rest] if card.files and rest != Card() else [card]

    async def send(self, outgoing: Outgoing) -> str:
        if outgoing.address != ADDRESS:
            raise Undeliverable(
                Phrase(
                    "There is no {address}. The terminal's address is terminal:local.",
                    "{address} no existe. El destino de la terminal es terminal:local.",
                    address=outgoing.address,
                )
            )
        message_id = new_id()
        await self._print(message_id, outgoing.card)
        return message_id

    async def replace(self, address: str, message_id: str, card: Card) -> None:
        """A terminal cannot edit, so what is new comes again."""
        earlier = self._transcript.shown(message_id)
        if earlier != card:
            await self._print(message_id, card, earlier)

    async def preview(self, address: str, run_id: int, card: Card | None, shown: str | None) -> str | None:
        if self._prompt and self._door:
            self._prompt.show_progress(card)
            if not self._is_busy():
                self._watch(self._door, self._prompt)
        return None

    async def download(self, attachment: Attachment) -> bytes:
        return await asyncio.to_thread(files.read, attachment)

    async def _converse(self, door: Door) -> None:
        from adapters.terminal.prompt import Prompt  # A pipe does not pay for loading prompt-toolkit.

        if self._welcome:
            await self._print(new_id(), self._welcome)
        prompt = self._prompt = Prompt(door, self._locale, self._console, self._home / "history", self._is_busy)
        try:
            self._watch(door, prompt)
            while (typed := await prompt.line()) is not None:
                for line in messages_in(typed):
                    try:
                        await self._hand_in(door, line)
                    except Exception:
                        log.exception("terminal.line_not_stored")
                        await self._say(NOT_STORED)
                    self._watch(door, prompt)
            await self._say(GOODBYE)
        finally:
            self._prompt = None
            if self._settling:
                self._settling.cancel()

    async def _hand_in(self, door: Door, line: str) -> None:
        try:
            event = self._transcript.read(line.replace("\0", "").strip(), self._clock.now())
        except Refusal as slip:
            await self._say(slip.phrase)
            return
        for reply in await door.receive([event]):
            if reply:
                await self._print(new_id(), Card.saying(reply))

    def _watch(self, door: Door, prompt: "Prompt") -> None:
        """We count as busy until the door says that nothing is running."""

        async def settle() -> None:
            await door.settled(ADDRESS)
            prompt.clear_progress()

        if self._settling:
            self._settling.cancel()
        self._settling = asyncio.create_task(settle())

    def _is_busy(self) -> bool:
        return self._settling is not None and not self._settling.done()

    async def _say(self, phrase: Phrase) -> None:
        await self._print(new_id(), Card.saying(self._locale.say(phrase)))

    async def _print(self, message_id: str, card: Card, earlier: Card | None = None) -> None:
        async with self._prompt.set_aside() if self._prompt else nullcontext():
            if self._prompt:
                self._prompt.clear_progress()
            render.show(render.news(card, earlier) if earlier else card, self._console, self._home)
            if card.buttons:
                render.show_choices(self._transcript.choices(card), self._console)
            if self._interactive:
                self._console.line()
            self._transcript.add(message_id, card)
