"""Words as they are indexed and searched: with no case, accents or plurals, the same on every database."""

import re
import unicodedata
from functools import lru_cache

from engine.kernel.phrases import folded

MAX_TERM_CHARS = 40
MIN_STEM_CHARS = 3

_WORD = re.compile(r"[^\W_]+")
# Link targets, soft hyphens, and the hyphens of words that are broken across lines.
_NOT_WORDS = re.compile(r"(?<=\])\(\w+:[^\s)]*\)|\xad|(?<=[a-záéíóúñ])-\n(?=[a-záéíóúñ])")
_TENSE = re.compile(r"(?<=[a-z]{4})(?:ing|ed)$")
_FILLER = frozenset(
    """a about an and any are as at be by can could did do does for from had has have how i if in is it its me my of
    on or our s should that the their there these they this to us was we were what when where which who why will with
    would you your al como con cual cuales cuando cuanto de del donde e el ella en es esa ese eso esta este esto hay
    la las le les lo los mi mis nos o para pero por que quien se si su sus te tu tus un una unas unos y""".split()  # noqa: SIM905
)


def terms_of(text: str) -> str:
    """What is stored for the index."""
    return " ".join(map(_stem, _words(text)))


def wanted_in(query: str) -> list[str]:
    """What is looked for: each term once, and words such as "the" only if there is nothing else."""
    words = _words(query)
    return list(dict.fromkeys(map(_stem, [word for word in words if folded(word) not in _FILLER] or words)))


def _words(text: str) -> list[str]:
    return _WORD.findall(_NOT_WORDS.sub("", unicodedata.normalize("NFKC", text)))


@lru_cache(maxsize=8192)
def _stem(word: str) -> str:
    """Light, and for English and Spanish at once, since a team's documents mix them."""
    stem = _TENSE.sub("", folded(word)[:MAX_TERM_CHARS].removesuffix("s") if len(word) > 3 else folded(word))
    if len(stem) < MIN_STEM_CHARS or not stem.isalpha():
        return stem
    stem = stem[:MIN_STEM_CHARS] + stem[MIN_STEM_CHARS:].rstrip("es")  # camiones, classes, priced
    if len(stem) > MIN_STEM_CHARS and stem[-1] == stem[-2]:  # shipping
        stem = stem[:-1]
    return stem[:-1] + {"z": "c", "y": "i"}.get(stem[-1], stem[-1])  # luz and luces, policy and policies
