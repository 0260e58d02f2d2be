"""Cutting a card into messages, between its blocks where possible, so that tables and lists stay what they are."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from adapters.slack import rendering
from adapters.slack.richtext import MAX_URL_CHARS
from conversations import layout
from conversations.cards import Card
from conversations.document import Block, Document, Heading, Items, Line, Paragraph, Rule, Table

MAX_PART_UNITS = 8000
"""Slack takes 10,000 characters in a message's tables, and is reported to refuse about 13,000 in all."""
MAX_TABLES = 1
MAX_TABLE_ROWS = 100
MAX_TABLE_COLUMNS = 20
MAX_RULES = 15
MAX_BUTTONS = 100
"""With the rules, the table and the text between them, this stays within a message's 50 blocks."""
GAP_UNITS = 2


def split(card: Card) -> list[Card]:
    body = rendering.body(card)
    if not card.files and _fits(body):
        return [card]
    texts = [Card(text=part) for part in _packed([piece for block in body for piece in _pieces(block)])]
    if rendering.has_header(card):
        texts = [replace(texts[0] if texts else Card(), title=card.title), *texts[1:]]
    if not texts and (card.buttons or not card.files):
        texts = [Card()]
    *first, last = [*(Card(files=(file,)) for file in card.files), *texts]
    return [*first, replace(last, buttons=card.buttons, asks_reply=card.asks_reply)]


def ending(card: Card) -> Card:
    """The card if it fits one message, else as much of its end as does."""
    if _fits(rendering.body(card)):
        return card
    run = layout.tail(layout.flatten_card(card, native_quotes=True), _run_fits)
    return Card(text=(Paragraph(run),), buttons=card.buttons)


def _size(block: Block) -> int:
    return GAP_UNITS + _run_size(layout.flatten((rendering.as_lines(block),)))


def _run_size(run: layout.Run) -> int:
    """Each piece of a link carries the whole address."""
    return sum(rendering.units(piece.text) + (len(piece.url) + 3 if piece.url else 0) for piece in run)


def _run_fits(run: layout.Run) -> bool:
    return _run_size(run) + GAP_UNITS <= MAX_PART_UNITS


def _fits(document: Sequence[Block], size: int | None = None) -> bool:
    tables = [block for block in document if isinstance(block, Table)]
    return (
        len(tables) <= MAX_TABLES
        and all(len(table.rows) < MAX_TABLE_ROWS and _width(table) <= MAX_TABLE_COLUMNS for table in tables)
        and sum(isinstance(block, Rule) for block in document) <= MAX_RULES
        and (sum(map(_size, document)) if size is None else size) <= MAX_PART_UNITS
    )


def _width(table: Table) -> int:
    return max(map(len, (table.header, *table.rows)))


def _packed(blocks: list[Block]) -> Iterator[Document]:
    part: list[Block] = []
    size = 0
    for block in blocks:
        size += _size(block)
        if part and not _fits([*part, block], size):
            keeps_heading = len(part) > 1 and isinstance(part[-1], Heading) and _fits([part[-1], block])
            heading = [part.pop()] if keeps_heading else []
            yield tuple(part)
            part, size = heading, sum(map(_size, [*heading, block]))
        part.append(block)
    if part:
        yield tuple(part)


def _pieces(block: Block) -> Iterator[Block]:
    """Blocks that each fit a message."""
    if _fits([block]):
        yield block
    elif isinstance(block, Table):
        yield from (piece for columns in _by_columns(block) for piece in _by_rows(columns))
    elif isinstance(block, Items):
        yield from _by_items(block)
    else:
        yield from _as_text(block)


def _by_columns(table: Table) -> Iterator[Table]:
    """The first column is repeated, because it usually says what the row is."""
    step = MAX_TABLE_COLUMNS - 1
    for start in range(1, max(_width(table), 2), step):
        header, *rows = [(*row[:1], *row[start : start + step]) for row in (table.header, *table.rows)]
        yield Table(header, tuple(rows))


def _by_rows(table: Table) -> Iterator[Block]:
    """The header is repeated. A row that no table can hold goes as text."""
    room = MAX_PART_UNITS - _size(Table(table.header, ()))
    rows: list[tuple[Line, ...]] = []
    used = 0
    for row in table.rows:
        size = _size(Table(row, ()))
        if rows and (used + size > room or len(rows) + 1 == MAX_TABLE_ROWS):
            yield Table(table.header, tuple(rows))
            rows, used = [], 0
        if size > room:
            yield from _as_text(Table(table.header, (row,)))
        else:
            rows.append(row)
            used += size
    if rows:
        yield Table(table.header, tuple(rows))
    elif not table.rows:
        yield from _as_text(table)


def _by_items(items: Items) -> Iterator[Block]:
    """One list an item, each with its own number. Side by side they look like one."""
    for index, item in enumerate(items.items):
        single = Items((item,), None if items.start is None else items.start + index)
        yield from [single] if _fits([single]) else _as_text(single)


def _as_text(block: Block) -> Iterator[Block]:
    """A link too long to be one is spelt out, where it can be cut like any text."""
    run = tuple(
        replace(piece, text=layout.text_of([piece]), url=None) if len(piece.url or "") > MAX_URL_CHARS else piece
        for piece in layout.flatten((block,), native_quotes=True)
    )
    return (Paragraph(part) for part in layout.split(run, _run_fits))
