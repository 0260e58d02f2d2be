"""A mail in the mailbox, and what it takes for one to match."""

from dataclasses import dataclass
from functools import cached_property

from engine.kernel.phrases import folded
from engine.tools.mail.addresses import Party
from storage.files import Content


@dataclass(frozen=True)
class Envelope:
    """What is known of a mail without fetching its body."""

    id: str
    uid: int
    arrived_at: float
    """By the server's clock, in whole seconds. The mail's own date is whatever its sender wrote."""
    size: int
    author: Party
    subject: str
    to: tuple[str, ...]
    cc: tuple[str, ...]
    reply_to: str
    message_id: str
    references: str

    @property
    def sender(self) -> str:
        name, address = self.author
        return f"{name} <{address}>" if name and address else name or address

    @property
    def thread(self) -> str:
        return f"{self.references} {self.message_id}"

    def came_after(self, moment: float) -> bool:
        return self.arrived_at >= int(moment)


@dataclass(frozen=True)
class Mail(Envelope):
    text: str
    links: tuple[str, ...]
    attachments: tuple[Content, ...]
    digest: str
    """The same for the same mail, however the server numbers it."""

    @cached_property
    def words(self) -> str:
        return plain(f"{self.subject} {self.text}")

    @property
    def summary(self) -> str:
        """For a model."""
        attached = f"\nAttachments: {', '.join(file.name for file in self.attachments)}" if self.attachments else ""
        return f"Mail {self.id}\nFrom: {self.sender}\nSubject: {self.subject}{attached}\n\n{self.text}"


@dataclass(frozen=True)
class Match:
    """Every part that is given must hold, whatever the case or accents."""

    sender: str | None = None
    """`ana@example.com`, `@example.com` (subdomains too), or without an `@`, any part of the name or address."""
    subject: str | None = None
    containing: str | None = None

    def may_fit(self, envelope: Envelope) -> bool:
        return self._is_from(envelope) and plain(self.subject or "") in plain(envelope.subject)

    def fits(self, mail: Mail) -> bool:
        return self.may_fit(mail) and (not self.containing or plain(self.containing) in mail.words)

    def _is_from(self, envelope: Envelope) -> bool:
        wanted = plain(self.sender or "")
        if "@" not in wanted:
            return wanted in plain(envelope.sender)
        # Not by the name, nor by a part: anyone can call themselves ana@example.com, or own example.com.test.
        local, _, domain = wanted.rpartition("<")[2].rstrip(">").rpartition("@")
        its_local, _, its_domain = envelope.author.address.casefold().rpartition("@")
        if local:
            return local == its_local and domain in ("", its_domain)
        return f".{its_domain}".endswith(f".{domain}")


def plain(text: str) -> str:
    """Without case, accents, or the line breaks that mail programs put in."""
    return " ".join(folded(text).split())
