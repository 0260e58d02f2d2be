"""A real `relevo connect`, in a process of its own."""

import asyncio
import signal
import stat

import aiohttp
import pytest
from aiohttp import web

from bot.shell.connect_line import require_private
from engine.kernel.refusals import Code, Refusal
from engine.tools.environments import desk
from storage.tables import Allowance, Run
from storage.tables.environments import Environment
from tests.environments.studio import START_S, all_gone, on_the_server
from tests.office import eventually
from tests.standins.anthropic import calls, says
from tests.standins.server import Server

pytestmark = pytest.mark.slow
NO_SANDBOX = {"PATH": "/nowhere"}


@pytest.mark.every_storage
async def test_files_and_commands_work_in_its_folder_and_nowhere_else(office, studio):
    photo = bytes(range(256)) * 5000
    (studio.folder / "photo.bin").write_bytes(photo)
    (studio.home / "diary.txt").write_text("private")
    (studio.folder / "link").symlink_to(studio.home / "diary.txt")
    studio.folder.chmod(0o755)
    await studio.connect()

    await studio.do("files.write", path="notas/año.txt", text="¡hola!")
    ran = await studio.do("shell.run", command=f"cat notas/año.txt; cat {studio.home}/diary.txt 2>&- # \x1b[2J")
    assert (ran["output"], ran["exit_code"]) == ("¡hola!", 1)
    assert await studio.do("files.read", path="notas/año.txt") == "¡hola!"
    assert [entry["path"] for entry in (await studio.do("files.list"))["items"]] == ["notas/año.txt", "photo.bin"]
    await studio.do("files.send", path="photo.bin")
    assert (await office.ben.next_message()).file == ("photo.bin", photo)

    for path in ("../diary.txt", str(studio.home / "diary.txt")):
        assert "outside the workspace" in str(await studio.refuses("files.read", path=path))
        assert (await studio.refuses("files.write", path=path, text="x")).code == Code.FORBIDDEN
    assert "Links are not followed" in str(await studio.refuses("files.read", path="link"))
    assert (studio.home / "diary.txt").read_text() == "private"
    assert stat.S_IMODE(studio.folder.stat().st_mode) == 0o755
    assert on_the_server(office) == []
    assert not list(studio.home.rglob("relevo.db"))
    await studio.says("Ben: write notas/año.txt")
    assert "# \\x1b[2J" in await studio.says("Ben: $ cat notas/año.txt")

    assert await studio.stop() == 0
    assert not await studio.is_online()


async def test_whatever_is_deleted_or_overwritten_is_kept_on_the_computer(studio):
    for name in "abcd":
        (studio.folder / name).write_text(f"old {name}")
    await studio.connect()

    await studio.do("files.write", path="a", text="new a")
    await studio.do("files.delete", path="b")
    await studio.do("shell.run", command="cp -p c /tmp/c; printf 'new c' > c; touch -r /tmp/c c; rm d; mkdir d")
    await studio.do("files.write", path="d/e", text="old e")
    await studio.do("shell.run", command="rm -r d; echo > d")
    await studio.do("files.write", path="f", text="new f")

    kept = [path.read_text() for path in sorted(studio.home.glob("**/earlier/**/*")) if path.is_file()]
    assert kept == ["old a", "old b", "old c", "old d", "old e"]


async def test_it_outlasts_a_restart_of_the_service_and_exits_when_revoked(office, studio):
    await studio.connect(RELEVO_LANGUAGE="es", RELEVO_API_KEY=f" “{studio.token}”\n")
    await office.stop()
    await studio.says("El servicio no responde")
    await office.start()
    await studio.says("Conectado de nuevo")
    call, processes = await studio.begins()

    await office.do("environments.revoke", by=office.ben, name="studio")
    assert "Este token se revocó" in await studio.last_words()
    await all_gone(processes)
    with pytest.raises(Refusal, match="Contact with studio was lost"):
        await call
    await studio.spawn()
    assert "This token was revoked" in await studio.last_words()


async def test_a_cancelled_command_is_stopped_on_the_computer(office, studio):
    await studio.connect()
    call, processes = await studio.begins()
    (run,) = await office.rows(Run, kind="verb")
    await office.do("runs.cancel", by=office.ben, run=f"R-{run.id}")

    await studio.says("was stopped")
    await all_gone(processes)
    with pytest.raises(Refusal, match="Ben"):
        await call


async def test_killing_it_in_mid_command_asks_a_person_whether_it_happened(office, studio):
    await office.do("environments.share", by=office.ben, name="studio", to="ana")
    await studio.connect()
    call, processes = await studio.begins(by=office.ana, network=True)
    await studio.stop(signal.SIGKILL)
    await all_gone(processes)

    async def has_ended():
        office.clock.advance(desk.REDIAL_S / 20)
        return call.done()

    await eventually(has_ended)
    assert call.exception().code == Code.UNKNOWN_RESULT
    card = await office.ana.next_card()
    assert "Comando con acceso a la red, en studio. Se perdió el contacto con studio" in card.text


