"""What a decision's card says, and who it is for."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from engine.kernel.phrases import Phrase


class _Stored:
    """Kept as JSON in the decision's row, whole, so that a card reads the same after an upgrade."""

    def dump(self) -> dict[str, Any]:
        return {name: _dump(value) for name, value in vars(self).items()}

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        return cls(**{name: _load(value) for name, value in stored.items()})


def _dump(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_dump(item) for item in value]
    return value.dump() if isinstance(value, Phrase | _Stored) else value


def _load(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(_load(item) for item in value)
    if isinstance(value, dict):
        return Option.load(value) if "key" in value else Phrase.load(value)
    return value


@dataclass(frozen=True)
class Option(_Stored):
    key: str
    label: Phrase
    leads_to: Phrase | None = None
    tone: Literal["plain", "primary", "danger"] = "plain"
    takes_text: bool = False
    admin_only: bool = False


@dataclass(frozen=True)
class Brief(_Stored):
    question: Phrase
    options: tuple[Option, ...]
    title: Phrase | None = None
    changed: Phrase | None = None
    done: Phrase | None = None
    details: str = ""
    """Shown word for word, such as the exact arguments of a call."""
    files: tuple[int, ...] = ()
    fallback: Phrase | None = None
    """What happens if nobody answers."""
    after: Phrase | None = None
    lapses: bool = False
    """Past its deadline the question means nothing, so it cannot be asked again."""

    def option(self, key: str | None) -> Option | None:
        return next((option for option in self.options if option.key == key), None)


@dataclass(frozen=True)
class Audience:
    members: tuple[int, ...] = ()
    roles: tuple[str, ...] = ()
    addresses: tuple[str, ...] = ()

    def rows(self) -> list[str]:
        """As the addressee table has them."""
        return [
            *(f"member:{member}" for member in self.members),
            *(f"role:{role}" for role in self.roles),
            *(f"at:{address}" for address in self.addresses),
        ]

    @classmethod
    def of(cls, rows: list[str]) -> Self:
        def having(kind: str) -> tuple[str, ...]:
            return tuple(who.partition(":")[2] for who in rows if who.startswith(kind))

        return cls(tuple(map(int, having("member:"))), having("role:"), having("at:"))


ADMINS = Audience(roles=("admin",))
APPROVE = Option("approve", Phrase("Approve", "Aprobar"), tone="primary")
REJECT = Option("reject", Phrase("Reject", "Rechazar"), tone="danger")
CHANGES = Option("changes", Phrase("Request changes", "Pedir cambios"), takes_text=True)
