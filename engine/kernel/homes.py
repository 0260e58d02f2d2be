"""Workspaces are folders in a process's home, so they work only while every process has the same one."""

import os
import secrets
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from storage import presence

MARK_FILE = "home.id"


def token_in(file: Path) -> str:
    """Random, and made by whoever is first. It appears whole or not at all, and never replaces one."""
    if not file.exists():
        with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(32))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, file)
    return file.read_text().strip()


def mark_of(home: Path) -> int:
    """What a serving process shows to the database, for the others to compare with theirs."""
    return zlib.crc32(token_in(home / MARK_FILE).encode()) >> 1


def is_shared(tx: Tx) -> bool:
    if tx.kernel.db.backend.file:
        return True
    return presence.shown(tx, presence.Sign.HOME) <= {mark_of(tx.kernel.config.home)}


def shared(tx: Tx) -> Path:
    """The home, for files that the next run must find too, whichever process it falls to."""
    if not is_shared(tx):
        raise not_shared()
    return tx.kernel.config.home


def not_shared() -> Refusal:
    return Refusal(
        Code.UNAVAILABLE,
        "The shell, scripts and workspace files are off, because Relevo's processes do not all share one "
        "RELEVO_HOME folder. Whoever runs Relevo can turn them on by mounting the same folder in each.",
        "La terminal, los scripts y los archivos de trabajo están desactivados porque los procesos de Relevo no "
        "comparten una misma carpeta RELEVO_HOME. Quien lo administra puede activarlos montándola en todos.",
    )
