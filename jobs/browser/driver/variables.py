"""Filling `{name}` in, and the reverse: putting names in place of the values that a text holds."""

import json
import re
from collections.abc import Collection, Mapping
from urllib.parse import quote, quote_plus

from jobs.browser.driver.values import Failed

MIN_TELLING_CHARS = 3
"""A shorter value, such as a quantity of 2, turns up by chance."""

_NAME = r"[^\W\d]\w*(?:\.\w+)*"
_PLACEHOLDER = re.compile(rf"\{{(\{{{_NAME}\}})\}}|\{{({_NAME})\}}")


class Variables:
    def __init__(self, values: Mapping[str, object], secret_names: Collection[str]) -> None:
        self.values: dict[str, str] = {}
        self._secret_names = secret_names
        for name, value in values.items():
            if name not in secret_names:
                self.set(name, value)

    def set(self, name: str, value: object) -> None:
        """The parts of an object or a list can be named too, as `order.lines.0`."""
        if isinstance(value, Mapping | list):
            for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
                self.set(f"{name}.{key}", part)
        if isinstance(value, Mapping | list | bool):
            value = json.dumps(value, ensure_ascii=False, default=str)
        self.values[name] = "" if value is None else str(value)

    def fill(self, template: str, *, url: bool = False) -> str:
        """`{{name}}` is the text `{name}` itself. In a URL a value is escaped, unless the URL begins with it."""

        def value(found: re.Match[str]) -> str:
            literal, name = found.groups()
            if literal:
                return literal
            if name in self._secret_names:
                raise Failed(f"{name} is a secret. It can only be typed in a field, with `secret`.")
            if name not in self.values:
                known = ", ".join(key for key in self.values if "." not in key) or "none"
                raise Failed(f"There is no variable {name} (there are: {known}). For the text itself: {{{found[0]}}}.")
            return quote(self.values[name], safe="") if url and found.start() else self.values[name]

        return _PLACEHOLDER.sub(value, template)

    def shown_in(self, text: str) -> list[str]:
        return [name for name, value in self.values.items() if value.strip() and holds(text, value)]

    def generalise(self, template: str, assumed: dict[str, str], *, url: bool = False, exact: bool = False) -> str:
        """Where it cannot be told whether a text is a variable's value, it stays, and the value goes in `assumed`.

        With `exact`, the text will be sent, so a value in other capitals is not that value.
        """
        spellings: dict[str, list[str]] = {}
        for name, value in self.values.items():
            for spelling in {value, *((quote(value, safe=""), quote_plus(value)) if url else ())}:
                if spelling.strip():
                    spellings.setdefault(spelling.lower(), []).append(name)
        if not spellings:
            return template
        origin = re.match(r"\w+://[^/?#]*", template) if url else None

        def named(found: re.Match[str]) -> str:
            if found["value"] is None or (origin and found.start() and found.start() < origin.end()):
                return found[0]
            names = spellings.get(found[0].lower(), [])
            if len(names) == 1 and len(found[0]) >= MIN_TELLING_CHARS:
                value = self.values[names[0]]
                escaped = (quote(value, safe=""), quote_plus(value)) if url and found.start() else (value,)
                if found[0] in escaped or not exact:
                    return f"{{{names[0]}}}"
            assumed.update({name: self.values[name] for name in names})
            return found[0]

        values = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
        pattern = rf"{_PLACEHOLDER.pattern}|(?<![^\W_])(?P<value>{values})(?![^\W_])"
        return re.sub(pattern, named, template, flags=re.IGNORECASE)


def literal(text: str) -> str:
    """A page's words as a template that stands for just those words."""
    return re.sub(rf"\{{{_NAME}\}}", lambda found: f"{{{found[0]}}}", text)


def holds(text: str, value: str) -> bool:
    """As a whole: AX-22 is not in AX-2210, nor in AX-22-B or AX-22.5."""
    return bool(re.search(rf"(?<!\w)(?<!\w[-./]){re.escape(value)}(?![-./]?\w)", text, re.IGNORECASE))
