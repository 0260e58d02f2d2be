import pytest


@pytest.fixture
def storage():
    return "cluster"
