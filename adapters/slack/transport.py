"""Calls to Slack, over one session. The library's errors hold the request and its token, so none leaves here."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from yarl import URL

from adapters.common.http import new_session
from engine.kernel.clock import Clock
from engine.kernel.phrases import Phrase

CALL_TIMEOUT_S = 30.0
PING_EVERY_S = 10.0
USUAL_RETRY_AFTER_S = 1.0

FORM_METHODS = (
    "conversations.history",
    "conversations.info",
    "conversations.replies",
    "files.getUploadURLExternal",
    "files.info",
    "users.info",
)
"""These do not read JSON."""
TOKEN_ERRORS = ("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive")
THROTTLING_ERRORS = ("ratelimited", "rate_limited")
PASSING_ERRORS = ("internal_error", "fatal_error", "service_unavailable", "request_timeout", "team_added_to_org")
ERROR_CODE = re.compile(r"[a-z_]{1,60}")
NETWORK_ERRORS = (aiohttp.ClientError, OSError, ValueError)
"""A timeout is an `OSError`, and a token that cannot go in a header is a `ValueError`."""

SILENT = logging.Logger("relevo.slack.library", logging.CRITICAL + 1)
"""For the libraries, whose lines quote messages, response URLs and the socket's ticket."""

Json = dict[str, Any]


class SlackError(Exception):
    """Its only argument is a short code, which is safe to show."""


class Refused(SlackError):
    """Nothing was done, and asking again would change nothing."""

    def __init__(self, code: str, needed: str = "") -> None:
        super().__init__(code)
        self.code = code
        self.needed = needed


class TokenRefused(SlackError):
    pass


class Throttled(SlackError):
    def __init__(self, seconds: float) -> None:
        super().__init__("ratelimited")
        self.seconds = seconds


class Unanswered(SlackError):
    """It may have been done, or not."""


class Api:
    def __init__(self, token: str, url: str, clock: Clock) -> None:
        # By default the library posts again when a connection drops, which can show a message twice.
        self.client = AsyncWebClient(token, url, logger=SILENT, retry_handlers=[])
        self.client.proxy = None  # The session finds the proxy, and unlike the library it heeds NO_PROXY.
        self._url = URL(url)
        self._clock = clock
        self._throttled_until: dict[str, float] = {}
        self.outage: Phrase | None = None
        """Why the last send failed, until any call works."""

    async def call(self, method: str, params: Json, *, timeout_s: float = CALL_TIMEOUT_S) -> Json:
        """Raises a `SlackError`."""
        self._connect()
        body: Json = {"data" if method in FORM_METHODS else "json": params}
        return _data(await self._answer(method, self.client.api_call(method, **body), timeout_s))

    async def identify(self) -> tuple[Json, list[str] | None]:
        """Whose the token is, and its scopes if Slack lists them."""
        self._connect()
        response = await self._answer("auth.test", self.client.auth_test(), CALL_TIMEOUT_S)
        scopes = response.headers.get("x-oauth-scopes")
        return _data(response), None if scopes is None else [scope.strip() for scope in scopes.split(",")]

    async def socket_url(self, app_token: str) -> str:
        """Good for one connection."""
        self._connect()
        method = "apps.connections.open"
        asking = self.client.api_call(method, headers={"Authorization": f"Bearer {app_token.strip()}"})
        return str(_data(await self._answer(method, asking, CALL_TIMEOUT_S)).get("url"))

    async def socket(self, url: str) -> aiohttp.ClientWebSocketResponse:
        """It closes itself when a ping goes unanswered."""
        try:
            async with asyncio.timeout(CALL_TIMEOUT_S):
                return await self._connect().ws_connect(url, heartbeat=PING_EVERY_S)
        except NETWORK_ERRORS as error:
            raise Unanswered(type(error).__name__) from None

    @asynccontextmanager
    async def open(self, method: str, url: URL, timeout_s: float, **more: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        """A request to a URL that Slack gave us. A redirect is not followed, since it may lead anywhere."""
        try:
            async with (
                asyncio.timeout(timeout_s),
                self._connect().request(method, url, allow_redirects=False, **more) as response,
            ):
                if response.status == HTTPStatus.TOO_MANY_REQUESTS:
                    raise Throttled(_retry_after_s(response.headers))
                yield response
        except NETWORK_ERRORS as error:
            raise Unanswered(type(error).__name__) from None

    def trusted(self, url: str, hosts: re.Pattern[str]) -> URL | None:
        """The URL, if it is on one of these hosts of Slack's or on the server that stands for Slack."""
        try:
            found = URL(url)
        except ValueError:
            return None
        configured = (found.scheme, found.host, found.port) == (self._url.scheme, self._url.host, self._url.port)
        slacks = found.scheme == "https" and found.is_default_port() and hosts.fullmatch(found.host or "")
        return found if (configured or slacks) and found.user is None else None

    def is_throttled(self, method: str) -> bool:
        """For calls that we can do without, so that they do not use up the turn of those that matter."""
        return self._throttled_until.get(method, 0) > self._clock.now()

    async def close(self) -> None:
        if self.client.session is not None:
            await self.client.session.close()
            self.client.session = None

    def _connect(self) -> aiohttp.ClientSession:
        """On first use, so that sending needs no start-up. Without it the library opens a session for each call."""
        if self.client.session is None:
            self.client.session = new_session()
        return self.client.session

    async def _answer(self, method: str, asking: Awaitable[AsyncSlackResponse], timeout_s: float) -> AsyncSlackResponse:
        try:
            async with asyncio.timeout(timeout_s):
                response = await asking
        except SlackApiError as error:
            failure = _failure(error.response)
        except (SlackClientError, AttributeError, *NETWORK_ERRORS) as error:
            # The library raises `AttributeError` at an answer in plain text, such as a proxy's.
            failure = Unanswered(type(error).__name__)
        else:
            self.outage = None
            return response
        if isinstance(failure, Throttled):
            self._throttled_until[method] = self._clock.now() + failure.seconds
        raise failure  # Outside the handlers, so that the library's error is not even its context.


def _data(response: AsyncSlackResponse) -> Json:
    return response.data if isinstance(response.data, dict) else {}


def _failure(response: object) -> SlackError:
    if not isinstance(response, AsyncSlackResponse):
        return Unanswered("not JSON")
    answer = _data(response)
    code = str(answer.get("error", ""))
    if response.status_code == HTTPStatus.TOO_MANY_REQUESTS or code in THROTTLING_ERRORS:
        return Throttled(_retry_after_s(response.headers))
    if response.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR or not ERROR_CODE.fullmatch(code):
        # A proxy's page, too. Its 403 or 404 says nothing about the channel or the token.
        return Unanswered(f"HTTP {response.status_code}")
    if code in PASSING_ERRORS:
        return Unanswered(code)
    return TokenRefused(code) if code in TOKEN_ERRORS else Refused(code, str(answer.get("needed", "")))


def _retry_after_s(headers: Mapping[str, str]) -> float:
    seconds = headers.get("Retry-After", "")
    return float(seconds) if seconds.isdecimal() else USUAL_RETRY_AFTER_S
