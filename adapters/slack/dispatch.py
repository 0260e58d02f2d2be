"""Bolt, set up so that it acknowledges a payload only after our listener has stored it."""

import re
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any, TypeVar, cast

import structlog
from pydantic import BaseModel, ValidationError
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.request.async_request import AsyncBoltRequest
from slack_bolt.response import BoltResponse
from slack_sdk import signature

from adapters.slack import wire
from adapters.slack.receiving import Receiving
from adapters.slack.transport import SILENT, Api, Json
from conversations.port import HookRequest, HookResponse
from engine.kernel.clock import Clock

ANY = re.compile("")
UNREADABLE = (ValueError, TypeError, AttributeError, LookupError, RecursionError)
"""What Bolt raises when a body has not the shape it expects."""

Payload = TypeVar("Payload", bound=BaseModel)
log = structlog.get_logger()


class Dispatch:
    def __init__(self, api: Api, clock: Clock, signing_secret: str | None) -> None:
        self.receiving: Receiving | None = None
        self._verifier = None
        if signing_secret:
            self._verifier = signature.SignatureVerifier(signing_secret, cast(signature.Clock, clock))
        app = self._app = AsyncApp(
            name=SILENT.name,
            logger=SILENT,
            client=api.client,
            process_before_response=True,
            authorize=_authorize,
            request_verification_enabled=False,  # Done before the body is parsed, and by our clock.
            ignoring_self_events_enabled=False,
            attaching_function_token_enabled=False,
            attaching_conversation_kwargs_enabled=False,
        )
        app.error(_log_failure)
        app.event(re.compile("^(message|app_mention)$"))(self._listener(wire.Said, Receiving.message, "event"))
        app.event("app_home_opened")(self._listener(wire.HomeOpened, Receiving.home_opened, "event"))
        app.event("member_left_channel")(self._listener(wire.Departed, Receiving.departure, "event"))
        app.command(ANY)(self._listener(wire.Command, Receiving.command))  # An admin may have renamed it.
        app.action(ANY)(self._listener(wire.Pressed, Receiving.press))
        app.view(ANY)(self._listener(wire.Submitted, Receiving.submission))

    async def from_socket(self, payload: Any) -> bool:
        """Whether to acknowledge it."""
        try:
            if wire.is_noise(payload):
                return True
            request = AsyncBoltRequest(body=payload, mode="socket_mode")
        except UNREADABLE as error:
            log.warning("slack.payload_unreadable", error=type(error).__name__)
            return True
        return (await self._run(request)).status == HTTPStatus.OK

    async def from_http(self, hook: HookRequest) -> HookResponse:
        if hook.method != "POST":
            return HookResponse(HTTPStatus.METHOD_NOT_ALLOWED)
        if not (self._verifier and self._verifier.is_valid_request(hook.body, hook.headers)):
            return HookResponse(HTTPStatus.UNAUTHORIZED)
        try:
            request = AsyncBoltRequest(body=hook.body.decode(), headers=dict(hook.headers))
        except UNREADABLE:
            return HookResponse(HTTPStatus.BAD_REQUEST)
        if wire.is_noise(request.body):
            return HookResponse(HTTPStatus.OK)
        response = await self._run(request)
        if response.status != HTTPStatus.OK:
            return HookResponse(HTTPStatus.SERVICE_UNAVAILABLE)
        media_type = "application/json" if response.body else "text/plain"  # Only the handshake has a body.
        return HookResponse(HTTPStatus.OK, response.body.encode(), media_type)

    async def _run(self, request: AsyncBoltRequest) -> BoltResponse:
        response = await self._app.async_dispatch(request)
        # What we have no listener for is acknowledged too: Slack switches off an app that keeps failing.
        return BoltResponse(status=HTTPStatus.OK) if response.status == HTTPStatus.NOT_FOUND else response

    def _listener(
        self, shape: type[Payload], handle: Callable[[Receiving, Payload], Awaitable[None]], within: str | None = None
    ) -> Callable[..., Awaitable[BoltResponse | None]]:
        async def listener(body: Json, ack: AsyncAck) -> BoltResponse:
            if self.receiving is None:
                return BoltResponse(status=HTTPStatus.SERVICE_UNAVAILABLE)
            try:
                payload = shape.model_validate(body[within] if within else body)
            except ValidationError:
                # It would fail in the same way on every redelivery.
                log.warning("slack.payload_unreadable", shape=shape.__name__)
            else:
                await handle(self.receiving, payload)
            return await ack()

        return listener


async def _authorize() -> AuthorizeResult:
    """Bolt's own way calls Slack, and if that fails it acknowledges the event without running any listener."""
    return AuthorizeResult(enterprise_id=None, team_id=None)


async def _log_failure(error: Exception) -> None:
    log.error("slack.payload_not_stored", exc_info=error)
