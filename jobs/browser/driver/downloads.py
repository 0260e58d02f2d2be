"""Files that pages give: caught however they start, kept within the limits, and handed over."""

import asyncio
import mimetypes
import re
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from playwright.async_api import Download, Error

from jobs.browser.driver.chromium import Chromium
from jobs.browser.driver.secrecy import Secrets
from jobs.browser.driver.tabs import MAX_NOTE_CHARS, Notes, Tabs
from jobs.browser.driver.values import MEGABYTE, Failed, File, Setup

MEASURE_EVERY_S = 0.05
MAX_NAME_CHARS = 120
WEB_PAGES = ("text/html", "application/xhtml+xml")
NOT_A_FILE = "A web page came in place of a file. It may be a login or an error."

_HTML = re.compile(rb"(\xef\xbb\xbf)?\s*(<\?xml.*?>\s*|<!--.*?-->\s*)*<(!doctype html|html|head|body)\b", re.I | re.S)
_HTML_BY_DESIGN = (".xls", ".doc")  # Many old systems export these as HTML.


class Downloads:
    def __init__(self, chromium: Chromium, tabs: Tabs, notes: Notes, secrets: Secrets, setup: Setup) -> None:
        self._chromium, self._tabs, self._notes, self._secrets = chromium, tabs, notes, secrets
        self._keep, self._limits = setup.keep_file, setup.limits
        self._files = self._bytes = 0
        self._one_at_a_time = asyncio.Lock()
        self.arriving: list[asyncio.Task[File | Failed]] = []
        self.wanted = False
        """While this is set, whatever a tab is sent that is no web page is saved instead of shown."""

    async def watch(self) -> None:
        self._chromium.context.on("download", self._began)
        self._chromium.control.on("Fetch.requestPaused", self._answered)
        documents = {"resourceType": "Document", "requestStage": "Response"}
        await self._chromium.control.send("Fetch.enable", {"patterns": [documents]})

    async def close(self) -> None:
        for task in self.arriving:
            task.cancel()
        await asyncio.gather(*self.arriving, return_exceptions=True)

    async def collect(self) -> list[Failed]:
        """Hand over all that has begun to arrive, and say what could not be."""
        faults = []
        while self.arriving:
            result = await self.arriving[0]
            del self.arriving[0]
            if isinstance(result, Failed):
                faults.append(result)
            elif self._keep:
                name = await self._keep(result)
                said = f"Downloaded {result.name} ({result.media_type}, {len(result.data)} bytes) as {name}."
                self._notes.report(said, MAX_NOTE_CHARS)
        return faults

    async def _answered(self, event: dict[str, Any]) -> None:
        """Makes a tab's PDF a download. Asking for it again later could repeat the form that made it."""
        headers = event.get("responseHeaders", [])
        values = {header["name"].lower(): header["value"] for header in headers}
        kind = values.get("content-type", WEB_PAGES[0]).partition(";")[0].strip().lower()
        wanted = kind == "application/pdf" or (self.wanted and kind not in WEB_PAGES)
        request = {"requestId": event["requestId"]}
        with suppress(Error):
            if wanted and event.get("responseStatusCode") == 200 and self._tabs.is_tab(event["frameId"]):
                named = values.get("content-disposition", "").partition(";")[2]
                headers = [header for header in headers if header["name"].lower() != "content-disposition"]
                headers.append({"name": "Content-Disposition", "value": f"attachment;{named}"})
                changed = {**request, "responseCode": 200, "responseHeaders": headers}
                await self._chromium.control.send("Fetch.continueResponse", changed)
            else:
                await self._chromium.control.send("Fetch.continueRequest", request)

    def _began(self, download: Download) -> None:
        self.arriving.append(asyncio.create_task(self._receive(download)))

    async def _receive(self, download: Download) -> File | Failed:
        name = self._name_of(download)
        try:
            return await self._checked(download, name)
        except Failed as fault:
            return Failed(f"{name} was not kept. {fault}")
        except TimeoutError:
            return Failed(f"{name} had not arrived after {self._limits.download_s:g} s.")
        except (Error, OSError):
            return Failed(f"{name} did not arrive: the site refused it, or the connection was cut.")
        finally:
            with suppress(Error, TimeoutError):
                async with asyncio.timeout(1):
                    await download.cancel()
                    await download.delete()

    async def _checked(self, download: Download, name: str) -> File:
        if self._keep is None:
            raise Failed("This run keeps no files.")
        self._require_room(0)
        arrival = asyncio.ensure_future(download.path())
        try:
            async with asyncio.timeout(self._limits.download_s):
                # A server need not say how long a file is, nor tell the truth.
                while not (await asyncio.wait([arrival], timeout=MEASURE_EVERY_S))[0]:
                    self._require_fit(await asyncio.to_thread(self._largest_unfinished))
        finally:
            arrival.cancel()
        path = arrival.result()
        async with self._one_at_a_time:
            self._require_room(path.stat().st_size)
            data = await asyncio.to_thread(lambda: self._secrets.exact.data(path.read_bytes()))
            media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
            if media_type in WEB_PAGES or (_HTML.match(data[:1024]) and not name.lower().endswith(_HTML_BY_DESIGN)):
                raise Failed(NOT_A_FILE)
            self._files += 1
            self._bytes += len(data)
        return File(name, media_type, data)

    def _largest_unfinished(self) -> int:
        """Playwright does not say which file is whose, so one that is too large stops those arriving with it."""
        sizes = [0]
        with suppress(FileNotFoundError):
            sizes += [path.stat().st_size for path in self._chromium.downloads.glob("*.crdownload")]
        return max(sizes)

    def _require_fit(self, size: int) -> None:
        if size > self._limits.file_bytes:
            raise Failed(f"A file can have {self._limits.file_bytes / MEGABYTE:g} MB at most.")

    def _require_room(self, size: int) -> None:
        self._require_fit(size)
        if self._files >= self._limits.files:
            raise Failed(f"A run keeps {self._limits.files} files at most.")
        if self._bytes + size > self._limits.total_bytes:
            raise Failed(f"A run keeps {self._limits.total_bytes / MEGABYTE:g} MB of files at most.")

    def _name_of(self, download: Download) -> str:
        name = PurePath(self._secrets.hide_in_name(download.suggested_filename))
        return name.stem[:MAX_NAME_CHARS] + name.suffix[:MAX_NAME_CHARS] or "file"
