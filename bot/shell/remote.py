"""A client for the API. Each call has an idempotency key, so a lost answer can be asked for again."""

import asyncio
from collections.abc import Mapping
from typing import Any, Self
from urllib.parse import quote
from uuid import uuid4

import aiohttp
import orjson

from engine.kernel.clock import backoff_s
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal

ATTEMPTS = 4
CONNECT_TIMEOUT_S = 10
ANSWER_TIMEOUT_S = 900


class Remote:
    def __init__(self, url: str, key: str) -> None:
        self._url = url
        timeout = aiohttp.ClientTimeout(total=ANSWER_TIMEOUT_S, connect=CONNECT_TIMEOUT_S)
        self._session = aiohttp.ClientSession(headers={"X-API-Key": key}, timeout=timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def do(self, verb: str, args: Mapping[str, Any]) -> Any:
        url, headers = f"{self._url}/v1/verbs/{quote(verb, safe='')}", {"Idempotency-Key": uuid4().hex}
        for attempt in range(1, ATTEMPTS + 1):
            try:
                # A redirect would take the key along to wherever it led.
                async with self._session.post(url, json=args, headers=headers, allow_redirects=False) as response:
                    return result_in(response.status, await response.read())
            except (aiohttp.ClientError, TimeoutError, NotRelevo) as error:
                cause = str(error) or type(error).__name__
            if attempt < ATTEMPTS:
                await asyncio.sleep(backoff_s(attempt))
        raise Refusal(
            Code.UNAVAILABLE,
            "No Relevo answers at {url} ({cause}). Check RELEVO_URL, and that the service is running.",
            "Ningún Relevo responde en {url} ({cause}). Comprueba RELEVO_URL y que el servicio esté en marcha.",
            url=self._url,
            cause=cause,
        )


class NotRelevo(Exception):
    """Something else answered, such as a proxy."""


def result_in(status: int, body: bytes) -> Any:
    try:
        answer = orjson.loads(body)
        if status == 200:
            return answer
        refusal = Refusal.of(Code(answer["error"]["code"]), Phrase.literal(answer["error"]["message"]))
    except (ValueError, LookupError, TypeError):
        raise NotRelevo(f"HTTP {status}") from None
    raise refusal
