"""The channel port: all that adapters and the rest of the program know of each other.

An address is `CHANNEL:PLACE[/THREAD]`, such as `telegram:-100123/7`. An account is `CHANNEL:USER`.
To say that a send failed, a channel raises the outbox's `TryLater`, `Undeliverable` or `Hold`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from conversations.cards import Card
from engine.kernel.phrases import Language, Phrase

MAX_UPLOAD_BYTES = 20 * 2**20


@dataclass(frozen=True)
class Sender:
    """A person. Adapters drop what comes from bots, from ourselves, or on behalf of a chat."""

    account: str
    name: str
    address: str
    """Where to reach them in private."""
    username: str | None = None
    language: str | None = None
    """The platform's language tag for them."""
    organisation: str | None = None
    """Their workspace, such as `slack:T0A`, only if they are a full member of it: no guest and no outsider."""
    aliases: tuple[str, ...] = ()
    """Other accounts that the platform says are this same person."""


@dataclass(frozen=True)
class Attachment:
    """A file that is still on the platform. It is downloaded when its turn begins."""

    ref: str
    name: str
    media_type: str
    size: int | None = None


@dataclass(frozen=True)
class Quoted:
    """An earlier message: the one that another replies to, or one of a thread."""

    message_id: str
    text: str
    """Empty if the platform does not say."""
    author: str
    attachments: tuple[Attachment, ...] = ()


@dataclass(frozen=True)
class Message:
    key: str
    """The same for every copy of this message, and for no other message on any channel."""
    address: str
    private: bool
    sender: Sender
    message_id: str
    sent_at: float
    text: str
    """Without our own mention. A command starts with `/` and carries no `@botname`."""
    addressed: bool = True
    """In a group: it mentions us, replies to us, or is a command for us."""
    threaded: bool = False
    forwarded: bool = False
    """The words are somebody else's."""
    quoted: Quoted | None = None
    attachments: tuple[Attachment, ...] = ()
    album: bool = False
    """More files that belong with this one may be on their way."""
    aside: str | None = None
    """In a group, an address that shows right there to the sender alone. Its place is their private address."""


@dataclass(frozen=True)
class Press:
    key: str
    address: str
    private: bool
    sender: Sender
    message_id: str
    token: str
    sent_at: float | None = None
    """When it was pressed, if the platform says."""
    text: str = ""
    """What they wrote, if the channel showed a form for a button that `asks`."""
    aside: str | None = None


@dataclass(frozen=True)
class Moved:
    """A place got a new address, such as a group that became a supergroup."""

    key: str
    old: str
    new: str


@dataclass(frozen=True)
class Left:
    """Someone left a group, or was put out of it."""

    key: str
    place: str
    account: str


@dataclass(frozen=True)
class Bounced:
    """The platform took a message, and now says that it did not deliver it."""

    key: str
    sent_key: str
    """The `key` of that `Outgoing`."""
    reason: Phrase | None
    """None if only the person's window was closed, so that it can wait for them to write."""


Inbound = Message | Press | Moved | Left | Bounced


@dataclass(frozen=True)
class Missed:
    """The private chats, groups and threads where messages sent after a time may not have been handed in."""

    since: float
    addresses: tuple[str, ...]


@dataclass(frozen=True)
class MenuEntry:
    """A command as menus and completion show it. Its name and words are given without the slash."""

    name: Phrase
    summary: Phrase
    words: tuple[Phrase, ...] = ()
    """What may follow the name, such as `create`."""


@dataclass(frozen=True)
class Outgoing:
    """One part of a card on its way to an address."""

    address: str
    card: Card
    key: str
    """The same on every attempt to send this part."""
    reply_to: str | None = None
    """The message that it goes under: in its thread, or quoting it."""
    since: float = 0
    """When it was queued. If that was before this process began, an earlier one may have posted it."""
    language: Language = "en"
    """For the words that a platform's own controls need."""


