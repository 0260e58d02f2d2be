"""One run's browser: takes actions or a recording, and answers with what happened and the page."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from time import monotonic
from typing import Any

from playwright.async_api import Error
from playwright.async_api import TimeoutError as TimedOut

from engine.kernel.masking import HIDDEN
from engine.tools.web.addresses import target_of
from jobs.browser.driver import screenshots
from jobs.browser.driver.actions import CHANGING, Action, actions_in
from jobs.browser.driver.chromium import Chromium
from jobs.browser.driver.doing import LOOK_EVERY_S, MAX_WAIT_S, Doer
from jobs.browser.driver.downloads import Downloads
from jobs.browser.driver.proxy import Proxy
from jobs.browser.driver.reading import Reader, Reading
from jobs.browser.driver.recording import Recorded, Recorder, steps_in
from jobs.browser.driver.scripts import Unanswered, within
from jobs.browser.driver.secrecy import Secrets
from jobs.browser.driver.settling import Settler
from jobs.browser.driver.tabs import MAX_NOTE_CHARS, Notes, Tabs
from jobs.browser.driver.values import Failed, Outcome, Setup, Step, lost
from jobs.browser.driver.variables import Variables
from jobs.browser.driver.views import Viewer

MAX_STEP_TEXT_CHARS = 200
NO_ANSWER = "The page did not answer in time. See below whether it took effect."


@asynccontextmanager
async def opened(setup: Setup) -> AsyncIterator["Browser"]:
    target_of(setup.start_url)
    async with Proxy(setup.allow_hosts) as proxy, Chromium(setup, proxy.url) as chromium:
        browser = Browser(setup, chromium, proxy)
        try:
            with _alive():
                await browser._downloads.watch()
                await browser._tabs.open()
            yield browser
        finally:
            await browser._downloads.close()


class Browser:
    """Its methods raise `BrowserLost` when it can do no more. Only `screenshot` may overlap another call."""

    def __init__(self, setup: Setup, chromium: Chromium, proxy: Proxy) -> None:
        self._setup, self._proxy = setup, proxy
        self._secrets = secrets = Secrets(setup.secrets, target_of(setup.start_url))
        self._variables = variables = Variables(setup.variables, setup.secrets.keys())
        self._notes = notes = Notes(secrets)
        self._tabs = tabs = Tabs(chromium, notes)
        self._settler = settler = Settler(chromium.context, tabs, proxy, notes, setup.limits.load_s)
        self._downloads = downloads = Downloads(chromium, tabs, notes, secrets, setup)
        self._recorder = recorder = Recorder(variables, secrets)
        reader = Reader(secrets, setup.limits.load_s)
        self._doer = Doer(setup, secrets, variables, notes, tabs, settler, downloads, reader, recorder)
        self._viewer = Viewer()
        self._part: int | None = None
        self._picture: bytes | None = None
        self.acted = False
        """Whether anything has been done that could have changed a site."""
        self.steps: list[Step] = []

    @property
    def recording(self) -> dict[str, Any] | None:
        """JSON to give to the next run's `start`. Keep it only if this run succeeds."""
        return self._recorder.dump()

    @property
    def hosts(self) -> list[str]:
        """Each `name:port` that the browser has asked for, allowed or not."""
        return [self._secrets.hide(host) for host in self._proxy.hosts]

    def mask(self, text: str) -> str:
        return self._secrets.hide(text)

    async def start(self, recording: object = None) -> Outcome:
        """Open the start URL, and play a recording up to the first doubt. `failed` means that the URL did not load."""
        with _alive():
            try:
                await self._doer.goto(await self._tabs.front(), self._setup.start_url.strip())
                await self._finish()
            except Failed as fault:
                return await self._outcome([str(fault)], 0, failed=True)
            doubt = None
            for recorded in steps_in(recording):
                if doubt := await self._replay(recorded):
                    break
            done = [f"{number}. {step}" for number, step in enumerate(self.steps, 1) if not step.error]
            said = ["Already done in this run, from the last run's routine. Do not repeat:", *done] if done else []
            if doubt:
                said.append(f"The routine stopped. {doubt} Go on from the page as it is.")
            return await self._outcome(said, 0, failed=False)

    async def act(self, arguments: dict[str, Any]) -> Outcome:
        """The `act` tool."""
        try:
            actions = actions_in(arguments)
        except Failed as fault:
            return Outcome(f"Nothing was done. {fault}", (), failed=True)
        first = len(self.steps)
        with _alive():
            for number, action in enumerate(actions, 1):
                step = await self._step(action)
                if step.error:
                    earlier = " Those before it were done." if number > 1 else ""
                    later = " Those after it were not tried." if number < len(actions) else ""
                    said = f"Action {number} ({step}) failed: {step.error}{earlier}{later}"
                    return await self._outcome([said], first, failed=True)
            return await self._outcome([], first, failed=False)

    async def screenshot(self) -> bytes | None:
        """A masked JPEG of the tab in front, or None while it cannot be drawn."""
        with suppress(Error):
            return await screenshots.screenshot(await self._tabs.front(), self._secrets)
        await self._tabs.probe()
        return None

    async def _replay(self, recorded: Recorded) -> str | None:
        """None if it was done. A target that is missing may only be late."""
        deadline = monotonic() + self._setup.limits.action_s / 2
        while True:
            reading, page = await self._doer.read(), await self._tabs.front()
            try:
                action = recorded.action(self.mask(page.url), reading, self._variables)
                break
            except Failed as doubt:
                if monotonic() > deadline:
                    return str(doubt)
            await asyncio.sleep(LOOK_EVERY_S)
        questions = self._tabs.questions
        self._tabs.confirming = recorded.confirms
        try:
            step = await self._step(action, reading, recorded)
        finally:
            self._tabs.confirming = True
        if step.error:
            return f"Its next step ({step}) was tried and failed: {step.error}"
        if self._tabs.questions > questions and not recorded.confirms:
            self._recorder.end()
            return (
                "Its last step opened a dialog that is new, which was dismissed, so that step may have had no effect."
            )
        return None

    async def _step(self, action: Action, reading: Reading | None = None, recorded: Recorded | None = None) -> Step:
        step = Step(action.do, action.ref or "", replayed=recorded is not None)
        try:
            reading = reading or (await self._doer.read() if action.ref else Reading())
            if control := reading.controls.get(action.ref or ""):
                step = replace(step, target=control.label)
            text = action.text and self._variables.fill(action.text, url=action.do == "goto")
            step = replace(step, text=HIDDEN if action.secret else self._secrets.brief(text or "", MAX_STEP_TEXT_CHARS))
            if action.do == "screenshot" or (action.do == "view" and not action.ref):
                await self._look(action.do, text)
            else:
                await self._do(action, text, reading, recorded)
        except (Failed, Error, Unanswered) as fault:
            await self._tabs.probe()
            step = replace(step, error=self._secrets.brief(_reason(fault), MAX_NOTE_CHARS))
        step = replace(step, target=self.mask(step.target))
        self.steps.append(step)
        if self._setup.on_step:
            await self._setup.on_step(step)
        return step

    async def _look(self, do: str, text: str | None) -> None:
        if do == "screenshot":
            self._picture = await self.screenshot()
            if self._picture is None:
                raise Failed("The page cannot be drawn just now.")
        elif (text or "1").strip().isdecimal():
            self._part = int(text or 1)
        else:
            raise Failed("text must be the number of a part.")

    async def _do(self, action: Action, text: str | None, reading: Reading, recorded: Recorded | None) -> None:
        deed = await self._doer.prepare(action, text, reading)
        kept = recorded or self._recorder.draft(action, (await self._tabs.front()).url, reading)
        if action.do in CHANGING and not self.acted:
            if self._setup.before_change:
                await self._setup.before_change()
            self.acted = True
        questions, limits = self._tabs.questions, self._setup.limits
        self._settler.begin()
        try:
            longest_s = limits.load_s * 2 + {"download": limits.download_s, "wait": MAX_WAIT_S}.get(action.do, 0)
            async with within(None if action.do == "wait_for_mail" else longest_s):
                await deed()
            await self._finish()
        except (Failed, Error, Unanswered) as fault:
            if action.do in CHANGING and not _untouched(fault):
                self._recorder.end()
            await self._settler.settle()
            raise
        finally:
            if action.do in CHANGING:
                self._tabs.answer = None  # It was for this action's dialog, and no later one.
        if kept and not recorded:
            kept.confirms = self._tabs.questions > questions
        self._recorder.add(action, kept)

    async def _finish(self) -> None:
        await self._settler.settle()
        for fault in await self._downloads.collect():
            self._notes.add(str(fault))
        if self._settler.trouble:
            raise Failed(self._settler.trouble)

    async def _outcome(self, said: list[str], first_step: int, *, failed: bool) -> Outcome:
        heading, page = await self._page()
        picture, self._picture = self._picture, None
        above = "\n".join([*map(self.mask, said), *self._notes.take(), heading])
        steps = tuple(self.steps[first_step:])
        return Outcome(f"{above}\n{page}", steps, failed, picture, whole=f"{above}\n{self._viewer.whole()}")

    async def _page(self) -> tuple[str, str]:
        reading = await self._doer.read()
        page = await self._tabs.front()
        part, self._part = self._part, None
        async with within(self._setup.limits.load_s):
            heading = await self._tabs.heading(page, self._secrets)
        try:
            return heading, self._viewer.show((page, self._tabs.documents), reading.lines, part=part)
        except Failed as fault:
            return heading, str(fault)


