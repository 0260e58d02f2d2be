"""Posting and editing messages. Nothing is paced or retried here: the outbox does that."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from adapters.common.recent import Recent
from adapters.slack import failures, files, rendering, views
from adapters.slack.directory import Directory
from adapters.slack.history import History, mark_for, metadata
from adapters.slack.places import TS, Place, Spot
from adapters.slack.responses import NONE_LEFT, Responses
from adapters.slack.transport import CALL_TIMEOUT_S, Api, Json, Refused, SlackError, Throttled
from conversations.cards import Card
from conversations.port import Outgoing
from engine.kernel.clock import Clock
from engine.kernel.phrases import Locale
from engine.kernel.sending import TryLater, Undeliverable

AS_WRITTEN = {"parse": "none", "link_names": False}
"""Or Slack would make a mention of a bare `@channel`."""
NO_LINK_PREVIEWS = {"unfurl_links": False, "unfurl_media": False}
OBJECTIONS = ("invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long", "invalid_arguments")
STILL_STREAMING = "streaming_state_conflict"
MAX_POSTS_REMEMBERED = 1000
MAX_REMEMBERED_CHARS = 2000


class Sending:
    def __init__(self, api: Api, clock: Clock, directory: Directory, history: History) -> None:
        self._api = api
        self._clock = clock
        self._directory = directory
        self._history = history
        self.responses = Responses(api, clock)
        self.posted: Recent[tuple[str, str], str] = Recent(MAX_POSTS_REMEMBERED)
        """The text of our latest posts by channel and id, for the replies under them, which do not carry it."""

    async def send(self, outgoing: Outgoing) -> str:
        place = Place.at(outgoing.address)
        with self._for_the_outbox():
            if place.aside_in:
                await self._whisper(Spot(place.aside_in, place.thread), place.peer, outgoing)
                return ""
            spot = await self._directory.spot(place)
            if outgoing.reply_to and TS.fullmatch(outgoing.reply_to) and not spot.thread:
                try:
                    return await self._deliver(Spot(spot.channel, outgoing.reply_to), outgoing)
                except Refused as refusal:
                    if failures.reason_for(refusal) is not failures.NO_THREAD:
                        raise
            return await self._deliver(spot, outgoing)

    async def replace(self, address: str, message_id: str, card: Card, *, streaming: bool) -> None:
        place = Place.at(address)
        if place.aside_in or not TS.fullmatch(message_id):
            raise Undeliverable(failures.MESSAGE_GONE)
        with self._for_the_outbox():
            await self.edit((await self._directory.spot(place)).channel, message_id, card, streaming=streaming)

    async def publish_home(self, user: str, cards: Sequence[Card], notice: str | None, locale: Locale) -> None:
        with self._for_the_outbox():
            await _first_taken(self._caller("views.publish", {"user_id": user}), views.homes(cards, notice, locale))

    async def post(self, spot: Spot, card: Card, mark: str, timeout_s: float = CALL_TIMEOUT_S) -> str:
        params = {**spot.params, **AS_WRITTEN, **NO_LINK_PREVIEWS, "mrkdwn": False, "metadata": metadata(mark)}
        posted = await _first_taken(self._caller("chat.postMessage", params, timeout_s), rendering.forms(card))
        if not spot.thread:
            self._remember(spot.channel, posted["ts"], card)
        return str(posted["ts"])

    async def edit(
        self, channel: str, message_id: str, card: Card, *, streaming: bool, timeout_s: float = CALL_TIMEOUT_S
    ) -> None:
        """A stream cannot be edited until it is stopped. After a restart, only Slack knows that it is one."""
        message = {"channel": channel, "ts": message_id}
        if streaming:
            with suppress(Refused):  # Slack has closed it already.
                await self._api.call("chat.stopStream", message, timeout_s=timeout_s)
        try:
            await _first_taken(self._caller("chat.update", message | AS_WRITTEN, timeout_s), rendering.forms(card))
        except Refused as refusal:
            if streaming or refusal.code != STILL_STREAMING:
                raise
            await self.edit(channel, message_id, card, streaming=True, timeout_s=timeout_s)
        if (channel, message_id) in self.posted:
            self._remember(channel, message_id, card)

    async def _deliver(self, spot: Spot, outgoing: Outgoing) -> str:
        card, mark = outgoing.card, mark_for(outgoing.key, outgoing.since)
        if card.files:
            (file,) = card.files
            upload = partial(files.upload, self._api, self._clock, spot, file, mark)
            return await self._history.once(spot, mark, outgoing.since, upload)
        try:
            return await self._history.once(spot, mark, outgoing.since, partial(self.post, spot, card, mark))
        except Refused as refusal:
            if refusal.code in failures.OUTSIDE_CHANNEL and await self._respond(spot, None, card):
                return ""
            raise

    async def _whisper(self, spot: Spot, user: str, outgoing: Outgoing) -> None:
        """Right there if Slack lets us, and else in private. An ephemeral message cannot hold a file."""
        if not outgoing.card.files:
            with suppress(Refused):
                call = self._caller("chat.postEphemeral", {**spot.params, **AS_WRITTEN, "user": user})
                await _first_taken(call, rendering.forms(outgoing.card))
                return
            if await self._respond(spot, user, outgoing.card):
                return
        await self._deliver(await self._directory.spot(Place(user)), outgoing)

    async def _respond(self, spot: Spot, only_for: str | None, card: Card) -> bool:
        forms = (form | NO_LINK_PREVIEWS | {"mrkdwn": False} for form in rendering.forms(card))
        try:
            await _first_taken(partial(self.responses.post, spot, only_for), forms)
        except Refused as refusal:
            if refusal.code != NONE_LEFT:
                raise
            return False
        return True

    def _caller(
        self, method: str, params: Json, timeout_s: float = CALL_TIMEOUT_S
    ) -> Callable[[Json], Awaitable[Json]]:
        return lambda form: self._api.call(method, params | form, timeout_s=timeout_s)

    def _remember(self, channel: str, message_id: str, card: Card) -> None:
        self.posted[channel, message_id] = rendering.plain_text(card)[:MAX_REMEMBERED_CHARS]

    @contextmanager
    def _for_the_outbox(self) -> Iterator[None]:
        try:
            yield
        except Throttled as error:
            raise TryLater(error.seconds) from None
        except Refused as error:
            raise Undeliverable(failures.reason_for(error)) from None
        except SlackError as error:
            self._api.outage = failures.fault_for(error)
            raise TryLater from None


async def _first_taken(attempt: Callable[[Json], Awaitable[Json]], forms: Iterable[Json]) -> Json:
    """Offer each form of the same content in turn, for as long as Slack objects to the form."""
    objection = Refused("no_text")
    for form in forms:
        try:
            return await attempt(form)
        except Refused as refusal:
            if refusal.code not in OBJECTIONS:
                raise
            objection = refusal
    raise objection
