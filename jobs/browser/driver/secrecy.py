"""Where a secret may be typed, and hiding it wherever it comes back."""

import re
from collections.abc import Mapping
from urllib.parse import unquote, unquote_plus, urlsplit

from playwright.async_api import ElementHandle

from engine.kernel.masking import HIDDEN, Mask
from engine.kernel.phrases import shortened
from engine.kernel.refusals import Refusal
from engine.tools.web.addresses import Target, target_of
from jobs.browser.driver.scripts import call_on
from jobs.browser.driver.values import Failed

MIN_LETTERS = 3

_WORD = re.compile(r"[^\s\x00-\x1f]+")
_NOT_TYPED = {
    "unfit": "A secret can only go in a text field that can be edited.",
    "short": "The field does not take the whole secret, so it was left empty.",
}


def is_within(url: str, start: Target) -> bool:
    """Whether the URL is on the start URL's host or a subdomain of it, and no less secure."""
    try:
        target = target_of(url)
    except Refusal:
        return False
    return f".{target.host}".endswith(f".{start.host}") and target.scheme in (start.scheme, "https")


class Secrets:
    def __init__(self, values: Mapping[str, str], start: Target) -> None:
        self._values, self._start = values, start
        self.exact = Mask(values.values())
        # Pages change case and spacing too.
        spellings = {text for value in values.values() for text in (value, " ".join(value.split()))}
        self._mask = Mask({text for one in spellings for text in (one, one.lower(), one.upper())})

    def __bool__(self) -> bool:
        return bool(self._values)

    def hide(self, text: str) -> str:
        text = self._mask(text)
        return _WORD.sub(self._hide_escaped, text) if self and ("%" in text or "+" in text) else text

    def hide_in_name(self, name: str) -> str:
        """Chromium replaces the characters that a file's name cannot have, those of a secret among them."""
        for value in self._values.values():
            pattern = "".join(letter if letter.isalnum() else r"[\W_]?" for letter in value)
            if sum(map(str.isalnum, value)) >= MIN_LETTERS:
                name = re.sub(pattern, HIDDEN, name, flags=re.IGNORECASE)
        return self.hide(name)

    def brief(self, text: str, most: int) -> str:
        """Masked before it is cut, or half a secret would get through."""
        return shortened(self.hide(text), most)

    def _hide_escaped(self, word: re.Match[str]) -> str:
        """Browsers and servers each escape a different set of characters in a URL, and some do it twice."""
        text = word[0]
        if "%" in text or "+" in text:
            for plain in (unquote(text), unquote_plus(text), unquote(unquote(text)), unquote_plus(unquote(text))):
                if (masked := self._mask(plain)).count(HIDDEN) > plain.count(HIDDEN):
                    text = " ".join(_WORD.findall(masked))
                    return self.hide(text)  # The same word may hold it again, escaped another way.
        return text

    async def check(self, name: str, field: ElementHandle) -> str:
        """The host name of the field's frame, if the secret may go there. The browser says it, not the page."""
        if name not in self._values:
            raise Failed(f"There is no such secret. Secrets: {', '.join(self._values) or 'none'}.")
        frame = await field.owner_frame()
        if frame is None or not is_within(frame.url, self._start):
            raise Failed(f"Secrets are typed only on {self._start.origin} and its subdomains. This field is elsewhere.")
        return urlsplit(frame.url).hostname or ""

    async def type(self, name: str, field: ElementHandle) -> None:
        # The field was found before its frame is judged, and dies with its document: no later page can get the value.
        hostname = await self.check(name, field)
        result = await call_on(
            field, "typeSecret", f"[{hostname}]" if ":" in hostname else hostname, self._values[name]
        )
        if result != "typed":
            raise Failed(_NOT_TYPED.get(str(result), "The page moved the focus away, so the secret was not typed."))
