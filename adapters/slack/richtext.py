"""Documents as `rich_text` and `table` blocks. Their strings are literal, so no text can ping or forge a link."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, zip_longest

from adapters.slack.transport import Json
from conversations import layout
from conversations.document import Block, Document, Items, Line, Rule, Span, Table

MAX_URL_CHARS = 3000
MAX_LIST_INDENT = 8
LINKABLE = re.compile(r"(https?://|mailto:)[^\s<>|]+", re.IGNORECASE)
BLANK = " "
"""Slack refuses an empty cell or list item."""


def blocks(document: Document, *, tables: bool = True) -> list[Json]:
    result: list[Json] = []
    for stands_alone, group in groupby(document, key=lambda block: _stands_alone(block, tables)):
        if stands_alone:
            result += [_table(block) if isinstance(block, Table) else {"type": "divider"} for block in group]
        elif elements := list(_elements(tuple(group), 0)):
            result.append({"type": "rich_text", "elements": elements})
    return result


def _stands_alone(block: Block, tables: bool) -> bool:
    return isinstance(block, Rule) or (tables and isinstance(block, Table))


def _is_list(block: Block) -> bool:
    """Slack's own numbering cannot start at zero."""
    return isinstance(block, Items) and block.start != 0


def _elements(document: Document, indent: int) -> Iterator[Json]:
    for are_lists, group in groupby(document, key=_is_list):
        if are_lists:
            yield from (element for block in group if isinstance(block, Items) for element in _list(block, indent))
        else:
            yield from _passages(layout.flatten(tuple(group), native_quotes=True))


def _passages(run: layout.Run) -> Iterator[Json]:
    for kind, group in groupby(run, key=_kind):
        spans: list[Span] = list(group)
        if kind != "rich_text_preformatted":  # Each passage starts its own line.
            spans[0] = replace(spans[0], text=spans[0].text.lstrip("\n"))
            spans[-1] = replace(spans[-1], text=spans[-1].text.rstrip("\n"))
        if any(span.text.strip() for span in spans):
            yield {"type": kind, "elements": [_inline(span) for span in spans if span.text]}


def _kind(piece: layout.Piece) -> str:
    return "rich_text_preformatted" if piece.block else "rich_text_quote" if piece.quoted else "rich_text_section"


def _list(items: Items, indent: int) -> list[Json]:
    """Slack's items hold one passage each. What else an item has follows it, and then the list resumes."""
    elements: list[Json] = []
    current: Json | None = None
    for index, item in enumerate(items.items):
        inside = list(_elements(item, indent + 1))
        opens_with_text = inside and inside[0]["type"] == "rich_text_section"
        if current is None:
            numbering = {"style": "ordered", "offset": items.start + index - 1} if items.start else {"style": "bullet"}
            current = {"type": "rich_text_list", **numbering, "indent": min(indent, MAX_LIST_INDENT), "elements": []}
            elements.append(current)
        current["elements"].append(inside.pop(0) if opens_with_text else _section((Span(BLANK),)))
        if inside:
            elements += inside
            current = None
    return elements


def _table(table: Table) -> Json:
    header = tuple(tuple(replace(span, bold=True) for span in cell) for cell in table.header)
    columns = list(zip_longest(header, *table.rows))
    return {
        "type": "table",
        "column_settings": [_column(cells[1:]) for cells in columns],
        "rows": [[_cell(cell or ()) for cell in row] for row in zip(*columns, strict=True)],
    }


def _column(cells: tuple[Line | None, ...]) -> Json:
    numeric = any(cells) and all(layout.NUMBER.fullmatch(layout.text_of(cell)) for cell in cells if cell)
    return {"align": "right"} if numeric else {"is_wrapped": True}


def _cell(line: Line) -> Json:
    if any(span.text and span != Span(span.text) for span in line):
        return {"type": "rich_text", "elements": [_section(line)]}
    return {"type": "raw_text", "text": layout.text_of(line) or BLANK}


def _section(line: Line) -> Json:
    return {"type": "rich_text_section", "elements": [_inline(span) for span in line if span.text]}


def _inline(span: Span) -> Json:
    if span.url and len(span.url) <= MAX_URL_CHARS and LINKABLE.fullmatch(span.url):
        element: Json = {"type": "link", "url": span.url, "text": span.text}
    else:
        element = {"type": "text", "text": layout.text_of([span]) if span.url else span.text}
    if span.bold or span.italic or span.strike or span.code:
        styles = {"bold": span.bold, "italic": span.italic, "strike": span.strike, "code": span.code}
        element["style"] = {style: True for style, on in styles.items() if on}
    return element
