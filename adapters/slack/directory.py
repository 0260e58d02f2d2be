"""Who and what Slack's ids stand for. Events carry only ids, and cannot wait long for the rest."""

import asyncio
from collections.abc import Iterable
from typing import Any

import structlog

from adapters.common.recent import Recent
from adapters.slack.places import Place, Spot
from adapters.slack.transport import Api, Refused, SlackError
from adapters.slack.wire import User, whole
from conversations.port import Sender
from engine.kernel.clock import Clock

FRESH_FOR_S = 15 * 60.0
"""How long someone who became a guest may still pass for a full member."""
MAX_REMEMBERED = 20_000
MAX_LOOKUPS_AT_ONCE = 32
MAX_IDS_A_TIME = 50
LOOKUP_TIMEOUT_S = 10.0

log = structlog.get_logger()


class Directory:
    def __init__(self, api: Api, clock: Clock) -> None:
        self._api = api
        self._clock = clock
        self._users: Recent[str, User] = Recent(MAX_REMEMBERED)
        self._names: Recent[str, str] = Recent(MAX_REMEMBERED)
        self._fresh_until: Recent[str, float] = Recent(MAX_REMEMBERED)
        self._direct_channels: Recent[str, str] = Recent(MAX_REMEMBERED)
        self._lookups: dict[str, asyncio.Task[None]] = {}
        self._slots = asyncio.Semaphore(MAX_LOOKUPS_AT_ONCE)

    async def learn(self, ids: Iterable[str], within_s: float) -> None:
        """Look up these people and channels. A lookup that takes longer goes on, for the next time."""
        unknown = [each for each in dict.fromkeys(ids) if not self._is_fresh(each)][:MAX_IDS_A_TIME]
        for each in unknown:
            if each not in self._lookups:
                self._lookups[each] = asyncio.create_task(self._look_up(each))
        if unknown:
            await asyncio.wait([self._lookups[each] for each in unknown], timeout=within_s)

    def is_looking_up(self, slack_id: str) -> bool:
        return slack_id in self._lookups

    def name(self, slack_id: str) -> str | None:
        return self._names.get(slack_id)

    def is_bot(self, user_id: str) -> bool:
        return user_id in self._users and self._users[user_id].is_bot

    def sender(self, user_id: str, team: str, called: str = "") -> Sender:
        """With what is known by now. An organisation can admit someone, so it is never guessed or old."""
        account = Place(user_id).address
        user = self._users.get(user_id)
        if user is None:
            return Sender(account, called or account, account)  # A member named so is renamed once we know better.
        outsider = user.is_restricted or user.is_ultra_restricted or user.is_stranger or user.team_id != team
        belongs = self._is_fresh(user_id) and not (outsider or user.deleted)
        name = self.name(user_id) or called or account
        return Sender(account, name, account, user.name or None, user.locale, f"slack:{team}" if belongs else None)

    def note_direct(self, user_id: str, channel: str) -> None:
        self._direct_channels[user_id] = channel

    async def spot(self, place: Place) -> Spot:
        if not place.private:
            return Spot(place.peer, place.thread)
        if not (channel := self._direct_channels.get(place.peer)):
            channel = (await self._api.call("conversations.open", {"users": place.peer}))["channel"]["id"]
            self.note_direct(place.peer, channel)
        return Spot(channel, place.thread)

    async def close(self) -> None:
        lookups = list(self._lookups.values())
        for lookup in lookups:
            lookup.cancel()
        await asyncio.gather(*lookups, return_exceptions=True)
        self._lookups.clear()

    def _is_fresh(self, slack_id: str) -> bool:
        return self._fresh_until.get(slack_id, 0) > self._clock.now()

    async def _look_up(self, slack_id: str) -> None:
        is_person = Place(slack_id).private
        method = "users.info" if is_person else "conversations.info"
        params: dict[str, Any] = {"user": slack_id, "include_locale": "true"} if is_person else {"channel": slack_id}
        try:
            async with self._slots:
                if self._api.is_throttled(method):
                    return
                answer = await self._api.call(method, params, timeout_s=LOOKUP_TIMEOUT_S)
            if is_person:
                user = self._users[slack_id] = User.model_validate(answer["user"])
                self._names[slack_id] = user.profile.name or user.name
            else:
                self._names[slack_id] = whole(answer["channel"].get("name", ""))
        except Refused:
            self._users.pop(slack_id, None)  # Hidden from us, and not worth asking about at every message.
        except (SlackError, KeyError, ValueError) as error:
            log.debug("slack.lookup_failed", method=method, error=type(error).__name__)
            return
        finally:
            del self._lookups[slack_id]
        self._fresh_until[slack_id] = self._clock.now() + FRESH_FOR_S
