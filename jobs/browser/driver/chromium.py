"""Starting Chromium, and making sure that it ends.

If the service is killed, Playwright's process sees its pipe close, and closes Chromium. If that one is killed
too, Chromium sees its own pipe close, and exits.
"""

import asyncio
import os
import re
import shutil
import signal
from contextlib import suppress
from typing import Self

import psutil
import structlog
from playwright.async_api import Error, Playwright, ViewportSize, async_playwright

from engine.kernel.refusals import Code
from jobs.browser.driver.folders import Folder
from jobs.browser.driver.scripts import SOURCE
from jobs.browser.driver.values import BrowserLost, Setup, find_chromium

log = structlog.get_logger()

VIEWPORT: ViewportSize = {"width": 1280, "height": 720}
LAUNCH_S = 30

_PROFILE = re.compile(r"--user-data-dir=(.+?/playwright_chromiumdev_profile-\w+)")
_INHERITED = ("PATH", "HOME", "LANG", "LD_LIBRARY_PATH", "FONTCONFIG_PATH")
_FEATURES_OFF = (
    # Chromium heeds only the last such list, so this one repeats what Playwright depends on in its own.
    *("AvoidUnnecessaryBeforeUnloadCheckSync", "AvoidCorsURLLoaderRestartOnRedirect", "DestroyProfileOnBrowserClose"),
    *("HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "PaintHolding", "ThirdPartyStoragePartitioning"),
    # These call Google. The first would describe every form to it, through the run's proxy.
    *("AutofillServerCommunication", "AimEnabled", "LensOverlay", "MediaRouter", "NetworkTimeServiceQuerying"),
    *("OptimizationHints", "PreconnectToSearch", "Translate"),
    # Toolbars that nobody sees, and processes made ahead of need, took about a third of each step's time.
    *("InitialWebUI", "PreloadTopChromeWebUI", "WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIReloadButton"),
    *("RenderDocument", "SpareRendererForSitePerProcess"),
)
_FLAGS = (
    f"--disable-features={','.join(_FEATURES_OFF)}",
    "--disable-gpu",
    "--disable-smooth-scrolling",
    # Only the run's context has the proxy. Whatever else Chromium wants to call can find no address.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-domain-reliability",
    # UDP does not go through a proxy.
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)


class Chromium:
    def __init__(self, setup: Setup, proxy_url: str) -> None:
        self._setup, self._proxy_url = setup, proxy_url
        self._playwright: Playwright | None = None
        self._group: int | None = None
        self._profile: str | None = None

    async def __aenter__(self) -> Self:
        program = find_chromium(self._setup.chromium)
        self._folder = Folder()
        self.downloads = self._folder.path / "downloads"
        # A task of its own: cancelled half-way, a launch would leave processes that nobody knows of.
        self._launching = asyncio.create_task(self._launch(program))
        try:
            await asyncio.shield(self._launching)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        """A cancel waits for this, or a service that stops as a run ends would leave it half done."""
        closing, cancelled = asyncio.create_task(self._close()), None
        while not closing.done():
            try:
                await asyncio.shield(closing)
            except asyncio.CancelledError as error:
                cancelled = error
        if cancelled:
            raise cancelled

    async def _launch(self, program: str) -> None:
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        try:
            self._playwright = await async_playwright().start()
            self.browser = await self._playwright.chromium.launch(
                executable_path=program,
                args=_FLAGS,
                chromium_sandbox=os.geteuid() != 0,  # It does not start as root with its sandbox on.
                env={**environment, "TMPDIR": str(self._folder.path)},
                artifacts_dir=self._folder.path,
                downloads_path=self.downloads,
                timeout=LAUNCH_S * 1000,
                handle_sigint=False,  # Ctrl-C reaches the whole terminal; how to stop is the service's choice.
            )
            self.control = await self.browser.new_browser_cdp_session()
            processes = (await self.control.send("SystemInfo.getProcessInfo"))["processInfo"]
            self._note_group(next(process["id"] for process in processes if process["type"] == "browser"))
            self.browser.on("disconnected", lambda _: self._kill())
            # Such a context is like a private window: its cookies, cache and history never reach the disk.
            self.context = await self.browser.new_context(
                proxy={"server": self._proxy_url, "bypass": "<-loopback>"},
                viewport=VIEWPORT,
                locale=self._setup.locale,
                timezone_id=self._setup.zone,
                reduced_motion="reduce",
            )
            self.context.set_default_timeout(self._setup.limits.action_s * 1000)
            self.context.set_default_navigation_timeout(self._setup.limits.load_s * 1000)
            await self.context.add_init_script(SOURCE)
        except Error as error:
            log.warning("browser.not_started", program=program, error=error.message)
            raise _not_started(program, error) from None

    def _note_group(self, pid: int) -> None:
        """Playwright starts Chromium in a process group of its own. Inside a container of its own, such as a
        Flatpak, the pid that it reports means nothing here, and it is left for Playwright to close."""
        with suppress(psutil.Error, OSError):
            if psutil.Process() in psutil.Process(pid).parents() and os.getpgid(pid) != os.getpgrp():
                self._group = os.getpgid(pid)
                named = _PROFILE.search(" ".join(psutil.Process(pid).cmdline()))
                self._profile = named[1] if named else None

    def _kill(self) -> None:
        """There is nothing to save, and a hung browser would not close if asked."""
        group, self._group = self._group, None
        if group:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGKILL)

    async def _close(self) -> None:
        await asyncio.gather(self._launching, return_exceptions=True)
        self._kill()
        if self._playwright:
            await self._playwright.stop()
        await asyncio.to_thread(self._folder.remove)
        if self._profile:  # Playwright begins to remove it when Chromium dies, and does not finish if it is stopped.
            await asyncio.to_thread(shutil.rmtree, self._profile, ignore_errors=True)


def _not_started(program: str, error: Error) -> BrowserLost:
    if "sandboxing failed" in error.message or "No usable sandbox" in error.message:
        return BrowserLost(
            Code.UNAVAILABLE,
            "Chromium cannot use its sandbox here. Install it (on Debian: apt install chromium-sandbox), or allow "
            "user namespaces.",
            "Chromium no puede usar aquí su aislamiento. Instálalo (en Debian: apt install chromium-sandbox) o "
            "permite los espacios de nombres de usuario.",
        )
    return BrowserLost(
        Code.UNAVAILABLE,
        "Chromium ({program}) did not start. An admin will find the cause in the service's log.",
        "Chromium ({program}) no arrancó. Un administrador verá la causa en el registro del servicio.",
        program=program,
    )
