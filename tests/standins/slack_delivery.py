"""The two ways in which a payload reaches an app: Socket Mode, and signed HTTP."""

import asyncio
import hashlib
import hmac
import json
import time
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit
from uuid import uuid4

import aiohttp
from aiohttp import web

from tests.standins.server import changed, watch

ACK_SECONDS = 3.0
RETRY_SECONDS = 0.05
LOOPBACK_HOSTS = {"127.0.0.1", "localhost", "::1"}
EVENT, COMMAND, INTERACTION = "events_api", "slash_commands", "interactive"


@dataclass(eq=False)
class Update:
    kind: str
    payload: dict
    retries: int = 0
    acknowledged: bool = False
    done: bool = False
    took: float | None = None  # Seconds, from when the copy that was acknowledged went out.


class Delivery:
    """An event is offered until it is acknowledged, sooner and more often than Slack's three retries.

    A command or a press is offered once, as on Slack, though it waits for the app to be there.
    """

    def __init__(self, slack):
        self.slack = slack
        self.request_url = None
        self.ack_seconds = ACK_SECONDS
        self.sockets = []
        self.connections = 0  # Ever made.
        self.link_disabled = False
        self.pending = []
        self.missed = []  # Each offer that got no acknowledgement in time.
        self._tickets = set()
        self._acks = {}
        self._tasks = set()
        self._session = None

    def push(self, kind, payload, retries=0):
        update = Update(kind, payload, retries)
        self.pending.append(update)
        task = asyncio.create_task(self._deliver(update))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return update

    def post_to(self, url):
        assert urlsplit(url).hostname in LOOPBACK_HOSTS, "The stand-in posts only to loopback."
        self.request_url = url
        changed()

    def signed(self, body, at=None, secret=None):
        """The headers that go with this body, in lower case."""
        timestamp = str(int(self.slack.now() if at is None else at))
        key = (secret or self.slack.signing_secret).encode()
        digest = hmac.new(key, b"v0:%s:%s" % (timestamp.encode(), body), hashlib.sha256).hexdigest()
        return {
            "content-type": "application/json" if body.startswith(b"{") else "application/x-www-form-urlencoded",
            "x-slack-request-timestamp": timestamp,
            "x-slack-signature": f"v0={digest}",
        }

    def open_connection(self, _params):
        ticket = uuid4().hex
        self._tickets.add(ticket)
        return {"url": f"ws://{self.slack.host}/link/?ticket={ticket}"}

    async def serve_socket(self, request):
        if request.query.get("ticket") not in self._tickets:
            self.slack.violations.append("A socket's URL is good for one connection.")
            raise web.HTTPUnauthorized
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        if self.link_disabled:
            await socket.send_json({"type": "disconnect", "reason": "link_disabled"})
            return socket
        await socket.send_json({"type": "hello", "num_connections": len(self.sockets) + 1})
        socket.transport = request.transport
        self.sockets.append(socket)
        self.connections += 1
        changed()
        try:
            async for frame in socket:
                if frame.type is aiohttp.WSMsgType.TEXT:
                    self._settle(frame.json()["envelope_id"], socket, True)
        finally:
            self.sockets[:] = [other for other in self.sockets if other is not socket]
            for envelope_id in list(self._acks):
                self._settle(envelope_id, socket, False)
        return socket

    def drop(self):
        """Cut every socket with no goodbye."""
        for socket in self.sockets:
            socket.transport.abort()
        self.sockets.clear()

    def give_up(self):
        """Stop offering what has not been acknowledged, as Slack does after five minutes."""
        for task in self._tasks:
            task.cancel()
        self.pending.clear()

    async def refresh(self):
        """Ask the app to connect anew. The old sockets get nothing more, but still take acknowledgements."""
        retiring, self.sockets = self.sockets, []
        for socket in retiring:
            await socket.send_json({"type": "disconnect", "reason": "refresh_requested"})

    async def stop(self):
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._session:
            await self._session.close()

    def _settle(self, envelope_id, socket, acknowledged):
        sent_on, answer = self._acks.get(envelope_id, (None, None))
        if sent_on is socket and not answer.done():
            answer.set_result(acknowledged)

    async def _deliver(self, update):
        while True:
            await watch(lambda: self.sockets or self.request_url)
            began = time.monotonic()
            with suppress(TimeoutError, ConnectionError, aiohttp.ClientError):
                async with asyncio.timeout(self.ack_seconds):
                    update.acknowledged = await (self._by_socket if self.sockets else self._by_http)(update)
            if update.acknowledged:
                update.took = time.monotonic() - began
            else:
                self.missed.append(update)
            if update.acknowledged or update.kind != EVENT:
                break
            update.retries += 1
            changed()
            await asyncio.sleep(RETRY_SECONDS)
        update.done = True
        self.pending.remove(update)
        changed()

    async def _by_socket(self, update):
        envelope_id, socket = str(uuid4()), self.sockets[-1]
        envelope = {"envelope_id": envelope_id, "type": update.kind, "payload": update.payload}
        envelope["accepts_response_payload"] = update.kind != EVENT
        if update.kind == EVENT:
            envelope |= {"retry_attempt": update.retries, "retry_reason": "timeout" if update.retries else ""}
        answer = asyncio.get_running_loop().create_future()
        self._acks[envelope_id] = socket, answer
        try:
            await socket.send_json(envelope)
            return await answer
        finally:
            del self._acks[envelope_id]

    async def _by_http(self, update):
        text = json.dumps(update.payload)
        forms = {COMMAND: update.payload, INTERACTION: {"payload": text}}
        body = (urlencode(forms[update.kind]) if update.kind in forms else text).encode()
        headers = self.signed(body)
        if update.retries:
            headers |= {"x-slack-retry-num": str(update.retries), "x-slack-retry-reason": "http_timeout"}
        self._session = self._session or aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        async with self._session.post(self.request_url, data=body, headers=headers, allow_redirects=False) as answer:
            said = await answer.read()
        if answer.status == 200 and said:
            self.slack.violations.append(f"Slack would show the body of this acknowledgement: {said!r}")
        return answer.status == 200
