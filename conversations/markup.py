"""Markdown, read once into a document. What is not markup that we show stays as the text it was."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph, table
from markdown_it.rules_block.table import escapedSplit, getLine
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from conversations.document import (
    Block,
    Code,
    Document,
    Heading,
    Items,
    Line,
    Paragraph,
    Quote,
    Rule,
    Span,
    Table,
)
from conversations.layout import flatten, text_of

MAX_NESTING_LEVELS = 16
"""A quote takes one level and a list two. Anything deeper is shown as it was typed."""

SAFE_LINK = re.compile(r"https?://[^/\s]|mailto:\S", re.IGNORECASE)
LANGUAGE_NAME = re.compile(r"[\w+#.-]{0,32}")
NOT_EMPHASIS = re.compile(r"(?<=[\w)])\*(?=[\w(])|(?<=\d)\*\*(?=\d)|__[a-z_]+__")
"""Arithmetic and names, such as `2*3*4` and `__init__`, which would lose their signs."""


def parse(markdown: str) -> Document:
    return _blocks(iter(_PARSER.parse(markdown)))


def plain(document: Document) -> str:
    """The document with no styles. Lists keep their bullets, and links their addresses."""
    return text_of(flatten(document))


class _Parser(MarkdownIt):
    """CommonMark with tables and strikethrough, less the ways in which it drops text."""

    def __init__(self) -> None:
        # The library discards what lies beyond its own nesting limit, so ours must come first.
        super().__init__("commonmark", {"html": False, "maxNesting": MAX_NESTING_LEVELS + 4})
        self.enable(["table", "strikethrough"])
        self.disable("reference")  # A list of sources such as `[1]: https://…` would vanish.
        self.block.ruler.at("table", _table_with_every_cell, {"alt": ["paragraph"]})
        self.block.ruler.before("table", "too_deep", _too_deep)
        self.inline.ruler.before("emphasis", "not_emphasis", _not_emphasis)

    def validateLink(self, url: str) -> bool:  # noqa: N802
        return SAFE_LINK.match(url) is not None


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    return state.level >= MAX_NESTING_LEVELS and paragraph(state, start, end, silent)


def _not_emphasis(state: StateInline, silent: bool) -> bool:
    match = NOT_EMPHASIS.match(state.src, state.pos, state.posMax)
    if match:
        state.pending += "" if silent else match[0]
        state.pos = match.end()
    return bool(match)


def _table_with_every_cell(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A row with more cells than the header keeps the surplus in its last one."""
    first = len(state.tokens)
    found = table(state, start, end, silent)
    cells: list[Token] = []
    for token in state.tokens[first:]:
        if token.type == "inline":
            cells.append(token)
        elif token.type == "tr_close" and cells[-1].map:
            written = escapedSplit(getLine(state, cells[-1].map[0]).strip().removeprefix("|"))
            surplus = [cell.strip() for cell in written[len(cells) :] if cell.strip()]
            cells[-1].content = " | ".join([cells[-1].content, *surplus])
            cells = []
    return found


_PARSER = _Parser()


def _blocks(tokens: Iterator[Token]) -> Document:
    """Read up to the token that closes the enclosing block."""
    blocks: list[Block] = []
    for token in tokens:
        match token.type:
            case "paragraph_open":
                blocks.append(Paragraph(_line(tokens)))
            case "heading_open":
                blocks.append(Heading(_line(tokens)))
            case "fence" | "code_block":
                blocks.append(_code(token))
            case "blockquote_open":
                blocks.append(Quote(_blocks(tokens)))
            case "bullet_list_open":
                blocks.append(Items(tuple(_blocks(tokens) for _ in _children(tokens))))
            case "ordered_list_open":
                blocks.extend(_numbered(tokens))
            case "table_open":
                blocks.append(_table(tokens))
            case "hr":
                blocks.append(Rule())
            case _:
                break
    return tuple(blocks)


def _children(tokens: Iterator[Token]) -> Iterator[Token]:
    """The opening token of each child. The caller reads the child, with its closing token."""
    while (token := next(tokens)).nesting > 0:
        yield token


def _code(token: Token) -> Code:
    text, info = token.content.removesuffix("\n"), token.info.strip()
    return Code(text, info) if LANGUAGE_NAME.fullmatch(info) else Code(f"{info}\n{text}")


def _numbered(tokens: Iterator[Token]) -> list[Items]:
    """Numbers that jump, as in "rows 3 and 7", are kept. Only `1. 1. 1.` is counted for the writer."""
    items = [(int(opening.info), _blocks(tokens)) for opening in _children(tokens)]
    groups: list[tuple[int, list[Document]]] = []
    for number, item in items:
        if not groups or number not in (groups[-1][0], groups[-1][0] + len(groups[-1][1])):
            groups.append((number, []))
        groups[-1][1].append(item)
    return [Items(tuple(group), start) for start, group in groups]


def _table(tokens: Iterator[Token]) -> Table:
    header, *rows = [
        tuple(_line(tokens) for _cell in _children(tokens))
        for _section in _children(tokens)
        for _row in _children(tokens)
    ]
    return Table(header, tuple(rows))


def _line(tokens: Iterator[Token]) -> Line:
    inline, _closing = next(tokens), next(tokens)
    return tuple(span for span in _spans(inline.children or ()) if span.text)


def _spans(tokens: Sequence[Token]) -> Iterator[Span]:
    depth: Counter[str] = Counter()
    links: list[tuple[Token, int]] = []
    for index, token in enumerate(tokens):
        depth[token.tag] += token.nesting
        url = str(links[-1][0].attrs["href"]) if links else None
        style = Span("", bold=depth["strong"] > 0, italic=depth["em"] > 0, strike=depth["s"] > 0, url=url)
        match token.type:
            case "link_open":
                links.append((token, index))
            case "link_close":
                opening, opened_at = links.pop()
                if opened_at == index - 1:
                    yield replace(style, text=url or "")
                yield replace(style, text=_title(opening), url=None)
            case "image":
                source = str(token.attrs["src"])
                yield replace(style, text=token.content or source, url=url or source or None)
                yield replace(style, text=_title(token), url=None)
            case "softbreak" | "hardbreak":
                yield replace(style, text="\n")
            case _:
                yield replace(style, text=token.content, code=token.type == "code_inline")


def _title(link: Token) -> str:
    title = link.attrs.get("title")
    return f" ({title})" if title else ""