async def test_with_no_sandbox_a_command_needs_a_yes_that_covers_that_computer_alone(office, studio):
    await studio.connect(**NO_SANDBOX)
    office.model.will(calls("shell.run", command="touch one", environment="studio"))
    office.model.always(lambda request: says("Noted."))
    await office.ben.says("make a file on studio")
    card = await office.ana.next_card()
    assert "Comando SIN AISLAR, con acceso total al equipo, en studio" in card.text
    await office.quiet()
    assert list(studio.folder.iterdir()) == []

    await office.ana.presses(card, "Permitir siempre")
    await studio.says("[UNCONFINED] $ touch one")
    await office.quiet()
    office.model.will(
        calls("shell.run", command="touch two", environment="studio"), calls("shell.run", command="true", network=True)
    )
    await office.ben.says("another, and one on the server")
    await office.quiet()
    assert sorted(path.name for path in studio.folder.iterdir()) == ["one", "two"]
    assert len(await office.rows(Run, kind="verb", state="needs_review")) == 1

    await office.do("environments.revoke", by=office.ben, name="studio")
    assert await office.rows(Allowance) == []


async def test_the_computer_refuses_to_run_unconfined_what_the_service_took_for_confined(office, studio):
    await studio.connect(**NO_SANDBOX)
    await office.kernel.write(lambda tx: tx.update_where(Environment, {"name": "studio"}, confined=True))

    assert "not approved to run without one" in str(await studio.refuses("shell.run", command="touch one"))
    await office.do("environments.share", by=office.ben, name="studio", to="ana")
    assert "not approved" in str(await studio.refuses("shell.run", by=office.ana, command="touch two", network=True))
    assert list(studio.folder.iterdir()) == []


async def test_a_secret_reaches_the_command_and_neither_the_result_nor_the_terminal(office, studio):
    await office.do("secrets.set", name="DEPLOY", value="hunter2-hunter2")
    await office.do("environments.share", by=office.ben, name="studio", to="ana")
    await studio.connect()
    ran = await studio.do("shell.run", by=office.ana, command="echo $DEPLOY ${#DEPLOY}", secrets=["DEPLOY"])

    assert ran["output"] == "*** 15\n"
    await studio.says("exited with 0")
    assert "[secrets: DEPLOY]" in studio.said
    assert "hunter2" not in studio.said


class Proxy(Server):
    """It takes only small bodies, as nginx does until it is told otherwise."""

    def __init__(self, behind):
        super().__init__()
        self.behind = behind

    async def handle(self, request):
        if len(body := await request.read()) > 10_000:
            return web.Response(status=413, text="<h1>Request Entity Too Large</h1>")
        headers = {"X-API-Key": request.headers["X-API-Key"]}
        async with aiohttp.request("POST", self.behind + request.path, data=body, headers=headers) as answer:
            return web.Response(status=answer.status, body=await answer.read())

    def describe(self):
        return []


async def test_a_result_that_a_proxy_will_not_carry_ends_the_call_with_the_cause(office, studio):
    (studio.folder / "big.txt").write_text("x" * 20_000)
    async with Proxy(office.url) as proxy:
        await studio.connect(RELEVO_URL=proxy.url)
        async with asyncio.timeout(START_S):
            read = await studio.refuses("files.read", path="big.txt")
            ran = await studio.refuses("shell.run", command="cat big.txt")
        await studio.stop()
    assert (read.code, ran.code) == (Code.TOO_LARGE, Code.UNKNOWN_RESULT)
    assert "proxy" in str(read)


async def test_a_bad_start_says_what_to_do(office, studio):
    (office.home.parent / ".env").write_text(f"RELEVO_URL={office.url}\n")  # In the folder that it starts from.
    large = studio.home / "large"
    large.mkdir()
    with (large / "film").open("wb") as file:
        file.truncate(501 * 2**20)

    for more, env, cause in [
        ((), {"RELEVO_URL": None}, "Say where the service is"),
        ((), {"RELEVO_API_KEY": studio.token[:-1]}, "missing or incomplete"),
        (("--name", "attic"), {}, "is for the environment studio, not attic"),
        (("--folder", "missing"), {}, "There is no folder"),
        (("--folder", str(studio.home)), {}, "holds your own keys"),
        (("--folder", str(large)), {}, "more than 500 MB"),
    ]:
        await studio.spawn(*more, **env)
        assert cause in await studio.last_words()


def test_plain_http_is_only_for_private_addresses():
    for address in ("127.0.0.1", "::1", "192.168.1.20", "100.64.0.7"):
        require_private(address)
    with pytest.raises(Refusal, match="Use its https:// address"):
        require_private("93.184.216.34")
