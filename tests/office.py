"""A team, their chats, a scripted model and a site to call, around the real service."""

import asyncio
import signal
import sys
from asyncio.subprocess import PIPE
from contextlib import AsyncExitStack
from copy import copy
from pathlib import Path

import aiohttp
import orjson

from bot import app, service
from bot.channels import channels_of
from bot.settings import load
from bot.web import server
from engine.kernel import gate, members, outbox
from engine.kernel.runs import State
from engine.kernel.verbs import Caller, Via
from engine.tools.members import roster
from engine.tools.members.roster import Person
from storage.tables import Run
from tests.clock import ControlledClock
from tests.forking import Forked
from tests.servers import free_port
from tests.standins.anthropic import Anthropic
from tests.standins.server import PATIENCE_SECONDS
from tests.standins.site import Site
from tests.standins.telegram import Telegram

SOURCE = Path(__file__).parents[1]
RELEVO = Path(sys.executable).with_name("relevo")


async def eventually(look, what="the condition", seconds=PATIENCE_SECONDS):
    """For what no stand-in sees, such as a row: ask until the answer is true, and return it."""
    __tracebackhide__ = True
    deadline = asyncio.get_running_loop().time() + seconds
    while not (found := await look()):
        assert asyncio.get_running_loop().time() < deadline, f"Waited {seconds} s for {what}."
        await asyncio.sleep(0.005)
    return found


class Office:
    """Ana owns it and writes in Spanish. Ben and Carla are members who write in English. Sam is a stranger."""

    def __init__(self, home, database_url=None, redis_url=None, *, forks=False):
        """With `forks`, each `relevo` process starts with its libraries loaded."""
        self.home, self.forks = home, forks
        self.clock = ControlledClock()
        self.telegram, self.model, self.venue = Telegram(now=self.clock.now), Anthropic(), Site()
        self.standins = [self.telegram, self.model, self.venue]
        self.ana = self.telegram.person(1001, "Ana", "es")
        self.ben = self.telegram.person(1002, "Ben", "en")
        self.carla = self.telegram.person(1003, "Carla", "en")
        self.sam = self.telegram.person(1009, "Sam", "en")
        self.group = self.telegram.group(-1001234)
        self.env = {"DATABASE_URL": database_url, "REDIS_URL": redis_url}
        self.kernel = self.slack = self.whatsapp = None
        self._running = AsyncExitStack()
        self._stack = AsyncExitStack()

    async def __aenter__(self):
        for standin in self.standins:
            await self._stack.enter_async_context(standin)
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.http = await self._stack.enter_async_context(aiohttp.ClientSession(self.url))
        self.env |= {
            "RELEVO_HOME": str(self.home),
            "RELEVO_LANGUAGE": "en",
            "RELEVO_TIMEZONE": "Europe/Madrid",
            "RELEVO_OWNERS": self.ana.account,
            "RELEVO_MEMBERS": f"{self.ben.account},{self.carla.account}",
            "RELEVO_ALLOW_HOSTS": self.venue.host,
            "PORT": str(port),
            "ANTHROPIC_API_KEY": self.model.key,
            "ANTHROPIC_BASE_URL": self.model.url,
            "TELEGRAM_BOT_TOKEN": self.telegram.token,
            "TELEGRAM_API_ROOT": self.telegram.url,
        }
        self._stack.push_async_callback(self.stop)
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()
        assert [violation for standin in self.standins for violation in standin.violations] == []

    async def add(self, standin):
        """Start one more stand-in, which is held to the same strictness."""
        self.standins.append(await self._stack.enter_async_context(standin))
        self._stack.push_async_callback(self.stop)
        return standin

    async def add_slack(self, *, signed=False):
        """Before the start. Sara is a member there who writes in English."""
        from tests.standins.slack import Slack

        self.slack = await self.add(Slack(now=self.clock.now))
        self.sara, self.channel = self.slack.person("U0SARA", "Sara", "en"), self.slack.group("C0TEAM")
        self.env |= {"SLACK_BOT_TOKEN": self.slack.token, "SLACK_API_URL": self.slack.url}
        self.env["RELEVO_MEMBERS"] += f",{self.sara.account}"
        if signed:
            self.env["SLACK_SIGNING_SECRET"] = self.slack.signing_secret
            self.slack.delivery.post_to(f"{self.url}/hooks/slack")
        else:
            self.env["SLACK_APP_TOKEN"] = self.slack.app_token
        return self.slack

    async def add_whatsapp(self):
        """Before the start. Walt is a member there."""
        from tests.standins.whatsapp import WhatsApp

        whatsapp = self.whatsapp = await self.add(WhatsApp(now=self.clock.now))
        self.walt = whatsapp.person(34600111222, "Walt")
        whatsapp.webhook_url = f"{self.url}/hooks/whatsapp"
        names = ("token", "phone_id", "app_secret", "verify_token", "template")
        self.env |= {f"WHATSAPP_{name.upper()}": getattr(whatsapp, name) for name in names}
        self.env["WHATSAPP_API_ROOT"] = whatsapp.url
        self.env["RELEVO_MEMBERS"] += f",{self.walt.account}"
        return whatsapp

    async def connected(self):
        """Slack never repeats a command, so none may be given before we listen."""
        if self.slack:

            async def is_listening():
                update = self.slack.push({"type": "app_home_opened", "user": self.sara.id, "tab": "messages"})
                await self.slack.confirmed()
                return update.acknowledged

            if "SLACK_APP_TOKEN" in self.env:
                await self.slack.connected()
            await eventually(is_listening, "Slack's events to be taken")

    @property
    def settings(self):
        return load(**{name.lower(): value for name, value in self.env.items() if value is not None})

    async def start(self, *, worker=False, **env):
        """Settings are given by their names, and None takes one away."""
        self.env |= env
        settings, enter = self.settings, self._running.enter_async_context
        channels = channels_of(settings, self.clock)
        self.kernel = await enter(service.prepared(settings, self.clock, worker=worker))
        socket = None if worker else self._running.enter_context(server.bound(settings))
        self.service = await enter(service.serving(self.kernel, channels))
        if socket:
            await enter(server.listening(self.kernel, channels, socket))
            await self.connected()

    async def beside(self, *, worker=False, **env):
        """One more service for the same people and data, on a port of its own."""
        other, port = copy(self), free_port()
        other.url, other._running = f"http://127.0.0.1:{port}", AsyncExitStack()
        other.http = await self._stack.enter_async_context(aiohttp.ClientSession(other.url))
        other.env = self.env | {"PORT": str(port)}
        other.process = None
        try:
            await other.start(worker=worker, **env)
        finally:
            self._stack.push_async_callback(other.stop)
        return other

    async def stop(self):
        await self._running.aclose()

    async def restart(self, **env):
        await self.stop()
        await self.start(**env)

    async def introduce(self, *people):
        """As if each had written before, so that we know their name and language."""
        for person in people:
            known = Person(person.account, person.name, person.account, language=person.raw["language_code"])
            await self.kernel.write(roster.recognise, known)

    async def later(self, seconds):
        """Move the clock on, and let what has come due begin."""
        self.clock.advance(seconds)
        await self.kernel.keeper.sweep()

    async def at(self, moment):
        """Set the clock, and wait for all that has come due to be done."""
        self.clock.set(moment)
        await self.quiet()

    async def quiet(self, seconds=PATIENCE_SECONDS):
        """Wait until everything sent has been taken, worked on and answered."""

        def is_quiet(tx):
            at_work = any(tx.find(Run, state=state) for state in (State.QUEUED, State.RUNNING))
            at_work = at_work or tx.count(Run, Run.wake_at <= tx.now)
            return not at_work and not any(map(self.kernel.courier.carries, outbox.addresses_waiting(tx)))

        for _ in range(2 if self.whatsapp else 1):  # Its statuses come after our sends.
            for platform in filter(None, (self.telegram, self.slack, self.whatsapp)):
                await platform.confirmed()
            await eventually(lambda: self.kernel.read(is_quiet), "the service to go quiet", seconds)

    async def do(self, verb, /, by=None, **args):
        """Call a verb as `relevo do` would: as the operator, or as one of the people."""

        def who(tx):
            return Caller(members.of_account(tx, by.account), Via.CLI, by.account) if by else app.operator(tx)

        await self.kernel.write(who)
        return await gate.call(self.kernel, who, verb, args)

    async def rows(self, model, /, **equal):
        return await self.kernel.read(lambda tx: tx.find_all(model, **equal))

    async def shell(self, *arguments, typed="", **env):
        """Run the real `relevo` command, and return its exit code, output and errors."""
        process = await self.spawn(*arguments, **env)
        output, errors = await process.communicate(typed.encode())
        return process.returncode, output.decode(), errors.decode()

    async def spawn(self, *arguments, program=RELEVO, log=None, **env):
        given = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(self.home.parent), "PYTHONPATH": str(SOURCE)}
        given = {name: value for name, value in (given | self.env | env).items() if value is not None}
        if self.forks and program == RELEVO:
            process = await Forked.start(arguments, env=given, cwd=self.home.parent, log=log)
        else:
            streams = {"stdin": PIPE, "stdout": log or PIPE, "stderr": log or PIPE}
            process = await asyncio.create_subprocess_exec(
                program, *arguments, env=given, cwd=self.home.parent, **streams
            )
        self._stack.push_async_callback(_end, process)
        return process


