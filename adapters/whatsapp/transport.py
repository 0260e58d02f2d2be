"""Calls to Meta's Graph API. The token goes only to Meta, and no error that leaves here holds it."""

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus
from io import BytesIO
from typing import Any

import aiohttp
from yarl import URL

from adapters.common.http import decoded, encoded, new_session, read_up_to, within
from engine.kernel.phrases import shortened

API_VERSION = "v23.0"
"""Used unless the root ends in another."""
MEDIA_DOMAINS = (".fbsbx.com", ".fbcdn.net", ".whatsapp.net")
CALL_TIMEOUT_S = 30.0
TRANSFER_TIMEOUT_S = 180.0
MAX_REDIRECTS = 3
MAX_DETAIL_CHARS = 200

Json = dict[str, Any]


class GraphError(Exception):
    """With no `code`, it was not Meta that answered: the network failed, or a proxy did."""

    def __init__(
        self, detail: str, code: int | None = None, subcode: int | None = None, retry_after_s: float | None = None
    ) -> None:
        self.detail = shortened(detail, MAX_DETAIL_CHARS)
        self.code, self.subcode, self.retry_after_s = code, subcode, retry_after_s
        super().__init__(self.detail if code is None else f"{code}: {self.detail}")


class ForeignHost(Exception):
    """A file is said to be somewhere that must not see the token."""


class Api:
    def __init__(self, token: str, root: str, phone_id: str) -> None:
        root = root.rstrip("/")
        self._root = URL(root if re.search(r"/v\d+\.\d+$", root) else f"{root}/{API_VERSION}")
        self._token = token
        self._session: aiohttp.ClientSession | None = None
        self._messages = self._root / phone_id / "messages"
        self.phone_id = phone_id

    async def get(self, node: str, query: Mapping[str, str]) -> Json:
        return await self._call("GET", (self._root / node).with_query(query), CALL_TIMEOUT_S)

    async def post_message(self, message: Json, *, timeout_s: float = CALL_TIMEOUT_S) -> Json:
        body = encoded({"messaging_product": "whatsapp", **message})
        return await self._call(
            "POST", self._messages, timeout_s, aiohttp.BytesPayload(body, content_type="application/json")
        )

    async def upload(self, name: str, media_type: str, data: bytes) -> str:
        """Returns the media id."""
        form = aiohttp.FormData({"messaging_product": "whatsapp", "type": media_type})
        form.add_field("file", BytesIO(data), filename=name, content_type=media_type)
        match await self._call("POST", self._root / self.phone_id / "media", TRANSFER_TIMEOUT_S, form):
            case {"id": str(media_id)}:
                return media_id
        raise GraphError("No media id in the answer")

    async def fetch(self, link: str, most_bytes: int) -> bytes | None:
        """The file, or None as soon as it proves larger than that."""
        url = self._root
        for _ in range(1 + MAX_REDIRECTS):
            url = self._trusted(url, link)
            async with self._open("GET", url, TRANSFER_TIMEOUT_S) as response:
                if response.status == HTTPStatus.OK:
                    return await read_up_to(response, most_bytes)
                if not (link := response.headers.get("Location", "")):
                    break
        raise GraphError(f"HTTP {response.status}")

    def trusts(self, url: URL) -> bool:
        at_meta = (url.scheme, url.port) == ("https", 443) and (url.host or "").endswith(MEDIA_DOMAINS)
        return at_meta or (url.scheme, url.host, url.port) == (self._root.scheme, self._root.host, self._root.port)

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()
            self._session = None

    def _trusted(self, base: URL, link: str) -> URL:
        try:
            url = base.join(URL(link, encoded=True))  # The link is signed, so it must not be quoted afresh.
            if self.trusts(url) and url.user is None:
                return url
        except ValueError:
            pass
        raise ForeignHost

    async def _call(self, method: str, url: URL, timeout_s: float, body: Any = None) -> Json:
        async with self._open(method, url, timeout_s, body) as response:
            payload = await response.read()
        try:
            # Meta quotes a malformed token back in its error.
            answer = decoded(payload if response.ok else payload.replace(self._token.encode() or b"***", b"***"))
        except ValueError:
            answer = None
        wait = response.headers.get("Retry-After", "")
        retry_after_s = float(wait) if wait.isdecimal() else None
        match answer:
            case {"error": dict(error)}:
                raise error_from(error, retry_after_s)
            case dict() if response.status == HTTPStatus.OK:
                return answer
        raise GraphError(f"HTTP {response.status}", retry_after_s=retry_after_s)

    @asynccontextmanager
    async def _open(
        self, method: str, url: URL, timeout_s: float, body: Any = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        if self._session is None:
            self._session = new_session({"Authorization": f"Bearer {self._token}"})
        timeout = within(timeout_s)
        try:
            async with self._session.request(method, url, data=body, timeout=timeout, allow_redirects=False) as answer:
                yield answer
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise GraphError(type(error).__name__) from None  # The library's errors carry the request's headers.


def error_from(error: Mapping[str, Any], retry_after_s: float | None = None) -> GraphError:
    """Meta's error object, from an answer or from a failed status."""
    data, code = error.get("error_data"), error.get("code")
    details = data.get("details") if isinstance(data, dict) else None
    detail = str(details or error.get("message") or error.get("title") or "")
    return GraphError(detail, code if isinstance(code, int) else None, error.get("error_subcode"), retry_after_s)
