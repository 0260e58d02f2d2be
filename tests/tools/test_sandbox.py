"""These tests need a working bubblewrap. Those of the unconfined mode start a service that cannot find it."""

import asyncio
import json
import os
import sys
import uuid
from pathlib import Path

import psutil
import pytest

from engine.kernel.refusals import Code, Refusal
from engine.tools.children import clean_environment
from engine.tools.files.workspace import MAX_WORKSPACE_BYTES
from engine.tools.shell.limits import (
    MAX_MEMORY_BYTES,
    MAX_OUTPUT_BYTES,
    MAX_PROCESSES,
    MEGABYTE,
    SHM_BYTES,
    TMP_BYTES,
)
from engine.tools.shell.sandbox import Finished, available, run

pytestmark = pytest.mark.slow

SERVICE = """
import dataclasses, json, pathlib, sys, uvloop
from engine.tools.shell.sandbox import available, run

assert str(available()) == sys.argv[1]
folder, options = pathlib.Path(sys.argv[2]), json.loads(sys.argv[3])
print(json.dumps(dataclasses.asdict(uvloop.run(run(sys.stdin.read(), folder=folder, **options)))))
"""


class Service:
    """Another process that runs one command, with or without bubblewrap in reach."""

    def __init__(self, folder, confined):
        self.folder, self.confined = folder, confined

    async def start(self, command, **options):
        path = os.environ["PATH"] if self.confined else ""
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", SERVICE, str(self.confined), self.folder, json.dumps(options)),
            env={**clean_environment(), "PATH": path, "SERVICE_TOKEN": "of-the-service"},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
        )
        process.stdin.write(command.encode())
        process.stdin.close()
        return process

    async def run(self, command, **options):
        process = await self.start(command, **options)
        report = await process.stdout.read()
        await process.wait()
        return Finished(**json.loads(report))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "workspace").mkdir()
    return tmp_path / "workspace"


@pytest.fixture(params=[True, False], ids=["confined", "unconfined"])
def service(request, folder):
    return Service(folder, confined=request.param)


class Daemon:
    """A command that leaves a detached process behind, which holds a pipe open for as long as it lives."""

    command = "(setsid sh -c 'echo up; exec sleep 100' > pipe &); "

    def __init__(self, folder):
        self.path = folder / "pipe"
        os.mkfifo(self.path)

    async def started(self):
        self.pipe = await asyncio.to_thread(self.path.open, "rb", buffering=0)
        assert await asyncio.to_thread(self.pipe.readline) == b"up\n"

    def has_ended(self, *, wait=False):
        with self.pipe:
            os.set_blocking(self.pipe.fileno(), wait)
            return self.pipe.read() == b""


def test_bubblewrap_is_found_and_works():
    assert available()


async def test_a_command_works_in_its_folder_and_reports_how_it_ended(service, folder):
    finished = await service.run("echo año > note; cat note; echo oops >&2; cat; exit 3")
    assert finished == Finished(3, "año\noops\n", None)
    assert (folder / "note").read_text() == "año\n"


async def test_a_command_gets_its_own_variables_and_none_of_the_services(service):
    finished = await service.run("env", env={"API_TOKEN": "for the command"})
    assert "API_TOKEN=for the command" in finished.output
    assert "of-the-service" not in finished.output
    assert "PYTHONPATH" not in finished.output


async def test_no_process_in_the_sandbox_holds_the_services_environment(folder):
    finished = await Service(folder, confined=True).run("cat /proc/[0-9]*/environ")
    assert "HOME=/workspace" in finished.output
    assert "of-the-service" not in finished.output


async def test_a_secret_is_on_no_command_line(folder):
    daemon, secret = Daemon(folder), uuid.uuid4().hex
    task = asyncio.create_task(run(daemon.command + "sleep 100", folder=folder, env={"TOKEN": secret}))
    await daemon.started()
    lines = [child.as_dict(["cmdline"])["cmdline"] for child in psutil.Process().children(recursive=True)]
    task.cancel()
    await asyncio.wait([task])
    assert daemon.has_ended()
    assert "bwrap" in str(lines)
    assert secret not in str(lines)


async def test_everyday_programs_work(folder):
    command = "pwd; whoami; echo a b | awk '{print $2}'; python3 -c 'import ssl'; echo c > /dev/stdout"
    assert await run(command, folder=folder) == Finished(0, "/workspace\nagent\nb\nc\n", None)


async def test_the_rest_of_the_machine_is_out_of_sight(folder):
    paths = [
        folder.parent,
        Path.home(),
        Path(__file__),
        "/home",
        "/var",
        "/run",
        "/etc/shadow",
        "/etc/ssl/private",
    ]
    finished = await run("; ".join(f"test -e '{path}' && echo {path}" for path in paths), folder=folder)
    assert finished.output == ""


async def test_only_the_workspace_and_scratch_folders_can_be_written(folder):
    places = "/ /usr /etc /dev /proc/self/comm /proc/sys/kernel/hostname /tmp /dev/shm /workspace"
    finished = await run(f"for at in {places}; do test -w $at && echo $at; done", folder=folder)
    assert finished.output.split() == ["/tmp", "/dev/shm", "/workspace"]


async def test_hidden_paths_under_a_system_folder_cannot_be_read(folder):
    command = "ls -A /usr/share | head -1; cat /usr/bin/env /bin/env 2>/dev/null | wc -c"
    hidden = [
        Path("/usr/share"),
        Path("/usr/share/doc"),
        Path("/bin/env"),
        Path("/usr/bin/env"),
        Path("/usr/no"),
    ]
    assert len((await run(command, folder=folder)).output.split()) == 2
    assert (await run(command, folder=folder, hidden=hidden)).output == "0\n"


