"""Files, kept in the database in chunks so that a backup and a cluster have them too."""

from typing import NamedTuple

from storage.tables import FileChunk, StoredFile
from storage.transaction import Transaction

CHUNK_BYTES = 512 * 1024


class Content(NamedTuple):
    """A file in memory."""

    name: str
    media_type: str
    data: bytes


def save(tx: Transaction, name: str, media_type: str, data: bytes, *, run_id: int | None, now: float) -> StoredFile:
    file = tx.insert(StoredFile, name=name, media_type=media_type, size=len(data), run_id=run_id, created_at=now)
    _add_chunks(tx, file.id, 0, data)
    return file


def extend(tx: Transaction, file: StoredFile, data: bytes) -> StoredFile:
    """For a file that is too large for one transaction."""
    _add_chunks(tx, file.id, file.size, data)
    return tx.update(file, size=file.size + len(data))


def _add_chunks(tx: Transaction, file_id: int, after_bytes: int, data: bytes) -> None:
    for position, start in enumerate(range(0, len(data), CHUNK_BYTES), -(-after_bytes // CHUNK_BYTES)):
        tx.insert(FileChunk, file_id=file_id, position=position, data=data[start : start + CHUNK_BYTES])


def load(tx: Transaction, file_id: int) -> bytes:
    return b"".join(chunk.data for chunk in tx.find_all(FileChunk, file_id=file_id))


def content(tx: Transaction, file_id: int) -> Content:
    stored = tx.get(StoredFile, file_id)
    return Content(stored.name, stored.media_type, load(tx, file_id))
