"""People at their browsers."""

import os
import re
from pathlib import Path

from tests.agents.steps import reply_to

PHONE, DESKTOP = {"width": 375, "height": 740}, {"width": 1280, "height": 800}
MARKUP = '<img src=x onerror="alert(1)"><b>{{7*7}}</b>'
PICTURES = os.environ.get("PAGE_PICTURES")
"""A folder, to be given a picture of every page that is checked."""
_FAULTS = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const named = (it) => it.textContent.trim() || it.ariaLabel || it.labels?.length;
  const isBroken = (it) => /^\\w{1,15}$/.test(it.textContent) && it.offsetHeight > 50;
  return [
    document.documentElement.scrollWidth > innerWidth && "it scrolls sideways",
    all("h1").length !== 1 && "it has no single main heading",
    all("main b, img[src=x]").length && "a text became markup",
    all("img").some((image) => !image.hasAttribute("alt") || !image.naturalWidth) && "an image is broken",
    ...all("button").map((it) => isBroken(it) && `the button ${it.textContent} breaks in two`),
    ...all("a, button, summary, textarea, input:not([type=hidden])").map((it) => !named(it) && it.outerHTML),
  ].filter(Boolean);
}"""


def link_in(message):
    return re.search(r"http\S+/link/\S+", message.text)[0]


class Browsers:
    def __init__(self, office, chromium):
        self.office, self.chromium = office, chromium
        self.faults = []

    async def stranger(self, **options):
        context = await self.chromium.new_context(base_url=self.office.url, viewport=DESKTOP, **options)
        context.set_default_timeout(20_000)
        page = await context.new_page()
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("dialog", lambda dialog: self.faults.append(dialog.message))
        page.on("console", lambda line: "Content Security" in line.text and self.faults.append(line.text))
        return page

    async def of(self, person, page=None):
        """Signed in as they would: by asking in chat."""
        page = page or await self.stranger()
        await page.goto(link_in(await reply_to(self.office, person, "/me web")))
        await press(page, re.compile("Continu"))
        return page


async def press(page, label):
    async with page.expect_navigation() as arrival:
        await page.get_by_role("button", name=label, exact=True).click()
    return await arrival.value


async def follow(page, label):
    async with page.expect_navigation():
        await page.get_by_role("link", name=label).first.click()


async def text_of(page):
    return " ".join((await page.inner_text("main")).split())


async def checked(page, name, path=None):
    """Its text, once it is seen to be sound on a phone and on a desktop."""
    if path:
        assert (await page.goto(path)).status == 200
    for device, size in (("phone", PHONE), ("desktop", DESKTOP)):
        await page.set_viewport_size(size)
        for scheme in ("dark", "light") if PICTURES else ():
            await page.emulate_media(color_scheme=scheme)
            await page.screenshot(path=Path(PICTURES, f"{name}-{device}-{scheme}.png"), full_page=True)
        faults = await page.evaluate(_FAULTS)
        assert not faults, f"{name} on a {device}: {faults}"
    return await text_of(page)


async def downloaded(page, label):
    async with page.expect_download() as arrival:
        await page.get_by_role("link", name=label).click()
    file = await arrival.value
    return file.suggested_filename, (await file.path()).read_bytes()
