import pytest
from playwright.async_api import async_playwright

from jobs.browser.driver.values import find_chromium
from tests.browser.conftest import portal  # noqa: F401
from tests.pages.browsing import Browsers
from tests.wednesday import office  # noqa: F401


@pytest.fixture
async def browsers(office):  # noqa: F811
    async with async_playwright() as playwright:
        browsers = Browsers(office, await playwright.chromium.launch(executable_path=find_chromium()))
        yield browsers
        await browsers.chromium.close()
    assert browsers.faults == []
