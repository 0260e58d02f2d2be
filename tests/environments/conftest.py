import pytest

from tests.environments.studio import Studio


@pytest.fixture
async def studio(office, tmp_path):
    """Ben's computer. It has its token, and has not been connected."""
    created = await office.do("environments.create", by=office.ben, name="studio")
    return Studio(office, tmp_path / "laptop", created["token"])
