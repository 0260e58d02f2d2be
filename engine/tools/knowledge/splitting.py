"""Splits a document's text into passages that know their page and section. Runs in a child process."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any

from engine.tools.files.formats import PDF
from engine.tools.files.parser_child import serve
from engine.tools.knowledge.terms import terms_of

PASSAGE_CHARS = 1500
MAX_SECTION_CHARS = 120

_PAGE = re.compile(r"^\[Page ([0-9]+)\]\n(?:\(no text on this page\))?", re.MULTILINE)
_HEADING = re.compile(r"#{1,6} +(.*\S)")
_FENCE = re.compile(r" {0,3}(```|~~~)")


def parse(data: bytes, media_type: str) -> dict[str, Any]:
    text = data.decode()
    parts = _pages(text) if media_type == PDF else _sections(text)
    passages = [
        # A passage is found by its heading too, which may be a page above it.
        {"page": page, "section": section, "text": piece, "terms": terms_of(f"{section}\n{piece}")}
        for page, section, body in parts
        for piece in _pieces(body)
    ]
    return {"passages": [passage for passage in passages if passage["terms"]]}


def _pages(text: str) -> Iterator[tuple[int | None, str, str]]:
    _, *parts = _PAGE.split(text)
    for number, body in zip(parts[::2], parts[1::2], strict=True):
        yield int(number), "", body


def _sections(text: str) -> Iterator[tuple[int | None, str, str]]:
    section, in_code, has_body = "", False, False
    lines: list[str] = []
    for line in text.splitlines():
        in_code ^= bool(_FENCE.match(line))
        heading = None if in_code else _HEADING.match(line)
        if heading and has_body:
            yield None, section, "\n".join(lines)
            lines, has_body = [], False
        if heading:
            section = heading[1].strip("#* ")[:MAX_SECTION_CHARS]
        has_body |= bool(line.strip()) and not heading
        lines.append(line)
    yield None, section, "\n".join(lines)


def _pieces(body: str) -> Iterator[str]:
    """Cut between paragraphs where it can, else between lines, else between words."""
    piece = ""
    for unit in _units(body):
        if len(piece) + len(unit) > PASSAGE_CHARS and piece.strip():
            yield piece.strip()
            piece = ""
        piece += unit
    if piece.strip():
        yield piece.strip()


def _units(body: str) -> Iterator[str]:
    for paragraph in re.split(r"\n\s*\n", body):
        if len(paragraph) <= PASSAGE_CHARS:
            yield f"{paragraph}\n\n"
            continue
        for line in paragraph.split("\n"):
            parts = [line] if len(line) <= PASSAGE_CHARS else textwrap.wrap(line, PASSAGE_CHARS)
            yield from (f"{part}\n" for part in parts)
        yield "\n"


if __name__ == "__main__":
    serve(parse)
