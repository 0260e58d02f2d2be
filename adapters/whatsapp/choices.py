"""A card's buttons as reply buttons or as a list, with every label readable whole."""

from collections.abc import Sequence

from adapters.whatsapp.lengths import NOTHING, cut, units
from adapters.whatsapp.transport import Json
from conversations.cards import Button
from engine.kernel.phrases import Language, Locale, Phrase

MAX_REPLY_BUTTONS = 3
MAX_BUTTON_UNITS = 20
MAX_ROWS = 10
MAX_ROW_TITLE_UNITS = 24
MAX_ROW_DESCRIPTION_UNITS = 72
OPEN_LIST = Phrase("Options", "Opciones")


def action(buttons: Sequence[Button], language: Language) -> Json:
    """The `type` and `action` of an interactive message."""
    labels, ids = _labels(buttons), _ids(buttons)
    if len(labels) <= MAX_REPLY_BUTTONS and _distinct(labels) and max(map(units, labels)) <= MAX_BUTTON_UNITS:
        replies = [{"id": each, "title": label} for each, label in zip(ids, labels, strict=True)]
        return {"type": "button", "action": {"buttons": [{"type": "reply", "reply": reply} for reply in replies]}}
    rows = [_row(*row) for row in zip(ids, _titles(labels), labels, strict=True)]
    return {"type": "list", "action": {"button": Locale(language).say(OPEN_LIST), "sections": [{"rows": rows}]}}


def legend(buttons: Sequence[Button]) -> list[str]:
    """Lines for the body that spell the labels out, when one is too long even for a row's description."""
    labels = _labels(buttons)
    return _numbered(labels) if _overflow(labels) else []


def token_in(reply_id: str) -> str:
    return reply_id.partition("#")[0]


def _labels(buttons: Sequence[Button]) -> list[str]:
    return [" ".join(button.label.split()) or NOTHING for button in buttons]


def _ids(buttons: Sequence[Button]) -> list[str]:
    """Two buttons may do the same thing, but WhatsApp refuses a repeated id."""
    tokens = [button.token for button in buttons]
    return [f"{token}#{at}" if token in tokens[:at] else token for at, token in enumerate(tokens)]


def _titles(labels: list[str]) -> list[str]:
    titles = [cut(label, MAX_ROW_TITLE_UNITS) for label in labels]
    if _distinct(titles) and not _overflow(labels):
        return titles
    return [cut(label, MAX_ROW_TITLE_UNITS) for label in _numbered(labels)]


def _row(row_id: str, title: str, label: str) -> Json:
    description = {} if title.endswith(label) else {"description": cut(label, MAX_ROW_DESCRIPTION_UNITS)}
    return {"id": row_id, "title": title, **description}


def _numbered(labels: list[str]) -> list[str]:
    return [f"{number}. {label}" for number, label in enumerate(labels, 1)]


def _overflow(labels: list[str]) -> bool:
    return any(units(label) > MAX_ROW_DESCRIPTION_UNITS for label in labels)


def _distinct(labels: list[str]) -> bool:
    return len(set(labels)) == len(labels)
