"""The URLs that come with commands and presses, through which we can answer in a channel that we are not in.

Whoever holds one can post with it, so they are kept only in memory.
"""

import re
from dataclasses import dataclass
from http import HTTPStatus

from yarl import URL

from adapters.common.recent import Recent
from adapters.slack.places import Spot
from adapters.slack.transport import CALL_TIMEOUT_S, Api, Json, Refused, Unanswered
from engine.kernel.clock import Clock

HOOK_HOSTS = re.compile(r"hooks\.slack(-gov)?\.com")
LASTS_S = 29 * 60.0
"""Slack's thirty minutes began a little before ours."""
MAX_USES = 5
MAX_CHANNELS = 1000
MAX_URLS_A_CHANNEL = 20
NONE_LEFT = "no_response_url"


@dataclass
class _Response:
    url: URL
    user: str
    expires_at: float
    uses_left: int = MAX_USES


class Responses:
    def __init__(self, api: Api, clock: Clock) -> None:
        self._api = api
        self._clock = clock
        self._kept: Recent[str, list[_Response]] = Recent(MAX_CHANNELS)

    def keep(self, channel: str, user: str, response_url: str) -> None:
        if url := self._api.trusted(response_url, HOOK_HOSTS):
            newest = _Response(url, user, self._clock.now() + LASTS_S)
            self._kept[channel] = [newest, *self._kept.get(channel, ())][:MAX_URLS_A_CHANNEL]

    async def post(self, spot: Spot, only_for: str | None, message: Json) -> Json:
        """Show a message to the channel, or to one person in it. Refused with `NONE_LEFT` if there is no way to."""
        message = {
            **message,
            "response_type": "ephemeral" if only_for else "in_channel",
            "replace_original": False,
            **({"thread_ts": spot.thread} if spot.thread else {}),
        }
        for response in self._kept.get(spot.channel, ()):
            usable = response.uses_left and response.expires_at > self._clock.now()
            if usable and only_for in (None, response.user) and await self._use(response, message):
                return {}
        raise Refused(NONE_LEFT)

    async def _use(self, response: _Response, message: Json) -> bool:
        response.uses_left -= 1
        async with self._api.open("POST", response.url, CALL_TIMEOUT_S, json=message) as answer:
            complaint = await answer.read()
        if answer.status == HTTPStatus.OK:
            return True
        if b"invalid_blocks" in complaint:
            raise Refused("invalid_blocks")
        if answer.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise Unanswered(f"HTTP {answer.status}")
        response.uses_left = 0
        return False
