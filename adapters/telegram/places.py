"""Chats and topics, as Relevo's addresses and as the Bot API's parameters."""

import re
from dataclasses import dataclass
from typing import Self

from conversations.port import Moved
from engine.kernel.phrases import Phrase
from engine.kernel.sending import Undeliverable

ADDRESS = re.compile(r"telegram:(-?\d{1,19})(?:/(\d{1,19}))?")


@dataclass(frozen=True)
class Place:
    chat: int
    topic: int | None = None

    @classmethod
    def at(cls, address: str) -> Self:
        if not (found := ADDRESS.fullmatch(address)):
            raise Undeliverable(
                Phrase(
                    "{address} is not a Telegram address. Use the chat's number, as in telegram:-100123.",
                    "{address} no es un destino de Telegram. Usa el número del chat, como telegram:-100123.",
                    address=address,
                )
            )
        return cls(int(found[1]), int(found[2]) if found[2] else None)

    @property
    def address(self) -> str:
        return f"telegram:{self.chat}/{self.topic}" if self.topic else f"telegram:{self.chat}"

    @property
    def private(self) -> bool:
        return self.chat > 0

    @property
    def params(self) -> dict[str, int | None]:
        return {"chat_id": self.chat, "message_thread_id": self.topic}


def moved(old_chat: int, new_chat: int) -> Moved:
    """Telegram tells of a migration in both chats and in failed sends. All of them get the same key."""
    return Moved(f"telegram:moved:{old_chat}:{new_chat}", Place(old_chat).address, Place(new_chat).address)
