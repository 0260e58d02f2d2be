"""Somebody's computer: a real `relevo connect`, or its requests made one by one."""

import asyncio
import signal
from itertools import count

import psutil
import pytest

from engine.kernel.refusals import Refusal
from engine.tools.environments import presence
from tests.office import eventually

START_S = 60


class Studio:
    def __init__(self, office, home, token):
        self.office, self.home, self.token = office, home, token
        self.folder = home / "work"
        self.folder.mkdir(parents=True)
        self.process, self.said = None, ""
        self._turns = count(1)

    async def spawn(self, *more, **env):
        own = {"HOME": str(self.home), "RELEVO_URL": self.office.url, "RELEVO_API_KEY": self.token}
        given = dict.fromkeys(self.office.env) | own | env
        self.process = await self.office.spawn(
            "connect", "--name", "studio", "--folder", str(self.folder), *more, **given
        )
        return self.process

    async def connect(self, **env):
        await self.spawn(**env)
        await self.says("Ctrl-C")

    async def says(self, text):
        """Read its terminal up to the next line that has this."""
        async with asyncio.timeout(START_S):
            while True:
                line = (await self.process.stdout.readline()).decode()
                assert line, self.said + (await self.process.stderr.read()).decode()
                self.said += line
                if text in line:
                    return line

    async def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        return await self.process.wait()

    async def last_words(self):
        async with asyncio.timeout(START_S):
            _, errors = await self.process.communicate()
        assert self.process.returncode == 1
        return errors.decode()

    async def is_online(self):
        return await self.office.kernel.read(presence.is_online, "studio")

    async def do(self, verb, /, by=None, **args):
        return await self.office.do(verb, by=by or self.office.ben, environment="studio", **args)

    async def refuses(self, verb, /, **args):
        with pytest.raises(Refusal) as refused:
            await self.do(verb, **args)
        return refused.value

    async def begins(self, **args):
        """A command that never ends. Returns the call, and the processes that are running it."""
        call = asyncio.create_task(self.do("shell.run", command="touch begun; sleep 600", timeout_s=600, **args))
        await eventually(lambda: asyncio.to_thread((self.folder / "begun").exists), "the command to begin")
        return call, psutil.Process(self.process.pid).children(recursive=True)

    async def asks(self, path, session="a" * 32, **body):
        return await self.office.http.post(
            f"/v1/connect/{path}", json={"session": session, **body}, headers={"X-API-Key": self.token}
        )

    async def greets(self, **more):
        assert (await self.asks("hello", name="studio", confined=True, **more)).status == 200

    async def polls(self, *holding, turn=None):
        return await (await self.asks("poll", turn=turn or next(self._turns), holding=holding)).json()

    async def reports(self, call, **report):
        return await self.asks(f"{'a' * 32}/{call['id']}/report", **report)

    async def takes_a_call(self):
        async def handed():
            return (await self.polls()).get("calls")

        (call,) = await eventually(handed, "a call")
        return call


async def all_gone(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert processes
    await eventually(lambda: asyncio.to_thread(lambda: all(map(is_gone, processes))), "the command to be stopped")


def on_the_server(office):
    return [path.name for path in (office.home / "workspaces").rglob("*") if path.is_file()]
