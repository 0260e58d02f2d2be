"""Our messages as a phone shows them. Meta publishes no grammar for its markup: this is a reading of its help page."""

import re
from typing import NamedTuple

from tests.standins.server import excerpt

MARKUP = re.compile(
    r"""
      ```(?P<monospace> (?s:.+?) )```
    | (?P<link> https?://\S+ )
    | (?<![^\W_]) (?P<marker> [*_~`] ) (?P<inside> \S (?:.*?\S)?? ) (?P=marker) (?![^\W_])
    """,
    re.VERBOSE,
)
STYLES = {"*": "bold", "_": "italic", "~": "strike", "`": "code"}
INVISIBLE = "\u2060"


class File(NamedTuple):
    name: str
    data: bytes


class Shown:
    """One of our messages. `text` is what is read; `body` is what was sent, with its markup."""

    def __init__(self, message_id, params, body="", choices=(), file=None):
        self.id = message_id
        self.params = params  # Of the request that sent it.
        self.kind = params["interactive"]["type"] if params["type"] == "interactive" else params["type"]
        self.body = body
        self.file = file
        self.styled = []  # Pairs such as ("bold", "Total").
        self.text = self._read(body).replace(INVISIBLE, "")
        self.choices = list(choices)  # Reply buttons or list rows, as they were sent.
        self.buttons = [choice.get("description", choice["title"]) for choice in choices]
        self.reply_to = params.get("context", {}).get("message_id")
        self.key = params.get("biz_opaque_callback_data")

    def button(self, label):
        """The choice whose label or title is this, or is the only one to start with it."""
        for fits in (str.__eq__, str.startswith):
            matches = [
                choice
                for choice, whole in zip(self.choices, self.buttons, strict=True)
                if any(fits(name, label) for name in (whole, choice["title"], re.sub(r"^\d+\. ", "", whole)))
            ]
            if len(matches) == 1:
                return matches[0]
        raise AssertionError(f"{label!r} does not pick one of {self.buttons} on {self!r}")

    def marked(self, style):
        return [text for each, text in self.styled if each == style]

    def _read(self, text):
        return MARKUP.sub(self._style, text)

    def _style(self, found):
        if found["link"]:
            return found["link"]
        style = STYLES.get(found["marker"], "monospace")
        inside = found["monospace"] or found["inside"]
        text = inside if style in ("code", "monospace") else self._read(inside)
        self.styled.append((style, text))
        return text

    def __repr__(self):
        extras = [f" [{label}]" for label in self.buttons] + ([f" file {self.file.name}"] if self.file else [])
        return f"<{self.kind} {excerpt(self.text)}{''.join(extras)}>"
