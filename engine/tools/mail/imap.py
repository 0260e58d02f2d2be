"""One read-only IMAP connection. Every method blocks, and none can change the mailbox or mark a mail as read."""

import imaplib
import re
import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.errors import MessageError
from email.utils import format_datetime, parsedate_to_datetime
from typing import Any

from imap_tools import MailMessage
from imap_tools.utils import encode_folder

from engine.kernel.phrases import Phrase, shortened
from engine.kernel.vault import digest
from engine.tools.mail.addresses import Party
from engine.tools.mail.messages import Envelope
from engine.tools.mail.servers import TIMEOUT_S, Server

MAX_HEADER_BYTES = 16 * 1024
MAX_HEADER_CHARS = 500
MAX_LISTED_RECIPIENTS = 50
DAY_S = 86400

_HEADERS = f"BODY.PEEK[HEADER.FIELDS (FROM TO CC REPLY-TO SUBJECT MESSAGE-ID REFERENCES)]<0.{MAX_HEADER_BYTES}>"
_FETCHED = re.compile(rb"[0-9]+ \(")
_PASSING_LOGIN_FAULT = re.compile(r"\[(UNAVAILABLE|INUSE|LIMIT|SERVERBUG)\]")


class Connection:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._client: imaplib.IMAP4 | None = None
        self.numbering = ""
        """Changes when UIDs stop meaning what they did: with the account, the folder or its UIDVALIDITY."""

    def open(self) -> None:
        server = self._server
        with self._explained():
            if server.tls:
                context = ssl.create_default_context()
                self._client = imaplib.IMAP4_SSL(server.host, server.port, ssl_context=context, timeout=TIMEOUT_S)
            else:
                self._client = imaplib.IMAP4(server.host, server.port, timeout=TIMEOUT_S)
                if "STARTTLS" in self._client.capabilities:
                    self._client.starttls(ssl.create_default_context())
            server.require_privacy(encrypted=isinstance(self._client.sock, ssl.SSLSocket))
            self._sign_in(self._client)
            status, _ = self._client.select(encode_folder(server.folder).decode(), readonly=True)
            if status != "OK":
                raise server.misconfigured(
                    Phrase("cannot open the folder {name}", "no puede abrir la carpeta {name}", name=server.folder)
                )
            _, validity = self._client.response("UIDVALIDITY")
        self.numbering = digest(repr((server.host, server.user, server.folder, validity)))[:6]

    def close(self) -> None:
        if self._client:
            with suppress(OSError, imaplib.IMAP4.error):
                self._client.logout()
            with suppress(OSError):
                self._client.shutdown()

    def interrupt(self) -> None:
        """From another thread: make the method that is waiting for the server fail now."""
        if self._client:
            with suppress(OSError):
                socket.socket.shutdown(self._client.sock, socket.SHUT_RDWR)

    def search(self, criteria: str, text: str | None = None) -> set[int]:
        """UIDs. `text` is the last criterion's value, and travels as a literal, where it cannot be syntax."""
        charset = ("CHARSET", "UTF-8") if text and not text.isascii() else ()
        answer = self._ask("SEARCH", *charset, criteria, literal=text.encode() if text else None)
        return {int(uid) for line in answer if line for uid in line.split() if uid.isdigit()}

    def since(self, moment: float) -> set[int]:
        """Also some that are older: servers compare whole days, each in its own time zone."""
        day, month, year = format_datetime(datetime.fromtimestamp(max(0, moment - DAY_S), UTC)).split()[1:4]
        return self.search(f"SINCE {day}-{month}-{year}")

    def envelopes(self, uids: Sequence[int]) -> list[Envelope]:
        """By UID, lowest first. Those that have been deleted are left out."""
        fetched = self._fetch(uids, f"INTERNALDATE RFC822.SIZE {_HEADERS}") if uids else {}
        return [self._envelope(uid, *fetched[uid]) for uid in sorted(fetched)]

    def source(self, uid: int, most_bytes: int) -> bytes | None:
        fetched = self._fetch([uid], f"BODY.PEEK[]<0.{most_bytes}>")
        return fetched[uid][1] if uid in fetched else None

    def _sign_in(self, client: imaplib.IMAP4) -> None:
        server = self._server
        try:
            if "AUTH=PLAIN" in client.capabilities:  # LOGIN cannot carry accents.
                client.authenticate("PLAIN", lambda _: f"\0{server.user}\0{server.password}".encode())
            else:
                client.login(server.user, server.password)
        except (imaplib.IMAP4.error, UnicodeError) as error:
            if isinstance(error, imaplib.IMAP4.abort) or _PASSING_LOGIN_FAULT.search(str(error)):
                raise
            raise server.refused_login(error.args[0]) from None

    def _fetch(self, uids: Sequence[int], items: str) -> dict[int, tuple[bytes, bytes]]:
        """For each UID, its attributes and its one section. Servers put attributes on either side of that."""
        answers: list[list[bytes]] = []
        for piece in filter(None, self._ask("FETCH", ",".join(map(str, uids)), f"(UID {items})")):
            attributes, section = piece if isinstance(piece, tuple) else (piece, b"")
            if _FETCHED.match(attributes):
                answers.append([attributes, section])
            elif answers:
                answers[-1][0] += attributes
        return {
            int(uid[1]): (attributes, section)
            for attributes, section in answers
            # The others are news of flags that someone else has changed.
            if b"BODY[" in attributes and (uid := re.search(rb"UID ([0-9]+)", attributes))
        }

    def _envelope(self, uid: int, attributes: bytes, headers: bytes) -> Envelope:
        message = MailMessage.from_bytes(headers)
        arrived = re.search(rb'INTERNALDATE "([^"]+)"', attributes)
        size = re.search(rb"RFC822\.SIZE ([0-9]+)", attributes)
        author = _header(message, "from_values")
        name, address = (author.name, author.email) if author else ("", "")
        return Envelope(
            id=f"M-{uid}-{self.numbering}",
            uid=uid,
            arrived_at=parsedate_to_datetime(arrived[1].decode().replace("-", " ", 2)).timestamp() if arrived else 0,
            size=int(size[1]) if size else 0,
            author=Party(_line(name), _line(address)),
            subject=_line(_header(message, "subject") or ""),
            to=_addresses(message, "to"),
            cc=_addresses(message, "cc"),
            reply_to=next(iter(_addresses(message, "reply_to")), _line(address)),
            message_id=_line(str(message.obj.get("Message-ID", ""))),
            references=str(message.obj.get("References", "")),
        )

    def _ask(self, command: str, *arguments: str, literal: bytes | None = None) -> list[Any]:
        client: Any = self._client
        with self._explained():
            client.literal = literal
            status, answer = client.uid(command, *arguments)
            if status != "OK":
                raise imaplib.IMAP4.error(answer[-1].decode(errors="replace"))
        return list(answer)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, imaplib.IMAP4.error) as error:
            raise self._server.unreachable(error) from None


def _header(message: MailMessage, name: str) -> Any:
    """None if it is malformed: one bad mail must not hide all the others."""
    with suppress(MessageError, ValueError, RecursionError):
        return getattr(message, name)
    return None


def _addresses(message: MailMessage, name: str) -> tuple[str, ...]:
    return tuple(_line(address) for address in (_header(message, name) or ())[:MAX_LISTED_RECIPIENTS] if address)


def _line(text: str) -> str:
    return shortened(text.encode(errors="replace").decode().replace("\0", ""), MAX_HEADER_CHARS)