async def test_a_command_has_no_capabilities_and_cannot_make_a_user_namespace(folder):
    finished = await run("grep ^Cap /proc/self/status | cut -f2 | uniq; unshare --user true", folder=folder)
    assert finished.output.startswith("0000000000000000\nunshare:")
    assert finished.exit_code == 1


async def test_there_is_no_network_unless_asked_for(folder):
    def greet(_, writer):
        writer.write(b"hello")
        writer.close()

    async with await asyncio.start_server(greet, "127.0.0.1") as server:
        command = f"cat < /dev/tcp/127.0.0.1/{server.sockets[0].getsockname()[1]}"
        assert "refused" in (await run(command, folder=folder)).output
        assert (await run(command, folder=folder, network=True)).output == "hello"


async def test_scratch_folders_have_a_size(folder):
    finished = await run("df -B1 --output=size /tmp /dev/shm", folder=folder)
    assert finished.output.split()[1:] == [str(TMP_BYTES), str(SHM_BYTES)]


async def test_a_slow_command_is_stopped_and_what_it_printed_is_kept(service):
    finished = await service.run("trap '' TERM; echo started; sleep 100", timeout_s=1)
    assert finished == Finished(137, "started\n", "time")


async def test_endless_output_is_stopped(service):
    finished = await service.run("yes")
    assert (finished.stopped_by, len(finished.output)) == ("output", MAX_OUTPUT_BYTES)


async def test_output_that_is_not_text_can_still_be_stored(folder):
    assert (await run(r"printf 'a\0b\377'", folder=folder)).output == "a\ufffdb\ufffd"


async def test_memory_is_counted_over_all_the_processes(service):
    hold = f"python3 -c 'import time; held = b\"x\" * {MAX_MEMORY_BYTES // 3}; time.sleep(100)'"
    finished = await service.run(f"for n in 1 2 3 4; do {hold} & done; wait")
    assert finished.stopped_by == "memory"


async def test_memory_that_processes_share_is_counted_once(folder):
    script = f"import os, time; held = b'x' * {MAX_MEMORY_BYTES // 6}; [os.fork() for _ in 'abc']; time.sleep(100)"
    assert (await run(f'python3 -c "{script}"', folder=folder, timeout_s=2)).stopped_by == "time"


async def test_too_many_processes_are_stopped_even_when_detached(service):
    finished = await service.run(f"for n in $(seq {2 * MAX_PROCESSES}); do (sleep 100 &); done; sleep 100")
    assert finished.stopped_by == "processes"


async def test_filling_the_workspace_is_stopped(service):
    half = MAX_WORKSPACE_BYTES // 2 + MEGABYTE
    assert (await service.run(f"truncate -s {half} a b; sleep 100")).stopped_by == "disk"


async def test_one_file_cannot_pass_the_quota(service, folder):
    assert (await service.run(f"truncate -s {2 * MAX_WORKSPACE_BYTES} a")).stopped_by == "disk"
    assert (folder / "a").stat().st_size == 0


async def test_a_deleted_file_that_is_still_open_counts_against_the_quota(folder):
    half = MAX_WORKSPACE_BYTES // 2 + MEGABYTE
    command = f"truncate -s {half} a; exec 3<a; rm a; truncate -s {half} b; sleep 100"
    assert (await run(command, folder=folder)).stopped_by == "disk"


async def test_a_full_workspace_can_be_cleared_but_not_filled_further(service, folder):
    assert (await service.run(f"truncate -s {MAX_WORKSPACE_BYTES} a b")).stopped_by == "disk"
    assert (await service.run("head -c 1000000 /dev/zero > c")).stopped_by == "disk"
    assert (folder / "c").stat().st_size < 1000
    assert await service.run("rm a b c") == Finished(0, "", None)


async def test_a_daemon_ends_with_the_command_that_started_it(service, folder):
    daemon = Daemon(folder)
    os.mkfifo(folder / "go")
    task = asyncio.create_task(service.run(daemon.command + "cat go"))
    await daemon.started()
    await asyncio.to_thread((folder / "go").write_text, "done")
    assert await task == Finished(0, "done", None)
    assert daemon.has_ended()


async def test_cancelling_the_call_ends_everything_before_it_returns(folder):
    daemon = Daemon(folder)
    task = asyncio.create_task(run(daemon.command + "seq 100000; sleep 100", folder=folder))
    await daemon.started()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert daemon.has_ended()


async def test_killing_the_service_ends_everything(service, folder):
    daemon = Daemon(folder)
    process = await service.start(daemon.command + "sleep 100", timeout_s=100)
    await daemon.started()
    process.kill()
    await process.wait()
    assert await asyncio.wait_for(asyncio.to_thread(daemon.has_ended, wait=True), 20)


async def test_a_script_that_signals_its_own_group_is_still_reported(service):
    assert await service.run("echo bye; kill 0") == Finished(143, "bye\n", None)


@pytest.mark.parametrize(
    ("command", "env"),
    [("echo \0", {}), ("#" * 200_000, {}), ("true", {"A B": "c"}), ("true", {"A": "b\0--share-net"})],
    ids=["binary command", "huge command", "bad name", "binary value"],
)
async def test_what_cannot_be_passed_to_a_program_is_refused(folder, command, env):
    with pytest.raises(Refusal) as caught:
        await run(command, folder=folder, env=env)
    assert caught.value.code is Code.INVALID
