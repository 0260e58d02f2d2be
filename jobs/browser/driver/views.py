"""How much of a page the model is shown: all of a short one, a part of a long one, or only what has changed."""

import textwrap
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

from jobs.browser.driver.values import Failed

PART_CHARS = 10_000
MAX_LINE_CHARS = 2000
ALWAYS_WHOLE_CHARS = 4000
MAX_CHANGES_CHARS = 2000
MAX_COMPARED_LINES = 600
CONTEXT_CHARS = 80


class Viewer:
    def __init__(self) -> None:
        self._place: object = None
        self._lines: list[str] = []
        self._part = 1

    def show(self, place: object, lines: list[str], *, part: int | None = None) -> str:
        """`place` differs whenever the document does. Asking for a part gives it whole."""
        lines = [piece for line in lines for piece in _wrapped(line)]
        parts = _parts(lines)
        if part is not None and not 1 <= part <= len(parts):
            raise Failed(f"The page has {len(parts)} part(s).")
        before = self._lines if place == self._place else None
        self._place, self._lines = place, lines
        long = len(parts) > 1 or len(parts[0]) > ALWAYS_WHOLE_CHARS
        if part is None and before is not None and long and (changes := _changes(before, lines)):
            return changes
        self._part = part or (1 if before is None else min(self._part, len(parts)))
        return self.whole()

    def whole(self) -> str:
        """The part that the model is on, as it was last read."""
        parts = _parts(self._lines)
        part = min(self._part, len(parts))
        shown = parts[part - 1] or "[The page is empty.]"
        return shown if len(parts) == 1 else f"{shown}\n[Part {part} of {len(parts)}. Others: view.]"


def shared_start(one: Sequence[Any], other: Sequence[Any]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _wrapped(line: str) -> list[str]:
    if len(line) <= MAX_LINE_CHARS:
        return [line]
    # A ref stays on the line of its name.
    pieces = textwrap.wrap(line.replace(" [ref=", "\0[ref="), MAX_LINE_CHARS, break_on_hyphens=False)
    return [piece.replace("\0", " ") for piece in pieces]


def _parts(lines: list[str]) -> list[str]:
    parts: list[list[str]] = [[]]
    size = 0
    for line in lines:
        if size + len(line) > PART_CHARS:
            parts.append([])
            size = 0
        parts[-1].append(line)
        size += len(line) + 1
    return ["\n".join(part) for part in parts]


def _changes(before: list[str], after: list[str]) -> str | None:
    """None if there are too many to be worth telling apart."""
    if before == after:
        return "[The page has not changed.]"
    head = max(shared_start(before, after) - 1, 0)
    tail = shared_start(before[:head:-1], after[:head:-1])
    before, after = before[head : len(before) - tail], after[head : len(after) - tail]
    if max(len(before), len(after)) > MAX_COMPARED_LINES:
        return None
    told = ["[Only these lines changed. Other refs still hold.]"]
    for kind, old_start, old_end, start, end in SequenceMatcher(None, before, after).get_opcodes():
        if kind == "insert" and start:
            told.append(f"  {after[start - 1][:CONTEXT_CHARS]}")
        if kind != "equal":
            told += [f"- {line}" for line in before[old_start:old_end]]
            told += [f"+ {line}" for line in after[start:end]]
    text = "\n".join(told)
    return text if len(text) <= MAX_CHANGES_CHARS else None
