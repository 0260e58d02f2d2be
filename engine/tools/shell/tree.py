"""The processes that a supervisor's command has started: finding, measuring and ending them."""

import ctypes
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from engine.tools.files.folders import cost_of
from engine.tools.shell.limits import MAX_MEMORY_BYTES, MAX_PROCESSES, MAX_THREADS, Limit

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Keep as our descendants the processes whose parent ends, so that a daemon cannot slip away."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


def members() -> set[psutil.Process]:
    """Our descendants, and the rest of the session that we lead, which is where macOS leaves orphans."""
    us = os.getpid()
    found = set(psutil.Process(us).children(recursive=True))
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if pid not in (0, us) and os.getsid(pid) == us:
                found.add(psutil.Process(pid))
    return found


def kill_all() -> bool:
    """Kill every member. False means that there were none left."""
    found = members()
    for process in found:
        with suppress(psutil.Error):
            process.kill()
    return bool(found)


def limit_passed() -> Limit | None:
    found = members()
    if len(found) > MAX_PROCESSES:
        return "processes"
    threads, resident_bytes = 0, {}
    for process in found:
        with suppress(psutil.Error), process.oneshot():
            threads += process.num_threads()
            resident_bytes[process] = process.memory_info().rss
    if threads > MAX_THREADS:
        return "processes"
    # Resident sizes count a shared page once for each process. The exact figure is slow, so it comes second.
    if sum(resident_bytes.values()) > MAX_MEMORY_BYTES:
        exact = sum(_own_share(process, resident) for process, resident in resident_bytes.items())
        if exact > MAX_MEMORY_BYTES:
            return "memory"
    return None


def nameless_bytes() -> dict[int, int]:
    """By device, the size of open files that are in no folder: deleted ones, and those made in memory."""
    files = {}
    for process in members():
        with suppress(OSError):  # The process has ended, or this system has no /proc.
            for link in Path(f"/proc/{process.pid}/fd").iterdir():
                with suppress(OSError):
                    status = link.stat()
                    if stat.S_ISREG(status.st_mode) and status.st_nlink == 0:
                        files[status.st_dev, status.st_ino] = cost_of(status)
    totals: dict[int, int] = {}
    for (device, _), size in files.items():
        totals[device] = totals.get(device, 0) + size
    return totals


def _own_share(process: psutil.Process, resident_bytes: int) -> int:
    try:
        return getattr(process.memory_full_info(), "pss", resident_bytes)
    except psutil.AccessDenied:
        return resident_bytes
    except psutil.NoSuchProcess:
        return 0
