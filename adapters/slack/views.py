"""What is not a message: the form that a button opens, and the Home tab."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from adapters.slack import rendering, splitting
from adapters.slack.rendering import cut, literal
from adapters.slack.transport import Json
from adapters.slack.wire import FORM_FIELD, Asked
from conversations.cards import Card
from engine.kernel.phrases import Locale

MAX_TITLE_UNITS = 24
MAX_HOME_BLOCKS = 100
MAX_HOME_PARTS_A_CARD = 2
"""So that one long section does not push out the rest."""


def form(label: str, question: str, asked: Asked, locale: Locale) -> Json:
    field = {"type": "plain_text_input", "action_id": FORM_FIELD, "multiline": True, "focus_on_load": True}
    return {
        "type": "modal",
        "callback_id": FORM_FIELD,
        "private_metadata": asked.model_dump_json(),
        "title": literal(cut(label, MAX_TITLE_UNITS)),
        "submit": literal(locale("Send", "Enviar")),
        "close": literal(locale("Cancel", "Cancelar")),
        "blocks": [{"type": "input", "block_id": FORM_FIELD, "label": literal(question), "element": field}],
    }


def homes(cards: Sequence[Card], notice: str | None, locale: Locale) -> Iterator[Json]:
    """The view at its best, and then unstyled. A press here has no chat to be answered in, hence the notice."""
    sections = [Card.saying(notice), *cards] if notice else cards
    for render in (partial(rendering.styled, tables=False), rendering.unstyled):
        yield {"view": {"type": "home", "blocks": _home_blocks(sections, render, locale)}}


def _home_blocks(cards: Sequence[Card], render: Callable[[Card], list[Json]], locale: Locale) -> list[Json]:
    more = locale(
        "There is more than fits here. /relevo help lists the commands that show it all.",
        "Hay más de lo que cabe aquí. Con /relevo ayuda ves los comandos que lo muestran todo.",
    )
    more_block = {"type": "context", "elements": [literal(more)]}
    blocks: list[Json] = []
    for card in cards:
        parts = splitting.split(replace(card, files=()))
        section = [block for part in parts[:MAX_HOME_PARTS_A_CARD] for block in render(part)]
        if len(parts) > MAX_HOME_PARTS_A_CARD:
            section += [more_block, *rendering.actions(card.buttons)]
        if blocks and section:
            section.insert(0, {"type": "divider"})
        if len(blocks) + len(section) >= MAX_HOME_BLOCKS:
            return [*blocks, more_block]
        blocks += section
    return blocks
