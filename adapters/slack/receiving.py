"""Handing payloads to the door, however they arrived, and the calls that go with it.

Each handler returns once Slack may be told that its payload arrived, and raises if it may not.
"""

import asyncio
from dataclasses import replace

import structlog

from adapters.common.errands import Errands
from adapters.slack import content, failures, rendering, views
from adapters.slack.credentials import Me
from adapters.slack.directory import LOOKUP_TIMEOUT_S, Directory
from adapters.slack.inbound import Reader
from adapters.slack.places import Spot
from adapters.slack.previews import Previews
from adapters.slack.sending import Sending
from adapters.slack.transport import Api, SlackError
from adapters.slack.wire import Asked, Command, Departed, HomeOpened, Origin, Pressed, Said, Submitted
from conversations.cards import Card
from conversations.port import Door, Inbound, Message, Outgoing, Press, Sender
from engine.kernel.clock import Clock
from engine.kernel.phrases import Locale, Phrase, language_of

NAMES_WITHIN_S = 1.0
"""Of the three seconds that Slack gives us. The commit needs the rest."""
FORM_NAMES_WITHIN_S = 0.3
FORM_WITHIN_S = 1.2
PRESS_WITHIN_S = 2.0

log = structlog.get_logger()


class Receiving:
    def __init__(
        self,
        api: Api,
        clock: Clock,
        door: Door,
        me: Me,
        directory: Directory,
        sending: Sending,
        previews: Previews,
        gap: asyncio.Event,
    ) -> None:
        self._api = api
        self._clock = clock
        self._door = door
        self._me = me
        self._directory = directory
        self._sending = sending
        self._previews = previews
        self._gap = gap
        self._reader = Reader(me, directory, sending.posted)
        self._errands = Errands(clock)
        self._last_in_line: dict[str, asyncio.Event] = {}
        self._publishing: dict[str, asyncio.Task[None]] = {}
        self.fault: Phrase | None = None

    async def message(self, said: Said) -> None:
        if Spot(said.channel).direct:
            self._directory.note_direct(said.user, said.channel)
        await self._wait_in_line(said.channel, self._reader.ids_for(said))
        if message := self._reader.message(said):
            if message.threaded or message.private:
                self._previews.note_reader(message.address, said.user, said.user_team or self._me.team, said.ts)
            await self._commit(await self._vetted(message, said.user))

    async def earlier(self, missed: list[Said]) -> None:
        """What was said in one place, together, so that one person's messages are answered in one turn."""
        await self._directory.learn([each for said in missed for each in self._reader.ids_for(said)], LOOKUP_TIMEOUT_S)
        if messages := list(filter(None, map(self._reader.message, missed))):
            await self._door.receive(messages)

    async def departure(self, departed: Departed) -> None:
        await self._wait_in_line(departed.channel, [])
        await self._commit(self._reader.departure(departed))

    async def command(self, command: Command) -> None:
        # Before the commit, because the answer may be on its way as soon as that is done.
        self._sending.responses.keep(command.channel_id, command.user_id, command.response_url)
        await self._wait_in_line(command.channel_id, [command.user_id, *content.ids_in(command.text)])
        await self._commit(await self._vetted(self._reader.command(command, self._clock.now()), command.user_id))

    async def press(self, pressed: Pressed) -> None:
        deadline = asyncio.get_running_loop().time() + PRESS_WITHIN_S
        user, origin = pressed.user.id, pressed.origin
        token, question = rendering.read_value(pressed.action.value)
        if origin.channel_id:
            self._sending.responses.keep(origin.channel_id, user, pressed.response_url)
        await self._directory.learn([user], FORM_NAMES_WITHIN_S if question else NAMES_WITHIN_S)
        if not (question and await self._open_form(pressed, token, question)):
            await self._take_press(self._reader.press(pressed, token), user, origin, deadline)

    async def submission(self, submitted: Submitted) -> None:
        deadline = asyncio.get_running_loop().time() + PRESS_WITHIN_S
        await self._directory.learn([submitted.user.id], NAMES_WITHIN_S)
        press = self._reader.submission(submitted, self._clock.now())
        await self._take_press(press, submitted.user.id, submitted.asked.origin, deadline)

    async def home_opened(self, opened: HomeOpened) -> None:
        if opened.tab == "home":
            self._refresh_home(opened.user, None)

    async def stop(self) -> None:
        await self._errands.stop()

    async def _wait_in_line(self, channel: str, ids: list[str]) -> None:
        """Look up names side by side with other events, but let none overtake an earlier one of its channel."""
        ahead = self._last_in_line.get(channel)
        mine = self._last_in_line[channel] = asyncio.Event()
        try:
            await self._directory.learn(ids, NAMES_WITHIN_S)
            if ahead:
                await ahead.wait()
        finally:
            mine.set()
            if self._last_in_line.get(channel) is mine:
                del self._last_in_line[channel]

    async def _vetted(self, message: Message, user: str) -> Message:
        """Better to be late for Slack, which offers it again, than to take a colleague for a stranger."""
        unknown = message.addressed and message.sender.organisation is None and self._directory.is_looking_up(user)
        if not (unknown and await self._door.needs_organisation(message.sender)):
            return message
        await self._directory.learn([user], LOOKUP_TIMEOUT_S)
        return replace(message, sender=self._reader.sender(user, message.sender.name))

    async def _commit(self, event: Inbound) -> str | None:
        try:
            (reply,) = await self._door.receive([event])
        except Exception:
            self.fault = failures.NOT_STORED
            raise
        if self.fault:
            self._gap.set()
        self.fault = None
        return reply

    async def _open_form(self, pressed: Pressed, token: str, question: str) -> bool:
        """If it does not open, the press counts as it would on a platform without forms."""
        locale = _locale(self._reader.sender(pressed.user.id))
        form = views.form(pressed.action.label, question, Asked(token=token, origin=pressed.origin), locale)
        try:
            await self._api.call(
                "views.open", {"trigger_id": pressed.trigger_id, "view": form}, timeout_s=FORM_WITHIN_S
            )
        except SlackError as error:
            log.info("slack.form_not_opened", error=str(error))
            return False
        return True

    async def _take_press(self, press: Press, user: str, origin: Origin, deadline: float) -> None:
        reply = await self._commit(press)
        if origin.channel_id is None:
            errand = self._refresh_home(user, reply)
        elif reply:
            aside = Spot(origin.channel_id, origin.thread_ts).aside(user)
            outgoing = Outgoing(aside.address, Card.saying(reply), press.key)
            errand = self._errands.show(lambda: self._sending.send(outgoing))
        else:
            return
        # The button spins until it is acknowledged. While there is time, let it stop with its outcome in view.
        await asyncio.wait([errand], timeout=max(0, deadline - asyncio.get_running_loop().time()))

    def _refresh_home(self, user: str, notice: str | None) -> asyncio.Task[None]:
        self._publishing = {each: task for each, task in self._publishing.items() if not task.done()}
        earlier = self._publishing.get(user)

        async def publish() -> None:
            if earlier:
                await asyncio.wait([earlier])  # Or the older view might land last.
            await self._directory.learn([user], NAMES_WITHIN_S)
            sender = self._reader.sender(user)
            await self._sending.publish_home(user, await self._door.home(sender), notice, _locale(sender))

        errand = self._publishing[user] = self._errands.show(publish)
        return errand


def _locale(sender: Sender) -> Locale:
    return Locale(language_of(sender.language) or "en")
