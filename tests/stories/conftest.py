import pytest


@pytest.fixture
async def real_office(home, database_url, redis_url):
    from tests.stories.forking import ForkedOffice

    async with ForkedOffice(home, database_url, redis_url) as office:
        yield office
