"""Text as the grammar sees it, with the way back to what was typed."""

import re
from bisect import bisect_left
from itertools import accumulate

from engine.kernel.phrases import folded

MOST_SCHEDULE_CHARS = 500
QUOTE = '"'
_INSIDE = f"{{0,{MOST_SCHEDULE_CHARS}}}"
QUOTED = rf"(?:[\"“”][^\"“”]{_INSIDE}[\"“”]|«[^»]{_INSIDE}»|`[^`]{_INSIDE}`|['‘].{_INSIDE}?['’])(?!\w)"
_TOKEN = rf"(?P<quoted>{QUOTED})|(?P<pause>[,;:\n])|(?:[^\s,;:]|(?<=\d)[,:](?=\d))+"
_TYPOGRAPHY = str.maketrans("’–—", "'--", " \u200b\u200e\u200f\u2060\ufeff")


class Tokens:
    """Folded words, one space apart. Any pause is a comma, and anything in quotes is one quotation mark."""

    def __init__(self, text: str) -> None:
        self.text = text
        found = [(token, _word(token)) for token in re.finditer(_TOKEN, text)]
        self.words = [word for _, word in found if word]
        self._spans = [token.span() for token, word in found if word]
        self._offsets = [0, *accumulate(len(word) + 1 for word in self.words)]
        self.line = " ".join(self.words)

    def __len__(self) -> int:
        return len(self.words)

    def offset(self, index: int) -> int:
        """Where a word starts in `line`."""
        return self._offsets[index]

    def index(self, offset: int) -> int:
        """The first word that starts there or later."""
        return bisect_left(self._offsets, offset)

    def plain(self, start: int, end: int) -> str:
        return " ".join(self.words[start:end])

    def typed(self, start: int, end: int) -> str:
        """Those words as they were typed. At either end of the text, with whatever marks lie beyond them."""
        end = min(end, len(self))
        if start >= end:
            return ""
        first = self._spans[start][0] if start else 0
        last = self._spans[end - 1][1] if end < len(self) else len(self.text)
        return self.text[first:last].strip()

    def trimmed(self, start: int, end: int) -> tuple[int, int]:
        """Without the pauses at either end."""
        while start < end and self.is_pause(start):
            start += 1
        while start < end and self.is_pause(end - 1):
            end -= 1
        return start, end

    def is_pause(self, index: int) -> bool:
        return self.words[index] in (",", "-")


def unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1].strip() if re.fullmatch(QUOTED, text) else text


def _word(token: re.Match[str]) -> str:
    if token["quoted"]:
        return QUOTE
    if token["pause"]:
        return ","
    word = folded(token[0]).translate(_TYPOGRAPHY)
    return word.rstrip(".!?") or word
