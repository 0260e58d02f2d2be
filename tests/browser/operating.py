"""Uses a browser as a model does: it reads the view, and sends actions."""

import re
from contextlib import asynccontextmanager

from jobs.browser.driver import Setup, open_browser
from tests.standins.portal import PASSWORD, USER

HTML = "text/html; charset=utf-8"


class Operator:
    def __init__(self, browser, files):
        self.browser = browser
        self.files = files
        self.outcome = None
        self.seen = []

    @property
    def view(self):
        return self.outcome.text

    def ref(self, label, row=""):
        """Of the one control with this role and name, on a line that holds `row`."""
        lines = "\n".join(line for line in self.view.splitlines() if row in line)
        found = re.findall(rf"{re.escape(label)} \[ref=(e\d+)\]", lines)
        assert len(found) == 1, f"{label} is {len(found)} times in:\n{self.view}"
        return found[0]

    def on(self, do, label, text=None, row="", **more):
        return {"do": do, "ref": self.ref(label, row), "text": text, **more}

    def note(self, outcome):
        self.outcome = outcome
        self.seen.append(outcome.text)
        return outcome.text

    async def does(self, *actions, routine=False):
        self.note(await self.browser.act({"actions": [{"routine": routine, **action} for action in actions]}))
        assert not self.outcome.failed, self.view
        return self.view

    async def fails(self, *actions):
        """The reason that the model is given."""
        self.note(await self.browser.act({"actions": list(actions)}))
        assert self.outcome.failed, self.view
        return self.view.splitlines()[0]

    async def clicks(self, label, row="", routine=False):
        return await self.does(self.on("click", label, row=row), routine=routine)

    async def opens(self, url):
        return await self.does({"do": "goto", "text": url})

    async def signs_in(self):
        return await self.does(
            self.on("type", 'textbox "User"', USER),
            self.on("type", 'textbox "Password"', secret="password"),
            self.on("click", 'button "Sign in"'),
            routine=True,
        )


@asynccontextmanager
async def operating(server, *others, url=None, recording=None, **options):
    """A browser that may reach these servers alone, on the first one's home page."""
    files = []

    async def keep(file):
        files.append(file)
        return f"F-{len(files)}"

    options = {"secrets": {"password": PASSWORD}, "keep_file": keep, **options}
    setup = Setup(url or server.url, allow_hosts=[one.host for one in (server, *others)], **options)
    async with open_browser(setup) as browser:
        operator = Operator(browser, files)
        operator.note(await browser.start(recording))
        yield operator


def serve(site, body, path="/"):
    site.page(path, f"<!doctype html><link rel=icon href=data:,>{body}", content_type=HTML)
