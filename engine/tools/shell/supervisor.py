"""A process that runs one command, holds it to its limits, and leaves nothing of it running.

It reads an `Order` from standard input and prints a report, both as JSON. The service keeps that input open:
when it closes, because the call was cancelled or the service was killed, the command is ended.

The kernel's own limits are for one process, not a tree, and do not count root's processes; control groups
are seldom ours to make. So the tree is measured many times a second, and can pass a limit by that much.
"""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import TypedDict

from engine.tools.files.folders import used_bytes
from engine.tools.shell import tree
from engine.tools.shell.bubblewrap import confinement
from engine.tools.shell.limits import MAX_MEMORY_BYTES, MAX_OPEN_FILES, MAX_OUTPUT_BYTES, Limit

PROCESS_CHECK_S = 0.05
DISK_CHECK_S = 0.1
KILL_RETRY_S = 0.002
KILL_DEADLINE_S = 5
OUTPUT_DEADLINE_S = 1
CHUNK_BYTES = 65_536
FULL_FILE_BYTES = 512  # Not 0: bubblewrap writes a few tiny files of its own.
NICENESS = 10
KILLED = 128 + signal.SIGKILL
FILE_TOO_LARGE = 128 + signal.SIGXFSZ


class Order(TypedDict):
    argv: list[str]
    bwrap: str | None
    folder: str
    network: bool
    env: dict[str, str]
    hidden: list[str]
    shown: dict[str, str]
    timeout_s: float
    quota_bytes: int


class Supervision:
    def __init__(self, order: Order) -> None:
        self.order = order
        self.folder = Path(order["folder"])
        self.device = self.folder.stat().st_dev
        self.output = bytearray()
        self.exit_code: int = KILLED
        self.endings: SimpleQueue[Limit | None] = SimpleQueue()
        # In a workspace that is already too full, a command may run to make room, but not add to it.
        quota = order["quota_bytes"]
        used = used_bytes(self.folder, stop_past=sys.maxsize, unseen_bytes=quota + 1)
        self.began_full = used > quota
        self.most_bytes = max(used, quota)

    def run(self) -> Limit | None:
        """Run the command to its end, and say which limit ended it, if any."""
        command = self._start()
        reader = self._in_thread(partial(self._collect_output, command))
        reaper = self._in_thread(partial(self._reap, command))
        try:
            for watch in (self._watch_service, self._watch_processes, self._watch_storage):
                self._in_thread(watch)
            limit = self.endings.get(timeout=max(self.order["timeout_s"], 0))
        except Empty:
            limit = "time"
        finally:
            _end_tree(command, reaper)
        reader.join(OUTPUT_DEADLINE_S)
        return limit or self._limit_passed_at_the_end()

    def _start(self) -> subprocess.Popen[bytes]:
        order = self.order
        argv, env, descriptors = order["argv"], order["env"], list[int]()
        with ExitStack() as files:
            if bwrap := order["bwrap"]:
                prefix, descriptors = files.enter_context(
                    confinement(
                        bwrap,
                        folder=order["folder"],
                        network=order["network"],
                        env=env,
                        hidden=order["hidden"],
                        shown=order["shown"],
                    )
                )
                argv, env = prefix + argv, {}
            return subprocess.Popen(
                argv,
                cwd=self.folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=descriptors,
                process_group=0,  # So that a script's `kill 0` does not reach us.
                preexec_fn=self._restrict,  # Safe: no thread has been started yet.
            )

    def _restrict(self) -> None:
        os.nice(NICENESS)
        with suppress(OSError):  # If the machine runs out of memory, the command dies and not the service.
            Path("/proc/self/oom_score_adj").write_text("1000")
        for kind, wanted in (
            (resource.RLIMIT_CORE, 0),
            (resource.RLIMIT_NOFILE, MAX_OPEN_FILES),
            (resource.RLIMIT_FSIZE, FULL_FILE_BYTES if self.began_full else self.order["quota_bytes"]),
        ):
            _, hard = resource.getrlimit(kind)
            most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(kind, (most, most))

    def _in_thread(self, work: Callable[[], None]) -> Thread:
        def guarded() -> None:
            try:
                work()
            except BaseException:
                self.endings.put(None)  # A command must not go on unwatched.
                raise

        thread = Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def _collect_output(self, command: subprocess.Popen[bytes]) -> None:
        assert command.stdout
        while chunk := os.read(command.stdout.fileno(), CHUNK_BYTES):
            self.output += chunk
            if len(self.output) > MAX_OUTPUT_BYTES:
                self.endings.put("output")
                return

    def _reap(self, command: subprocess.Popen[bytes]) -> None:
        """Collect every child that ends, adopted ones too, until none is left."""
        with suppress(ChildProcessError):
            while True:
                pid, status = os.wait()
                if pid == command.pid and command.returncode is None:
                    code = command.returncode = os.waitstatus_to_exitcode(status)
                    self.exit_code = code if code >= 0 else 128 - code  # As a shell reports a signal.
                    self.endings.put(None)

    def _watch_service(self) -> None:
        os.read(sys.stdin.fileno(), 1)
        self.endings.put(None)

    def _watch_processes(self) -> None:
        limit = None
        while limit is None:
            time.sleep(PROCESS_CHECK_S)
            limit = tree.limit_passed()
        self.endings.put(limit)

    def _watch_storage(self) -> None:
        """Apart from the other checks, which a folder of many files would otherwise hold up."""
        while True:
            time.sleep(DISK_CHECK_S)
            nameless = tree.nameless_bytes()
            on_disk = nameless.pop(self.device, 0)
            if sum(nameless.values()) > MAX_MEMORY_BYTES:
                self.endings.put("memory")
            elif self._over_quota(on_disk):
                self.endings.put("disk")

    def _over_quota(self, nameless_bytes: int = 0) -> bool:
        most = self.most_bytes - nameless_bytes
        return used_bytes(self.folder, stop_past=most, unseen_bytes=self.order["quota_bytes"] + 1) > most

    def _limit_passed_at_the_end(self) -> Limit | None:
        if len(self.output) > MAX_OUTPUT_BYTES:
            return "output"
        if self.exit_code == FILE_TOO_LARGE or self._over_quota():
            return "disk"
        return None


def _end_tree(command: subprocess.Popen[bytes], reaper: Thread) -> None:
    if command.returncode is None:
        # Killing bubblewrap takes its whole namespace down at once, however fast that is forking.
        with suppress(OSError):
            os.killpg(command.pid, signal.SIGKILL)
    deadline = time.monotonic() + KILL_DEADLINE_S
    while (tree.kill_all() or reaper.is_alive()) and time.monotonic() < deadline:
        time.sleep(KILL_RETRY_S)


def main() -> None:
    order: Order = json.loads(sys.stdin.buffer.readline())
    tree.adopt_orphans()
    supervision = Supervision(order)
    limit = supervision.run()
    output = supervision.output[:MAX_OUTPUT_BYTES].decode(errors="replace").replace("\0", "\ufffd")
    json.dump({"exit_code": supervision.exit_code, "output": output, "stopped_by": limit}, sys.stdout)


if __name__ == "__main__":
    main()
