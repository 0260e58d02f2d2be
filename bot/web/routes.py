"""What the HTTP server answers."""

import asyncio
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.routing import Route

from bot.mcp.endpoint import Endpoint
from bot.pages import routes as pages
from bot.web import api, environments, hooks, metrics
from bot.web.replies import body_of, json_reply, refused
from conversations.port import Channel, HookRequest
from engine.kernel.core import Kernel
from engine.kernel.refusals import Code, Refusal, unexpected, unreachable_database
from engine.tools.upkeep.health import can_write
from storage.errors import StorageUnavailable

MAX_HOOK_BYTES = 4 * 2**20


def build(kernel: Kernel, channels: Mapping[str, Channel], closing: asyncio.Event) -> FastAPI:
    locale = kernel.config.locale

    async def health(request: Request) -> Response:
        """Only a database that is down is a 503: restarting us would not mend a platform's outage."""
        faults = {name: channel.fault for name, channel in channels.items()}
        down = kernel.keeper.fault is not None or not await can_write(kernel)
        report = {
            "status": "down" if down else "degraded" if any(faults.values()) or kernel.dispatcher.fault else "ok",
            "database": "unavailable" if down else "ok",
            "channels": {name: kernel.vault.mask(locale.say(f)) if f else "ok" for name, f in faults.items()},
        }
        if not kernel.alone:
            report["redis"] = "unavailable" if kernel.dispatcher.fault else "ok"
        return json_reply(report, HTTPStatus.SERVICE_UNAVAILABLE if down else HTTPStatus.OK)

    async def hook(request: Request) -> Response:
        channel = channels.get(request.path_params["channel"])
        if channel is None:
            raise HTTPException(HTTPStatus.NOT_FOUND)
        body = await body_of(request, MAX_HOOK_BYTES)
        answer = await channel.webhook(HookRequest(request.method, request.headers, body, request.query_params))
        return Response(answer.body, answer.status, media_type=answer.media_type)

    async def explain(request: Request, error: Exception) -> Response:
        reader = getattr(request.state, "locale", locale)
        match error:
            case Refusal():
                return refused(error, reader, kernel.vault.mask)
            case StorageUnavailable():
                return refused(unreachable_database(None), reader, kernel.vault.mask)
            case HTTPException(status_code=HTTPStatus.NOT_FOUND) if "text/html" in request.headers.get("accept", ""):
                return pages.lost(kernel, request)
            case HTTPException():
                lost = Refusal(
                    Code.NOT_FOUND,
                    "Nothing answers that here. Call a verb with POST /v1/verbs/VERB: /openapi.json lists them.",
                    "Aquí nada responde a eso. Llama a un verbo con POST /v1/verbs/VERBO: están en /openapi.json.",
                )
                return refused(lost, reader, kernel.vault.mask, error.status_code)
        return refused(unexpected(), reader, kernel.vault.mask)

    handlers = dict.fromkeys((Refusal, StorageUnavailable, HTTPException, Exception), explain)
    app = FastAPI(openapi_url=None, exception_handlers=handlers)  # type: ignore[arg-type]
    app.add_route("/healthz", health)
    app.add_route("/hooks/{channel}", hook, ["GET", "POST"])
    hooks.mount(app, kernel)
    metrics.mount(app, kernel)
    app.router.routes.append(Route("/mcp", Endpoint(kernel)))
    environments.Connect(kernel, closing).mount(app)
    api.Api(kernel).mount(app)
    pages.mount(app, kernel)
    return app
