"""`POST /hooks/in/{id}`: what other systems report."""

from urllib.parse import parse_qs

from fastapi import FastAPI, Request, Response

from bot.web.replies import body_of, json_reply
from engine.kernel.core import Kernel
from engine.kernel.rates import RateLimit
from engine.kernel.values import json_in
from jobs.hooks import receiving
from storage.database import unhurried

MAX_PAYLOAD_BYTES = 4 * 2**20
PAYLOADS_A_SECOND = 100
BURST_PAYLOADS = 5000


def mount(app: FastAPI, kernel: Kernel) -> None:
    rate = RateLimit(PAYLOADS_A_SECOND, BURST_PAYLOADS, kernel.clock)

    async def receive(request: Request) -> Response:
        unhurried.set(True)
        body = await body_of(request, MAX_PAYLOAD_BYTES)
        hook = await kernel.read(receiving.authenticated, request.path_params["hook"], request.headers, body)
        rate.take(hook.id)
        if body.startswith(b"payload="):  # GitHub's default is a form with this one field.
            body = parse_qs(body.decode(errors="replace")).get("payload", [""])[0].encode()
        delivery = receiving.delivery_of(json_in(body), request.headers)
        if refusal := await kernel.write(receiving.take, hook.id, delivery):
            raise refusal
        return json_reply({"ok": True})

    app.add_route("/hooks/in/{hook}", receive, ["POST"])
