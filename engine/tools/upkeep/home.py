"""The folders of the home that a backup carries. What is in them was put there by agents, so nothing is followed."""

import base64
import os
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, unquote

from engine.tools.files import folders
from storage.backups_format import Damaged, Reader, Writer

CARRIED = ("workspaces", "jobs")
PIECE_BYTES = 512 * 1024


def dump(home: Path, writer: Writer) -> Counter[str]:
    """Counts the `files` that it took, and the items that it `skipped`: links, special files and the unreadable."""
    tally = Counter(files=0, skipped=0)
    for top in CARRIED:
        root = home / top  # The operator may have made this one a link, to another disk.
        for parts, status in folders.walk(root):
            name = quote("/".join((top, *parts)), errors="surrogateescape")
            if status and stat.S_ISDIR(status.st_mode):
                writer.add({"item": name})
            elif status and stat.S_ISREG(status.st_mode) and _dump_file(root, parts, name, writer):
                tally["files"] += 1
            else:
                tally["skipped"] += 1
    return tally


def _dump_file(root: Path, parts: folders.Parts, name: str, writer: Writer) -> bool:
    try:
        with folders.opened(root, parts[:-1]) as folder:
            descriptor = os.open(parts[-1], os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    except OSError:
        return False
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):  # It was swapped since it was listed.
            return False
        writer.add({"item": name, "mode": status.st_mode & 0o777, "changed_at": status.st_mtime})
        left = status.st_size  # It may be growing.
        while piece := os.read(descriptor, min(left, PIECE_BYTES)):
            writer.add(piece)
            left -= len(piece)
        return True
    finally:
        os.close(descriptor)


def unpack(reader: Reader, into: Path) -> None:
    for item, pieces in reader.sections("item"):
        parts = unquote(item["item"], errors="surrogateescape").split("/")
        if parts[0] not in CARRIED or len(parts) < 2 or {"", ".", ".."} & set(parts):
            raise Damaged
        if "mode" not in item:
            with folders.opened(into, parts, create=True):
                next(pieces, None)
            continue
        with folders.opened(into, parts[:-1], create=True) as folder:
            descriptor = os.open(parts[-1], os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600, dir_fd=folder)
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(map(base64.b64decode, pieces))
            file.flush()
            os.fchmod(descriptor, item["mode"] & 0o777)
            os.utime(descriptor, (item["changed_at"],) * 2)


@contextmanager
def swapped(home: Path, new: Path, old: Path) -> Iterator[None]:
    """Put the new folders in place, and the home's own in `old`. If the block fails, they all go back."""
    with ExitStack() as undo:
        undo.callback(_remove_if_empty, old)
        for top in CARRIED:
            for source, target in ((home / top, old / top), (new / top, home / top)):
                if source.exists():
                    target.parent.mkdir(exist_ok=True)
                    source.rename(target)
                    undo.callback(target.rename, source)
        yield
        undo.pop_all()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
