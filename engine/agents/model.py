"""One attempt at a model call, on any server that speaks Anthropic's Messages API."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import quote, urlsplit

import orjson

from engine.agents.replies import Reply
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Code, Refusal

if TYPE_CHECKING:
    from anthropic import APIStatusError, AsyncAnthropic

ANTHROPIC_API = "https://api.anthropic.com"
CONNECT_TIMEOUT_S = 10
SILENCE_TIMEOUT_S = 300
MAX_CONNECTIONS = 1000
_THINKS_UNSEEN = re.compile(r"claude-[a-z]+-(?:[5-9]|[1-9][0-9])\b")
"""These think anyway, and show none of it unless asked. Older ones refuse to be asked, or would cost more."""

NOT_CONFIGURED = Phrase(
    "No model is set up yet, so I can't converse. To add one, run `relevo setup`, or set ANTHROPIC_API_KEY (or "
    "ANTHROPIC_BASE_URL for a local model), and start Relevo again. Meanwhile commands such as /remind, /watch and "
    "/ask work: /help lists them.",
    "Aún no hay ningún modelo configurado, así que no puedo conversar. Para añadirlo, ejecuta `relevo setup` o "
    "define ANTHROPIC_API_KEY (o ANTHROPIC_BASE_URL para un modelo local) y vuelve a arrancar Relevo. Mientras "
    "tanto funcionan comandos como /recordar, /vigilar y /preguntar: con /ayuda ves la lista.",
)


class Transient(Exception):
    """The same request may work in a moment."""

    def __init__(self, cause: str, retry_after_s: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after_s = retry_after_s


class Rejected(Exception):
    """The provider will not take this request, but may take one with less or other history."""


class NoSuchModel(Refusal):
    """The provider works, but not with this name."""


@dataclass
class Model:
    """The provider, and the defaults for agents that name no model of their own."""

    name: str
    api_key: str | None = field(default=None, repr=False)
    base_url: str | None = None
    context_tokens: int | None = None
    """For a model whose window is smaller than the price list knows."""

    @property
    def configured(self) -> bool:
        return bool(self.api_key or self.base_url)

    @property
    def is_anthropics(self) -> bool:
        return urlsplit(self.base_url or ANTHROPIC_API).hostname == urlsplit(ANTHROPIC_API).hostname

    @property
    def searches_web(self) -> bool:
        return self.is_anthropics

    def options_for(self, model: str) -> dict[str, Any]:
        """Asks for a summary of the reasoning, for the run's log. Other servers may not know the parameter."""
        summarised = self.is_anthropics and _THINKS_UNSEEN.match(model)
        return {"thinking": {"type": "adaptive", "display": "summarized"}} if summarised else {}

    @cached_property
    def client(self) -> "AsyncAnthropic":
        import anthropic
        import httpx2

        limits = httpx2.Limits(max_connections=MAX_CONNECTIONS, keepalive_expiry=30)
        return anthropic.AsyncAnthropic(
            api_key=self.api_key or "unused",
            base_url=self.base_url or ANTHROPIC_API,
            max_retries=0,  # The loop retries, within a deadline and with each attempt paid for.
            timeout=anthropic.Timeout(SILENCE_TIMEOUT_S, connect=CONNECT_TIMEOUT_S),
            http_client=anthropic.DefaultAioHttpClient(limits=limits),
        )

    async def close(self) -> None:
        if "client" in vars(self):
            await self.client.close()

    async def stream(self, request: dict[str, Any], reply: Reply, progress: Callable[[], None]) -> None:
        """Fill in `reply`, which holds what was used even if this raises `Transient`, `Rejected` or `Refusal`."""
        import aiohttp
        import anthropic
        import httpx2

        try:
            # Plain dicts both ways: the SDK's typed layer would cost more than the rest of a turn.
            events = await self.client.post(
                "/v1/messages",
                content=orjson.dumps(request | {"stream": True}),
                cast_to=object,
                stream=True,
                stream_cls=anthropic.AsyncStream[object],
            )
            async with events:
                async for event in events:
                    reply.take(cast("dict[str, Any]", event))
                    progress()
        except anthropic.APIStatusError as error:
            raise _sorted(error, request["model"]) from None
        except (anthropic.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError, ValueError) as error:
            raise Transient(type(error.__cause__ or error).__name__) from None
        if not reply.complete or reply.stop == "schema_enforcement_failed":
            raise Transient(reply.stop or "the stream was cut")
        if reply.stop == "model_context_window_exceeded":
            raise Rejected(reply.stop)

    async def check(self) -> None:
        """Try the key and the model's name, at no cost on Anthropic's API and one token's elsewhere."""
        import anthropic

        try:
            try:
                await self.client.get(f"/v1/models/{quote(self.name, safe='')}", cast_to=object)
            except anthropic.NotFoundError:
                hello = {"model": self.name, "max_tokens": 1, "messages": [{"role": "user", "content": "Hi"}]}
                await self.client.post("/v1/messages", body=hello, cast_to=object)
        except anthropic.APIStatusError as error:
            fault = _sorted(error, self.name)
            raise fault if isinstance(fault, Refusal) else unavailable(str(fault)) from None
        except anthropic.APIConnectionError as error:
            raise unavailable(type(error.__cause__ or error).__name__) from None


def unavailable(cause: str) -> Refusal:
    return Refusal(
        Code.UNAVAILABLE,
        "The model is not answering ({cause}). Try again in a few minutes; `relevo doctor` checks the connection.",
        "El modelo no responde ({cause}). Vuelve a intentarlo en unos minutos; `relevo doctor` comprueba la conexión.",
        cause=cause,
    )


def _sorted(error: "APIStatusError", model: str) -> Exception:
    detail = error.body.get("error") if isinstance(error.body, dict) else None
    detail = detail if isinstance(detail, dict) else {}
    status, kind, message = error.status_code, detail.get("type"), str(detail.get("message") or error.status_code)
    # An empty balance also comes as an ordinary bad request, which only its text tells apart.
    if status == 402 or kind == "billing_error" or "credit balance" in message:
        return Refusal(
            Code.UNAVAILABLE,
            "The model provider's account has no credit. An admin can add some in the provider's console.",
            "La cuenta del proveedor del modelo no tiene saldo. Un administrador puede recargarla en su consola.",
        )
    if status in (401, 403):
        return Refusal(
            Code.UNAVAILABLE,
            "The model provider refused the key. An admin can fix ANTHROPIC_API_KEY with `relevo setup`.",
            "El proveedor del modelo rechazó la clave. Un administrador puede corregir ANTHROPIC_API_KEY con "
            "`relevo setup`.",
        )
    if status == 404:
        return NoSuchModel(
            Code.UNAVAILABLE,
            "The provider has no model “{model}”. Check RELEVO_MODEL, the agent's model and ANTHROPIC_BASE_URL.",
            "El proveedor no tiene el modelo «{model}». Revisa RELEVO_MODEL, el modelo del agente y "
            "ANTHROPIC_BASE_URL.",
            model=model,
        )
    if status in (400, 413, 422) or kind == "invalid_request_error":
        return Rejected(message)
    wait = error.response.headers.get("retry-after", "")
    return Transient(shortened(str(kind or status), 40), float(wait) if wait.replace(".", "", 1).isdecimal() else None)
