"""Plays the service: opens a browser on a URL, clicks, and keeps it until it is killed."""

import asyncio
import sys

import uvloop

from jobs.browser.driver import Setup, open_browser


async def hold(url):
    async with open_browser(Setup(url, allow_hosts=[url])) as browser:
        await browser.start()
        await browser.act({"actions": [{"do": "click", "text": "Hang"}]})
        await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(hold(sys.argv[1]))
