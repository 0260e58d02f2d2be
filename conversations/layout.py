"""Documents on platforms that only have styled text: flattened into one run, and cut to fit."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, zip_longest

from conversations.cards import Card
from conversations.document import Block, Code, Document, Heading, Items, Line, Paragraph, Quote, Span, Table

PHONE_COLUMNS = 36
"""The monospace characters that a phone shows before it wraps the line."""
COLUMN_GAP = "  "
RULE = "──────────"
FIRST_GUESS_CHARS = 4096
BREAKS = tuple(re.compile(gap) for gap in (r"\n\n+", r"\n", r"(?<=[.!?…]) +|(?<=[。！？])", r"[ \t]+"))
"""Where to cut, best first: between paragraphs, lines, sentences, words."""
NUMBER = re.compile(r"[-+−]?[$€£]?\d[\d.,]* ?[%$€£]?")


@dataclass(frozen=True)
class Piece(Span):
    """A span that knows what it stands in. A paragraph of pieces flattens to those same pieces."""

    block: bool = False
    """Lines of code, or an aligned table: monospace, and set apart from the text around it."""
    language: str = ""
    quoted: bool = False


Run = tuple[Piece, ...]
Fits = Callable[[Run], bool]
"""Whether a run is within a platform's limits, measured as that platform does."""


def flatten(document: Document, *, native_quotes: bool = False) -> Run:
    """Quoted lines start with `> `. With `native_quotes`, the outermost are marked `quoted` instead."""
    lines = _lines(document, native_quotes=native_quotes)
    pieces: list[Piece] = []
    for index, line in enumerate(lines):
        if index:
            in_quote = all(near and near[0].quoted for near in (lines[index - 1], line))
            pieces.append(Piece("\n", quoted=in_quote))
        pieces.extend(line)
    return _merged(pieces)


def flatten_card(card: Card, *, native_quotes: bool = False) -> Run:
    """The title, text and fields."""
    title = [Heading((Span(card.title),))] if card.title else []
    fields = [_field(label, (Span(value),)) for label, value in card.fields]
    below = [Paragraph(_joined(fields, "\n"))] if fields else []
    return flatten((*title, *card.text, *below), native_quotes=native_quotes)


def card_text(card: Card) -> str:
    return text_of(flatten_card(card))


def text_of(spans: Iterable[Span]) -> str:
    """Without styles. A link's address follows its words, unless they already show it."""
    texts = []
    for url, linked in groupby(spans, key=lambda span: span.url):
        words = "".join(span.text for span in linked)
        texts.append(f"{words} ({url})" if url and url.removeprefix("mailto:") not in words else words)
    return "".join(texts)


def split(run: Run, fits: Fits) -> list[Run]:
    """Parts that each fit, in order. Only blank space at the cuts is dropped."""
    parts = []
    while run:
        text = "".join(piece.text for piece in run)
        room = _room(run, len(text), fits)
        end, resume = (room, room) if room == len(text) else _cut(text, room)
        if text[:end].strip():
            parts.append(_slice(run, 0, end))
        run = _slice(run, resume, len(text))
    return parts


def tail(run: Run, fits: Fits) -> Run:
    """The whole run if it fits, else an ellipsis and as much of its end as does."""
    if fits(run):
        return run
    from wcwidth import iter_graphemes

    text = "".join(piece.text for piece in run)

    def ending(start: int) -> Run:
        return (Piece("…"), *_slice(run, start, len(text)))

    start = _boundary(text, bisect_left(range(len(text)), True, key=lambda start: fits(ending(start))))
    return ending(start + len(next(iter_graphemes(text[start:]), "")))


def _room(run: Run, length: int, fits: Fits) -> int:
    """How many characters fit. The guess doubles, so a huge run is not measured whole for every part."""
    most = FIRST_GUESS_CHARS
    while fits(_slice(run, 0, most)):
        if most >= length:
            return length
        most *= 2
    sizes = range(1, min(most, length))
    return bisect_left(sizes, True, key=lambda size: not fits(_slice(run, 0, size)))


