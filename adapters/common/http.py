"""HTTP and JSON, as every platform's API needs them."""

import json
from typing import Any
from urllib.request import getproxies

import aiohttp
import orjson

CONNECT_TIMEOUT_S = 10.0
KEEP_ALIVE_S = 55.0


def new_session(headers: dict[str, str] | None = None) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        # A burst of sends, or one slow upload, must not queue the next poll or the answers to other people.
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_S),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers=headers,
        timeout=within(None),
        trust_env="https" in getproxies(),  # It costs a thread hop a call, so only with a proxy.
    )


def within(seconds: float | None) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(total=seconds, sock_connect=CONNECT_TIMEOUT_S)


async def read_up_to(response: aiohttp.ClientResponse, most_bytes: int) -> bytes | None:
    """The body, or None as soon as it proves larger than that."""
    data = bytearray()
    async for chunk in response.content.iter_any():
        data += chunk
        if len(data) > most_bytes:
            return None
    return bytes(data)


def decoded(payload: bytes) -> Any:
    """JSON with any broken characters replaced, so that one bad message does not spoil its batch."""
    try:
        return orjson.loads(payload)
    except orjson.JSONDecodeError:
        return orjson.loads(encoded(json.loads(payload.decode(errors="replace"))))


def encoded(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:  # Half of a surrogate pair.
        return json.dumps(value, ensure_ascii=False).encode(errors="replace")