@contextmanager
def _alive() -> Iterator[None]:
    """Playwright's errors are not passed on, even as a cause: they quote URLs and what was typed."""
    try:
        yield
    except (Error, Unanswered):
        raise lost() from None


def _untouched(fault: Exception) -> bool:
    """Playwright gave up waiting for the control, so it did nothing to it."""
    if not isinstance(fault, TimedOut) or "navigat" in fault.message:
        return False
    _, tried, since = fault.message.rpartition("performing ")
    return not tried or "intercepts pointer events" in since


def _reason(fault: Exception) -> str:
    if not isinstance(fault, Error):
        return str(fault) if isinstance(fault, Failed) else NO_ANSWER
    # Playwright's log quotes the page's HTML, cut short, so none of it is passed on: it could hold half a secret.
    if not isinstance(fault, TimedOut):
        if re.search("not attached|context was destroyed|detached|has been closed", fault.message):
            return "The page changed meanwhile. See below whether it took effect."
        return re.sub(r"^\w+\.\w+: (Error: )?", "", fault.message.splitlines()[0]).rstrip(".") + "."
    if not _untouched(fault):
        return NO_ANSWER
    if "intercepts pointer events" in fault.message:
        return "Something else covers it, such as a dialog or a banner. Close that first."
    state = re.findall(r"element is (not \w+|outside of the viewport)", fault.message)
    return f"It is {state[-1]}." if state else "It did not become usable in time."
