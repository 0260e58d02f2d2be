"""A parser for tests, which tells what it finds around it or takes too much memory."""

import os
import signal
from contextlib import suppress

import psutil

from engine.tools.files.parser_child import MAX_PARSE_MEMORY_BYTES, serve


def probe(data):
    if data == b"grow":
        return {"held": len([b"x" * (MAX_PARSE_MEMORY_BYTES // 10) for _ in range(15)])}
    us, parsers = psutil.Process(), 0
    for sibling in us.parent().children():
        with suppress(psutil.Error):
            parsers += sibling.cmdline() == us.cmdline()
    return {"variables": list(os.environ), "seconds_left": signal.alarm(0), "parsers": parsers}


if __name__ == "__main__":
    serve(probe)
