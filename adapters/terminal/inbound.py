"""What a typed line means, given the cards above it: a choice, a reply or a message."""

import getpass
import re
from dataclasses import replace
from uuid import uuid4

from adapters.terminal.files import attached
from conversations.cards import Button, Card
from conversations.layout import card_text
from conversations.port import Message, Press, Quoted, Sender
from engine.kernel.phrases import Locale
from engine.kernel.refusals import Code, Refusal

ADDRESS = "terminal:local"
OUR_NAME = "Relevo"


def new_id() -> str:
    return uuid4().hex


def messages_in(typed: str) -> list[str]:
    """Several pasted lines are one message, unless every one of them is a command."""
    lines = [line.strip() for line in typed.splitlines() if line.strip()]
    return lines if all(re.match(r"/\w+(?!\S)", line) for line in lines) else [typed]


class Transcript:
    """The cards shown so far.

    Numbers never start again, so a card that arrives while someone types cannot take their choice.
    """

    def __init__(self, locale: Locale) -> None:
        self._sender = Sender(ADDRESS, _user_name(), ADDRESS, language=locale.language)
        self._cards: dict[str, Card] = {}
        self._numbers: dict[str, int] = {}
        self._asking: str | None = None
        self._answers: list[str] | None = None
        """The cards that are new since the person last wrote to an agent. None if they have given a command since."""

    def shown(self, message_id: str) -> Card | None:
        return self._cards.get(message_id)

    def choices(self, card: Card) -> list[tuple[int, Button]]:
        numbers = self._numbers
        return [(numbers.setdefault(button.token, len(numbers) + 1), button) for button in card.buttons]

    def add(self, message_id: str, card: Card) -> None:
        """Its choices are live from now on, in place of those that this message had."""
        if self._cards.pop(message_id, None) is None and self._answers is not None:
            self._answers.append(message_id)
        self._cards[message_id] = replace(card, files=())
        if card.asks_reply:
            self._asking = message_id
        elif self._asking == message_id:
            self._asking = None

    def read(self, line: str, now: float) -> Message | Press:
        """A `Refusal` means that the line is a slip, and nothing is to be handed in."""
        message_id = new_id()
        key = f"terminal:{message_id}"
        if chosen := self._chosen(line):
            card_id, token = chosen
            if card_id == self._asking:
                self._asking = None
            return Press(key, ADDRESS, True, self._sender, card_id, token, now)

        text, files = attached(line)
        asking, self._asking = self._asking, None
        is_command = text.startswith("/")
        self._answers = None if is_command else []
        quoted = Quoted(asking, card_text(self._cards[asking]), OUR_NAME) if asking and not is_command else None
        return Message(key, ADDRESS, True, self._sender, message_id, now, text, quoted=quoted, attachments=files)

    def _chosen(self, line: str) -> tuple[str, str] | None:
        token = next((token for token, number in self._numbers.items() if line in (str(number), f"[{number}]")), None)
        if token is None:
            return None
        # "2" answers "How many?". It must not approve something further up.
        since_question = self._since_question() if line.isdigit() else None
        for card_id in reversed(since_question or self._cards):
            if any(button.token == token for button in self._cards[card_id].buttons):
                return card_id, token
        if since_question:
            return None
        raise Refusal(
            Code.CONFLICT,
            "Button {n} is no longer there. To send the number as a message, write “{n}.”",
            "El botón {n} ya no está. Para enviar el número como mensaje, escribe «{n}.»",
            n=self._numbers[token],
        )

    def _since_question(self) -> list[str] | None:
        """If the person has just been asked something, the cards that came with the question or after it."""
        if self._asking:
            order = list(self._cards)
            return order[order.index(self._asking) :]
        answers = (self._cards[card_id] for card_id in self._answers or ())
        asked = any("?" in card_text(card) for card in answers if not (card.title or card.buttons))
        return self._answers if asked else None


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "terminal"
