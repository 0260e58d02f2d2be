"""Waits until a page has finished answering an action, and no longer."""

import asyncio
from contextlib import suppress
from time import monotonic

from playwright.async_api import BrowserContext, Error, Frame, Page, Request

from jobs.browser.driver import scripts
from jobs.browser.driver.proxy import PRIVATE, Proxy
from jobs.browser.driver.tabs import Notes, Tabs
from jobs.browser.driver.values import lost

BEAT_S = 0.02
"""Between two looks: a little over one frame on the screen."""
REQUESTS_S = 5
BUSY_S = 2
RESTLESS_SHARE = 0.3
"""Of those two, for a page that has already shown that it never comes to rest."""
MAX_FRAMES = 8

_AWAITED = ("document", "xhr", "fetch", "script", "stylesheet")


class Settler:
    def __init__(self, context: BrowserContext, tabs: Tabs, proxy: Proxy, notes: Notes, load_s: float) -> None:
        self._context, self._tabs, self._proxy, self._notes, self._load_s = context, tabs, proxy, notes, load_s
        self._requests: set[Request] = set()
        self._restless: set[str] = set()
        self._told: set[str] = set()
        self.trouble: str | None = None
        """Why the last page asked for did not load."""
        context.on("request", self._began)
        context.on("requestfinished", lambda request: self._requests.discard(request))
        context.on("requestfailed", self._failed)

    def begin(self) -> None:
        """Before an action. Requests that are still open by now are the kind that never ends."""
        self._requests.clear()
        self.trouble = None

    async def settle(self) -> None:
        """Settled is: loaded, with no request open and no timer about to fire, and the same at two looks in a row."""
        started = loaded = fetched = monotonic()
        before = None
        while True:
            page = await self._tabs.front()
            pulses = None if self._arriving(page) else await self._pulses(page)
            now = monotonic()
            share = RESTLESS_SHARE if page.url in self._restless else 1
            if pulses is None or pulses[0] == "loading" or self._tabs.opening:
                loaded = fetched = now
                if now - started > self._load_s:
                    await self.stop_loading()
                    return
            elif self._requests:
                fetched, pulses = now, None
                if now - loaded > REQUESTS_S * share:
                    self._notes.add("The page is still loading something. If it matters, wait.")
                    break
            elif pulses == before and "busy" not in pulses and "loading" not in pulses:
                self._restless.discard(page.url)
                return
            elif now - fetched > BUSY_S * share:
                break
            before = pulses
            await asyncio.sleep(BEAT_S)
        self._restless.add(page.url)
        self._requests.clear()

    async def stop_loading(self) -> None:
        self._notes.add(f"The page had not loaded after {self._load_s:g} s, and was stopped.")
        self._requests.clear()
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(scripts.FRAME_S):
                session = await self._context.new_cdp_session(await self._tabs.front())
                await session.send("Page.stopLoading")

    def _arriving(self, page: Page) -> bool:
        return any(_loads(request) is page for request in self._requests)

    async def _pulses(self, page: Page) -> list[object] | None:
        inner = [frame for frame in page.frames if frame.parent_frame and frame.url][:MAX_FRAMES]
        try:
            main = scripts.call(page.main_frame, "pulse", seconds=self._load_s)
            return list(await asyncio.gather(main, *map(_pulse, inner)))
        except Error:
            await self._tabs.probe()
            return None  # It is between two documents.
        except TimeoutError:
            if self._arriving(page):
                return None
            raise lost() from None

    def _began(self, request: Request) -> None:
        # A shared worker's script is announced with hardly a header, and its end never is.
        is_a_workers = request.resource_type == "script" and "user-agent" not in request.headers
        if request.resource_type in _AWAITED and not is_a_workers:
            self._requests.add(request)

    def _failed(self, request: Request) -> None:
        self._requests.discard(request)
        trouble = self._proxy.trouble_with(request.url)
        # A navigation that turns into a download is reported as aborted.
        if _loads(request) and request.failure != "net::ERR_ABORTED":
            self.trouble = f"The page did not load: {trouble or request.failure}."
        elif trouble and trouble.endswith(PRIVATE) and trouble not in self._told:
            self._told.add(trouble)
            self._notes.add(f"Blocked: {trouble}.")


async def _pulse(frame: Frame) -> object:
    with suppress(Error, TimeoutError):
        return await scripts.call(frame, "pulse")
    return None


def _loads(request: Request) -> Page | None:
    """The tab whose page this request is for."""
    with suppress(Error):
        if request.is_navigation_request() and request.frame.parent_frame is None:
            return request.frame.page
    return None
