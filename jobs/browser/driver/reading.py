"""Reads a page and its frames into masked lines, and remembers where each ref lives."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from playwright.async_api import ElementHandle, Error, Frame, Page

from engine.kernel.phrases import shortened
from jobs.browser.driver import scripts
from jobs.browser.driver.secrecy import Secrets
from jobs.browser.driver.values import Failed

MAX_NAME_CHARS = 150
MAX_VALUE_CHARS = 300
MAX_OPTIONS = 15
MAX_FRAMES = 20
MAX_REFS_A_FRAME = 50_000
CUT_MARGIN_CHARS = 4000
"""Dropped from the end of a page that is too long, where the cut may have gone through a secret."""

_SECTION, _FIELD, _ITEM = "\x03", "\x04", "\x05"
_CONTROL = re.compile("\x01([^\x01\x02]*)\x02")


@dataclass(frozen=True)
class Control:
    ref: str
    role: str
    name: str
    states: str
    value: str
    options: tuple[str, ...]
    key: str
    """Its `name` or `id` attribute."""
    around: tuple[str, ...]
    """The cells of its row, or the lines of its block."""
    host: str
    frame: Frame

    @property
    def label(self) -> str:
        return f"{self.role} {_quoted(self.name, MAX_NAME_CHARS)}" if self.name else self.role

    def __str__(self) -> str:
        more = len(self.options) - MAX_OPTIONS
        options = "|".join(shortened(option, MAX_NAME_CHARS) for option in self.options[:MAX_OPTIONS])
        parts = (
            f"{self.label} [ref={self.ref}]",
            self.states,
            self.value and f"= {_quoted(self.value, MAX_VALUE_CHARS)}",
            options and f"({options}{f'|+{more} more' if more > 0 else ''})",
        )
        return " ".join(filter(None, parts))


@dataclass
class Reading:
    lines: list[str] = field(default_factory=list)
    controls: dict[str, Control] = field(default_factory=dict)
    frames: int = 0


class Reader:
    """A ref is given once in a run, so an old one can never mean a new control."""

    def __init__(self, secrets: Secrets, patience_s: float) -> None:
        self._secrets, self._patience_s = secrets, patience_s
        self._next_ref = 1
        self._given: dict[Frame, list[range]] = {}

    async def read(self, page: Page) -> Reading:
        self._given = {frame: given for frame, given in self._given.items() if not frame.is_detached()}
        reading = Reading()
        reading.lines = (await self._frame(page.main_frame, reading, self._patience_s)).splitlines()
        return reading

    async def _frame(self, frame: Frame, reading: Reading, seconds: float) -> str:
        first = self._next_ref
        answer = await scripts.call(frame, "outline", first, seconds=seconds)
        try:
            text, surroundings, next_ref, cut = str(answer).split(_SECTION)
            self._next_ref += min(max(int(next_ref) - first, 0), MAX_REFS_A_FRAME)
        except ValueError:
            return "[This page cannot be read as text. Take a screenshot.]"
        given = self._given.setdefault(frame, [])
        if self._next_ref > first:
            given.append(range(first, self._next_ref))

        # A long page takes a while, which the event loop cannot spare.
        text, frames = await asyncio.to_thread(self._parse, frame, text, surroundings, reading, cut=bool(cut))
        for control in frames:
            inner = await self._inside(control, reading)
            text = text.replace(f"\x01{control.ref}\x02", inner, 1)
        return re.sub(r" ?\n[ \n]*", "\n", text).strip()

    def _parse(
        self, frame: Frame, text: str, surroundings: str, reading: Reading, *, cut: bool
    ) -> tuple[str, list[Control]]:
        text = self._secrets.hide(text)
        if cut:
            text = re.sub("\x01[^\x02]*$", "", text[:-CUT_MARGIN_CHARS]) + "\n[The rest is too long to show.]"
        rows = {str(n): tuple(row.split(_ITEM)) for n, row in enumerate(self._secrets.hide(surroundings).split("\n"))}
        host = self._secrets.hide(urlsplit(frame.url).netloc)
        frames = []

        def shown(found: re.Match[str]) -> str:
            try:
                ref, role, name, states, value, options, key, around = found[1].split(_FIELD)
                if not any(int(ref[1:]) in given for given in self._given[frame]):
                    return ""  # A frame cannot speak for another's controls.
            except ValueError:
                return ""
            choices = tuple(filter(None, options.split(_ITEM)))
            control = Control(ref, role, name, states, value, choices, key, rows.get(around, ()), host, frame)
            reading.controls[ref] = control
            if role != "frame":
                return str(control)
            frames.append(control)
            return f"\x01{ref}\x02"

        # Text that only looks like a control must not pass for one.
        return _CONTROL.sub(shown, text.replace("[ref=", "[ref:")).replace(_ITEM, "|"), frames

    async def _inside(self, control: Control, reading: Reading) -> str:
        reading.frames += 1
        with suppress(Error, Failed, TimeoutError):
            async with asyncio.timeout(scripts.FRAME_S):
                inner = await (await element_of(control)).content_frame()
            if inner and inner.url and reading.frames <= MAX_FRAMES:
                if await scripts.call(inner, "contentType") == "application/pdf":
                    return f"{control} PDF"
                text = await self._frame(inner, reading, scripts.FRAME_S)
                host = self._secrets.hide(urlsplit(inner.url).netloc)
                site = f" from {host}" if host not in ("", control.host) else ""
                return f"\n{control}{site}:\n{text}\n[end of frame]\n" if text else str(control)
        return f"{control} (not read)"


async def element_of(control: Control) -> ElementHandle:
    return await scripts.element_of(control.frame, control.ref)


def _quoted(text: str, most: int) -> str:
    return '"' + shortened(text, most).replace('"', "'") + '"'
