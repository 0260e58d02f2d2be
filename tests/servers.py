"""Real servers that the tests start, each in a folder and on a port of its own."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg

from storage.backends import backend_for
from storage.schema import migrate


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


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
        options = f"-p {self.port} -k {self._folder} -c listen_addresses=127.0.0.1 -c fsync=off"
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
            connection.execute(statement)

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
