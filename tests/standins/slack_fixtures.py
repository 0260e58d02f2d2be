"""What the Slack adapter's test modules share: a door that records, and a channel set up against the stand-in."""

import asyncio
from contextlib import asynccontextmanager, suppress
from uuid import uuid4

import pytest
from aiohttp import web

from adapters.slack.channel import SlackChannel
from adapters.slack.manifest import HOOK_PATH, manifest
from conversations.cards import Button, Card
from conversations.markup import parse
from conversations.port import HookRequest, MenuEntry, Missed, Outgoing
from engine.kernel.phrases import Locale, Phrase
from tests.clock import ControlledClock
from tests.standins.server import changed, until
from tests.standins.slack import Slack

YES = Button("Sí", "decisions.answer", {"choice": "yes"}, "primary")
CHANGES = Button("Pedir cambios", "decisions.answer", {"choice": "changes"}, asks="¿Qué hay que cambiar?")


class Door:
    menu = (MenuEntry(Phrase("job", "programa"), Phrase("Your jobs", "Tus tareas programadas")),)

    def __init__(self):
        self.events = []
        self.reply = None
        self.broken = False
        self.open = asyncio.Event()
        self.open.set()
        self.cards = []
        self.visitors = []

    async def receive(self, events):
        if self.broken:
            raise OSError("The disk is full.")
        self.events += events
        changed()
        await self.open.wait()
        return [self.reply] * len(events)

    async def needs_organisation(self, sender):
        return False

    async def missed(self, channel, most):
        return Missed(0, ())

    async def caught_up(self, channel, until):
        pass

    async def home(self, sender):
        self.visitors.append(sender)
        return self.cards

    async def next(self):
        await until(lambda: self.events)
        return self.events.pop(0)


class Bench:
    """The stand-in with our manifest installed, Ana, a channel that she and the app are in, and the adapter."""

    def __init__(self, slack, clock):
        self.slack, self.clock, self.door = slack, clock, Door()
        self.ana = slack.person("U0ANA", "Ana")
        self.team = slack.group("C0TEAM")
        self.channels = []
        self.channel = self.another_process()
        slack.install(manifest(self.door.menu, Locale(), public_url=None))

    def another_process(self, token=None, **settings):
        settings = settings or {"app_token": self.slack.app_token}
        self.channels.append(
            SlackChannel(token or self.slack.token, api_url=self.slack.url, clock=self.clock, **settings)
        )
        return self.channels[-1]

    @asynccontextmanager
    async def listening(self):
        task = asyncio.create_task(self.channel.listen(self.door))
        try:
            yield
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

    @asynccontextmanager
    async def serving(self):
        """By signed HTTP, from the moment when the adapter takes requests."""
        self.channel = self.another_process(signing_secret=self.slack.signing_secret)

        async def hook(request):
            headers = {name.lower(): value for name, value in request.headers.items()}
            answer = await self.channel.webhook(HookRequest(request.method, headers, await request.read()))
            return web.Response(status=answer.status, body=answer.body, content_type=answer.media_type)

        app = web.Application()
        app.router.add_post(HOOK_PATH, hook)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start()  # As uvicorn's, for a burst of events.
        public_url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            async with self.listening():
                self.slack.install(manifest(self.door.menu, Locale(), public_url=public_url))
                self.slack.push({"type": "app_home_opened", "user": self.ana.id, "tab": "messages"})
                await self.slack.confirmed()
                self.slack.delivery.missed.clear()
                yield
        finally:
            await runner.cleanup()

    async def heard(self):
        """The next event, without the second copy that a mention brings."""
        event = await self.door.next()
        await self.slack.confirmed()
        self.door.events[:] = [other for other in self.door.events if other != event]
        return event

    async def post(self, address, card, reply_to=None):
        card = Card(text=parse(card)) if isinstance(card, str) else card
        parts = self.channel.split(card)
        return [await self.channel.send(Outgoing(address, part, uuid4().hex, reply_to)) for part in parts]

    def calls(self, method):
        return [call.params for call in self.slack.calls if call.method == method]


@pytest.fixture
async def bench():
    clock = ControlledClock()
    async with Slack(now=clock.now) as slack:
        bench = Bench(slack, clock)
        yield bench
        for channel in bench.channels:
            await channel.close()
    assert (slack.violations, slack.pings, slack.unfurled) == ([], [], [])


@pytest.fixture
async def live(bench):
    """Listening by Socket Mode."""
    async with bench.listening():
        await bench.slack.connected()
        yield bench


@pytest.fixture(params=["socket", "http"])
async def either(request, bench):
    """Listening in each of the two ways in turn."""
    async with bench.listening() if request.param == "socket" else bench.serving():
        yield bench
