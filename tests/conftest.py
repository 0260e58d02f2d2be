import gc
import os
import shutil
import signal

import pytest
from hypothesis import settings
from structlog.testing import capture_logs

from bot import loading
from bot.settings import Settings
from storage.backends import backend_for
from storage.schema import migrate
from tests.servers import postgres_server, redis_server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

STORAGES = ("sqlite", "postgres", "cluster")
MAX_WORKERS = 8


def pytest_xdist_auto_num_workers():
    """The tests spend half their time waiting, for a timer or for another process."""
    return min(2 * os.cpu_count(), MAX_WORKERS)


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would the processes that the tests send it to."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection():
    loading.begins()


def pytest_addoption(parser):
    parser.addoption("--storage", choices=STORAGES, default="sqlite", help="Where the service under test keeps data.")


def pytest_collection_finish():
    """As the service does once it has loaded, or the collector would go through every library again and again."""
    loading.finished()
    gc.set_threshold(50_000)


def pytest_generate_tests(metafunc):
    if "storage" in metafunc.fixturenames and metafunc.definition.get_closest_marker("every_storage"):
        on_servers = [pytest.param(storage, marks=pytest.mark.slow) for storage in STORAGES[1:]]
        metafunc.parametrize("storage", [STORAGES[0], *on_servers])


@pytest.fixture
def storage(request):
    return request.config.getoption("--storage")


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with redis_server() as server:
        yield server


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    file = tmp_path_factory.mktemp("migrated") / "relevo.db"
    migrate(backend_for(f"sqlite:///{file}"))
    return file


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Whoever runs the tests may have settings of their own, and real keys among them."""
    for name in list(os.environ):
        if name.lower() in Settings.model_fields or name.startswith("RELEVO_"):
            monkeypatch.delenv(name)
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))  # No test needs the world's authorities, which are slow to load.
    monkeypatch.chdir(tmp_path)
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def database_url(storage, home, request):
    if storage == "sqlite":
        shutil.copy(request.getfixturevalue("migrated"), home)
        yield None
        return
    postgres = request.getfixturevalue("postgres")
    url = postgres.new_database()
    yield url
    postgres.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


@pytest.fixture
def redis_url(storage, request):
    return request.getfixturevalue("redis").url if storage == "cluster" else None


@pytest.fixture
def logged():
    """Every log entry. One that says that something crashed fails the test, unless the test takes it out."""
    with capture_logs() as entries:
        yield entries
    assert [entry for entry in entries if entry["event"].endswith(".crashed")] == []


@pytest.fixture
def forks():
    return True


@pytest.fixture
async def closed_office(home, database_url, redis_url, forks, logged):
    """Its stand-ins are up, and the service has not been started."""
    from tests.office import Office

    async with Office(home, database_url, redis_url, forks=forks) as office:
        yield office


@pytest.fixture
async def office(closed_office):
    await closed_office.start()
    await closed_office.introduce(closed_office.ana, closed_office.ben, closed_office.carla)
    return closed_office


@pytest.fixture
async def real_office(home, database_url, redis_url, forks):
    from tests.office import ProcessOffice

    async with ProcessOffice(home, database_url, redis_url, forks=forks) as office:
        yield office
