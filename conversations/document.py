"""Formatted text with no markup left in it. Every string here is literal: adapters escape all of it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Span:
    text: str
    bold: bool = False
    italic: bool = False
    strike: bool = False
    code: bool = False
    url: str | None = None


Line = tuple[Span, ...]


@dataclass(frozen=True)
class Paragraph:
    spans: Line


@dataclass(frozen=True)
class Heading:
    spans: Line


@dataclass(frozen=True)
class Code:
    text: str
    language: str = ""


@dataclass(frozen=True)
class Quote:
    blocks: "Document"


@dataclass(frozen=True)
class Items:
    items: "tuple[Document, ...]"
    start: int | None = None
    """The first number, or None for bullets."""


@dataclass(frozen=True)
class Table:
    header: tuple[Line, ...]
    rows: tuple[tuple[Line, ...], ...]


@dataclass(frozen=True)
class Rule:
    pass


Block = Paragraph | Heading | Code | Quote | Items | Table | Rule
Document = tuple[Block, ...]


def paragraph(*parts: str | Span) -> Paragraph:
    return Paragraph(tuple(Span(part) if isinstance(part, str) else part for part in parts))


def bullets(lines: list[str]) -> Items:
    return Items(tuple((paragraph(line),) for line in lines))
