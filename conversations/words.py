"""Reads a command's arguments as people type them on a phone."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from conversations.options import meant_by

_QUOTED = r"""(?:["“”„«](.*?)["“”»]|['‘’](.*?)['‘’])(?=\s|$)"""
_WORD = re.compile(rf"(?:((?:--|[—–])?(?:\w+=){{1,2}})?{_QUOTED}|\S+)\s*", re.DOTALL)
_OPTION = re.compile(r"(--|[—–])?([^\W\d][\w-]*)(?:=(.*))?", re.DOTALL)
_UNSEEN = dict.fromkeys(map(ord, "\u2060\ufeff\u200e\u200f"))
"""Marks that come along when an example is copied from a chat."""


@dataclass(frozen=True)
class Word:
    text: str
    """Without its quotes."""
    raw: str
    """As typed, with the space after it."""
    quoted: bool = False


def words_in(text: str) -> list[Word]:
    words = []
    for match in _WORD.finditer(text.translate(_UNSEEN)):
        inner = match[2] if match[2] is not None else match[3]
        bare = match[0].strip() if inner is None else (match[1] or "") + inner
        words.append(Word(bare, match[0], quoted=inner is not None and not match[1]))
    return words


def as_text(words: Sequence[Word]) -> str:
    return words[0].text if len(words) == 1 else "".join(word.raw for word in words).strip()


def option_at(
    words: Sequence[Word], known: Collection[str], switches: Collection[str], *, strict: bool
) -> tuple[str, str | bool, int] | None:
    """The `name=value`, `--name value` or `--switch` that these words begin with, and how many it takes.

    Unless `strict`, a name that is not known counts too, so that it is refused rather than ignored.
    """
    match = None if words[0].quoted else _OPTION.fullmatch(words[0].text)
    if match is None or not (match[1] or match[3] is not None):
        return None
    name = meant_by(match[2], known)
    if strict and name not in known:
        return None
    if match[3] is not None:
        return name, match[3], 1
    return (name, True, 1) if name in switches or len(words) == 1 else (name, words[1].text, 2)