@dataclass(frozen=True)
class Traits:
    """What a platform cannot do. Conversations make up for each, in the same way on any channel."""

    edits: bool = True
    """Without them, `replace` is never called."""
    max_buttons: int | None = None
    """A card with more gets them as numbered text."""
    window_s: float | None = None
    """How long after someone last wrote we may write to them. Past it we `knock`, and hold the rest."""
    bounces: bool = False
    """A send that worked may still be `Bounced`."""
    passing_threads: bool = False
    """Any message may begin a thread, so they pile up, and one that has long been idle is over."""
    slash: str = "/"
    """What people type before a command's name."""


@dataclass(frozen=True)
class HookRequest:
    """A request to a channel's webhook. Header names are in lower case."""

    method: str
    headers: Mapping[str, str]
    body: bytes
    query: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class HookResponse:
    status: int
    body: bytes = b""
    media_type: str = "text/plain"


class Door(Protocol):
    """Where a channel hands in what it receives."""

    @property
    def menu(self) -> Sequence[MenuEntry]: ...

    async def receive(self, events: Sequence[Inbound]) -> list[str | None]:
        """Commit these events. Only when this returns may the platform be told that they arrived.

        For each press there may be a short text to show to the presser alone.
        """

    async def needs_organisation(self, sender: Sender) -> bool:
        """Whether this is no member, and might come in by their `organisation`, so that it is worth waiting for."""

    async def missed(self, channel: str, most: int) -> Missed:
        """Where to read after a gap: the `most` of each kind of place. Handing a message in again does no harm."""

    async def caught_up(self, channel: str, until: float) -> None:
        """All that `missed` named has been handed in, up to this time."""

    async def home(self, sender: Sender) -> Sequence[Card]:
        """A person's overview, a card for each section. Its buttons are pressed at their private address."""

    async def settled(self, address: str) -> None:
        """Return when nothing is running for that address and nothing is waiting to be sent there."""


class Channel(Protocol):
    """Somewhere people talk to us. Adapters translate; they never decide.

    An adapter subclasses this, and keeps the defaults of what its platform does not have.
    """

    name: str
    traits: Traits = Traits()
    preview_after_s: float
    """How long a turn runs before its progress is shown."""
    preview_every_s: float
    """How often progress is offered. A channel drops the previews that its platform could not take."""
    listens_alone: bool = True
    """In a cluster, only the process that sends on it calls `listen`. False if any may, as with a webhook."""

    @property
    def fault(self) -> Phrase | None:
        """What keeps it from working just now, with the fix. None when it is healthy."""
        return None

    async def listen(self, door: Door) -> None:
        """Hand in events until cancelled, riding out outages. Returning ends the service."""

    async def webhook(self, request: HookRequest) -> HookResponse:
        """Answer a request to `/hooks/NAME`, with success only once what it carries is committed."""
        return HookResponse(404)

    def take_over(self) -> None:
        """This process sends from now on. Until now another may have, and may have died halfway."""
        return

    async def close(self) -> None: ...

    async def check(self) -> str:
        """Try the credentials and return who we are there, or raise a `Refusal` that gives the fix."""

    def split(self, card: Card) -> Sequence[Card]:
        """Cut a card into parts that each fit one message: files first, buttons on the last."""

    async def send(self, outgoing: Outgoing) -> str:
        """Post one part and return its message id, which is empty for an aside, since that does not last."""

    async def knock(self, address: str, summary: str, language: Language) -> None:
        """Past the window, tell someone in one line that messages wait for them, if there is a way to."""
        return

    async def thread(self, address: str) -> Sequence[Quoted]:
        """What has been said in the thread at this address, oldest first, if the platform lets us read it."""
        return ()

    async def replace(self, address: str, message_id: str, card: Card) -> None:
        """Show this part, which has no files, instead. `Undeliverable` means that the message is gone."""

    async def preview(self, address: str, run_id: int, card: Card | None, shown: str | None) -> str | None:
        """Show a turn's progress, or with no card only that it is working.

        Returns the id of the lasting message that shows it, if there is one. That id comes back as `shown`,
        and the answer replaces that message.
        """

    async def download(self, attachment: Attachment) -> bytes:
        """At most `MAX_UPLOAD_BYTES`. Raises `TryLater`, or a `Refusal` that can be shown to the sender."""

    def invitation(self, code: str) -> str | None:
        """A link that opens a private chat with us and sends this code, where the platform has them."""
        return None
