"""`relevo connect`: serves one folder of this computer to the service, and says here all that is done in it."""

import asyncio
import re
import signal
import sys
import time
import traceback
from contextlib import suppress
from getpass import getpass
from itertools import count
from pathlib import Path
from uuid import uuid4

import platformdirs
import uvloop

from bot import loading
from bot.settings import Settings
from bot.shell.connect_line import Down, Line
from engine.kernel.phrases import Locale, Phrase, joined
from engine.kernel.refusals import Code, Refusal, unexpected
from engine.tools.environments import relay, wire
from engine.tools.environments.computer import Computer
from engine.tools.environments.versions import KEEP_DAYS
from engine.tools.shell import sandbox

LEAVE_TIMEOUT_S = 2
ALONE_S = wire.BUSY_HOLD_S + wire.GRACE_S
"""After this long without the service, nobody could cancel a command, and its result is already taken as unknown."""

_ACTIONS = {
    "list": Phrase("list", "listar"),
    "read": Phrase("read", "leer"),
    "write": Phrase("write", "escribir"),
    "delete": Phrase("delete", "borrar"),
}


def connect(settings: Settings, name: str, folder: Path) -> None:
    if settings.relevo_url is None:
        raise Refusal(
            Code.INVALID,
            "Say where the service is: RELEVO_URL=https://relevo.example.com relevo connect --name {name}",
            "Indica dónde está el servicio: RELEVO_URL=https://relevo.example.com relevo connect --name {name}",
            name=name,
        )
    visitor = _Visitor(name, folder, settings.locale)
    uvloop.run(visitor.serve(settings.relevo_url, _token(settings)))


def _token(settings: Settings) -> str:
    typed = settings.relevo_api_key
    if not typed and sys.stdin.isatty():
        with suppress(EOFError):
            typed = getpass(settings.locale("Token (not shown): ", "Token (no se verá): "))
    # Copied from a chat, it may come with quotes or spaces around it.
    if token := re.search(r"rlv_[\w-]{43}", typed or "", re.ASCII):
        return token[0]
    raise Refusal(
        Code.UNAUTHENTICATED,
        "The token is missing or incomplete. Put it in RELEVO_API_KEY, or paste it when asked. It begins with "
        "rlv_, and you get one in chat with: /env create NAME",
        "Falta el token o está incompleto. Ponlo en RELEVO_API_KEY o pégalo cuando se te pida. Empieza por rlv_ "
        "y se consigue en el chat con: /entorno crear NOMBRE",
    )


