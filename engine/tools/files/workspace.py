"""An agent's lasting folder, which it shares with a shell that cannot be trusted."""

import errno
import hashlib
import os
import posixpath
import re
import stat
import threading
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

from engine.kernel.phrases import shortened
from engine.kernel.refusals import Code, Refusal
from engine.tools.files.folders import MAX_DEPTH_FOLDERS, Parts, cost_of, opened, used_bytes, walk

MEGABYTE = 1024 * 1024
MAX_FILE_BYTES = 25 * MEGABYTE
MAX_WORKSPACE_BYTES = 500 * MEGABYTE
MAX_ENTRIES = 1000
MAX_NAME_BYTES = 255
MAX_UPLOAD_STEM_BYTES = 120
MAX_SUFFIX_CHARS = 16
MAX_QUOTED_CHARS = 120

MOUNT_POINT = "/workspace"
INBOX = "inbox"

# Checking the quota and writing are one step. Workspaces share a few locks, so that none is kept for each.
_WRITE_LOCKS = tuple(threading.RLock() for _ in range(16))


@dataclass(frozen=True)
class Entry:
    """A file: its path from the workspace's root, and its size in bytes."""

    path: str
    size: int


class Workspace:
    """Files by path, relative or under `/workspace`. Every method blocks on the disk: call it in a thread.

    Links are never followed, and only regular files are read.
    """

    def __init__(self, root: Path, *, ours: bool = True) -> None:
        if ours:  # A person's own folder keeps its permissions.
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            root.chmod(0o700)
        self.root = root
        self._writing = _WRITE_LOCKS[hash(root) % len(_WRITE_LOCKS)]

    def read(self, path: str) -> bytes:
        *parents, name = _file_parts(path)
        with _explained(path), opened(self.root, parents) as folder:
            # Without O_NONBLOCK, opening a pipe waits for a writer that may never come.
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            try:
                if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                    raise _not_a_file(path)
                with os.fdopen(descriptor, "rb", closefd=False) as file:
                    data = file.read(MAX_FILE_BYTES + 1)
            finally:
                os.close(descriptor)
        if len(data) > MAX_FILE_BYTES:
            raise _too_large(path)
        return data

    def write(self, path: str, data: bytes, *, mode: int = 0o644) -> None:
        """Create or replace a file. Readers see the old content or the new, never a part."""
        parts = _file_parts(path)
        if len(data) > MAX_FILE_BYTES:
            raise _too_large(path)
        with self._writing, _explained(path):
            replaced = self._file_at(parts)
            self._require_room(path, len(data) - (cost_of(replaced) if replaced else 0))
            with opened(self.root, parts[:-1], create=True) as folder:
                # An edited script must stay executable.
                _replace(folder, parts[-1], data, mode=replaced.st_mode & 0o777 if replaced else mode)

    def add(self, name: str, data: bytes) -> str:
        """Keep an upload in the inbox and return its path. The same upload again gets the same path."""
        stem, suffix = _safe_name(name)
        digest = hashlib.sha256(data).hexdigest()[:10]
        with self._writing:
            # The later names are for a different file of the same name, and for an edited copy of this one.
            for tag in ("", f"-{digest}", f"-{digest}-2", f"-{uuid.uuid4().hex}"):
                path = f"{INBOX}/{stem}{tag}{suffix}"
                try:
                    if self.read(path) == data:
                        return path
                except Refusal as refusal:
                    if refusal.code is Code.NOT_FOUND:
                        break
            self.write(path, data)
        return path

    def entries(self, path: str = ".") -> list[Entry]:
        """The files under a folder, sorted by path. Past `MAX_ENTRIES`, the deepest are left out."""
        parts = _parts(path)
        with _explained(path):
            if parts and (file := self._file_at(parts)):
                return [_entry(parts, file)]
            with opened(self.root, parts), closing(walk(self.root, parts)) as items:
                files = (_entry(at, status) for at, status in items if status and stat.S_ISREG(status.st_mode))
                return sorted(islice(files, MAX_ENTRIES), key=lambda entry: entry.path)

    def delete(self, path: str) -> None:
        """Remove a file, a link (not what it points to), or a folder with all that it holds."""
        parts = _file_parts(path)
        with _explained(path):
            with opened(self.root, parts[:-1]) as folder:
                if not stat.S_ISDIR(os.lstat(parts[-1], dir_fd=folder).st_mode):
                    os.unlink(parts[-1], dir_fd=folder)
                    return
            # Not shutil.rmtree, which hangs if a folder is swapped for a pipe just before it opens it.
            inside = [(at, stat.S_ISDIR(status.st_mode)) for at, status in walk(self.root, parts) if status]
            for at, is_folder in reversed([(parts, True), *inside]):
                with suppress(FileNotFoundError), opened(self.root, at[:-1]) as folder:
                    (os.rmdir if is_folder else os.unlink)(at[-1], dir_fd=folder)

    def _file_at(self, parts: Parts) -> os.stat_result | None:
        with suppress(FileNotFoundError), opened(self.root, parts[:-1]) as folder:
            status = os.lstat(parts[-1], dir_fd=folder)
            if stat.S_ISREG(status.st_mode):
                return status
        return None

    def _require_room(self, path: str, growth_bytes: int) -> None:
        if growth_bytes < 0:
            return
        most = MAX_WORKSPACE_BYTES - growth_bytes
        if used_bytes(self.root, stop_past=most, unseen_bytes=MAX_WORKSPACE_BYTES) > most:
            raise Refusal(
                Code.TOO_LARGE,
                "There is no room for “{path}”: the workspace holds {most} MB, and a locked or very deeply "
                "nested folder counts as filling it. Delete what is no longer needed and try again.",
                "No hay sitio para «{path}»: en el espacio de trabajo caben {most} MB, y una carpeta sin "
                "permisos o con demasiados niveles cuenta como si lo llenara. Borra lo que ya no haga falta "
                "y vuelve a intentarlo.",
                path=quoted(path),
                most=MAX_WORKSPACE_BYTES // MEGABYTE,
            )


