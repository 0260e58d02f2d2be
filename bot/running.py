"""The service as a process: its log, its signals, and what it says as it starts."""

import asyncio
import os
import shutil
import signal
import sys
from contextlib import AsyncExitStack

import structlog

from bot import loading, logs, service
from bot.channels import channels_of
from bot.settings import Settings, misspelt
from bot.web import server
from conversations.cards import Card
from conversations.document import Block, Span, bullets, paragraph
from conversations.port import Channel
from engine.agents.model import Model
from engine.kernel.clock import Clock
from engine.kernel.core import Kernel
from engine.kernel.phrases import Locale, Phrase
from engine.kernel.refusals import Code, Refusal
from engine.tools.members import codes

log = structlog.get_logger()


async def run(settings: Settings, *, chat: bool = False, worker: bool = False) -> None:
    """Serve until told to stop or, with a `chat` in the terminal, until that ends. A `worker` only does runs."""
    clock, stop = Clock(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    channels = channels_of(settings, clock)
    async with AsyncExitStack() as stack:
        kernel = await stack.enter_async_context(service.prepared(settings, clock, worker=worker))
        logs.configure(kernel.vault, file=settings.relevo_home / "relevo.log" if chat else None)
        news = [*misspelt(settings), *(await _claim(kernel) if channels and not worker else [])]
        socket = None
        try:
            socket = None if worker else stack.enter_context(server.bound(settings))
        except Refusal as refusal:
            if not chat:
                raise
            news.append(refusal.phrase)
        # The claim code goes to whoever started us, and to no log.
        for line in news:
            print(settings.locale.say(line), file=sys.stderr, flush=True)
        if chat:
            channels["terminal"] = _terminal(kernel, clock)
        running = await stack.enter_async_context(service.serving(kernel, channels))
        if chat and not kernel.duties.holds("terminal"):
            raise _second_terminal()
        if socket:
            await stack.enter_async_context(server.listening(kernel, channels, socket))
        port = socket.getsockname()[1] if socket else None
        log.info("service.started", channels=list(channels), port=port, process=kernel.db.backend.process)
        loading.finished()
        stopping = asyncio.create_task(stop.wait())
        done, _ = await asyncio.wait([stopping, *running.listening], return_when=asyncio.FIRST_COMPLETED)
        stopping.cancel()
        done.pop().result()
    log.info("service.stopped")


async def _claim(kernel: Kernel) -> list[Phrase]:
    code = await kernel.write(codes.make_claim)
    claim = Phrase(
        "Nobody in chat owns this Relevo yet. To become its owner, send the bot this code in private: {code}",
        "Este Relevo aún no tiene propietario en el chat. Para serlo, envía al bot este código en privado: {code}",
        code=code,
    )
    return [claim] if code else []


def _second_terminal() -> Refusal:
    return Refusal(
        Code.CONFLICT,
        "The terminal chat is open in another process of this cluster, and the answers would go there. Close it "
        "first, or use commands such as `relevo review`.",
        "El chat de la terminal está abierto en otro proceso de este clúster, y las respuestas irían allí. Ciérralo "
        "antes o usa comandos como `relevo revisar`.",
    )


def _terminal(kernel: Kernel, clock: Clock) -> Channel:
    from adapters.terminal.channel import TerminalChannel

    locale = kernel.config.locale
    welcome = _welcome(locale, has_model=kernel.part(Model).configured)
    return TerminalChannel(locale=locale, clock=clock, home=kernel.config.home, welcome=welcome)


def _welcome(_: Locale, *, has_model: bool) -> Card:
    tries = [
        _("/remind in 1 minute stretch", "/recordar en 1 minuto estirar las piernas"),
        _("/watch https://example.com 10m", "/vigilar https://example.com 10m"),
        _("/ask Shall we ship on Friday?", "/preguntar ¿Lanzamos el viernes?"),
        _("/help", "/ayuda"),
    ]
    opening = paragraph(_("Write to me in plain words, or try:", "Escríbeme con tus palabras o prueba:"))
    if not has_model:
        # After `make run`, the command is not on the PATH.
        program = "relevo" if shutil.which("relevo") else os.path.relpath(sys.argv[0])
        opening = paragraph(
            Span(_("There is no model yet: ", "Aún no hay modelo: ")),
            Span(f"{program} setup", code=True),
            Span(_(" adds one. These need none:", " añade uno. Esto funciona sin él:")),
        )
    leave = _("Type a number to press a button. Ctrl-D leaves.", "Escribe un número para pulsar un botón. Ctrl-D sale.")
    text: tuple[Block, ...] = (opening, bullets(tries), paragraph(Span(leave, italic=True)))
    return Card("Relevo", text)
