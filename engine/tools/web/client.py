"""Requests to the web on behalf of an agent, which may have been told what to send by a stranger."""

import asyncio
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from urllib.parse import urljoin

from engine.kernel.refusals import Code, Refusal
from engine.tools.web.addresses import Target, target_of
from engine.tools.web.readable import readable

MAX_BODY_BYTES = 5 * 1024 * 1024
MAX_REDIRECTS = 5

SAFE_METHODS = ("GET", "HEAD")
# Not TRACE, which echoes secret headers back, nor CONNECT, which opens a tunnel.
METHODS = (*SAFE_METHODS, "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
REDIRECTS = (301, 302, 303, 307, 308)

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_VALUE = re.compile("[^\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]*")
# How a message is framed and packed is the client's business. Copied `curl` commands often have these.
_TRANSPORT_HEADERS = {
    *("accept-encoding", "connection", "content-length", "expect", "keep-alive"),
    *("te", "trailer", "transfer-encoding", "upgrade"),
}


@dataclass(frozen=True)
class Response:
    """`url` is the one that answered, after redirects. `truncated` means that some of the body is missing."""

    status: int
    url: str
    content_type: str
    text: str
    links: tuple[str, ...]
    truncated: bool
    has_text: bool


async def fetch(
    method: str,
    url: str,
    *,
    headers: Mapping[str, str],
    body: bytes | None,
    allow_hosts: Collection[str],
    timeout_s: float,
    same_host: bool = False,
) -> Response:
    """Make a request, once. Any status is a response, and `timeout_s` covers all the redirects.

    A redirect that is not followed is returned, with where it leads as its first link.
    """
    from engine.tools.web.exchange import Exchange  # It imports aiohttp, which is slow.

    method, target, headers = _checked_method(method), target_of(url), checked_headers(headers)
    safe = method in SAFE_METHODS
    deadline = asyncio.get_running_loop().time() + timeout_s
    for _ in range(MAX_REDIRECTS + 1):
        exchange = Exchange(target, allow_hosts=allow_hosts, deadline=deadline, safe=safe)
        answer = await exchange.send(method, headers, body, most_bytes=MAX_BODY_BYTES)
        onward = _onward(target, answer.location) if answer.status in REDIRECTS else None
        if onward is None or not safe or (same_host and onward.origin != target.origin):
            break
        if onward.origin != target.origin:
            headers, body = {}, None
        target = onward
    else:
        raise Refusal(
            Code.FAILED,
            "{host} redirected more than {most} times. The page may need a browser, or a more direct address.",
            "{host} redirigió más de {most} veces. Puede que haga falta un navegador o una dirección más directa.",
            host=target_of(url).host,
            most=MAX_REDIRECTS,
        )

    page = await readable(answer.body, media_type=answer.media_type, charset=answer.charset, url=target.url)
    text, links = page.text, page.links
    if onward:
        text = f"[Redirect to {onward.url}, not followed]\n{text}".rstrip()
        links = tuple(dict.fromkeys((onward.url, *links)))
    truncated = answer.truncated or page.truncated
    return Response(answer.status, target.url, answer.media_type, text, links, truncated, page.has_text)


def _onward(target: Target, location: str | None) -> Target | None:
    """Where a redirect leads, if that is a web address."""
    try:
        return target_of(urljoin(target.url, location)) if location else None
    except (Refusal, ValueError):
        return None


def _checked_method(method: str) -> str:
    if method.upper() in METHODS:
        return method.upper()
    raise Refusal(
        Code.INVALID,
        "That HTTP method cannot be used. Choose one of {methods}.",
        "Ese método HTTP no se puede usar. Elige uno de estos: {methods}.",
        methods=", ".join(METHODS),
    )


def checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise Refusal(
                Code.INVALID,
                "A header's name has a space, a colon or another character that it cannot have. Write it "
                "like Content-Type, apart from its value.",
                "El nombre de una cabecera tiene un espacio, dos puntos u otro carácter no válido. "
                "Escríbelo como Content-Type, separado de su valor.",
            )
        if not _HEADER_VALUE.fullmatch(value):
            raise Refusal(
                Code.INVALID,
                "The header {name} has a line break or a control character in its value. Remove it.",
                "El valor de la cabecera {name} tiene un salto de línea o un carácter de control. Quítalo.",
                name=name,
            )
        if name.lower() == "host":
            raise Refusal(
                Code.INVALID,
                "The Host header cannot be set. Leave it out, and put the host in the URL.",
                "La cabecera Host no se puede cambiar. Quítala y pon el servidor en la URL.",
            )
    return {name: value for name, value in headers.items() if name.lower() not in _TRANSPORT_HEADERS}
