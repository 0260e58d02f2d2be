"""Keeps what a call deletes or overwrites in a person's folder, which is what lets such calls go unreviewed.

Nobody can tell what a command will touch, so a mirror of the folder is brought up to date before each change.
A copy whose original has changed or gone is then moved aside. All of it lies where no sandboxed command sees it.
"""

import os
import shutil
import stat
import threading
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from engine.kernel.refusals import Code, Refusal
from engine.tools.files.folders import Parts, opened, used_bytes, walk
from engine.tools.files.workspace import MAX_WORKSPACE_BYTES, MEGABYTE

KEEP_DAYS = 7
MAX_KEPT_BYTES = 4 * MAX_WORKSPACE_BYTES


class Versions:
    """Every method blocks on the disk: call it in a thread."""

    def __init__(self, folder: Path, store: Path) -> None:
        self._folder, self._store, self._mirror = folder, store, store / "mirror"
        self.earlier = store / "earlier"
        self._lock = threading.Lock()

    def check_size(self) -> None:
        if used_bytes(self._folder, stop_past=MAX_WORKSPACE_BYTES, unseen_bytes=0) > MAX_WORKSPACE_BYTES:
            raise Refusal(
                Code.TOO_LARGE,
                "The connected folder holds more than {most} MB, which is too much to keep a safety copy of. "
                "Make room in it, or connect a smaller one with --folder.",
                "La carpeta conectada ocupa más de {most} MB, demasiado para guardar una copia de seguridad. "
                "Haz sitio en ella o conecta una más pequeña con --folder.",
                most=MAX_WORKSPACE_BYTES // MEGABYTE,
            )

    def before_a_change(self) -> None:
        self.check_size()
        try:
            with self._lock:
                self._store.mkdir(mode=0o700, parents=True, exist_ok=True)
                originals, copies = _files_in(self._folder), _files_in(self._mirror)
                stale = self._set_aside(originals, copies)
                for parts in originals.keys() - (copies.keys() - stale):
                    self._copy(parts)
        except OSError as error:
            raise Refusal(
                Code.FAILED,
                "No safety copy of the connected folder could be made ({cause}), so nothing was changed. Check "
                "the free disk space on that computer.",
                "No se pudo hacer una copia de seguridad de la carpeta conectada ({cause}), así que no se ha "
                "cambiado nada. Comprueba el espacio libre en ese equipo.",
                cause=error.strerror,
            ) from None

    def after_a_change(self) -> int:
        """Returns how many files now have an earlier version kept."""
        # What cannot be moved now stays in the mirror, and is moved before the next change.
        with self._lock, suppress(OSError):
            return len(self._set_aside(_files_in(self._folder), _files_in(self._mirror)))
        return 0

    def _set_aside(self, originals: dict[Parts, os.stat_result], copies: dict[Parts, os.stat_result]) -> set[Parts]:
        stale = {parts for parts, copy in copies.items() if not _is_copy_of(originals.get(parts), copy)}
        batch = self.earlier / f"{datetime.now().astimezone():%Y-%m-%d_%H.%M.%S.%f}"
        for parts in stale:
            self._mirror.joinpath(*parts).rename(_with_parents(batch.joinpath(*parts)))
            with suppress(OSError):  # An empty folder would be in the way of a file that takes its name.
                os.removedirs(self._mirror.joinpath(*parts[:-1]))
        if stale:
            self._prune()
        return stale

    def _copy(self, parts: Parts) -> None:
        draft = self._store / "draft"
        try:
            with opened(self._folder, parts[:-1]) as folder:
                descriptor = os.open(parts[-1], os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        except (FileNotFoundError, PermissionError):
            return
        with os.fdopen(descriptor, "rb") as source:
            status = os.fstat(descriptor)
            draft.unlink(missing_ok=True)
            with draft.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        draft.chmod(status.st_mode & 0o777 | stat.S_IRUSR)
        # A command can set a file's modification time back, and cannot set this one.
        os.utime(draft, ns=(status.st_ctime_ns, status.st_ctime_ns))
        draft.rename(_with_parents(self._mirror.joinpath(*parts)))

    def _prune(self) -> None:
        kept_bytes, oldest = 0, time.time() - KEEP_DAYS * 86400
        for batch in sorted(self.earlier.glob("[0-9]*"), reverse=True):
            kept_bytes += used_bytes(batch, stop_past=MAX_KEPT_BYTES, unseen_bytes=0)
            if kept_bytes > MAX_KEPT_BYTES or batch.stat().st_mtime < oldest:
                shutil.rmtree(batch, ignore_errors=True)


def _files_in(root: Path) -> dict[Parts, os.stat_result]:
    return {parts: status for parts, status in walk(root) if status and stat.S_ISREG(status.st_mode)}


def _is_copy_of(original: os.stat_result | None, copy: os.stat_result) -> bool:
    return original is not None and (original.st_size, original.st_ctime_ns) == (copy.st_size, copy.st_mtime_ns)


def _with_parents(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
