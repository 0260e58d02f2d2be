import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal
from urllib.parse import quote, unquote_plus

import orjson
from pydantic import BeforeValidator, Field, JsonValue, StringConstraints

from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.verbs import Call, Caller, Effect, Errand, Scope, Stakes
from engine.tools.secrets.verbs import usable
from engine.tools.web import known
from engine.tools.web.addresses import covers, host_of

feature = Feature()

Method = Annotated[
    Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"], BeforeValidator(lambda method: str(method).upper())
]
Url = Annotated[str, StringConstraints(max_length=8192)]
SECRET = re.compile(r"\{\{\s*secret:\s*(\w+)\s*\}\}", re.ASCII)


@dataclass(frozen=True)
class PrivateHosts:
    """The private hosts that may be reached all the same."""

    allowed: tuple[str, ...] = ()


@dataclass(frozen=True)
class Answer:
    status: int
    url: str
    content_type: str
    truncated: bool
    text: str


def stakes_of(call: Call, url: str, method: str, headers: dict[str, str] | None, body: JsonValue) -> Stakes:
    tx, caller, host = call.tx, call.caller, host_of(url)
    secrets = secrets_towards(tx, caller, url, [url, headers, body])
    reads = method in ("GET", "HEAD") and body is None
    if reads and not (headers or secrets):
        agent, run = caller.agent, caller.run
        vouched = agent and run and (covers(agent.hosts, host) or known.is_known(tx, run.conversation_id, url))
        if vouched or not caller.is_model:
            return Stakes(Effect.READ)
    scope = Scope(f"host:{host}", Phrase("requests to {host}", "las peticiones a {host}", host=host))
    if reads:  # Allowing an agent to read from a host must not let it write there.
        scope = Scope(f"read:{host}", Phrase("reading from {host}", "las lecturas de {host}", host=host))
    summary = Phrase("{method} request to {host}", "Petición {method} a {host}", method=method, host=host)
    return Stakes(Effect.IRREVERSIBLE, summary, scope)


@feature.verb("http.request", needs=Permission.TOOL_USE, effect=stakes_of, featured=True)
async def request(
    errand: Errand,
    url: Url,
    method: Method = "GET",
    headers: dict[str, str] | None = None,
    body: JsonValue = None,
    timeout_s: Annotated[float, Field(gt=0, le=300)] = 30,
) -> Answer:
    """Read a page as text, or call an API. Only a plain GET of a URL that a person typed or a page linked is free.

    Any other request goes to review, so copy URLs exactly. A `body` that is not text is sent as JSON.
    `{{secret:NAME}}` in the URL, a header or the body is replaced by that secret, towards its own hosts only.
    """
    from engine.tools.web.client import fetch

    kernel, run = errand.claim.kernel, errand.claim.run
    sealed = await kernel.read(secrets_towards, errand.caller, url, [url, headers, body])
    secrets = {name: kernel.vault.open(value) for name, value in sealed.items()}

    def filled(text: str, escape: Callable[[str], str] = str) -> str:
        return SECRET.sub(lambda match: escape(secrets[match[1]]), text)

    sent = {name: filled(value) for name, value in (headers or {}).items()}
    content = filled(body) if isinstance(body, str) else None
    if content is None and body is not None:
        content = filled(orjson.dumps(body).decode(), lambda secret: orjson.dumps(secret).decode()[1:-1])
        if "content-type" not in map(str.lower, sent):
            sent["Content-Type"] = "application/json"
    response = await fetch(
        method,
        filled(url, lambda secret: quote(secret, safe="")),
        headers=sent,
        body=None if content is None else content.encode(),
        allow_hosts=kernel.part(PrivateHosts).allowed,
        timeout_s=timeout_s,
        same_host=bool(secrets),
    )
    if run.conversation_id and run.input["effect"] == Effect.READ:
        # A page that echoes its own address back would otherwise vouch for whatever the agent put in it.
        links = [link for link in response.links if unquote_plus(link) not in unquote_plus(url)]
        await errand.claim.write(lambda tx, run: known.remember(tx, run.conversation_id or 0, links))
    return Answer(response.status, response.url, response.content_type, response.truncated, response.text)


def secrets_towards(tx: Tx, caller: Caller, url: str, parts: list[Any]) -> dict[str, bytes]:
    """The secrets that a request names, still sealed, if they may go where it goes."""
    host, found = host_of(url), {}
    for name in SECRET.findall(orjson.dumps(parts).decode()):
        secret = usable(tx, caller, name, host)
        encrypted = url.lower().startswith("https:") or covers(tx.kernel.part(PrivateHosts).allowed, host)
        if not (covers(secret.hosts, host) and encrypted):
            raise Refusal(
                Code.FORBIDDEN,
                "The secret {name} can be sent only over https, and only to: {hosts}. An admin can change its hosts.",
                "El secreto {name} solo puede enviarse por https y solo a: {hosts}. Un administrador puede cambiar "
                "sus destinos.",
                name=secret.name,
                hosts=", ".join(secret.hosts) or "—",
            )
        found[name] = secret.sealed
    return found
