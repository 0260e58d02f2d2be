"""Passes a tool call to a service elsewhere. It goes to `/mcp`, never the API, so that it counts as a model's."""

from contextlib import suppress
from typing import Any

import httpx2
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.types.version import LATEST_MODERN_VERSION

from bot.mcp.protocol import result_of
from bot.settings import Settings
from bot.shell.remote import ANSWER_TIMEOUT_S, CONNECT_TIMEOUT_S
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal


async def forward(settings: Settings, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
    """It is sent once: only the assistant knows whether it is worth sending again."""
    refusals: list[Refusal] = []

    async def keep_refusal(response: httpx2.Response) -> None:
        """The library drops the body of an error that is not JSON-RPC, such as ours for a wrong key."""
        if response.is_error:
            await response.aread()
            with suppress(ValueError, LookupError, TypeError):
                error = response.json()["error"]
                refusals.append(Refusal.of(Code(error["code"]), Phrase.literal(error["message"])))

    http = httpx2.AsyncClient(
        headers={"X-API-Key": settings.relevo_api_key or ""},
        timeout=httpx2.Timeout(ANSWER_TIMEOUT_S, connect=CONNECT_TIMEOUT_S),
        event_hooks={"response": [keep_refusal]},
    )
    transport = streamable_http_client(f"{settings.relevo_url}/mcp", http_client=http, max_sse_event_size=None)
    try:
        async with http, Client(transport, mode=LATEST_MODERN_VERSION, validate_tool_results=False) as client:
            result = await client.call_tool(tool, arguments)
    except Exception:
        lost = Refusal(
            Code.UNAVAILABLE,
            "No answer came from the Relevo at {url}. Check RELEVO_URL and that the service is running, and see "
            "whether the call took effect before repeating it.",
            "No llegó respuesta del Relevo de {url}. Comprueba RELEVO_URL y que el servicio esté en marcha, y mira "
            "si la llamada surtió efecto antes de repetirla.",
            url=settings.relevo_url,
        )
        return result_of((refusals[0] if refusals else lost).as_json(settings.locale), failed=True)
    return result_of(result.structured_content or result.content[0].model_dump()["text"], failed=result.is_error)
