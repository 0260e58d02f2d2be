"""Cards as Slack shows them: Block Kit, and the plainer forms that go if Slack objects to it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from adapters.slack import richtext
from adapters.slack.content import escaped
from adapters.slack.transport import Json
from conversations import layout
from conversations.cards import Button, Card
from conversations.document import Block, Document, Heading, Paragraph, Span, Table
from engine.kernel.phrases import shortened

MAX_HEADER_UNITS = 150
MAX_SECTION_UNITS = 3000
MAX_LABEL_UNITS = 75
MAX_QUESTION_UNITS = 1900
"""A button's value holds 2,000, with its token."""
MAX_BUTTONS_A_BLOCK = 25
MAX_SUMMARY_BYTES = 3900
"""`chat.update` refuses a `text` over 4,000."""
NOTHING = "…"
"""Slack refuses a message with no text."""


def forms(card: Card) -> Iterator[Json]:
    """The message's parameters: at their best, then unstyled with the buttons, then as nothing but text."""
    text = plain_text(card)
    summary = _summary(text)
    yield {"text": summary, "blocks": styled(card) or _sections(NOTHING)}
    yield {"text": summary, "blocks": unstyled(card) or _sections(NOTHING)}
    yield {"text": escaped(text) or NOTHING, "blocks": []}


def styled(card: Card, *, tables: bool = True) -> list[Json]:
    header = [{"type": "header", "text": literal(card.title)}] if has_header(card) else []
    return [*header, *richtext.blocks(body(card), tables=tables), *actions(card.buttons)]


def unstyled(card: Card) -> list[Json]:
    return [*_sections(plain_text(card)), *actions(card.buttons)]


def has_header(card: Card) -> bool:
    return bool(card.title.strip()) and units(card.title) <= MAX_HEADER_UNITS and "\n" not in card.title


def body(card: Card) -> Document:
    """All that goes between the header and the buttons."""
    title = (Heading((Span(card.title),)),) if card.title and not has_header(card) else ()
    fields = (Paragraph(layout.flatten_card(Card(fields=card.fields))),) if card.fields else ()
    return (*title, *card.text, *fields)


def plain_text(card: Card) -> str:
    if any(isinstance(block, Table) for block in card.text):
        card = replace(card, text=tuple(map(as_lines, card.text)))
    return layout.card_text(card).strip()


def as_lines(block: Block) -> Block:
    """A table as a row a line. Unlike the layout for phones, this is no longer than the table itself."""
    if not isinstance(block, Table):
        return block
    rows = (" | ".join(map(layout.text_of, row)) for row in (block.header, *block.rows))
    return Paragraph((Span("\n".join(rows)),))


def actions(buttons: Sequence[Button]) -> list[Json]:
    elements = [_button(number, button) for number, button in enumerate(buttons)]
    starts = range(0, len(elements), MAX_BUTTONS_A_BLOCK)
    return [{"type": "actions", "elements": elements[start : start + MAX_BUTTONS_A_BLOCK]} for start in starts]


def read_value(value: str) -> tuple[str, str]:
    """A button's token, and its question if it asks one."""
    token, _, question = value.partition(" ")
    return token, question


def literal(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}


def cut(text: str, most_units: int) -> str:
    most = most_units
    while (excess := units(line := shortened(text, most)) - most_units) > 0:
        most -= (excess + 1) // 2
    return line or NOTHING


def units(text: str) -> int:
    """The length in UTF-16, which is the longer of the ways in which Slack may count it."""
    return len(text.encode("utf-16-le", errors="replace")) // 2


def _button(number: int, button: Button) -> Json:
    """The question rides on the button, so that its form opens in time, and after a restart."""
    return {
        "type": "button",
        "action_id": f"press.{number}",
        "text": literal(cut(button.label, MAX_LABEL_UNITS)),
        "value": f"{button.token} {cut(button.asks, MAX_QUESTION_UNITS)}" if button.asks else button.token,
        **({} if button.tone == "plain" else {"style": button.tone}),
    }


def _sections(text: str) -> list[Json]:
    parts = layout.split((layout.Piece(text),), lambda run: units(layout.text_of(run)) <= MAX_SECTION_UNITS)
    return [{"type": "section", "text": literal(layout.text_of(part))} for part in parts]


def _summary(text: str) -> str:
    """For notifications and screen readers. Slack looks for mentions here even when there are blocks."""
    encoded = escaped(text).encode(errors="replace")
    if len(encoded) <= MAX_SUMMARY_BYTES:
        return encoded.decode() or NOTHING
    start = encoded[:MAX_SUMMARY_BYTES].decode(errors="ignore")
    cut_entity = start.rfind("&") > start.rfind(";")
    return (start.rpartition("&")[0] if cut_entity else start) + NOTHING
