"""Calls to the Bot API. Every URL holds the token, so no error that leaves here quotes one."""

import logging
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus
from io import BytesIO
from typing import Any

import aiohttp
from telegram import Bot
from telegram.error import BadRequest, NetworkError
from telegram.request import BaseRequest, RequestData

from adapters.common.http import decoded, encoded, new_session, read_up_to, within
from engine.kernel.phrases import Phrase

CALL_TIMEOUT_S = 30.0
TRANSFER_TIMEOUT_S = 180.0

Params = dict[str, Any]


class Api:
    """Takes and returns plain dicts, at a fifth of the CPU that the library's objects cost."""

    def __init__(self, token: str, root: str) -> None:
        logging.getLogger("telegram.Bot").setLevel(logging.INFO)  # Its debug lines hold the token.
        os.environ.setdefault("PTB_TIMEDELTA", "true")  # Otherwise it warns at every 429.
        root = root.rstrip("/")
        self._request = _AiohttpRequest(secret=token.rpartition(":")[2])
        self._bot = Bot(token, f"{root}/bot", f"{root}/file/bot", self._request, self._request)
        self.outage: Phrase | None = None
        """Why the last send failed, until any call works."""

    async def call(self, method: str, params: Params, *, timeout_s: float = CALL_TIMEOUT_S) -> Any:
        """Raises a `TelegramError`. Parameters that are None are left out."""
        # The library drops the underscore. Without it, each call warns that a typed method exists.
        result = await self._bot.do_api_request(f"{method}_", params, read_timeout=timeout_s)
        self.outage = None
        return result

    async def fetch(self, file_path: str, most_bytes: int) -> bytes | None:
        """The file, or None as soon as it proves larger than that."""
        url = f"{self._bot.base_file_url}/{file_path}"
        async with self._request.open("GET", url, TRANSFER_TIMEOUT_S) as response:
            response.raise_for_status()
            return await read_up_to(response, most_bytes)

    async def close(self) -> None:
        await self._request.shutdown()


class _AiohttpRequest(BaseRequest):
    def __init__(self, secret: str) -> None:
        self._secret = secret.encode()
        self._session: aiohttp.ClientSession | None = None

    @property
    def read_timeout(self) -> float:
        return CALL_TIMEOUT_S

    async def initialize(self) -> None:
        """The session opens on first use, so sending needs no start-up."""

    async def shutdown(self) -> None:
        if self._session is not None:
            await self._session.close()
            self._session = None

    @asynccontextmanager
    async def open(
        self, method: str, url: str, timeout_s: float, body: Any = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        if self._session is None:
            self._session = new_session()
        try:
            async with self._session.request(method, url, data=body, timeout=within(timeout_s)) as response:
                yield response
        except (aiohttp.ClientError, OSError) as error:
            raise NetworkError(type(error).__name__) from None

    async def do_request(
        self,
        url: str,
        method: str,
        request_data: RequestData | None = None,
        read_timeout: Any = CALL_TIMEOUT_S,
        write_timeout: Any = None,
        connect_timeout: Any = None,
        pool_timeout: Any = None,
    ) -> tuple[int, bytes]:
        async with self.open(method, url, read_timeout, _body(request_data or RequestData())) as response:
            payload = await response.read()
        if response.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            raise BadRequest("File is too big")
        if response.content_type != "application/json":
            # A proxy's page. Its 403 or 404 says nothing about the chat or the token.
            raise NetworkError(f"HTTP {response.status}")
        return response.status, payload if response.ok else payload.replace(self._secret, b"***")

    @staticmethod
    def parse_json_payload(payload: bytes) -> Params:
        try:
            answer = decoded(payload)
        except ValueError:
            answer = None
        if not isinstance(answer, dict) or not answer.keys() & {"result", "description"}:
            raise NetworkError("Not an answer from the Bot API")
        return answer


def _body(request: RequestData) -> aiohttp.Payload | aiohttp.FormData:
    if not request.contains_files:
        return aiohttp.BytesPayload(encoded(request.parameters), content_type="application/json")
    form = aiohttp.FormData(request.json_parameters, quote_fields=False)
    files: Mapping[str, tuple[str, Any, str]] = request.multipart_data
    for field, (name, data, media_type) in files.items():
        form.add_field(field, BytesIO(data), filename=name, content_type=media_type)
    return form
