import pytest

from tests.mail_servers import Dovecot, Smtp
from tests.standins.anthropic import says


@pytest.fixture
async def smtp(closed_office):
    server = await closed_office.add(Smtp())
    closed_office.env |= server.env
    return server


@pytest.fixture
async def inbox(closed_office):
    server = await closed_office.add(Dovecot(now=closed_office.clock.now))
    closed_office.env |= server.env
    return server


@pytest.fixture
async def office(closed_office, smtp):
    """It has a mailbox only if `inbox` was asked for before it."""
    await closed_office.start()
    await closed_office.introduce(closed_office.ana, closed_office.ben, closed_office.carla)
    closed_office.model.always(lambda request: says("Noted."))
    return closed_office
