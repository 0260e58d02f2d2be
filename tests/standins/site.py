"""A small web site for agents to call."""

import inspect
import json
from collections.abc import Mapping
from typing import NamedTuple

from aiohttp import web

from tests.standins.server import PATIENCE_SECONDS, Hold, Server, changed, excerpt, until


class Visit(NamedTuple):
    method: str
    path: str
    query: dict
    headers: Mapping  # Names are case-insensitive.
    body: bytes

    def json(self):
        return json.loads(self.body)


class Site(Server):
    """Answers `{"ok": true}` wherever no page was set."""

    def __init__(self):
        super().__init__()
        self.requests = []
        self._pages = {}
        self._holds = []

    @property
    def posts(self):
        return [visit for visit in self.requests if visit.method != "GET"]

    def page(self, path, body, status=200, content_type="text/html", headers=None):
        """The body is text, bytes, a value to send as JSON, or a function from the visit to any of these."""
        self._pages[path] = (body, status, {"Content-Type": content_type, **(headers or {})})

    def hold(self):
        """Park the answer to the next request, after recording the request."""
        self._holds.append(Hold("a request to the site"))
        return self._holds[-1]

    async def received(self, count=1, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        """Wait for that many requests, and return the last of them."""
        await until(lambda: len(self.requests) >= count, timeout, f"{count} requests to the site")
        return self.requests[count - 1]

    async def handle(self, request):
        visit = Visit(request.method, request.path, dict(request.query), request.headers, await request.read())
        self.requests.append(visit)
        changed()
        if self._holds:
            await self._holds.pop(0).park(request)
        if visit.path not in self._pages:
            return web.json_response({"ok": True})

        body, status, headers = self._pages[visit.path]
        if callable(body):
            body = body(visit)
        if inspect.isawaitable(body):
            body = await body
        if not isinstance(body, str | bytes):
            body = json.dumps(body)
        return web.Response(body=body.encode() if isinstance(body, str) else body, status=status, headers=headers)

    def describe(self):
        return [f"{visit.method} {visit.path} {excerpt(visit.body)}" for visit in self.requests[-12:]]
