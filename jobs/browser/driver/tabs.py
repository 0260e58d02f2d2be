"""The open tabs, and what happens in them unasked: new ones, dialogs, crashes."""

from contextlib import suppress
from typing import Any

from playwright.async_api import Dialog, Error, Frame, Page, Response

from jobs.browser.driver.chromium import Chromium
from jobs.browser.driver.secrecy import Secrets
from jobs.browser.driver.values import Failed, lost

MAX_TABS = 10
MAX_NOTES = 12
MAX_NOTE_CHARS = 400
MAX_URL_CHARS = 200
DISMISS = "dismiss"


class Notes:
    """What the model is to be told with the next view."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._notes: list[str] = []
        self._aside = 0

    def add(self, text: str) -> None:
        """Something that a page did, and could do without end."""
        self._aside += 1
        if self._aside <= MAX_NOTES:
            self.report(text, MAX_NOTE_CHARS)

    def report(self, text: str, most: int) -> None:
        self._notes.append(self._secrets.brief(text, most))

    def take(self) -> list[str]:
        notes, self._notes, self._aside = self._notes, [], 0
        return notes


class Tabs:
    def __init__(self, chromium: Chromium, notes: Notes) -> None:
        self._chromium, self._notes = chromium, notes
        self._used: list[Page] = []  # The one in front is last.
        self._targets: set[str] = set()
        self._crashed: set[Page] = set()
        self._statuses: dict[Page, int] = {}
        self.documents = 0
        """How many pages have been loaded."""
        self.answer: str | None = None
        """For the next dialog."""
        self.confirming = True
        self.questions = 0
        """How many dialogs have asked something."""

    async def open(self) -> None:
        context, control = self._chromium.context, self._chromium.control
        context.on("page", self._opened)
        context.on("dialog", self._asked)
        context.on("response", self._answered)
        control.on("Target.targetCreated", self._targeted)
        control.on("Target.targetDestroyed", lambda event: self._targets.discard(event["targetId"]))
        await control.send("Target.setDiscoverTargets", {"discover": True, "filter": [{"type": "page"}]})
        await context.new_page()

    @property
    def all(self) -> list[Page]:
        return self._chromium.context.pages

    @property
    def opening(self) -> bool:
        """Playwright tells of a tab only once its page has begun to arrive. Chromium tells at once."""
        return len(self._targets) > len(self.all)

    def is_tab(self, frame_id: str) -> bool:
        return frame_id in self._targets

    async def front(self) -> Page:
        self.require_alive()
        if not self._used:
            await self._chromium.context.new_page()
        return self._used[-1]

    def require_alive(self) -> None:
        if not self._chromium.browser.is_connected() or self._crashed.intersection(self._used[-1:]):
            raise lost()

    async def probe(self) -> None:
        """After an error. If Playwright's own process has died, no event says so."""
        try:
            await self._chromium.control.send("Browser.getVersion")
        except Error:
            raise lost() from None
        self.require_alive()

    async def switch(self, number: str) -> None:
        page = self._numbered(number)
        self._used.remove(page)
        self._used.append(page)
        await page.bring_to_front()

    async def close(self, number: str | None) -> None:
        if len(self.all) == 1:
            raise Failed("This is the only tab.")
        await (self._numbered(number) if number else await self.front()).close()

    async def heading(self, page: Page, secrets: Secrets) -> str:
        title, status = "", self._statuses.get(page, 200)
        with suppress(Error):  # The page may be leaving.
            title = secrets.brief(await page.title(), MAX_URL_CHARS)
        address = f"<{secrets.brief(page.url, MAX_URL_CHARS)}>"
        lines = [" ".join(filter(None, ("Page:", title, address, f"HTTP {status}" if status >= 400 else "")))]
        if len(self.all) > 1:
            names = ("this" if tab is page else secrets.brief(tab.url, MAX_URL_CHARS // 2) for tab in self.all)
            lines.append("Tabs: " + ", ".join(f"{number} {name}" for number, name in enumerate(names, 1)))
        return "\n".join(lines)

    def _numbered(self, number: str) -> Page:
        if page := {str(n): page for n, page in enumerate(self.all, 1)}.get(number.strip()):
            return page
        raise Failed(f"Give a tab's number, from 1 to {len(self.all)}.")

    def _targeted(self, event: dict[str, Any]) -> None:
        self._targets.add(event["targetInfo"]["targetId"])

    async def _opened(self, page: Page) -> None:
        if len(self._used) >= MAX_TABS:
            self._notes.add(f"A new tab was closed, as {MAX_TABS} are open. Use close_tab.")
            with suppress(Error):
                await page.close()
        elif not page.is_closed():
            self._used.append(page)
            page.on("close", lambda _: self._used.remove(page))
            page.on("crash", lambda _: self._crashed.add(page))
            page.on("framenavigated", self._navigated)

    def _navigated(self, frame: Frame) -> None:
        self.documents += frame.parent_frame is None

    def _answered(self, response: Response) -> None:
        with suppress(Error):  # The first answer in a new tab has no frame yet.
            if response.request.is_navigation_request() and response.frame.parent_frame is None:
                self._statuses[response.frame.page] = response.status

    async def _asked(self, dialog: Dialog) -> None:
        accept, answer, result = True, None, "closed"
        if dialog.type in ("confirm", "prompt"):
            self.questions += 1
            answer, self.answer = self.answer, None
            by_default = self.confirming and dialog.type == "confirm"
            accept = by_default if answer is None else answer.strip().lower() != DISMISS
            result = "accepted" if accept else "dismissed"
            if dialog.type == "prompt" and answer is None:
                result += "; to answer it, use dialog first"
        if dialog.type != "beforeunload":
            self._notes.add(f"Dialog ({result}): {dialog.message}")
        with suppress(Error):
            await (dialog.accept(answer) if accept else dialog.dismiss())
