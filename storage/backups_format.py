"""A backup is gzipped lines of JSON, so it is written and read in flat memory, and `zcat` shows it.

First comes the header. Each table is then a line that names it, and a list for each row. Each item of the home folder
is a line that names it, and a string for each piece of its bytes. Bytes are in base 64.
"""

import base64
import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import IO, Any

import orjson

MAGIC = b"relevo backup 1\n"
END = {"end": True}
COMPRESSION_LEVEL = 1
READ_BYTES = 2**20


class NotABackup(Exception):
    """It is some other file."""


class Damaged(Exception):
    """It was cut short or altered."""


@dataclass(frozen=True)
class Header:
    revision: str
    taken_at: float
    key_check: str
    """A signature that only the right encryption key gives."""
    last_ids: dict[str, int]
    """By table, the highest id ever given, which may be that of a row since deleted."""


class Writer:
    def __init__(self, file: IO[bytes]) -> None:
        self._zipped = gzip.GzipFile("", "wb", COMPRESSION_LEVEL, file)
        self._pending = bytearray(MAGIC)

    def add(self, value: Any) -> None:
        self._pending += orjson.dumps(value, default=_encoded, option=orjson.OPT_APPEND_NEWLINE)
        if len(self._pending) > READ_BYTES:
            self._flush()

    def finish(self) -> None:
        self.add(END)
        self._flush()
        self._zipped.close()

    def _flush(self) -> None:
        self._zipped.write(self._pending)
        self._pending.clear()


class Reader:
    """Reads the whole file first, so that its checksum has spoken before any of it is believed."""

    def __init__(self, file: IO[bytes]) -> None:
        self._lines = gzip.GzipFile(fileobj=file)
        try:
            if file.read(2) != b"\x1f\x8b" or file.seek(0) or self._lines.read(len(MAGIC)) != MAGIC:
                raise NotABackup
            while self._lines.read(READ_BYTES):
                pass
            self._lines.seek(len(MAGIC))
            self.header = Header(**orjson.loads(self._lines.readline()))
            self._ahead: dict[str, Any] = orjson.loads(self._lines.readline())
        except (EOFError, zlib.error, gzip.BadGzipFile, ValueError, TypeError):
            raise Damaged from None

    def sections(self, kind: str) -> Iterator[tuple[dict[str, Any], Iterator[Any]]]:
        """Those that come next and are of this kind, each with its lines, which must all be read."""
        while kind in self._ahead:
            yield self._ahead, takewhile(self._is_content, iter(self._next, None))

    def finish(self) -> None:
        if self._ahead != END:
            raise Damaged

    def _next(self) -> Any:
        try:
            return orjson.loads(self._lines.readline())
        except ValueError:
            raise Damaged from None

    def _is_content(self, line: Any) -> bool:
        if isinstance(line, dict):
            self._ahead = line
        return not isinstance(line, dict)


def is_backup(path: Path) -> bool:
    try:
        with gzip.open(path) as file:
            return file.read(len(MAGIC)) == MAGIC
    except (OSError, EOFError, zlib.error):
        return False


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
