"""A process that runs one MCP server, bounds what it writes, and ends it when the service ends, however that is.

It leads a process group, which the server and its children share. Its last act is to kill that group.
"""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from threading import Event, Thread
from typing import IO

ORDER = "RELEVO_TETHER"
"""The variable with the command, its whole environment, and the service's process id."""
MAX_MESSAGE_BYTES = 8 * 2**20
LAST_WORDS_BYTES = 32_768
CHUNK_BYTES = 65_536
CHECK_EVERY_S = 0.1
GRACE_S = 1


def main() -> None:
    order, ended, last_words = json.loads(os.environ[ORDER]), Event(), bytearray()
    signal.signal(signal.SIGTERM, lambda *_: None)  # The server gets it too, and its end is ours.
    try:
        server = subprocess.Popen(order["argv"], env=order["env"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    except OSError as error:
        sys.exit(f"{order['argv'][0]}: {error.strerror}")
    readers = [
        Thread(target=_relay, args=(server.stdout, ended), daemon=True),
        Thread(target=_keep_the_end, args=(server.stderr, last_words), daemon=True),
    ]
    try:
        for reader in readers:
            reader.start()
        while server.poll() is None and os.getppid() == order["service"] and not ended.wait(CHECK_EVERY_S):
            pass
        os.killpg(0, signal.SIGTERM)
        deadline = time.monotonic() + GRACE_S
        for reader in readers:
            reader.join(max(0, deadline - time.monotonic()))
        os.write(sys.stderr.fileno(), last_words)
    finally:
        os.killpg(0, signal.SIGKILL)


def _relay(output: IO[bytes], ended: Event) -> None:
    message_bytes = 0
    with suppress(BrokenPipeError):
        while message_bytes <= MAX_MESSAGE_BYTES and (chunk := output.readline(CHUNK_BYTES)):
            message_bytes = 0 if chunk.endswith(b"\n") else message_bytes + len(chunk)
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
    if message_bytes > MAX_MESSAGE_BYTES:
        print(f"A message was over the limit of {MAX_MESSAGE_BYTES // 2**20} MB.", file=sys.stderr, flush=True)
    ended.set()


def _keep_the_end(errors: IO[bytes], kept: bytearray) -> None:
    while chunk := os.read(errors.fileno(), CHUNK_BYTES):
        kept[:] = (kept + chunk)[-LAST_WORDS_BYTES:]


if __name__ == "__main__":
    main()
