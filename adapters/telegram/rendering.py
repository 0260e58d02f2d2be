"""Cards as Telegram shows them: literal text with entities beside it, so there is nothing to escape."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from conversations import layout
from conversations.cards import Button, Card
from conversations.document import Paragraph
from conversations.layout import Piece, Run
from conversations.port import MenuEntry
from engine.kernel.phrases import Locale, folded, shortened

MAX_TEXT_UNITS = 4096
MAX_ENTITIES = 100
MAX_URL_CHARS = 2048
MAX_ALERT_UNITS = 200
MAX_SUMMARY_UNITS = 256
MAX_LABEL_UNITS = 64
MAX_BUTTONS_A_ROW = 4
ROW_CHARS = 36
"""What the labels of one row can hold on a phone, when each button takes `BUTTON_MARGIN_CHARS` more."""
BUTTON_MARGIN_CHARS = 3
NOTHING = "…"
"""Telegram refuses a message with no text."""

WORD_JOINER = "\u2060"
URL_OR_MENTION = re.compile(r"(https?://[\w.-]+\.[a-z]{2,}/[\w./~%=?&+@-]*)|(?<!\w)@(?=\w|$)")
COMMAND_NAME = re.compile(r"[a-z0-9_]{1,32}")

Json = dict[str, Any]


def split(card: Card) -> list[Card]:
    run = run_of(card)
    if not card.files and fits(run):
        return [card]
    parts = [Card(files=(file,)) for file in card.files]
    parts += [Card(text=(Paragraph(part),)) for part in layout.split(run, fits)]
    *first, last = parts or [Card()]
    return [*first, replace(last, buttons=card.buttons, asks_reply=card.asks_reply)]


def run_of(card: Card) -> Run:
    """A link too long to be one is spelt out, where it can be cut like any text."""
    return tuple(
        replace(piece, text=layout.text_of([piece]), url=None) if len(piece.url or "") > MAX_URL_CHARS else piece
        for piece in layout.flatten_card(card, native_quotes=True)
    )


def fits(run: Run) -> bool:
    """Measured on the plain text, which is the longer form and has to fit if the styled one is refused."""
    longest = max(units(unstyled(run)["text"]), sum(units(_shown(piece)) for piece in run))
    return longest <= MAX_TEXT_UNITS and len(_entities(run)) <= MAX_ENTITIES


def styled(run: Run) -> Json:
    text = "".join(map(_shown, run))
    return {"text": text, "entities": _entities(run) or None} if text.strip() else {"text": NOTHING}


def unstyled(run: Run) -> Json:
    return {"text": _without_pings(layout.text_of(run))}


def units(text: str) -> int:
    """The length as Telegram counts it, in UTF-16."""
    return len(text.encode("utf-16-le", errors="replace")) // 2


def reply_markup(card: Card, *, can_force_reply: bool) -> Json | None:
    markup: Json = {}
    if card.buttons:
        markup["inline_keyboard"] = [[_button(button) for button in row] for row in _rows(card.buttons)]
    if card.asks_reply and can_force_reply:
        markup["force_reply"] = True
    return markup or None


def alert(text: str) -> str:
    return _cut(text, MAX_ALERT_UNITS)


def commands(menu: Sequence[MenuEntry], locale: Locale) -> list[Json]:
    summaries = {folded(locale.say(entry.name)): locale.say(entry.summary) for entry in menu}
    return [
        {"command": name, "description": _cut(summary, MAX_SUMMARY_UNITS)}
        for name, summary in summaries.items()
        if COMMAND_NAME.fullmatch(name)
    ]


def _without_pings(text: str) -> str:
    """Telegram makes a mention of any `@name`. An invisible joiner after the `@` stops it."""
    return URL_OR_MENTION.sub(lambda found: found[1] or f"@{WORD_JOINER}", text) if "@" in text else text


def _is_monospace(piece: Piece) -> bool:
    return piece.block or (piece.code and not piece.url)


def _shown(piece: Piece) -> str:
    """Code is left exact, to be copied. Telegram finds no mentions in it."""
    return piece.text if _is_monospace(piece) else _without_pings(piece.text)


def _entities(run: Run) -> list[Json]:
    entities: list[Json] = []
    offset = 0
    for quoted, pieces in groupby(run, key=lambda piece: piece.quoted):
        start, first = offset, len(entities)
        for piece in pieces:
            length = units(_shown(piece))
            if piece.text.strip():
                entities += [{**style, "offset": offset, "length": length} for style in _styles(piece)]
            offset += length
        if quoted:
            entities.insert(first, {"type": "blockquote", "offset": start, "length": offset - start})
    return entities


def _styles(piece: Piece) -> Iterator[Json]:
    """Telegram lets no other style share its text with code."""
    if piece.block:
        yield {"type": "pre", "language": piece.language} if piece.language else {"type": "pre"}
    elif _is_monospace(piece):
        yield {"type": "code"}
    else:
        if piece.url:
            yield {"type": "text_link", "url": piece.url}
        styles = {"bold": piece.bold, "italic": piece.italic, "strikethrough": piece.strike}
        yield from ({"type": style} for style, on in styles.items() if on)


def _rows(buttons: Sequence[Button]) -> list[list[Button]]:
    """The buttons of a row share its width equally, so the longest label says how many fit."""
    rows: list[list[Button]] = []
    for button in buttons:
        row = [*rows[-1], button] if rows else []
        width = max((len(each.label) + BUTTON_MARGIN_CHARS for each in row), default=0)
        if 0 < len(row) <= MAX_BUTTONS_A_ROW and width * len(row) <= ROW_CHARS:
            rows[-1] = row
        else:
            rows.append([button])
    return rows


def _button(button: Button) -> Json:
    style = {} if button.tone == "plain" else {"style": button.tone}
    return {"text": _cut(button.label, MAX_LABEL_UNITS), "callback_data": button.token, **style}


def _cut(text: str, most_units: int) -> str:
    most = most_units
    while units(line := shortened(text, most)) > most_units:
        most -= 1
    return line or NOTHING