class ProcessOffice(Office):
    """The service is a process of its own, which can be killed. It keeps real time."""

    process = None

    @property
    def log(self):
        return self._log_file.read_text()

    @property
    def _log_file(self):
        return self.home.parent / f"service-{self.env['PORT']}.log"

    async def start(self, *, worker=False, **env):
        async def is_up():
            assert self.process.returncode is None, self.log
            if worker:
                return "service.started" in self.log[logged:]
            try:
                async with self.http.get("/healthz") as response:
                    return response.ok
            except aiohttp.ClientError:
                return False

        self.env |= env
        with self._log_file.open("ab") as log:
            logged = len(self.log)
            self.process = await self.spawn("worker" if worker else "serve", log=log)
        await eventually(is_up, "the service to start", seconds=60)
        await self.connected()

    async def stop(self):
        if self.process:
            if self.process.returncode is None:
                self.process.send_signal(signal.SIGCONT)
            await _end(self.process, signal.SIGTERM)

    async def kill(self):
        await _end(self.process)

    async def crash(self):
        await self.kill()
        await self.start()

    async def do(self, verb, /, **args):
        code, output, errors = await self.shell("do", verb, "-", typed=orjson.dumps(args).decode())
        assert code == 0, output + errors
        return orjson.loads(output)


async def _end(process, how=signal.SIGKILL):
    if process.returncode is None:
        process.send_signal(how)
    await process.wait()
