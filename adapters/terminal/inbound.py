"""What a typed line means, given the cards above it: a choice, a reply or a message."""

import getpass
from dataclasses import replace
from uuid import uuid4

from adapters.terminal.files import attached
from conversations.cards import Button, Card
from conversations.layout import card_text
from conversations.port import Message, Press, Quoted, Sender
from engine.kernel.phrases import Locale

ADDRESS = "terminal:local"
OUR_NAME = "Relevo"


def new_id() -> str:
    return uuid4().hex


class Transcript:
    """The cards shown so far.

    Numbers never start again, so a card that arrives while someone types cannot take their choice.
    """

    def __init__(self, locale: Locale) -> None:
        self._sender = Sender(ADDRESS, _user_name(), ADDRESS, language=locale.language)
        self._cards: dict[str, Card] = {}
        self._numbers: dict[str, int] = {}
        self._asking: str | None = None

    def shows(self, message_id: str, card: Card) -> bool:
        return self._cards.get(message_id) == card

    def choices(self, card: Card) -> list[tuple[int, Button]]:
        numbers = self._numbers
        return [(numbers.setdefault(button.token, len(numbers) + 1), button) for button in card.buttons]

    def add(self, message_id: str, card: Card) -> None:
        """Its choices are live from now on, in place of those that this message had."""
        self._cards.pop(message_id, None)
        self._cards[message_id] = replace(card, files=())
        if card.asks_reply:
            self._asking = message_id
        elif self._asking == message_id:
            self._asking = None

    def read(self, line: str, now: float) -> Message | Press:
        message_id = new_id()
        key = f"terminal:{message_id}"
        if chosen := self._chosen(line):
            card_id, token = chosen
            if card_id == self._asking:
                self._asking = None
            return Press(key, ADDRESS, True, self._sender, card_id, token, now)

        asking, self._asking = self._asking, None
        quoted = None
        if asking and not line.startswith("/"):
            quoted = Quoted(asking, card_text(self._cards[asking]), OUR_NAME)
        text, files = attached(line)
        return Message(key, ADDRESS, True, self._sender, message_id, now, text, quoted=quoted, attachments=files)

    def _chosen(self, line: str) -> tuple[str, str] | None:
        token = next((token for token, number in self._numbers.items() if str(number) == line), None)
        if token is None:
            return None
        for card_id, card in reversed(self._cards.items()):
            if any(button.token == token for button in card.buttons):
                return card_id, token
            if card_id == self._asking:
                break  # "2" answers "How many?". It must not approve something further up.
        return None


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "terminal"
