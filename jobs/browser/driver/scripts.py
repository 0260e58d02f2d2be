"""Our code inside pages (`page/*.js`), and the way to call it.

It runs beside the page's own scripts, so what it answers is no more trusted than the page, and no secret is
given to it but in a frame that may have that secret.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from playwright.async_api import ElementHandle, Frame

from jobs.browser.driver.values import Failed

FRAME_S = 2
"""How long a frame inside the page, which may be an advertisement, is waited for."""

_FILES = ("watch", "names", "outline", "secrets", "exports")
_BODY = "\n".join((Path(__file__).parent / "page" / f"{name}.js").read_text("utf-8") for name in _FILES)
SOURCE = f"(() => {{\nif (window.__relevo) return;\n{_BODY}\n}})()"

_CALL = "([name, args]) => window.__relevo ? window.__relevo[name](...args) : null"


class Unanswered(TimeoutError):
    """Playwright puts no limit on some calls, and a page in an endless loop never answers them."""


@asynccontextmanager
async def within(seconds: float | None) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds) as limit:
            yield
    except TimeoutError:
        if limit.expired():
            raise Unanswered from None
        raise


async def call(frame: Frame, name: str, *args: object, seconds: float = FRAME_S) -> Any:
    async with within(seconds):
        answer = await frame.evaluate(_CALL, [name, args])
        if answer is None:  # Chromium makes some documents, such as a frame's first, without running our script.
            await frame.evaluate(SOURCE)
            answer = await frame.evaluate(_CALL, [name, args])
        return answer


async def call_on(element: ElementHandle, name: str, *args: object) -> Any:
    """It runs in the element's own document, or fails if that has gone."""
    return await element.evaluate("(element, [name, args]) => window.__relevo[name](element, ...args)", [name, args])


async def element_of(frame: Frame, ref: str) -> ElementHandle:
    if not frame.is_detached():
        handle = await frame.evaluate_handle("ref => window.__relevo?.element(ref)", ref)
        if element := handle.as_element():
            return element
    raise gone(ref)


def gone(ref: str) -> Failed:
    return Failed(f"{ref} is not on the page now. Use a ref from the page below.")
