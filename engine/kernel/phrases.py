"""Text for people: written in both languages at once, and put into words when the reader is known."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from string import Formatter
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

Language = Literal["en", "es"]
LANGUAGES: tuple[Language, ...] = ("en", "es")
_COMMAND = re.compile(r"(?<![^\s(“«])/(?=[a-z{])")


class Phrase:
    """A sentence in English and Spanish, with its values.

    Placeholders are `str.format`'s, plus `{n:# file|# files}` (a plural), `{n:number}`, `{n:usd}` and
    `{t:when}` (epoch seconds or a datetime). A value may be another phrase. Values are never read as
    templates, so users' text stays text.
    """

    __slots__ = ("en", "es", "values")

    def __init__(self, en: str, es: str, /, **values: Any) -> None:
        self.en, self.es, self.values = en, es, values

    @classmethod
    def literal(cls, text: str) -> Self:
        """Somebody's own words, which are not translated."""
        return cls("{text}", "{text}", text=text)

    def dump(self) -> dict[str, Any]:
        values = {name: v.dump() if isinstance(v, Phrase) else v for name, v in self.values.items()}
        return {"en": self.en, "es": self.es, "values": values}

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        values = {name: cls.load(v) if isinstance(v, dict) else v for name, v in stored["values"].items()}
        return cls(stored["en"], stored["es"], **values)

    def __str__(self) -> str:
        """In English and UTC: for models and logs."""
        return Locale().say(self)


@dataclass(frozen=True)
class Locale(Formatter):
    """How one reader reads: their language and time zone."""

    language: Language = "en"
    zone: str = "UTC"
    slash: str = "/"
    """What commands begin with where they read."""

    def __call__(self, en: str, es: str, /, **values: Any) -> str:
        """Say a phrase that is written on the spot."""
        template = es if self.language == "es" else en
        return self.vformat(template if self.slash == "/" else _COMMAND.sub(self.slash, template), (), values)

    def say(self, phrase: Phrase) -> str:
        return self(phrase.en, phrase.es, **phrase.values)

    def when(self, moment: float | datetime) -> str:
        from babel.dates import format_datetime

        zone = ZoneInfo(self.zone)
        local = moment if isinstance(moment, datetime) else datetime.fromtimestamp(moment, zone)
        return format_datetime(local, "EEE d MMM, HH:mm", tzinfo=zone, locale=self.language)

    def number(self, value: float, pattern: str | None = None) -> str:
        from babel.numbers import format_decimal

        return format_decimal(value, pattern, locale=self.language)

    def usd(self, amount: float) -> str:
        return self.number(amount, "#,##0.00##" if amount < 0.1 else "#,##0.00") + " USD"

    def duration(self, seconds: float | None) -> str:
        minutes, rest = divmod(round(seconds or 0), 60)
        return "" if seconds is None else f"{minutes} min {rest} s".removeprefix("0 min ")

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, Phrase):
            return self.say(value)
        if "|" in format_spec:
            one, many = format_spec.split("|")
            return (one if value == 1 else many).replace("#", self.number(value))
        match format_spec:
            case "when":
                return self.when(value)
            case "number":
                return self.number(value)
            case "usd":
                return self.usd(value)
        return format(value, format_spec)


def joined(phrases: Sequence[Phrase], separator: str) -> Phrase:
    template = separator.join(f"{{p{n}}}" for n in range(len(phrases)))
    return Phrase(template, template, **{f"p{n}": phrase for n, phrase in enumerate(phrases)})


def language_of(tag: str | None) -> Language | None:
    """Our language for a tag such as `es-419` or `en_GB.UTF-8`, if we speak it."""
    return next((language for language in LANGUAGES if (tag or "").lower().startswith(language)), None)


def folded(text: str) -> str:
    """Text without case or accents, to compare what people type."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).strip()


def shortened(text: str, most: int) -> str:
    """One line of at most that many characters."""
    line = " ".join(text[: 4 * most].split())
    return line if len(line) <= most else line[: most - 1].rstrip() + "…"