def _cut(text: str, room: int) -> tuple[int, int]:
    """Where this part ends and the next begins. No break is worth leaving a part half empty."""
    for pattern in BREAKS:
        for gap in reversed(list(pattern.finditer(text, room // 2, room + 2))):
            if 0 < gap.start() <= room and _boundary(text, gap.end()) == gap.end():
                return gap.span()
    end = _boundary(text, room) or max(room, 1)
    return end, end


def _boundary(text: str, position: int) -> int:
    """The nearest place at or before this one that is not inside an emoji or an accented letter."""
    from wcwidth import grapheme_boundary_before  # Slow to load, and most messages are never cut.

    return grapheme_boundary_before(text, position + 1) if position < len(text) else len(text)


def _slice(run: Run, start: int, end: int) -> Run:
    pieces = []
    offset = 0
    for piece in run:
        if offset >= end:
            break
        if text := piece.text[max(start - offset, 0) : end - offset]:
            pieces.append(piece if len(text) == len(piece.text) else replace(piece, text=text))
        offset += len(piece.text)
    return tuple(pieces)


def _merged(pieces: Sequence[Piece]) -> Run:
    styles = groupby((piece for piece in pieces if piece.text), key=lambda piece: replace(piece, text=""))
    return tuple(replace(style, text="".join(piece.text for piece in alike)) for style, alike in styles)


def _lines(document: Document, *, native_quotes: bool = False, tight: bool = False) -> list[Run]:
    """A block of code counts as one line, so that no indent gets into what people copy."""
    lines: list[Run] = []
    previous: Block | None = None
    for block in document:
        leads_in = isinstance(block, Items) and isinstance(previous, Paragraph | Items)
        if lines and not (tight or leads_in or isinstance(previous, Heading)):
            lines.append(())
        lines.extend(_block_lines(block, native_quotes))
        previous = block
    return lines


def _block_lines(block: Block, native_quotes: bool) -> list[Run]:
    match block:
        case Paragraph(spans):
            return _broken(spans)
        case Heading(spans):
            return _broken(replace(span, bold=True) for span in spans)
        case Code(text, language):
            return [(Piece(text, block=True, language=language),)]
        case Quote(blocks) if native_quotes:
            lines = [line or (Piece(""),) for line in _lines(blocks)]
            return [tuple(replace(piece, quoted=True) for piece in line) for line in lines]
        case Quote(blocks):
            return _indented(_lines(blocks), "> ", "> ")
        case Items():
            return _list_lines(block)
        case Table():
            return _aligned(block) or _records(block)
    return [(Piece(RULE),)]


def _broken(spans: Iterable[Span]) -> list[Run]:
    lines: list[list[Piece]] = [[]]
    for span in spans:
        piece = span if isinstance(span, Piece) else Piece(**vars(span))
        if piece.block or piece.quoted or "\n" not in piece.text:
            lines[-1].append(piece)
            continue
        first, *others = piece.text.split("\n")
        lines[-1].append(replace(piece, text=first))
        lines.extend([replace(piece, text=text)] for text in others)
    return [tuple(line) for line in lines]


def _list_lines(items: Items) -> list[Run]:
    lines = []
    for index, item in enumerate(items.items):
        marker = "• " if items.start is None else f"{items.start + index}. "
        lines.extend(_indented(_lines(item, tight=True), marker, " " * len(marker)))
    return lines


def _indented(lines: list[Run], first: str, rest: str) -> list[Run]:
    if not lines or _is_block(lines[0]):
        lines = [(), *lines]
    return [line if _is_block(line) else (Piece(rest if index else first), *line) for index, line in enumerate(lines)]


def _is_block(line: Run) -> bool:
    return any(piece.block for piece in line)


def _aligned(table: Table) -> list[Run]:
    """Monospace columns, or nothing if a phone would wrap them or a link in them would be lost."""
    from wcwidth import ljust, rjust, width

    rows = (table.header, *table.rows)
    if any(span.url or "\n" in span.text for row in rows for cell in row for span in cell):
        return []
    columns = [[text_of(cell or ()) for cell in column] for column in zip_longest(*rows)]
    widths = [max(map(width, column)) for column in columns]
    if sum(widths) + len(COLUMN_GAP) * (len(widths) - 1) > PHONE_COLUMNS:
        return []
    padded = []
    for (heading, *cells), size in zip(columns, widths, strict=True):
        pad = rjust if all(NUMBER.fullmatch(cell) for cell in cells if cell) else ljust
        padded.append([pad(cell, size) for cell in (heading, "-" * size, *cells)])
    text = "\n".join(COLUMN_GAP.join(row).rstrip() for row in zip(*padded, strict=True))
    return [(Piece(text, block=True),)]


def _records(table: Table) -> list[Run]:
    """One row a line, each value after the name of its column."""
    if not table.rows:
        return _broken(_joined(table.header, " · "))
    records = []
    for row in table.rows:
        cells = zip_longest(map(text_of, table.header), row)
        values = [(Span(f"{name}: " if name else ""), *(cell or (Span("—"),))) for name, cell in cells]
        records.append((Paragraph(_joined(values, " · ")),))
    return _list_lines(Items(tuple(records)))


def _field(label: str, value: Line) -> Line:
    return (Span(f"{label}:", bold=True), Span(" "), *value) if label else value


def _joined(lines: Sequence[Line], separator: str) -> Line:
    return tuple(span for line in lines for span in (Span(separator), *line))[1:]
