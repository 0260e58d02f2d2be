"""Real servers that the tests start, each in a folder and on a port of its own."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import psycopg
import redis

from storage.backends import backend_for
from storage.schema import migrate

PORTS_A_WORKER = 2500
_ports = count(secrets.randbelow(PORTS_A_WORKER))


def free_port():
    """One that nobody takes before we do: in this worker's own range, and below that of outgoing connections."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    while True:
        port = 10_000 + worker % 8 * PORTS_A_WORKER + next(_ports) % PORTS_A_WORKER
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


class Postgres:
    def __init__(self, folder):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), key=lambda path: float(path.parts[-3]))
        found = debian[-1] if debian else shutil.which("pg_ctl")
        assert found, "PostgreSQL is not installed. `make test` installs it."
        self._programs, self._folder, self._names = Path(found).parent, folder, count()
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        self.port = free_port()
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--auth=trust", "--username=relevo", "--encoding=UTF8", "--locale=C", "--no-sync")

    def start(self):
        options = f"-p {self.port} -k {self._folder} -c listen_addresses=127.0.0.1 -c fsync=off -c max_connections=200"
        self._run("pg_ctl", "start", "--wait", "--log", f"{self._folder}/log", "--options", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def url(self, name):
        return f"postgres://relevo@127.0.0.1:{self.port}/{name}"

    def new_database(self, template="migrated"):
        name = f"test_{next(self._names)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments, "--pgdata", f"{self._folder}/data"]
        done = subprocess.run(command, user=self._user, cwd=self._folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@contextmanager
def postgres_server():
    with tempfile.TemporaryDirectory(prefix="relevo-pg-") as folder:
        server = Postgres(folder)
        server.start()
        try:
            server.execute("CREATE DATABASE migrated")
            migrate(backend_for(server.url("migrated")))
            yield server
        finally:
            server.stop()


class Redis:
    """It keeps nothing on disk, so a restart loses all."""

    START_S = 20

    def __init__(self):
        assert shutil.which("redis-server"), "Redis is not installed. `make test` installs it."
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"

    def start(self):
        command = ["redis-server", "--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=tempfile.gettempdir())
        deadline = time.monotonic() + self.START_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(redis.ConnectionError):
                return self.execute("PING")
            time.sleep(0.01)
        raise AssertionError("Redis did not start.")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def execute(self, *command):
        with redis.Redis.from_url(self.url) as client:
            return client.execute_command(*command)


@contextmanager
def redis_server():
    server = Redis()
    server.start()
    try:
        yield server
    finally:
        server.stop()
