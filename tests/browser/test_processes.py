"""However a run ends, nothing of its browser is left."""

import asyncio
import sys
from pathlib import Path

import psutil
import pytest

from engine.kernel.phrases import Locale
from jobs.browser.driver import BrowserLost, Limits, Setup, open_browser
from tests.browser.leftovers import PATIENCE_S, left_of, started_in
from tests.browser.operating import operating, serve

pytestmark = pytest.mark.slow

HANGING = "<button onclick=\"navigator.sendBeacon('/hanging'); for (;;);\">Hang</button>"


async def hangs(site):
    async with operating(site) as operator:
        await operator.clicks('button "Hang"')


async def test_a_cancel_ends_a_browser_whose_page_hangs(site, folder):
    serve(site, HANGING)
    run = asyncio.create_task(hangs(site))
    await site.received(2, timeout=30)
    assert len(started_in(folder)) > 4
    run.cancel()
    await asyncio.wait([run], timeout=PATIENCE_S)
    assert run.cancelled()
    assert await left_of(folder) == []
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("seconds", [0.2, 0.8])
async def test_a_timeout_at_any_moment_of_the_start_leaves_nothing(site, folder, seconds):
    serve(site, HANGING)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(hangs(site), seconds)
    assert await left_of(folder) == []
    assert list(folder.iterdir()) == []


async def test_a_page_that_hangs_ends_the_run_by_itself(site, folder):
    serve(site, HANGING)
    with pytest.raises(BrowserLost):
        async with operating(site, limits=Limits(action_s=1, load_s=3)) as operator:
            await operator.clicks('button "Hang"')
    assert await left_of(folder) == []


@pytest.mark.parametrize("victim", ["--remote-debugging-pipe --no-startup-window", "run-driver", "--type=renderer"])
async def test_a_crash_is_reported_and_leaves_nothing(site, folder, victim):
    serve(site, "<button>Go</button>")
    async with operating(site) as operator:
        victims = [process for process in started_in(folder) if victim in " ".join(process.cmdline())]
        assert victims
        for process in victims:
            process.kill()
        with pytest.raises(BrowserLost) as lost:
            await operator.clicks('button "Go"')
    assert "Comprueba en el sitio" in Locale("es").say(lost.value.phrase)
    assert await left_of(folder) == []


@pytest.mark.parametrize("with_playwright", [False, True])
async def test_killing_the_service_leaves_nothing(site, folder, with_playwright):
    serve(site, HANGING)
    command = (sys.executable, "-m", "tests.browser.holding", site.url)
    service = await asyncio.create_subprocess_exec(*command, cwd=Path(__file__).parents[2])
    try:
        await site.received(2, timeout=30)
        assert len(started_in(folder)) > 5
        for child in psutil.Process(service.pid).children() if with_playwright else []:
            child.kill()
    finally:
        service.kill()
        await service.wait()
    assert await left_of(folder) == []


@pytest.mark.parametrize(("program", "advice"), [("no-such-browser", "apt install chromium"), ("false", "log")])
async def test_a_browser_that_is_missing_or_broken_is_explained(site, folder, program, advice):
    with pytest.raises(BrowserLost, match=advice):
        async with open_browser(Setup(site.url, chromium=program)):
            pass
    assert await left_of(folder) == []
