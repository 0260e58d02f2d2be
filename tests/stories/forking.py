"""`relevo serve` as a real process, forked with its libraries loaded, since loading them is most of a start."""

import asyncio
import multiprocessing
import os
import signal
import sys
from contextlib import suppress
from multiprocessing import connection, forkserver
from unittest.mock import patch

from bot.features import MODULES
from tests.office import SOURCE, ProcessOffice

LOADED = [__name__, "pytest", "anthropic", "genai_prices", "fastapi", "uvicorn", "bot.running", *MODULES]
LOADED += ["adapters.telegram.channel", "adapters.slack.dispatch", "adapters.whatsapp.channel"]
_forks = multiprocessing.get_context("forkserver")


class ForkedOffice(ProcessOffice):
    async def spawn(self, *arguments, **options):
        if arguments != ("serve",):
            return await super().spawn(*arguments, **options)
        env = {"PATH": os.defpath, "HOME": str(self.home.parent), "PYTHONPATH": str(SOURCE)} | self.env
        env = {name: value for name, value in env.items() if value is not None}
        _forks.set_forkserver_preload(LOADED)
        with patch.dict(os.environ, PYTHONPATH=str(SOURCE)):
            forkserver.ensure_running()
        fork = _forks.Process(target=_serve, args=(env, options["pipe"].name), daemon=True)
        await asyncio.to_thread(fork.start)
        self._stack.push_async_callback(self.kill)
        return Forked(fork)


class Forked:
    """What the office uses of an asyncio process."""

    def __init__(self, fork):
        self._fork, self.pid = fork, fork.pid

    @property
    def returncode(self):
        return self._fork.exitcode

    def send_signal(self, number):
        with suppress(ProcessLookupError):
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    async def wait(self):
        await asyncio.to_thread(connection.wait, [self._fork.sentinel])
        return self.returncode


def _serve(env, log_file):
    os.environ.clear()
    os.environ.update(env)
    os.chdir(env["HOME"])
    log = os.open(log_file, os.O_WRONLY | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(log, stream)
    sys.argv = ["relevo", "serve"]
    from bot.cli import main

    main()
