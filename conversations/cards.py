"""What we show, as a value that no platform owns."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import orjson

from conversations.document import Document, paragraph


@dataclass(frozen=True)
class Button:
    """Pressing it calls a verb, through the same gate as the command. The platform sees only the token."""

    label: str
    verb: str
    args: Mapping[str, Any] = field(default_factory=dict)
    tone: Literal["plain", "primary", "danger"] = "plain"
    asks: str = ""
    """The question to put in a form before the press counts, where the platform has forms."""

    @property
    def token(self) -> str:
        action = orjson.dumps([self.verb, self.args], option=orjson.OPT_SORT_KEYS)
        return hashlib.sha256(action).hexdigest()[:32]


@dataclass(frozen=True)
class File:
    name: str
    media_type: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Card:
    """Shown in this order: files, title, text, fields, buttons. All strings are literal."""

    title: str = ""
    text: Document = ()
    fields: tuple[tuple[str, str], ...] = ()
    files: tuple[File, ...] = ()
    buttons: tuple[Button, ...] = ()
    asks_reply: bool = False
    """The reader is expected to type an answer to this very message."""
    page: str = ""
    """The path of the web page that shows more, such as `runs/R-1`. It is linked to where there is a public URL."""

    @classmethod
    def saying(cls, text: str, *buttons: Button) -> "Card":
        return cls(text=(paragraph(text),), buttons=buttons)
