"""For tests of things that happen later. Import `office` from here to start at 15:00 on a Wednesday in Madrid."""

import pytest


@pytest.fixture
async def office(closed_office):
    office = closed_office
    office.clock.set("2027-01-13T15:00:00+01:00")
    await office.start()
    await office.introduce(office.ana, office.ben, office.carla)
    return office
