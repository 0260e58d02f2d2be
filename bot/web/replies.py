"""Reading a request's body, and answering in JSON."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import Request, Response

from engine.kernel.masking import Mask
from engine.kernel.phrases import Locale
from engine.kernel.refusals import Code, Refusal, too_large

STATUS: Mapping[Code, HTTPStatus] = {
    Code.INVALID: HTTPStatus.UNPROCESSABLE_ENTITY,
    Code.UNAUTHENTICATED: HTTPStatus.UNAUTHORIZED,
    Code.FORBIDDEN: HTTPStatus.FORBIDDEN,
    Code.NOT_FOUND: HTTPStatus.NOT_FOUND,
    Code.CONFLICT: HTTPStatus.CONFLICT,
    Code.TOO_LARGE: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    Code.RATE_LIMITED: HTTPStatus.TOO_MANY_REQUESTS,
    Code.BUDGET_SPENT: HTTPStatus.PAYMENT_REQUIRED,
    Code.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
    # Clients repeat a 5xx by themselves, and these must not be repeated unthinkingly.
    Code.UNKNOWN_RESULT: HTTPStatus.CONFLICT,
    Code.FAILED: HTTPStatus.FAILED_DEPENDENCY,
    Code.INTERNAL: HTTPStatus.INTERNAL_SERVER_ERROR,
}


def json_reply(value: Any, status: int = HTTPStatus.OK) -> Response:
    return Response(orjson.dumps(value), status, {"Cache-Control": "no-store"}, "application/json")


def refused(refusal: Refusal, locale: Locale, mask: Mask, status: int | None = None) -> Response:
    reply = json_reply(mask.deep(refusal.as_json(locale)), status or STATUS[refusal.code])
    if refusal.code == Code.RATE_LIMITED:
        reply.headers["Retry-After"] = "1"
    return reply


async def body_of(request: Request, most_bytes: int) -> bytes:
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large(most_bytes)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most_bytes:
            raise too_large(most_bytes)
    return bytes(body)
