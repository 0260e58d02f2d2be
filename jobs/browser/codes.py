"""Picks the sign-in code and link out of a mail. A guess that is wrong is worse than none: the model has the text."""

import re
from collections.abc import Sequence

from engine.kernel.phrases import folded
from engine.tools.web.readable import urls_in

MAX_SEARCHED_CHARS = 20_000
NEAR_CHARS = 80
MAX_LINKS_TOLD = 10

_ANNOUNCING = re.compile(r"\b(?:code|codigo|passcode|pin|otp|clave|token)\b")
_CODE = re.compile(r"(?<![\w./@#=-])(\d{3}[ -]\d{3}|(?=[A-Z]*\d)[A-Z\d]{4,10})(?![\w/@%-]|[.,:]\d)")
_YEAR = re.compile(r"20\d\d")
_SIGNING_IN = re.compile(r"verif|confirm|activat|magic|token|log-?_?in|sign-?_?in|auth|acce[sd]|code", re.IGNORECASE)
_FOOTER = re.compile(r"unsubscribe|privacy|terms|preferences|baja|help|support", re.IGNORECASE)


def code_in(text: str) -> str | None:
    """The first that follows a word such as "code", or else the only one."""
    text = text[:MAX_SEARCHED_CHARS]
    for url in urls_in(text):
        text = text.replace(url, " ")
    found = [code for code in _CODE.finditer(text) if not _YEAR.fullmatch(code[0])]
    announced = [c[0] for c in found if _ANNOUNCING.search(folded(text[max(0, c.start() - NEAR_CHARS) : c.start()]))]
    # Of those, digits go before letters: "Your code for order AX2210 is 482913".
    digits = [code for code in announced if code.replace(" ", "").replace("-", "").isdecimal() and len(code) >= 6]
    others = {code[0] for code in found}
    code = next(iter(digits or announced or (others if len(others) == 1 else ())), None)
    return code and re.sub("[ -]", "", code)


def link_in(links: Sequence[str]) -> str | None:
    """The only one that looks as if it signs in, or else the only one."""
    web = [link for link in dict.fromkeys(links) if link.startswith(("http://", "https://"))]
    useful = [link for link in web if not _FOOTER.search(link.partition("?")[0])]
    likely = [link for link in useful if _SIGNING_IN.search(link)] or useful
    return likely[0] if len(likely) == 1 else None
