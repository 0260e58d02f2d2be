"""Cards on a terminal: styled and wrapped on a screen, and as plain unwrapped lines in a pipe."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from rich import box
from rich.console import Console, Group, RenderableType
from rich.rule import Rule
from rich.style import Style
from rich.table import Column, Table
from rich.text import Text

from adapters.terminal.files import DOWNLOADS, save
from conversations import document
from conversations.cards import Button, Card
from conversations.layout import card_text, text_of

COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m|\r(?=\n)")
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
TONES = {"plain": "cyan", "primary": "green", "danger": "red"}
CHOICE_GAP = "   "


def show(card: Card, console: Console, home: Path) -> None:
    """Print a card without its buttons. Its files are saved, and their paths printed."""
    for file in card.files:
        console.print(Text(f"📎 {save(file, home / DOWNLOADS)}"), soft_wrap=True)
    if not (card.title or card.text or card.fields):
        return
    if console.is_terminal:
        console.print(Group(*_card(card)))
    else:
        console.print(Text(harmless(card_text(card))), soft_wrap=True)


def news(card: Card, earlier: Card) -> Card:
    """Under its title, what a card did not say before. If it changed and has buttons, all that they would act on."""
    if not card.title or (card.buttons and (card.text, card.fields) != (earlier.text, earlier.fields)):
        return card
    text = tuple(block for block in card.text if block not in earlier.text)
    return Card(card.title, text, tuple(field for field in card.fields if field not in earlier.fields))


def show_choices(choices: Sequence[tuple[int, Button]], console: Console) -> None:
    """Side by side if they fit, else one a line."""
    labels = [
        Text.assemble((f"[{number}]", f"bold {TONES[button.tone]}"), " ", _one_line(button.label))
        for number, button in choices
    ]
    row = Text(CHOICE_GAP).join(labels)
    console.print(row if row.cell_len <= console.width else Text("\n").join(labels), soft_wrap=True)


def harmless(text: str) -> str:
    """Text that cannot move the cursor, retitle the window, set the clipboard or reverse a line."""
    return CONTROL.sub("\N{REPLACEMENT CHARACTER}", COLOUR_CODE.sub("", text))


def styled(spans: Sequence[document.Span]) -> Text:
    """A link's address is spelt out, so that its words cannot hide where it goes."""
    text = Text()
    for url, group in groupby(spans, key=lambda span: span.url):
        linked = list(group)
        for span in linked:
            colour = "cyan" if span.code else None
            style = Style(
                color=colour,
                bold=span.bold or None,
                italic=span.italic or None,
                strike=span.strike or None,
                underline=bool(url) or None,
            )
            text.append(harmless(span.text), style)
        address = text_of(linked).removeprefix("".join(span.text for span in linked))
        text.append(harmless(address), "dim")
    return text


def _one_line(text: str) -> str:
    return " ".join(harmless(text).split())


def _card(card: Card) -> Iterator[RenderableType]:
    if card.title:
        yield Text(harmless(card.title), "bold")
    yield from _blocks(card.text)
    if card.fields:
        if card.text:
            yield Text()
        labels = [Text(f"{harmless(label)}:" if label else "", "dim") for label, _ in card.fields]
        values = [Text(harmless(value)) for _, value in card.fields]
        yield _hanging(labels, values)


def _blocks(blocks: document.Document, *, tight: bool = False) -> Iterator[RenderableType]:
    for index, block in enumerate(blocks):
        if index and not tight and not isinstance(block, document.Items):
            yield Text()
        yield _block(block)


def _block(block: document.Block) -> RenderableType:
    match block:
        case document.Paragraph(spans):
            return styled(spans)
        case document.Heading(spans):
            return Text.assemble(styled(spans), style="bold")
        case document.Code(text, language):
            return _code(text, language)
        case document.Quote(blocks):
            return _hanging([Text(">", "dim")], [Group(*_blocks(blocks))])
        case document.Items(items, start):
            marks = [Text("•" if start is None else f"{start + index}.") for index in range(len(items))]
            return _hanging(marks, [Group(*_blocks(item, tight=True)) for item in items])
        case document.Table(header, rows):
            columns = (Column(styled(heading), overflow="fold") for heading in header)
            table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for row in rows:
                table.add_row(*map(styled, row))
            return table
    return Rule(style="dim")


def _code(text: str, language: str) -> Text:
    from rich.syntax import Syntax  # Pygments is slow to load, and most cards have no code.

    code = Syntax("", language or "text", theme="ansi_dark").highlight(harmless(text))
    code.rstrip()
    code.justify, code.no_wrap = "default", False
    return code


def _hanging(marks: Sequence[Text], bodies: Sequence[RenderableType]) -> Table:
    """Each body wraps beside its mark, not under it."""
    grid = Table.grid(Column(overflow="fold"), Column(overflow="fold"), padding=(0, 1))
    for mark, body in zip(marks, bodies, strict=True):
        grid.add_row(mark, body)
    return grid
