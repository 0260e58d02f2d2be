"""`POST /v1/verbs/{verb}`: any verb, for whoever holds a key."""

from functools import cached_property
from typing import Any

from fastapi import FastAPI, Request, Response

from bot.web.keyholders import admit
from bot.web.openapi import describe
from bot.web.replies import body_of, json_reply
from engine.kernel import gate
from engine.kernel.core import Kernel
from engine.kernel.rates import RateLimit
from engine.kernel.values import arguments_in
from engine.tools.keys import replays

CALLS_A_SECOND = 100
BURST_CALLS = 1000


class Api:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._rate = RateLimit(CALLS_A_SECOND, BURST_CALLS, kernel.clock)

    def mount(self, app: FastAPI) -> None:
        app.add_route("/v1/verbs/{verb}", self._call, ["POST"])
        app.add_route("/openapi.json", lambda request: json_reply(self._document))

    @cached_property
    def _document(self) -> dict[str, Any]:
        return describe(self._kernel.catalog)

    async def _call(self, request: Request) -> Response:
        kernel, verb = self._kernel, request.path_params["verb"]
        who = await admit(kernel, request, self._rate)
        args = arguments_in(await body_of(request, gate.MAX_ARGS_BYTES))
        key = request.headers.get("idempotency-key")
        if key is None:
            return json_reply(await gate.call(kernel, who, verb, args))
        outcome = await kernel.write(lambda tx: replays.submit_once(tx, who(tx), key, verb, args))
        return json_reply(await gate.result_of(kernel, outcome))
