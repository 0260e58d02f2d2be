import tempfile
from pathlib import Path

import pytest

from tests.browser.clerk import clerk
from tests.standins.portal import Portal
from tests.standins.site import Site


@pytest.fixture
async def portal():
    async with Portal() as portal:
        yield portal
    assert portal.violations == []


@pytest.fixture
async def site():
    async with Site() as site:
        yield site


@pytest.fixture
async def other():
    """A second site, on another port."""
    async with Site() as site:
        yield site


@pytest.fixture
async def office(closed_office, portal):
    """Its bots may reach the portal, and its model knows the way around it."""
    office = closed_office
    office.model.always(clerk)
    await office.start(RELEVO_ALLOW_HOSTS=f"{portal.host},{office.venue.host}")
    await office.introduce(office.ana, office.ben, office.carla)
    yield office
    await office.stop()


@pytest.fixture
def folder(monkeypatch):
    """The temporary folder of all that the test starts, by which its processes are known, even as orphans."""
    with tempfile.TemporaryDirectory() as path:
        monkeypatch.setenv("TMPDIR", path)
        monkeypatch.setattr(tempfile, "tempdir", path)
        yield Path(path)
