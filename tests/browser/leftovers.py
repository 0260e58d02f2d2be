"""Finds the processes that a test started, by their temporary folder."""

import asyncio
from contextlib import suppress

import psutil

PATIENCE_S = 10


def started_in(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            # Chromium writes its title over its environment, but names its profile there.
            if str(folder) in " ".join([*process.cmdline(), process.environ().get("TMPDIR", "")]):
                found.append(process)
    return [process for process in found if process != psutil.Process()]


async def left_of(folder):
    with suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE_S):
            while processes := started_in(folder):
                await asyncio.to_thread(psutil.wait_procs, processes, 0.1)
    return started_in(folder)
