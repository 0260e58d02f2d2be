"""`relevo` as a real process, forked from one that has its libraries loaded, since loading them is most of a start."""

import asyncio
import multiprocessing
import os
import signal
import sys
import tempfile
from contextlib import suppress
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from unittest.mock import patch

from bot.features import MODULES

LOADED = [__name__, "pytest", "anthropic", "genai_prices", "fastapi", "uvicorn", "typer", "bot.running", *MODULES]
LOADED += ["adapters.telegram.channel", "adapters.slack.dispatch", "adapters.whatsapp.channel", "bot.web.routes"]
LOADED += ["psycopg", "redis.asyncio", "apscheduler.schedulers.asyncio", "babel.dates", "babel.numbers"]
_ENVIRONMENT = dict(os.environ)
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(LOADED)


class Forked:
    """What the tests use of an asyncio process."""

    stdout = stderr = None

    @classmethod
    async def start(cls, arguments, *, env, cwd, log=None):
        """Its output goes to the open file `log`, or else to pipes."""
        self, loop = cls(), asyncio.get_running_loop()
        typed, typing = os.pipe()
        theirs = [typed]
        for stream in ("stdout", "stderr"):
            reading, writing = (None, os.dup(log.fileno())) if log else os.pipe()
            theirs.append(writing)
            if reading:
                setattr(self, stream, reader := asyncio.StreamReader())
                await loop.connect_read_pipe(lambda r=reader: asyncio.StreamReaderProtocol(r), os.fdopen(reading))
        pipe, flow = await loop.connect_write_pipe(lambda: asyncio.StreamReaderProtocol(None), os.fdopen(typing, "w"))
        self.stdin = asyncio.StreamWriter(pipe, flow, None, loop)

        # It outlives the test that happens to start it, so it takes nothing of that test's surroundings.
        with (
            patch.dict(os.environ, _ENVIRONMENT, clear=True, PYTHONPATH=env["PYTHONPATH"]),
            patch.object(tempfile, "tempdir", None),
        ):
            forkserver.ensure_running()
        streams = list(map(Connection, theirs))  # Only these can be handed over.
        self._fork = _forks.Process(target=_run, args=(list(map(str, arguments)), env, cwd, streams), daemon=True)
        await asyncio.to_thread(self._fork.start)
        for stream in streams:
            stream.close()
        self.pid, self.returncode, self._ended = self._fork.pid, None, asyncio.Event()
        loop.add_reader(self._fork.sentinel, self._note_its_end)
        return self

    def send_signal(self, number):
        with suppress(ProcessLookupError):
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    async def wait(self):
        await self._ended.wait()
        return self.returncode

    async def communicate(self, typed=b""):
        self.stdin.write(typed)
        self.stdin.close()
        return (await asyncio.gather(self.stdout.read(), self.stderr.read(), self.wait()))[:2]

    def _note_its_end(self):
        asyncio.get_running_loop().remove_reader(self._fork.sentinel)
        self._fork.join()
        self.returncode = self._fork.exitcode
        self.stdin.close()
        self._ended.set()


def _run(arguments, env, cwd, streams):
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
        stream.close()
    sys.stdin, sys.stdout, sys.stderr = os.fdopen(0), os.fdopen(1, "w"), os.fdopen(2, "w", buffering=1)
    sys.argv = ["relevo", *arguments]
    from bot.cli import main

    main()
