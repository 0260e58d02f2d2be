"""The mailbox, for the length of one look at it."""

import asyncio
import base64
import re
from collections.abc import AsyncIterator, Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from engine.kernel.phrases import shortened
from engine.kernel.refusals import Code, Refusal
from engine.tools.files.parsing import TooCostly, Unparsable, parse_in_child
from engine.tools.files.workspace import quoted
from engine.tools.mail import mime
from engine.tools.mail.messages import Envelope, Mail
from engine.tools.mail.servers import MailServers
from engine.tools.web.readable import MAX_LINKS, Readable, readable, urls_in
from storage.files import Content

if TYPE_CHECKING:
    from engine.tools.mail.imap import Connection

T = TypeVar("T")

MAX_MAIL_BYTES = 35 * 2**20
"""What a file of 25 MB comes to, encoded for mail."""
OPENING_BYTES = 2**20
"""How much is read of a mail that is over the limit."""
MAX_TEXT_CHARS = 50_000
ENVELOPES_A_FETCH = 500

_ID = re.compile(r"m-([1-9][0-9]{0,8}|[1-3][0-9]{9})-([0-9a-f]{6})")


class Mailbox:
    def __init__(self, connection: "Connection", thread: ThreadPoolExecutor) -> None:
        self._connection, self._thread = connection, thread

    @property
    def numbering(self) -> str:
        return self._connection.numbering

    async def search(self, criteria: str, text: str | None = None) -> set[int]:
        return await self._do(self._connection.search, criteria, text)

    async def since(self, moment: float) -> set[int]:
        """The UIDs of all that came after it, and of some that came before."""
        return await self._do(self._connection.since, moment)

    async def envelopes(self, uids: Collection[int]) -> list[Envelope]:
        """In the order of their UIDs."""
        ordered, found = sorted(uids), []
        for start in range(0, len(ordered), ENVELOPES_A_FETCH):
            found += await self._do(self._connection.envelopes, ordered[start : start + ENVELOPES_A_FETCH])
        return found

    async def named(self, mail_id: str) -> Envelope:
        named = _ID.fullmatch(mail_id.strip().lower())
        found = await self.envelopes([int(named[1])]) if named and named[2] == self.numbering else []
        if not found:
            raise missing(mail_id)
        return found[0]

    async def mail(self, envelope: Envelope) -> Mail | None:
        """None if it has just been deleted. One that cannot be read says so in its text."""
        whole = envelope.size <= MAX_MAIL_BYTES
        source = await self._do(self._connection.source, envelope.uid, MAX_MAIL_BYTES if whole else OPENING_BYTES)
        if source is None:
            return None
        body, attachments = await _contents(source)
        text = body.text[:MAX_TEXT_CHARS]
        if len(body.text) > MAX_TEXT_CHARS:
            text += f"\n\n[Only the first {MAX_TEXT_CHARS:,} characters are shown.]"
        if not whole:
            text += f"\n\n[This mail is over {MAX_MAIL_BYTES // 2**20} MB, so its attachments were left out.]"
        digest = await self._do(mime.digest_of, source, envelope.message_id, envelope.sender, envelope.subject)
        return Mail(
            **vars(envelope), text=text, links=body.links, attachments=attachments if whole else (), digest=digest
        )

    async def _do(self, function: Callable[..., T], *args: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *args)


@asynccontextmanager
async def opened(servers: MailServers) -> AsyncIterator[Mailbox]:
    """With a thread of its own, so that closing always comes after whatever was under way."""
    from engine.tools.mail.imap import Connection

    connection, thread = Connection(servers.imap), ThreadPoolExecutor(1, thread_name_prefix="imap")
    try:
        await asyncio.get_running_loop().run_in_executor(thread, connection.open)
        yield Mailbox(connection, thread)
    except BaseException:
        connection.interrupt()
        raise
    finally:
        thread.submit(connection.close)
        thread.shutdown(wait=False)


async def check(servers: MailServers) -> str:
    async with opened(servers):
        return f"{servers.imap.user}, {servers.imap.folder} ({servers.imap.host})"


def missing(mail_id: str) -> Refusal:
    return Refusal(
        Code.NOT_FOUND,
        "There is no mail {id} in the mailbox. It may have been moved or deleted: search for it again.",
        "En el buzón no hay ningún correo {id}. Puede que se haya movido o borrado: vuelve a buscarlo.",
        id=shortened(mail_id, 40),
    )


async def _contents(source: bytes) -> tuple[Readable, tuple[Content, ...]]:
    try:
        parsed = await parse_in_child(mime.__name__, source)
    except (TooCostly, Unparsable):
        return Readable("[This mail is malformed or too complex, and could not be read.]"), ()
    # HTML is what its reader would see. The plain text beside it is often only a line saying so.
    body = await readable(parsed["html"].encode(), media_type="text/html", charset="utf-8", url="")
    if not body.text.strip():
        text = parsed["text"].replace("\r\n", "\n").replace("\0", "").strip()
        body = Readable(text, tuple(urls_in(text[:MAX_TEXT_CHARS])[:MAX_LINKS]))
    return body, await asyncio.to_thread(_attachments, parsed["attachments"])


def _attachments(parts: list[dict[str, str]]) -> tuple[Content, ...]:
    return tuple(Content(quoted(p["name"]), quoted(p["media_type"]), base64.b64decode(p["data"])) for p in parts)
