import pytest

from tests.promises.furniture import furnish


@pytest.fixture
async def furnished(closed_office):
    return await furnish(closed_office)
