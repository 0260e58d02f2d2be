import mimetypes
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import StringConstraints

from engine.kernel import outbox
from engine.kernel.catalog import Feature
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import Page
from engine.kernel.verbs import Effect, Errand
from engine.tools.environments.choosing import EnvironmentName, require_reachable
from engine.tools.environments.places import folder_of
from engine.tools.files.reading import read_file
from engine.tools.files.workspace import Entry
from storage import files
from storage.tables import Run, StoredFile

feature = Feature()

FILE = "file"
"""The kind of notice that sends a stored file."""
FilePath = Annotated[str, StringConstraints(min_length=1, max_length=1024)]


@dataclass(frozen=True)
class Touched:
    path: str


@feature.verb("files.list", needs=Permission.TOOL_USE, effect=Effect.READ, guard=require_reachable, featured=True)
async def list_(errand: Errand, path: FilePath = ".", environment: EnvironmentName | None = None) -> Page[Entry]:
    """List your workspace, which lasts. What people send you is in inbox/."""
    return Page(await (await folder_of(errand, environment)).entries(path))


@feature.verb("files.read", needs=Permission.TOOL_USE, effect=Effect.READ, guard=require_reachable, featured=True)
async def read(errand: Errand, path: FilePath, environment: EnvironmentName | None = None) -> str:
    """Read a text file or a PDF."""
    reading = await read_file(path, await (await folder_of(errand, environment)).read(path))
    return reading.text if reading.kind == "text" else f"({reading.media_type}, with no text in it)"


@feature.verb(
    "files.write", needs=Permission.TOOL_USE, effect=Effect.REVERSIBLE, guard=require_reachable, featured=True
)
async def write(errand: Errand, path: FilePath, text: str, environment: EnvironmentName | None = None) -> Touched:
    """Create or replace a text file."""
    await (await folder_of(errand, environment)).write(path, text)
    return Touched(path)


@feature.verb("files.delete", needs=Permission.TOOL_USE, effect=Effect.REVERSIBLE, guard=require_reachable)
async def delete(errand: Errand, path: FilePath, environment: EnvironmentName | None = None) -> Touched:
    """Delete a file from the workspace."""
    await (await folder_of(errand, environment)).delete(path)
    return Touched(path)


@feature.verb("files.send", needs=Permission.TOOL_USE, effect=Effect.REVERSIBLE, guard=require_reachable, featured=True)
async def send(errand: Errand, path: FilePath, environment: EnvironmentName | None = None) -> Touched:
    """Send a file to this chat."""
    data = await (await folder_of(errand, environment)).read(path)

    def post(tx: Tx, run: Run) -> None:
        member = errand.caller.member
        payload = {"file": enclose(tx, path, data, run.id).id}
        outbox.post(tx, run.address or member.address, FILE, payload, reader_id=member.id, sender_id=member.id)

    await errand.claim.write(post)
    return Touched(path)


def enclose(tx: Tx, path: str, data: bytes, run_id: int | None) -> StoredFile:
    """Freeze a copy of a workspace file, to be sent."""
    return files.save(tx, *enclosure(tx, path, data), run_id=run_id, now=tx.now)


def enclosure(tx: Tx, path: str, data: bytes) -> files.Content:
    """A file as it may leave: with no secret in it."""
    if not data:
        raise Refusal(
            Code.INVALID, "{path} is empty, so it cannot be sent.", "{path} está vacío y no se puede enviar.", path=path
        )
    name = PurePosixPath(path).name
    media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
    return files.Content(name, media_type, tx.mask.data(data))
