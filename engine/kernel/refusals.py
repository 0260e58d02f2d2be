"""The one way to say no."""

from enum import StrEnum
from typing import Any, Self

from engine.kernel.masking import Mask
from engine.kernel.phrases import Locale, Phrase, shortened


class Code(StrEnum):
    """Why, for programs. The HTTP API maps each to a status."""

    INVALID = "invalid"
    UNAUTHENTICATED = "unauthenticated"
    FORBIDDEN = "forbidden"
    NOT_FOUND = "not_found"
    CONFLICT = "conflict"
    TOO_LARGE = "too_large"
    RATE_LIMITED = "rate_limited"
    BUDGET_SPENT = "budget_spent"
    UNAVAILABLE = "unavailable"
    UNKNOWN_RESULT = "unknown_result"
    FAILED = "failed"
    INTERNAL = "internal"


class Refusal(Exception):
    """Something was not done. The text says what happened and what to do next, in both languages.

    An outside action that may have happened says so with `Code.UNKNOWN_RESULT`. Any other code, but
    for `INTERNAL`, is a promise that it did not.
    """

    def __init__(self, code: Code, en: str, es: str, /, **values: Any) -> None:
        super().__init__(code)
        self.code = code
        self.phrase = Phrase(en, es, **values)

    @classmethod
    def of(cls, code: Code, phrase: Phrase) -> Self:
        return cls(code, phrase.en, phrase.es, **phrase.values)

    def masked(self, mask: Mask) -> "Refusal":
        return Refusal.of(self.code, Phrase.load(mask.deep(self.phrase.dump())))

    def as_json(self, locale: Locale) -> dict[str, Any]:
        return {"error": {"code": self.code.value, "message": locale.say(self.phrase)}}

    def __str__(self) -> str:
        return str(self.phrase)


class NeedsPerson(Refusal):
    """Only a person can put it right, so when an agent is told this, its chat is too."""


class NotNow(Refusal):
    """It will work after an event. Background work that is told this waits for it, and then makes the call again."""

    def __init__(self, event_key: str, en: str, es: str, /, **values: Any) -> None:
        super().__init__(Code.UNAVAILABLE, en, es, **values)
        self.event_key = event_key


def unexpected() -> Refusal:
    """For a fault of ours, whose details are in the log."""
    return Refusal(
        Code.INTERNAL,
        "Something went wrong inside Relevo. Try again; if it keeps happening, an admin will find the cause "
        "in the service's log.",
        "Algo falló dentro de Relevo. Vuelve a intentarlo; si se repite, un administrador verá la causa en "
        "el registro del servicio.",
    )


def too_large(most_bytes: int) -> Refusal:
    return Refusal(
        Code.TOO_LARGE,
        "The request is too large: the limit is {most:number} MB.",
        "La petición es demasiado grande: el límite es {most:number} MB.",
        most=most_bytes / 2**20,
    )


def unreachable_database(error: Exception | None) -> Refusal:
    """The error is for the operator's eyes only."""
    return Refusal(
        Code.UNAVAILABLE,
        "The database cannot be used just now{cause}. Check the free disk space, and DATABASE_URL if it is set.",
        "Ahora no se puede usar la base de datos{cause}. Comprueba el espacio en disco y, si existe, DATABASE_URL.",
        cause=f" ({shortened(str(error), 200)})" if error else "",
    )
