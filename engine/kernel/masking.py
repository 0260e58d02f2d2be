"""The one filter that keeps secrets out of text."""

import base64
import html
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

T = TypeVar("T")

HIDDEN = "***"
MIN_SECRET_CHARS = 6
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

_OUR_OWN = re.compile(r"rlv_[\w-]{43}|RLV(?:-[A-Z0-9]{4}){3}", re.ASCII)
"""API keys and entry codes, which we keep only as digests and so must know by their shape."""


class Mask:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        forms = {form for secret in secrets for form in _forms(secret) if len(form) >= MIN_SECRET_CHARS}
        # Longest first, so that a secret which contains another is hidden whole.
        self._forms = sorted(forms, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        """The text with no secret, and with none of the characters that a database or JSON refuses."""
        text = _UNSTORABLE.sub("", text)
        for form in self._forms:
            text = text.replace(form, HIDDEN)
        return _OUR_OWN.sub(HIDDEN, text) if self._forms else text

    def deep(self, value: T) -> T:
        """Mask every string in a JSON value."""
        masked: Any = value
        if isinstance(value, str):
            masked = self(value)
        elif isinstance(value, list):
            masked = [self.deep(item) for item in value]
        elif isinstance(value, dict):
            masked = {self.deep(key): self.deep(item) for key, item in value.items()}
        result: T = masked
        return result

    def data(self, data: bytes) -> bytes:
        for form in self._forms:
            data = data.replace(form.encode(), HIDDEN.encode())
        return data


def _forms(secret: str) -> Iterator[str]:
    raw = secret.encode()
    yield from (secret, raw.hex(), raw.hex().upper())
    for escaped in (html.escape(secret), html.escape(secret, quote=False)):
        yield from (escaped, escaped.replace("&#x27;", "&#39;"))
    for escaped in (json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]):
        yield from (escaped, escaped.replace("/", "\\/"))
    for escaped in (quote(secret), quote(secret, safe=""), quote(secret, safe="!*'()"), quote_plus(secret)):
        yield from (escaped, re.sub("%..", lambda code: code[0].lower(), escaped))
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(raw).decode()
        # Inside a longer text, as in `user:secret`, it may start at any of three offsets. The characters
        # at each end also depend on its neighbours, so only those between them can be matched.
        for offset in range(3):
            encoded = encode(bytes(offset) + raw).decode()
            yield encoded[(offset * 8 + 5) // 6 : (offset + len(raw)) * 8 // 6]
