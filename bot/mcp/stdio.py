"""`relevo mcp`: on the data here as its owner, or as a bridge to the `/mcp` of a service elsewhere."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from mcp.server.stdio import stdio_server

from bot import loading
from bot.mcp.protocol import Answer, server_for
from bot.settings import Settings


async def serve(settings: Settings) -> None:
    if sys.stdin.isatty():
        hint = settings.locale(
            "Waiting for an assistant to speak MCP here; Ctrl-D leaves. To see the servers that Relevo uses: "
            "relevo mcp list",
            "Esperando a que un asistente hable MCP por aquí; Ctrl-D sale. Para ver los servidores que usa Relevo: "
            "relevo mcp lista",
        )
        print(hint, file=sys.stderr)
    async with _answering(settings) as answer, stdio_server() as (reading, writing):
        server = server_for(answer)
        await server.run(reading, writing, server.create_initialization_options())


@asynccontextmanager
async def _answering(settings: Settings) -> AsyncIterator[Answer]:
    if settings.relevo_url:
        from bot.mcp.bridge import forward

        loading.finished()
        yield partial(forward, settings)
        return
    from bot import app
    from bot.mcp.answers import Desk
    from bot.shell.calling import here
    from engine.kernel.verbs import Via

    async with here(settings) as kernel:
        yield Desk(kernel, lambda tx: replace(app.operator(tx), via=Via.MCP, address=None), settings.locale).answer
