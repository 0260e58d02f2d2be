"""Cards as WhatsApp messages, cut to fit."""

from dataclasses import replace
from itertools import groupby

from adapters.whatsapp import choices
from adapters.whatsapp.lengths import NOTHING, cut, units
from adapters.whatsapp.markup import marked_up
from adapters.whatsapp.transport import Json
from conversations import layout
from conversations.cards import Card
from conversations.document import Paragraph
from conversations.layout import Piece, Run
from engine.kernel.phrases import Language

MAX_TEXT_UNITS = 4096
MAX_BODY_UNITS = 1024
"""Of a message with buttons."""
MAX_ENDING_CHARS = 400
"""How much of a long text stays with its buttons."""
MAX_REPEATED_TITLE_UNITS = 120
SEE_BELOW = "👇"
SENTENCE_BREAKS = layout.BREAKS[:3]


def split(card: Card) -> list[Card]:
    run, files = _run_of(card), [Card(files=(file,)) for file in card.files]
    if legend := choices.legend(card.buttons):
        run = (*run, Piece("\n\n" * bool(run) + "\n".join(legend)))
    if not card.buttons:
        texts = layout.split(run, _fits_a_text)
    elif _fits(run, MAX_BODY_UNITS):
        texts = [run]
    else:
        beginning, ending = _ending_apart(run, card.title)
        texts = [*layout.split(beginning, _fits_a_text), ending]
    *first, last = [*files, *(Card(text=(Paragraph(text),)) for text in texts)] or [Card()]
    return [*first, replace(last, buttons=card.buttons, asks_reply=card.asks_reply)]


def message(part: Card, language: Language) -> Json:
    """The `type` and content of a part that has no file."""
    run = _run_of(part)
    if not part.buttons:
        return {"type": "text", "text": {"body": _written(run, MAX_TEXT_UNITS) or NOTHING, "preview_url": False}}
    body = {"text": _written(run, MAX_BODY_UNITS) or SEE_BELOW}
    return {"type": "interactive", "interactive": {"body": body, **choices.action(part.buttons, language)}}


def _run_of(card: Card) -> Run:
    """WhatsApp has no link behind words, so its address follows them."""
    pieces: list[Piece] = []
    for url, alike in groupby(layout.flatten_card(card), key=lambda piece: piece.url):
        linked = list(alike)
        if url is None:
            pieces += linked
            continue
        words = "".join(piece.text for piece in linked)
        pieces += [*(replace(piece, url=None) for piece in linked), Piece(layout.text_of(linked)[len(words) :])]
    return tuple(pieces)


def _written(run: Run, most_units: int) -> str:
    """A cut can change what needs markup and so lengthen a part. Its bare text always fits."""
    text = marked_up(run)
    if units(text) > most_units:
        text = layout.text_of(run)
    return text if text.strip() else ""


def _fits(run: Run, most_units: int) -> bool:
    return sum(len(piece.text) for piece in run) <= most_units and units(marked_up(run)) <= most_units


def _fits_a_text(run: Run) -> bool:
    return _fits(run, MAX_TEXT_UNITS)


def _ending_apart(run: Run, title: str) -> tuple[Run, Run]:
    """The last lines, where the question usually is, under the title again so that the buttons have a subject."""
    text = "".join(piece.text for piece in run)
    heading = (Piece(cut(title, MAX_REPEATED_TITLE_UNITS), bold=True),) if title else ()
    for pattern in SENTENCE_BREAKS:
        gap = pattern.search(text, max(len(text) - MAX_ENDING_CHARS, 1))
        if gap and text[gap.end() :].strip():
            ending = (*heading, Piece("\n" * len(heading)), *_between(run, gap.end(), len(text)))
            if _fits(ending, MAX_BODY_UNITS):
                return _between(run, 0, gap.start()), ending
    return run, heading


def _between(run: Run, start: int, end: int) -> Run:
    pieces, offset = [], 0
    for piece in run:
        if text := piece.text[max(start - offset, 0) : max(end - offset, 0)]:
            pieces.append(replace(piece, text=text))
        offset += len(piece.text)
    return tuple(pieces)