class _Visitor:
    def __init__(self, name: str, folder: Path, locale: Locale) -> None:
        self._name, self._locale, self._session = name, locale, uuid4().hex
        self._computer = Computer(folder, platformdirs.user_state_path("relevo-connect"), self._say)
        self._holding: dict[int, asyncio.Task[None]] = {}
        self._working: set[asyncio.Task[tuple[wire.Report, bytes]]] = set()
        self._down = False

    async def serve(self, url: str, token: str) -> None:
        line = Line(url, token, self._locale)
        polling = asyncio.create_task(self._poll(line))
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                asyncio.get_running_loop().add_signal_handler(number, polling.cancel)
        loading.finished()
        try:
            with suppress(asyncio.CancelledError):
                await polling
            with suppress(Down, Refusal):
                await line.send("leave", wire.Visit(session=self._session), within_s=LEAVE_TIMEOUT_S)
            self._say(Phrase("{name} is disconnected.", "{name} está desconectado.", name=self._name))
        finally:
            for task in self._holding.values():
                task.cancel()
            await asyncio.gather(*self._holding.values(), *self._working, return_exceptions=True)
            await line.close()

    async def _poll(self, line: Line) -> None:
        hello = wire.Hello(session=self._session, name=self._name, confined=sandbox.available())
        await line.insist("hello", lambda: hello, within_s=wire.GRACE_S, on_failure=self._note_outage)
        self._welcome(line.url)
        turns, loop = count(1), asyncio.get_running_loop()
        while True:
            alone = loop.call_later(ALONE_S, self._stop_working)
            answer = await line.insist(
                "poll",
                lambda: wire.Poll(
                    session=self._session, turn=next(turns), holding=[*self._holding], at_once=self._down
                ),
                within_s=wire.HOLD_S + wire.GRACE_S,
                on_failure=self._note_outage,
            )
            alone.cancel()
            if self._down:
                self._down = False
                self._say(Phrase("Connected again.", "Conectado de nuevo."))
            news = wire.parsed(wire.News, answer)
            for call_id in news.stop:
                if task := self._holding.pop(call_id, None):
                    task.cancel()
            for call in news.calls:
                self._holding[call.id] = asyncio.create_task(self._attend(line, call))

    async def _attend(self, line: Line, call: wire.Handed) -> None:
        self._say(Phrase("#{n} {who}: {what}", "#{n} {who}: {what}", n=call.id, who=call.member, what=_of(call.order)))
        work = asyncio.create_task(self._computer.perform(call.order))
        self._working.add(work)
        work.add_done_callback(self._working.discard)
        try:
            await asyncio.wait([work])
        finally:
            if work.cancel() or work.cancelled():
                self._say(Phrase("#{n} was stopped.", "#{n} se detuvo.", n=call.id))
        report, data = self._outcome(call, work)
        with suppress(Refusal):  # The next request for calls is refused too, and says why.
            await self._hand_back(line, f"{self._session}/{call.id}", report, data)
            # Not before: the service takes a call that we neither hold nor reported as one that never arrived.
            del self._holding[call.id]

    async def _hand_back(self, line: Line, path: str, report: wire.Report, data: bytes) -> None:
        try:
            if data:
                await line.insist(f"{path}/file", lambda: data)
            await line.insist(f"{path}/report", lambda: report)
        except Refusal as refusal:
            if refusal.code is not Code.TOO_LARGE:
                raise
            # A command has run by now, so it must not pass for something that was not done.
            code = Code.UNKNOWN_RESULT if report.ended else Code.TOO_LARGE
            instead = wire.Report(refused=wire.Refused.of(Refusal.of(code, refusal.phrase)))
            await line.insist(f"{path}/report", lambda: instead)

    def _outcome(self, call: wire.Handed, work: asyncio.Task[tuple[wire.Report, bytes]]) -> tuple[wire.Report, bytes]:
        try:
            report, data = work.result()
        except asyncio.CancelledError:
            refusal = relay.lost(self._name)
        except Refusal as error:
            refusal = error
            self._say(Phrase("#{n} was refused: {why}", "#{n} se rechazó: {why}", n=call.id, why=refusal.phrase))
        except Exception:
            traceback.print_exc()
            refusal = unexpected()
        else:
            if report.ended:
                code = report.ended.exit_code
                self._say(
                    Phrase("#{n} exited with {code}.", "#{n} terminó con el código {code}.", n=call.id, code=code)
                )
            return report, data
        return wire.Report(refused=wire.Refused.of(refusal)), b""

    def _stop_working(self) -> None:
        for work in self._working:
            work.cancel()

    def _welcome(self, url: str) -> None:
        self._down = False
        self._say(
            Phrase(
                "{name} is connected to {url}, and serves {folder}. Ctrl-C disconnects.",
                "{name} está conectado a {url} y ofrece la carpeta {folder}. Ctrl-C lo desconecta.",
                name=self._name,
                url=url,
                folder=str(self._computer.folder),
            )
        )
        self._say(
            Phrase(
                "Files that are changed or deleted are kept for {days} days in {store}",
                "Los archivos que se cambien o se borren se guardan {days} días en {store}",
                days=KEEP_DAYS,
                store=str(self._computer.versions.earlier),
            )
        )
        if not sandbox.available():
            self._say(
                Phrase(
                    "There is no sandbox here, so a command needs an admin's approval, and can then reach all that "
                    "you can. On Linux, install bubblewrap to confine commands to the folder.",
                    "Aquí no se pueden aislar los comandos: necesitan la aprobación de un administrador y, con ella, "
                    "tienen el mismo acceso que tú. En Linux, instala bubblewrap para limitarlos a la carpeta.",
                )
            )

    def _note_outage(self, down: Down) -> None:
        if not self._down:
            self._down = True
            self._say(
                Phrase(
                    "The service does not answer ({cause}). Trying until it does; if this lasts, check RELEVO_URL.",
                    "El servicio no responde ({cause}). Se seguirá intentando; si dura, comprueba RELEVO_URL.",
                    cause=str(down),
                )
            )

    def _say(self, phrase: Phrase) -> None:
        # A command's text must not move the cursor, or pass for a line of ours.
        text = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in self._locale.say(phrase))
        with suppress(OSError):  # The terminal may have been closed.
            print(time.strftime("%H:%M:%S"), text.replace("\n", "\n           "), flush=True)


def _of(order: wire.Order) -> Phrase:
    if isinstance(order, wire.FileOrder):
        return joined([_ACTIONS[order.action], Phrase.literal(order.path)], " ")
    notes = [Phrase("[network]", "[red]")] * order.network
    if not sandbox.available():
        notes = [Phrase("[UNCONFINED]", "[SIN AISLAR]")]
    if order.secrets:
        notes.append(Phrase("[secrets: {names}]", "[secretos: {names}]", names=", ".join(order.secrets)))
    return joined([*notes, Phrase.literal(f"$ {order.command}")], " ")
