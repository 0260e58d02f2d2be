"""Channels, people and threads, as Relevo's addresses and as the Web API's parameters."""

import re
from dataclasses import dataclass
from typing import Self

from engine.kernel.phrases import Phrase
from engine.kernel.sending import Undeliverable

TS = re.compile(r"\d{1,12}\.\d{1,9}")
ADDRESS = re.compile(
    rf"slack:(?P<peer>[CDGUW][A-Z0-9]+)(?:/(?P<thread>{TS.pattern}))?"
    rf"|slack:(?P<person>[UW][A-Z0-9]+)/(?P<aside_in>[CDG][A-Z0-9]+)(?:\.(?P<aside_thread>{TS.pattern}))?"
)


@dataclass(frozen=True)
class Place:
    """What an address names. A private chat goes by its person, so it is known before it has a channel."""

    peer: str
    thread: str | None = None
    aside_in: str | None = None
    """The channel in which to show something to this person alone. `thread` is then one of that channel's."""

    @classmethod
    def at(cls, address: str) -> Self:
        if not (found := ADDRESS.fullmatch(address)):
            raise Undeliverable(
                Phrase(
                    "{address} is not a Slack address. Use the id from the channel's details, as in slack:C0123ABCD.",
                    "{address} no es un destino de Slack. Usa el id que figura en los detalles del canal, "
                    "como slack:C0123ABCD.",
                    address=address,
                )
            )
        return cls(found["peer"] or found["person"], found["thread"] or found["aside_thread"], found["aside_in"])

    @property
    def address(self) -> str:
        within = ".".join(filter(None, (self.aside_in, self.thread)))
        return f"slack:{self.peer}/{within}" if within else f"slack:{self.peer}"

    @property
    def private(self) -> bool:
        return self.peer[0] in "UW"


@dataclass(frozen=True)
class Spot:
    """Where a message is, in Slack's own terms."""

    channel: str
    thread: str | None = None

    @property
    def direct(self) -> bool:
        """A message to several people is not: its id starts with C or G."""
        return self.channel.startswith("D")

    @property
    def params(self) -> dict[str, str]:
        return {"channel": self.channel, "thread_ts": self.thread} if self.thread else {"channel": self.channel}

    def place(self, user: str) -> Place:
        """Where this is, when that person acts here."""
        return Place(user if self.direct else self.channel, self.thread)

    def aside(self, user: str) -> Place:
        return Place(user, self.thread, self.channel)
