import pytest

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
