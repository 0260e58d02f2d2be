"""Drives one Chromium for one run. It knows nothing of the database, of runs or of the model.

    async with open_browser(Setup("https://portal.example/", secrets={"password": ...})) as browser:
        outcome = await browser.start(last_recording)
        outcome = await browser.act({"actions": [{"do": "click", "ref": "e3"}]})
        keep(browser.recording)

Importing this is cheap: Playwright is loaded when a browser is first opened.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from jobs.browser.driver.actions import ACT_DESCRIPTION, ACT_SCHEMA
from jobs.browser.driver.values import BrowserLost, File, Limits, Mail, Outcome, Setup, Step, find_chromium

if TYPE_CHECKING:
    from jobs.browser.driver.session import Browser

__all__ = [
    "ACT_DESCRIPTION",
    "ACT_SCHEMA",
    "BrowserLost",
    "File",
    "Limits",
    "Mail",
    "Outcome",
    "Setup",
    "Step",
    "find_chromium",
    "open_browser",
]


@asynccontextmanager
async def open_browser(setup: Setup) -> AsyncIterator["Browser"]:
    """A browser that shares nothing with any other. However the block ends, its processes are gone."""
    # In a thread, because loading Playwright would stall every chat for a moment.
    session = await asyncio.to_thread(import_module, "jobs.browser.driver.session")
    async with session.opened(setup) as browser:
        yield browser
