import json
import shlex
import sys
from pathlib import Path

import psutil
import pytest
from aiohttp import web

from tests.mcp import shop as wire
from tests.office import eventually
from tests.standins.server import Server


class Shop:
    """The misbehaving server as a program, seen through the files that it keeps."""

    def __init__(self, folder):
        self.folder = folder
        self.command = shlex.join([sys.executable, "-S", wire.__file__, str(folder)])
        folder.mkdir()
        self.offer(wire.TOOLS)

    def offer(self, tools):
        (self.folder / "tools.json").write_text(json.dumps(tools))

    def noted(self, file):
        path = Path(self.folder / file)
        return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []

    @property
    def calls(self):
        return self.noted("calls")

    @property
    def running(self):
        def runs(pid):
            try:
                return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return False

        return list(filter(runs, self.noted("pids")))

    async def has_processes(self, count):
        async def look():
            return len(self.running) == count

        await eventually(look, f"the server to have {count} processes")


class WebShop(Server):
    """The same server at a URL, with sessions and a token."""

    token = "shop-token-4711"

    def __init__(self):
        super().__init__()
        self.calls, self.visits, self.session, self.redirect = [], 0, "first", None

    async def handle(self, request):
        self.visits += 1
        if self.redirect:
            return web.Response(status=307, headers={"Location": self.redirect})
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            return web.Response(status=401)
        if request.method != "POST":
            return web.Response(status=405)
        if request.headers.get("Mcp-Session-Id", self.session) != self.session:
            return web.Response(status=404)
        message = await request.json()
        if message.get("params", {}).get("arguments") == {"how": "die"}:
            self.calls.append("cut")
            request.transport.abort()
            return web.Response()
        reply = wire.reply_to(message, wire.TOOLS, self.calls.append)
        return web.json_response(reply, headers={"Mcp-Session-Id": self.session}) if reply else web.Response(status=202)


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "the shop")


@pytest.fixture
async def web_shop(office):
    server = await office.add(WebShop())
    await office.restart(RELEVO_ALLOW_HOSTS=server.host)
    await office.do("secrets.set", name="SHOP", value=server.token, hosts=server.host)
    return server
