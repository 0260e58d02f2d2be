"""Lengths counted in UTF-16, the stricter of the two ways in which Meta's "characters" can be read."""

from engine.kernel.phrases import shortened

NOTHING = "…"
"""WhatsApp refuses an empty text, label or parameter."""


def units(text: str) -> int:
    return len(text.encode("utf-16-le", errors="replace")) // 2


def cut(text: str, most_units: int) -> str:
    """One line that is no longer than that, and never empty."""
    most = most_units
    while units(line := shortened(text, most)) > most_units:
        most -= 1
    return line or NOTHING
