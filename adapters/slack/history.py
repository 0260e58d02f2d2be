"""Reading what has been posted: a thread for the agent, what we missed, and ours, so as not to post twice."""

import hashlib
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any

import structlog

from adapters.common.recent import Recent
from adapters.slack import content
from adapters.slack.directory import Directory
from adapters.slack.places import Place, Spot
from adapters.slack.transport import CALL_TIMEOUT_S, Api, Json, Refused, SlackError, Throttled
from adapters.slack.wire import JOINED_SUBTYPES, SPOKEN_SUBTYPES, Post, Said
from conversations.port import Quoted
from engine.kernel.clock import Clock

PAGE_MESSAGES = 200
MAX_PAGES = 5
MAX_THREAD_MESSAGES = 50
MAX_QUOTED_CHARS = 4000
NAMES_WITHIN_S = 3.0
CLOCK_SKEW_S = 300.0
THREADS_BEGUN_WITHIN_S = 7 * 86400
"""Slack lists a thread by its first message, however new its replies are."""
MAX_DOUBTS = 10_000
METADATA_EVENT = "relevo_post"

log = structlog.get_logger()


def mark_for(key: str, since: float) -> str:
    """With the time, because a new or restored database uses the same keys again."""
    return hashlib.sha256(f"{key}@{since:.3f}".encode()).hexdigest()[:32]


def metadata(mark: str) -> Json:
    return {"event_type": METADATA_EVENT, "event_payload": {"mark": mark}}


@dataclass(frozen=True)
class Unread:
    said: list[Said]
    """Oldest first."""
    threads: list[Place]
    """A channel's that have new replies."""
    since: float
    """Later than was asked for if we joined the channel meanwhile: what was said before was not said to us."""


class History:
    def __init__(self, api: Api, clock: Clock, directory: Directory) -> None:
        self._api = api
        self._clock = clock
        self._directory = directory
        self.began_at = clock.now()
        self._in_doubt_since: Recent[str, float] = Recent(MAX_DOUBTS)

    async def once(
        self, spot: Spot, mark: str, since: float, post: Callable[[], Awaitable[str]], timeout_s: float = CALL_TIMEOUT_S
    ) -> str:
        """Post a marked message, unless an attempt whose outcome we never learnt already did.

        Slack has no idempotency key. Only a send that is in doubt pays for the look.
        """
        doubted_since = since if 0 < since < self.began_at else self._in_doubt_since.get(mark)
        if doubted_since and (found := await self._find(spot, mark, doubted_since, timeout_s)):
            self._in_doubt_since.pop(mark, None)
            return found
        self._in_doubt_since[mark] = doubted_since or self._clock.now()
        try:
            message_id = await post()
        except (Refused, Throttled):
            if not doubted_since:
                self._in_doubt_since.pop(mark, None)
            raise
        self._in_doubt_since.pop(mark, None)
        return message_id

    async def thread(self, place: Place) -> list[Quoted]:
        """Its first message and its latest, or as much of that as Slack lets us read."""
        if place.aside_in or not place.thread:
            return []
        first: list[Post] = []
        latest: deque[Post] = deque(maxlen=MAX_THREAD_MESSAGES - 1)
        try:
            async for raw in self._messages(await self._directory.spot(place), {}, CALL_TIMEOUT_S):
                with suppress(ValueError):
                    post = Post.model_validate(raw)
                    if post.ts == place.thread:
                        first = [post]  # Every page starts with it.
                    elif post.subtype in (*SPOKEN_SUBTYPES, "bot_message"):
                        latest.append(post)
        except SlackError as error:
            log.info("slack.thread_unread", address=place.address, error=str(error))
        return await self._quoted([*first, *latest])

    async def said_since(self, place: Place, since: float, me: str) -> Unread:
        spot = await self._directory.spot(place)
        oldest = since if spot.thread else since - THREADS_BEGUN_WITHIN_S
        said, threads = [], []
        async for raw in self._messages(spot, {"oldest": f"{oldest:.6f}"}, CALL_TIMEOUT_S):
            with suppress(ValueError):
                post = Post.model_validate(raw)
                if post.subtype in JOINED_SUBTYPES and post.user == me:  # The newest come first.
                    since = max(since, float(post.ts))
                if not spot.thread and float(post.latest_reply or 0) > since:
                    threads.append(Place(place.peer, post.ts))
                if float(post.ts) > since and post.subtype in SPOKEN_SUBTYPES and not post.bot_id:
                    said.append(Said.model_validate(raw | {"channel": spot.channel}))
        return Unread(sorted(said, key=lambda each: float(each.ts)), threads, since)

    async def _quoted(self, posts: list[Post]) -> list[Quoted]:
        texts = [content.everything_in(post) for post in posts]
        authors = [post.user for post in posts if post.user and not post.bot_name]
        await self._directory.learn([*authors, *content.ids_in(" ".join(texts))], NAMES_WITHIN_S)
        name = self._directory.name
        return [
            Quoted(
                post.ts,
                content.typed(text, name)[:MAX_QUOTED_CHARS],
                post.username or post.bot_name or name(post.user or "") or post.user or "",
                content.attachments_of(post.files),
            )
            for post, text in zip(posts, texts, strict=True)
            if text
        ]

    async def _find(self, spot: Spot, mark: str, since: float, timeout_s: float) -> str | None:
        params = {"oldest": f"{since - CLOCK_SKEW_S:.6f}", "include_all_metadata": "true"}
        with suppress(Refused):  # Where we may not read, a second copy is better than none.
            async with aclosing(self._messages(spot, params, timeout_s)) as messages:
                async for message in messages:
                    if _is_marked(message, mark):
                        return str(message["ts"])
        return None

    async def _messages(self, spot: Spot, params: Json, timeout_s: float) -> AsyncGenerator[Json, None]:
        method = "conversations.replies" if spot.thread else "conversations.history"
        params = {**params, "channel": spot.channel, "ts": spot.thread, "limit": PAGE_MESSAGES}
        for _ in range(MAX_PAGES):
            page = await self._api.call(method, params, timeout_s=timeout_s)
            for message in page.get("messages", ()):
                yield message
            params["cursor"] = (page.get("response_metadata") or {}).get("next_cursor")
            if not params["cursor"]:
                return


def _is_marked(message: Any, mark: str) -> bool:
    """Files and streams take no metadata, so theirs is the id of a block."""
    match message:
        case {"metadata": {"event_payload": {"mark": found}}}:
            return bool(found == mark)
    return any(block.get("block_id") == mark for block in message.get("blocks") or ())
