"""Styled text in WhatsApp's markup, which has no escapes.

A marker opens a style at the start of a word and closes it at the end of one, within a line. So `lote_7_a` and
`2*3*4` are safe as they are. Words whose own markers would pair up, such as `__init__`, are set in monospace, where
nothing is markup. Where a style could cost the text a character, the style is what gets dropped.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from conversations.layout import Piece, Run

EMPHASES = "*_~"
MARKERS = "*_~`"
FENCE = "```"
WORD_JOINER = "\u2060"
MONOSPACE = "`"

ANY_MARKER = re.compile(r"[*_~`]")
LOOSE_MARKER = re.compile(r"(?<![^\W_])[*_~`]|[*_~`](?![^\W_])")
"""One that is not between two letters or digits."""
OPENER = re.compile(r"(?<![^\W_])[*_~](?=\S)")
CLOSER = re.compile(r"(?<=\S)[*_~](?![^\W_])")
LINK = re.compile(r"https?://\S+")
WORD = re.compile(r"\S+")
BULLET = re.compile(r"^( *)(?=[-*] )")

Styles = list[str]
"""For each character of a line, the markers that go around it."""


def marked_up(run: Run) -> str:
    chunks: list[str] = []
    for block, pieces in groupby(run, key=lambda piece: piece.block):
        if block:
            chunks.extend(_block(piece.text) for piece in pieces)
        else:
            chunks.append("\n".join(map(_line, _lines(list(pieces)))))
    return "".join(chunks)


def _lines(pieces: Sequence[Piece]) -> Iterator[list[tuple[str, str]]]:
    """Each as pairs of text and markers."""
    line: list[tuple[str, str]] = []
    for piece in pieces:
        style = MONOSPACE if piece.code else "*" * piece.bold + "_" * piece.italic + "~" * piece.strike
        for number, text in enumerate(piece.text.split("\n")):
            if number:
                yield line
                line = []
            line.append((text, style))
    yield line


def _line(spans: list[tuple[str, str]]) -> str:
    text = "".join(words for words, _ in spans)
    if ANY_MARKER.search(text) or any(style for _, style in spans):
        styles = [style for words, style in spans for _ in words]
        text = _written(text, _made_safe(text, styles))
    # Otherwise "- 5 °C" would lose its sign to a bullet.
    return BULLET.sub(rf"\1{WORD_JOINER}", text)


def _made_safe(text: str, styles: Styles) -> Styles:
    links = [link.span() for link in LINK.finditer(text) if styles[link.start()] != MONOSPACE]
    for start, end in links:
        styles[start:end] = [""] * (end - start)  # A marker at its end would be taken for part of it.
    linked = {at for span in links for at in range(*span)}
    literal = {found.start() for found in ANY_MARKER.finditer(text) if styles[found.start()] != MONOSPACE} - linked
    if literal:
        loose = any(LOOSE_MARKER.match(text, at) for at in literal)
        barred = {text[at] for at in literal} | set(EMPHASES if loose else "")
        kept = {style: "".join(each for each in style if each not in barred) for style in set(styles)}
        styles = [style if style == MONOSPACE else kept[style] for style in styles]
        _set_apart(text, styles, _risky(text, literal, has_monospace=MONOSPACE in styles))
    if MONOSPACE in styles:
        _whole_words(text, styles)
        _set_apart(text, styles, {start for start, _ in links if styles[start] == MONOSPACE})
    return styles


def _risky(text: str, literal: set[int], *, has_monospace: bool) -> set[int]:
    """Where the text's own markers would open or close a style."""
    paired = _pairing(text, literal, CLOSER)
    if not (paired or has_monospace or text.count("`") > 1):
        return set()
    # Beside the backticks that we add, any marker may come to close a style.
    return paired | _pairing(text, literal, ANY_MARKER) | {at for at in literal if text[at] == "`"}


def _pairing(text: str, literal: set[int], closer: re.Pattern[str]) -> set[int]:
    openers = [found.start() for found in OPENER.finditer(text) if found.start() in literal]
    closers = [found.start() for found in closer.finditer(text)]
    first = {text[at]: at for at in reversed(openers)}
    last = {text[at]: at for at in closers}
    opening = {at for at in openers if last.get(text[at], 0) > at + 1}
    closing = {at for at in closers if at in literal and first.get(text[at], at) < at - 1 and CLOSER.match(text, at)}
    return opening | closing


def _set_apart(text: str, styles: Styles, places: set[int]) -> None:
    """Put in monospace the words that hold these places."""
    for word in WORD.finditer(text) if places else ():
        if not places.isdisjoint(range(*word.span())):
            styles[word.start() : word.end()] = [MONOSPACE] * len(word[0])


def _whole_words(text: str, styles: Styles) -> None:
    """Monospace cannot start or end inside a word, so it takes in the rest of it."""
    for step, order in ((-1, range(1, len(text))), (1, range(len(text) - 2, -1, -1))):
        for at in order:
            if styles[at + step] == MONOSPACE and not text[at + step].isspace() and _sticks(text[at]):
                styles[at] = MONOSPACE


def _written(text: str, styles: Styles) -> str:
    written, end = "", 0
    for style, alike in groupby(styles):
        start, end = end, end + len(list(alike))
        chunk = text[start:end]
        words = chunk.strip()
        if not style or not words:
            written += chunk
            continue
        lead, _, trail = chunk.partition(words)
        written += lead
        if style == MONOSPACE:
            words = _monospace(words)
        elif not _sticks(written[-1:]) and not _sticks((trail or text[end:])[:1]):
            words = f"{style}{words}{style[::-1]}"
        written += words + trail
    return written


def _sticks(character: str) -> bool:
    """Whether a marker beside it would fail to count."""
    return character.isalnum() or (character != "" and character in MARKERS)


def _monospace(words: str) -> str:
    return _fenced(words, WORD_JOINER) if "`" in words else f"`{words}`"


def _block(text: str) -> str:
    return _fenced(text, "\n") if text.strip() else text


def _fenced(text: str, padding: str) -> str:
    """Exact, but for a fence inside it, which only an invisible character can keep from ending this one."""
    text = re.sub(r"``(?=`)", f"``{WORD_JOINER}", text)
    lead, trail = (padding if edge.isspace() or edge == "`" else "" for edge in (text[0], text[-1]))
    return f"{FENCE}{lead}{text}{trail}{FENCE}"