def quoted(path: str) -> str:
    """A file's name, fit to appear in a message."""
    return shortened("".join(c if c.isprintable() else "?" for c in path), MAX_QUOTED_CHARS)


def _replace(folder: int, name: str, data: bytes, *, mode: int) -> None:
    draft = f".relevo-{uuid.uuid4().hex}"
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        # A rename replaces a link or a pipe of that name, where opening it would write through.
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft, dir_fd=folder)
        raise
    os.fsync(folder)


def _entry(parts: Parts, status: os.stat_result) -> Entry:
    # The shell can make names that are not UTF-8, which could be neither stored nor sent.
    return Entry(os.fsencode("/".join(parts)).decode(errors="replace"), status.st_size)


def _parts(path: str) -> Parts:
    full = PurePosixPath(posixpath.normpath(posixpath.join(MOUNT_POINT, path)))
    if not full.is_relative_to(MOUNT_POINT):
        raise Refusal(
            Code.FORBIDDEN,
            "“{path}” is outside the workspace. Use a path such as notes/plan.md or /workspace/plan.md.",
            "«{path}» está fuera del espacio de trabajo. Usa una ruta como notas/plan.md o /workspace/plan.md.",
            path=quoted(path),
        )
    parts = full.relative_to(MOUNT_POINT).parts
    if (
        re.search("[\0\ud800-\udfff]", path)
        or len(parts) > MAX_DEPTH_FOLDERS
        or any(len(part.encode()) > MAX_NAME_BYTES for part in parts)
    ):
        raise Refusal(
            Code.INVALID,
            "“{path}” is too long for a path, or has characters that a path cannot have. Use a simpler one.",
            "La ruta «{path}» es demasiado larga o tiene caracteres no válidos. Usa una más sencilla.",
            path=quoted(path),
        )
    return parts


def _file_parts(path: str) -> Parts:
    if parts := _parts(path):
        return parts
    raise Refusal(
        Code.INVALID,
        "That path is the workspace itself. Name a file in it, such as notes/plan.md.",
        "Esa ruta es el propio espacio de trabajo. Indica un archivo, como notas/plan.md.",
    )


def _safe_name(name: str) -> tuple[str, str]:
    """The stem and suffix of an upload's name, with nothing that a shell would need quoted."""
    last = re.split(r"[/\\]", unicodedata.normalize("NFC", name))[-1]
    stem, suffix = posixpath.splitext(re.sub(r"[^\w.-]+", "_", last))
    stem = stem.encode()[:MAX_UPLOAD_STEM_BYTES].decode(errors="ignore").strip("._-")
    return stem or "file", suffix[:MAX_SUFFIX_CHARS].rstrip(".")


@contextmanager
def _explained(path: str) -> Iterator[None]:
    """Turn the system's errors, which name the real folder, into refusals that name the path asked for."""
    try:
        yield
    except FileNotFoundError:
        raise Refusal(
            Code.NOT_FOUND,
            "There is no “{path}” in the workspace. List the files to see what there is.",
            "No existe «{path}» en el espacio de trabajo. Lista los archivos para ver cuáles hay.",
            path=quoted(path),
        ) from None
    except OSError as error:
        if error.errno in (errno.ELOOP, errno.ENOTDIR, errno.EISDIR, errno.ENXIO, errno.EOPNOTSUPP):
            raise _not_a_file(path) from None
        raise Refusal(
            Code.FAILED,
            "The system refused access to “{path}” ({cause}). Check its permissions and the free disk space.",
            "El sistema no deja usar «{path}» ({cause}). Revisa sus permisos y el espacio libre en disco.",
            path=quoted(path),
            cause=error.strerror,
        ) from None


def _not_a_file(path: str) -> Refusal:
    return Refusal(
        Code.INVALID,
        "“{path}” is not an ordinary file, or the way to it is not through ordinary folders. Links are not "
        "followed: give the path of the file itself.",
        "«{path}» no es un archivo normal, o su ruta pasa por algo que no es una carpeta. Los enlaces no se "
        "siguen: indica la ruta del propio archivo.",
        path=quoted(path),
    )


def _too_large(path: str) -> Refusal:
    return Refusal(
        Code.TOO_LARGE,
        "“{path}” is over the limit of {most} MB for one file. Split it into smaller files.",
        "«{path}» supera el límite de {most} MB por archivo. Divídelo en archivos más pequeños.",
        path=quoted(path),
        most=MAX_FILE_BYTES // MEGABYTE,
    )
