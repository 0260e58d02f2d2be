"""A turn's progress: a reaction, and then a stream in a thread or one edited message elsewhere."""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import structlog

from adapters.common.recent import Recent
from adapters.slack import rendering, splitting
from adapters.slack.directory import Directory
from adapters.slack.history import History, mark_for
from adapters.slack.places import Place, Spot
from adapters.slack.sending import Sending
from adapters.slack.streams import Streamed
from adapters.slack.transport import Api, Refused, SlackError, Throttled
from conversations.cards import Card
from engine.kernel.clock import Clock
from engine.kernel.sending import Undeliverable

TIMEOUT_S = 5.0
"""The answer waits for the preview that is on its way."""
EDIT_EVERY_S = 2.0
SEEN = "eyes"
"""Apps cannot show that they are typing. This stays true afterwards, so nothing has to take it away."""
STREAM_LASTS_S = 270.0
"""Slack closes a stream after about five minutes, and shows it as broken."""
MAX_REMEMBERED = 5000
SHARES = {
    "reactions.add": (8, 10.0),
    "chat.postMessage": (20, 10.0),
    "chat.startStream": (15, 60.0),
    "chat.appendStream": (14, 10.0),
    "chat.update": (5, 10.0),
}
"""The calls that all previews together may make in so many seconds. The rest of Slack's limit is for answers."""

log = structlog.get_logger()


@dataclass
class _Reader:
    user: str
    team: str
    message_id: str
    is_marked_seen: bool = False


@dataclass
class _Showing:
    card: Card | None
    since: float
    """When it was last edited, or when its stream began."""
    streaming: bool = False
    streamed: Streamed | None = None
    """None once nothing more can be added to it."""


class Previews:
    def __init__(self, api: Api, clock: Clock, directory: Directory, history: History, sending: Sending) -> None:
        self._api = api
        self._clock = clock
        self._directory = directory
        self._history = history
        self._sending = sending
        self._readers: Recent[str, _Reader] = Recent(MAX_REMEMBERED)
        self._showing: Recent[tuple[str, str], _Showing] = Recent(MAX_REMEMBERED)
        self._offered_stream: Recent[str, None] = Recent(MAX_REMEMBERED)
        self._called_at = {method: deque[float](maxlen=calls) for method, (calls, _) in SHARES.items()}

    def note_reader(self, address: str, user: str, team: str, message_id: str) -> None:
        """A stream in a channel is for one person: we take the last who wrote there."""
        self._readers[address] = _Reader(user, team, message_id)

    def finish(self, address: str, message_id: str) -> bool:
        """Forget a preview, and return whether it was left streaming."""
        showing = self._showing.pop((address, message_id), None)
        return showing is not None and showing.streaming

    async def show(self, address: str, run_id: int, card: Card | None, shown: str | None) -> str | None:
        try:
            place = Place.at(address)
            if place.aside_in:
                return shown
            spot = await self._directory.spot(place)
            if card and shown:
                await self._update(address, spot, card, shown)
            elif card:
                mark = mark_for(f"preview.{run_id}", 0)
                begin = partial(self._begin, address, spot, card, mark)
                return await self._history.once(spot, mark, 0, begin, TIMEOUT_S)
            elif not shown:
                await self._mark_seen(address, spot)
        except (SlackError, Undeliverable) as error:
            log.debug("slack.preview_dropped", address=address, error=str(error))
        return shown

    async def _mark_seen(self, address: str, spot: Spot) -> None:
        reader = self._readers.get(address)
        if reader and not reader.is_marked_seen:
            self._take_turn("reactions.add")
            reader.is_marked_seen = True
            params = {"channel": spot.channel, "timestamp": reader.message_id, "name": SEEN}
            await self._api.call("reactions.add", params, timeout_s=TIMEOUT_S)

    async def _begin(self, address: str, spot: Spot, card: Card, mark: str) -> str:
        if mark not in self._offered_stream:  # Once: however it fails, the turn then has edits.
            self._offered_stream[mark] = None
            with suppress(Refused, Throttled):
                if message_id := await self._start_stream(address, spot, card, mark):
                    return message_id
        self._take_turn("chat.postMessage")
        message_id = await self._sending.post(spot, splitting.ending(card), mark, TIMEOUT_S)
        self._showing[address, message_id] = _Showing(card, self._clock.now())
        return message_id

    async def _start_stream(self, address: str, spot: Spot, card: Card, mark: str) -> str | None:
        reader = self._readers.get(address)
        opening = Streamed().advance(card) if spot.thread and (spot.direct or reader) else None
        if opening is None:
            return None
        streamed, chunks = opening
        # The buttons go first, where the text that is added does not keep moving them.
        buttons = [block | {"block_id": mark} for block in rendering.actions(card.buttons)[:1]]
        chunks = [{"type": "blocks", "blocks": buttons}, *chunks] if buttons else chunks
        recipient = {"recipient_user_id": reader.user, "recipient_team_id": reader.team} if reader else {}
        self._take_turn("chat.startStream")
        params = {**spot.params, **recipient, **({"chunks": chunks} if chunks else {})}
        message_id = str((await self._api.call("chat.startStream", params, timeout_s=TIMEOUT_S))["ts"])
        self._showing[address, message_id] = _Showing(card, self._clock.now(), streaming=True, streamed=streamed)
        return message_id

    async def _update(self, address: str, spot: Spot, card: Card, message_id: str) -> None:
        showing = self._showing.get((address, message_id)) or _Showing(None, 0)
        self._showing[address, message_id] = showing
        if showing.streaming and await self._append(spot, card, message_id, showing):
            return
        if showing.streaming or (card != showing.card and self._clock.now() - showing.since >= EDIT_EVERY_S):
            self._take_turn("chat.update")
            ending, streaming = splitting.ending(card), showing.streaming
            showing.streaming, showing.since = False, self._clock.now()
            await self._sending.edit(spot.channel, message_id, ending, streaming=streaming, timeout_s=TIMEOUT_S)
            showing.card = card

    async def _append(self, spot: Spot, card: Card, message_id: str, showing: _Showing) -> bool:
        """False means that the stream is over, and that the same message goes on by edits."""
        is_young = self._clock.now() - showing.since < STREAM_LASTS_S
        addition = showing.streamed.advance(card) if showing.streamed and is_young else None
        if addition and addition[1]:
            self._take_turn("chat.appendStream")
            params = {"channel": spot.channel, "ts": message_id, "chunks": addition[1]}
            try:
                await self._api.call("chat.appendStream", params, timeout_s=TIMEOUT_S)
            except Throttled:
                raise
            except SlackError:
                addition = None  # Closed, or we no longer know what it shows.
        showing.streamed = addition[0] if addition else None
        return addition is not None

    def _take_turn(self, method: str) -> None:
        """Raises `Throttled` as Slack would, but sooner."""
        (calls, window_s), called_at, now = SHARES[method], self._called_at[method], self._clock.now()
        if self._api.is_throttled(method) or (len(called_at) == calls and now - called_at[0] < window_s):
            raise Throttled(window_s)
        called_at.append(now)
