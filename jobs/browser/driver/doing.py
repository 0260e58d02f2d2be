"""Carries out one action, whether the model chose it or a recording did."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from time import monotonic
from urllib.parse import urljoin

from playwright.async_api import ElementHandle, Error, FilePayload, Page
from playwright.async_api import TimeoutError as TimedOut

from engine.kernel.refusals import Refusal
from engine.tools.web.addresses import target_of
from jobs.browser.driver import gestures, scripts
from jobs.browser.driver.actions import POINTING, Action, point_in
from jobs.browser.driver.downloads import NOT_A_FILE, WEB_PAGES, Downloads
from jobs.browser.driver.reading import Control, Reader, Reading, element_of
from jobs.browser.driver.recording import Recorder
from jobs.browser.driver.secrecy import Secrets
from jobs.browser.driver.settling import BEAT_S, Settler
from jobs.browser.driver.tabs import Notes, Tabs
from jobs.browser.driver.values import Failed, Setup
from jobs.browser.driver.variables import Variables

MAX_WAIT_S = 60
READ_TRIES = 3
LOOK_EVERY_S = 0.1
MAX_TOLD_CHARS = 6000

Deed = Callable[[], Awaitable[object]]


@dataclass(frozen=True)
class Doer:
    setup: Setup
    secrets: Secrets
    variables: Variables
    notes: Notes
    tabs: Tabs
    settler: Settler
    downloads: Downloads
    reader: Reader
    recorder: Recorder

    async def prepare(self, action: Action, text: str | None, reading: Reading) -> Deed:
        """Whatever can be refused is refused here, before the site is touched."""
        page = await self.tabs.front()
        control = self._control(action.ref, reading) if action.ref else None
        element = await element_of(control) if control else None
        words = text or ""
        if self.secrets.exact(words).count("***") > words.count("***"):
            raise Failed("The text holds a secret. A secret can only be typed in a field, with `secret`.")
        if action.do in POINTING:
            target = element or point_in(text) or await gestures.showing(page, words)
            return partial(gestures.point, page, action.do, target)
        match action.do, element:
            case "type", ElementHandle() if action.secret:
                await self.secrets.check(action.secret, element)
                return partial(self.secrets.type, action.secret, element)
            case "type", _:
                return partial(gestures.type_, page, element, words)
            case "select", ElementHandle():
                return partial(gestures.select, element, words)
            case "press", _:
                return partial(self._press, page, element, gestures.key_in(words))
            case "drag", ElementHandle():
                onto = words if point_in(words) else await element_of(self._control(words, reading))
                return partial(gestures.drag, page, element, onto)
            case "scroll", _:
                return partial(self._scroll, page, element, text)
            case "goto", _:
                return partial(self.goto, page, _web_address(page, words))
            case "back", _:
                return partial(self._back, page)
            case "tab", _:
                return partial(self.tabs.switch, words)
            case "close_tab", _:
                return partial(self.tabs.close, text)
            case "dialog", _:
                return partial(self._answer, words)
            case "download", _:
                return partial(self._download, page, control, element)
            case "upload", ElementHandle() if control:
                return await self._upload(page, control, element, words)
            case "wait", _:
                return partial(self._wait, words)
            case "wait_for_mail", _:
                return partial(self._wait_for_mail, words)
            case "view", ElementHandle() if control:
                return partial(self._detail, control, element)
        raise AssertionError(action.do)

    async def goto(self, page: Page, url: str) -> None:
        try:
            await page.goto(url, wait_until="commit")
        except TimedOut:
            await self.settler.stop_loading()
            raise Failed("The site did not answer.") from None
        except Error as error:
            if "Download is starting" in error.message:
                await self._until(lambda: bool(self.downloads.arriving), self.setup.limits.action_s)
            elif "net::" not in error.message and "interrupted by another navigation" not in error.message:
                raise  # The others are told by the settler, which knows their cause.

    def _control(self, ref: str, reading: Reading) -> Control:
        if ref not in reading.controls:
            raise scripts.gone(ref)
        return reading.controls[ref]

    async def _press(self, page: Page, element: ElementHandle | None, key: str) -> None:
        if element:
            await element.focus()
        await page.keyboard.press(key)

    async def _scroll(self, page: Page, element: ElementHandle | None, way: str | None) -> None:
        if not await gestures.scroll(page, element, way):
            self.notes.add("It scrolls no further that way.")

    async def _back(self, page: Page) -> None:
        session = await page.context.new_cdp_session(page)
        history = await session.send("Page.getNavigationHistory")
        await session.detach()
        if all(entry["url"] == "about:blank" for entry in history["entries"][: history["currentIndex"]]):
            raise Failed("There is no earlier page in this tab.")
        await page.go_back(wait_until="commit")

    async def _answer(self, text: str) -> None:
        self.tabs.answer = text

    async def _download(self, page: Page, control: Control | None, element: ElementHandle | None) -> None:
        if not control and await scripts.call(page.main_frame, "contentType") in WEB_PAGES:
            raise Failed("This is a web page, not a file. Give the ref of a link, button, image or document.")
        documents = self.tabs.documents, len(self.tabs.all)

        def led_away() -> bool:
            return (self.tabs.documents, len(self.tabs.all)) != documents

        self.downloads.wanted = True
        try:
            if not (control and element):
                await scripts.call(page.main_frame, "save", page.url)
            elif control.role in ("frame", "document", "img") and (url := await scripts.call_on(element, "addressOf")):
                await scripts.call(control.frame, "save", url)
            else:
                await gestures.point(page, "click", element)
            await self.settler.settle()
            front = await self.tabs.front()
            if front.url.startswith("blob:") and not self.downloads.arriving and control:
                await scripts.call(control.frame, "save", front.url)  # A file that the page made, and opened.
                await self._until(lambda: bool(self.downloads.arriving), self.setup.limits.action_s)
            # A site may take its time to make a file, and say nothing meanwhile.
            await self._until(lambda: bool(self.downloads.arriving) or led_away(), self.setup.limits.load_s / 3)
        finally:
            self.downloads.wanted = False
        if not self.downloads.arriving:
            cause = NOT_A_FILE if led_away() else "It was clicked, but no file has come. If one is being made, wait."
            raise Failed(self.settler.trouble or cause)
        if faults := await self.downloads.collect():
            raise Failed(" ".join(map(str, faults)))

    async def _upload(self, page: Page, control: Control, element: ElementHandle, names: str) -> Deed:
        if self.setup.file_to_upload is None:
            raise Failed("This run has no files to upload.")
        try:
            files = [await self.setup.file_to_upload(name.strip()) for name in names.splitlines()]
        except Refusal as refusal:
            raise Failed(str(refusal)) from None
        payloads = [FilePayload(name=file.name, mimeType=file.media_type, buffer=file.data) for file in files]

        async def attach() -> None:
            if control.role == "file":
                return await element.set_input_files(payloads)
            try:
                async with page.expect_file_chooser() as chooser:
                    await gestures.point(page, "click", element)
            except TimedOut:
                raise Failed("Clicking it did not ask for a file.") from None
            return await (await chooser.value).set_files(payloads)

        return attach

    async def _wait(self, text: str) -> None:
        if seconds := re.fullmatch(r"\s*(\d{1,3}(?:\.\d+)?)\s*s?\s*", text or "1"):
            await asyncio.sleep(min(float(seconds[1]), MAX_WAIT_S))
            return
        deadline = monotonic() + self.setup.limits.load_s
        while text.casefold() not in "\n".join((await self.read()).lines).casefold():
            if monotonic() > deadline:
                raise Failed(f"Those words did not appear in {self.setup.limits.load_s:g} s.")
            await asyncio.sleep(LOOK_EVERY_S)

    async def _wait_for_mail(self, words: str) -> None:
        if self.setup.wait_for_mail is None:
            raise Failed("No mailbox is connected.")
        try:
            mail = await self.setup.wait_for_mail(words)
        except Refusal as refusal:
            raise Failed(str(refusal)) from None
        if mail is None:
            raise Failed("No such mail came in time.")
        self.recorder.mail += f"\n{mail.text}"
        self.notes.report(f"Mail: {mail.text}", MAX_TOLD_CHARS)
        for name, value in (("mail_code", mail.code), ("mail_link", mail.link)):
            self.variables.values.pop(name, None)
            if value:
                self.variables.set(name, value)
                self.notes.report(f"{{{name}}} = {value}", MAX_TOLD_CHARS)

    async def _detail(self, control: Control, element: ElementHandle) -> None:
        address = str(await scripts.call_on(element, "addressOf"))
        parts = (control.value, "|".join(control.options), address)
        self.notes.report(f"{control.ref}: {' '.join(filter(None, parts)) or control.name}", MAX_TOLD_CHARS)

    async def read(self) -> Reading:
        """The page in front. If it is replaced meanwhile, the one that follows."""
        for _ in range(READ_TRIES):
            try:
                return await self.reader.read(await self.tabs.front())
            except (Error, TimeoutError):
                await self.settler.settle()
        return Reading(["[The page keeps changing, and could not be read. Wait.]"])

    async def _until(self, condition: Callable[[], bool], seconds: float) -> None:
        deadline = monotonic() + seconds
        while not condition() and monotonic() < deadline:
            self.tabs.require_alive()
            await asyncio.sleep(BEAT_S)


def _web_address(page: Page, text: str) -> str:
    text = text.strip()
    try:
        url = urljoin(page.url, text) if text.startswith(("/", "?", "#", ".")) else text
        _, mark, fragment = url.partition("#")
        return target_of(url).url + mark + fragment
    except (Refusal, ValueError):
        raise Failed("Only a full http or https address can be opened, with no user name or password in it.") from None
