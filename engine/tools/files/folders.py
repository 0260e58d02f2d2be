"""Walking and measuring a folder that a hostile process may be changing at the same time.

Every step opens one name inside a folder that is already open and follows no link, so nothing swapped in
between two steps can lead outside.
"""

import errno
import os
import stat
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

MAX_DEPTH_FOLDERS = 64
BLOCK_BYTES = 4096

_GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)

Parts = tuple[str, ...]


@contextmanager
def opened(root: Path, parts: Sequence[str], *, create: bool = False) -> Iterator[int]:
    """The descriptor of a folder under `root`."""
    folder = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in parts:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            inner = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            os.close(folder)
            folder = inner
        yield folder
    finally:
        os.close(folder)


def walk(root: Path, start: Parts = ()) -> Generator[tuple[Parts, os.stat_result | None], None, None]:
    """Everything under a folder, shallowest first.

    A folder that cannot be looked into, being locked or too deep, comes a second time with None.
    """
    waiting = deque([start])
    while waiting:
        parts = waiting.popleft()
        if len(parts) > MAX_DEPTH_FOLDERS:
            yield parts, None
            continue
        try:
            with opened(root, parts) as folder, os.scandir(folder) as listing:
                for item in listing:
                    with suppress(FileNotFoundError):
                        status = item.stat(follow_symlinks=False)
                        if stat.S_ISDIR(status.st_mode):
                            waiting.append((*parts, item.name))
                        yield (*parts, item.name), status
        except OSError as error:
            if error.errno not in _GONE:
                yield parts, None


def cost_of(status: os.stat_result) -> int:
    """What an item counts for, in bytes. Empty files count too, which bounds how many there can be."""
    return max(status.st_size, status.st_blocks * 512, BLOCK_BYTES)


def used_bytes(root: Path, *, stop_past: int, unseen_bytes: int) -> int:
    """The size of a folder, counted no further than `stop_past`.

    A folder that cannot be looked into could hide anything, so it counts as `unseen_bytes`.
    """
    total = 0
    with closing(walk(root)) as items:
        for _, status in items:
            total += unseen_bytes if status is None else cost_of(status)
            if total > stop_past:
                break
    return total
