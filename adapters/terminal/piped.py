"""Lines from a pipe or a file, read without a thread, so that waiting for one can be cancelled."""

import asyncio
import codecs
import os
import re
import select
from collections.abc import AsyncIterator

CHUNK_BYTES = 2**16


async def lines(descriptor: int) -> AsyncIterator[str]:
    decoder = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
    unfinished = ""
    while chunk := await _read(descriptor):
        *finished, unfinished = re.split("\r\n?|\n", unfinished + decoder.decode(chunk))
        for line in finished:
            yield line
    yield unfinished + decoder.decode(b"", final=True)


async def _read(descriptor: int) -> bytes:
    # The event loop refuses to watch a regular file or /dev/null, but those are always ready.
    if not select.select([descriptor], [], [], 0)[0]:
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(descriptor, ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(descriptor)
    return os.read(descriptor, CHUNK_BYTES)
