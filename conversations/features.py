"""What a feature adds to chat: commands, and the cards for its verbs' results and its notices."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from conversations.cards import Button, Card, File
from conversations.commands import Command, Commands
from conversations.document import Span, paragraph
from conversations.port import Message
from conversations.words import words_in
from engine.kernel.addresses import place_of
from engine.kernel.catalog import F, Feature
from engine.kernel.phrases import Locale
from engine.kernel.tx import Tx
from engine.kernel.values import Page
from engine.kernel.verbs import Call, Caller
from storage import files
from storage.tables import Account, Agent, Member, Notice, Presence


@dataclass(frozen=True)
class Scene:
    """Where a card is shown, and to whom."""

    tx: Tx
    locale: Locale
    reader: Member | None
    address: str
    verb: str = ""
    args: Mapping[str, Any] = field(default_factory=dict)
    """For a result, the call that gave it."""

    def more(self, page: Page[Any]) -> tuple[Button, ...]:
        if page.next is None:
            return ()
        return (Button(self.locale("More ›", "Más ›"), self.verb, {**self.args, "cursor": page.next}),)

    def linked(self, card: Card) -> Card:
        root = self.tx.kernel.config.public_url
        if not (root and card.page):
            return card
        link = Span(self.locale("Open in the browser", "Abrir en el navegador"), url=f"{root}/{card.page}")
        return replace(card, text=(*card.text, paragraph(link)))

    def place(self, address: str) -> str:
        """An address as its reader knows it. Groups' names are not kept, so another group still needs its address."""
        _ = self.locale
        if address in (self.address, place_of(self.address)):
            return _("this chat", "este chat")
        if account := self.tx.find(Account, id=address, address=address):
            return f"{self.tx.get(Member, account.member_id).name} ({address})"
        if place_of(address) == place_of(self.address):
            return _("a thread of this chat", "un hilo de este chat")
        if self.tx.find(Presence, place=place_of(address)):
            return _("the group {address}", "el grupo {address}", address=address)
        return address

    def file(self, file_id: int) -> File:
        return File(*files.content(self.tx, file_id))


@dataclass(frozen=True)
class ResultCard:
    render: Callable[[Scene, Any], Card]
    quiet: Literal["never", "after_press", "in_chat"] = "never"
    """When it is left out, because the call's effect shows by itself."""
    subject: Callable[[Any], str] | None = None
    """From the result's JSON, what the card is about, so that it is kept up to date."""
    noted: bool = True


@dataclass(frozen=True)
class NoticeCard:
    render: Callable[[Scene, Notice], Card]
    noted: Callable[[Tx, Notice], bool] = lambda tx, notice: True
    """Whether the agent at its address is told that it was posted."""
    copy: Literal["card", "prompt"] | None = "card"
    """A `card` is replaced when its subject changes. A `prompt` only ties replies to it."""
    ending: Callable[[Scene, Notice], Card | None] = lambda scene, notice: None
    """Where cards cannot be edited: the one line that is posted once its subject is over."""


Shortcut = Callable[[Tx, Caller, Message], tuple[str, dict[str, Any]] | None]
"""Says which call, if any, a plain message stands for."""


@dataclass(frozen=True)
class Dropped:
    """A file that a member sent to an agent."""

    name: str
    media_type: str
    agent: Agent
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class DropCall:
    """The call that a dropped file stands for. It is the member's own, and they are shown its result."""

    verb: str
    file_as: str
    """The argument that is given the file, as a stored one's id."""
    args: Mapping[str, Any] = field(default_factory=dict)
    instead: bool = True
    """The model gets the call's result in place of the file, and is not called if no words came with it."""


class ChatFeature(Feature):
    def __init__(self) -> None:
        super().__init__()
        self.commands: list[Command] = []
        self.results: dict[str, ResultCard] = {}
        self.notices: dict[str, NoticeCard] = {}
        self.shortcuts: list[Shortcut] = []
        self.drops: list[Callable[[Tx, Caller, Dropped], DropCall | None]] = []
        self.names: dict[str, Callable[[Call, str], object]] = {}
        """By the argument that takes one: finds what has this name, among the things that the caller may see."""
        self.home: list[tuple[str, Mapping[str, Any]]] = []
        """The calls whose results are sections of a member's overview."""

    def result(self, *verbs: str, **options: Any) -> Callable[[F], F]:
        def declare(render: F) -> F:
            self.results |= dict.fromkeys(verbs, ResultCard(render, **options))
            return render

        return declare

    def notice(self, kind: str, **options: Any) -> Callable[[F], F]:
        def declare(render: F) -> F:
            self.notices[kind] = NoticeCard(render, **options)
            return render

        return declare


class Repertoire:
    """All the features' chat parts, together."""

    def __init__(self, features: Iterable[Feature]) -> None:
        chatty = [feature for feature in features if isinstance(feature, ChatFeature)]
        self.commands = Commands([command for feature in chatty for command in feature.commands])
        self.results = {verb: card for feature in chatty for verb, card in feature.results.items()}
        self.notices = {kind: card for feature in chatty for kind, card in feature.notices.items()}
        self.shortcuts = [shortcut for feature in chatty for shortcut in feature.shortcuts]
        self.home = [call for feature in chatty for call in feature.home]
        self.drops = [drop for feature in chatty for drop in feature.drops]
        self._names = {argument: find for feature in chatty for argument, find in feature.names.items()}

    def call_in(self, call: Call, text: str) -> tuple[str, dict[str, Any]]:
        """The verb that a typed command calls, and its arguments."""

        def is_name(argument: str, words: str) -> bool:
            return argument in self._names and bool(self._names[argument](call, words))

        return self.commands.parse(call.tx.kernel.catalog, words_in(text), is_name)
