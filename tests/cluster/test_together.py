"""What people and operators see when several services share one database."""

import asyncio

import pytest

from bot import service
from engine.kernel.refusals import Refusal
from storage.backends import SERVICE_LOCK, backend_for, label_of
from storage.tables import Run
from tests.office import eventually
from tests.standins.anthropic import calls, held, says
from tests.standins.server import until


def texts(place):
    return [message.text for message in place.shown]


@pytest.fixture
async def worker(office):
    """It alone takes runs, while the office's own service listens and speaks."""
    await office.kernel.dispatcher.stop()
    return await office.beside(worker=True)


async def health(office):
    async with office.http.get("/healthz") as response:
        return response.status, await response.json()


async def test_a_workers_progress_is_shown_and_its_answer_takes_that_message_over(office, worker):
    office.model.will(answer := held(says("Half way there."), after_text=True))
    await office.ben.says("@relevo_bot think", in_=office.group)
    preview = await office.group.next_card()
    assert (preview.text, preview.buttons) == ("Half way there.", ["Stop"])
    answer.release()
    await office.quiet()

    assert (office.group.shown, preview.buttons) == ([preview], [])
    assert [run.holder for run in await office.rows(Run, kind="turn")] == [worker.kernel.db.backend.process]


async def test_a_worker_downloads_an_upload_into_the_workspace_that_all_share(office, worker):
    office.model.will(says("Guardado."))
    await office.ana.sends("notas.txt", "Muñoz pidió tres".encode(), "text/plain", caption="guarda")
    await office.quiet()

    assert "Muñoz pidió tres" in office.model.requests[0].last
    assert "Muñoz pidió tres" in str(await worker.do("files.read", by=office.ana, path="inbox/notas.txt"))


async def test_one_service_polls_telegram_and_the_other_takes_over(office):
    other = await office.beside()
    office.model.always(lambda request: says("Here."))
    await office.ben.says("one")
    await office.quiet()
    assert [call.method for call in office.telegram.calls].count("getMe") == 1

    await office.stop()
    await office.ben.says("two")
    await other.quiet()
    assert (texts(office.ben.chat), office.telegram.refusals) == (["Here.", "Here."], [])


async def test_webhooks_and_the_api_work_on_a_service_that_does_not_speak(closed_office):
    office, whatsapp = closed_office, await closed_office.add_whatsapp()
    await office.start()
    other = await office.beside()
    whatsapp.webhook_url = f"{other.url}/hooks/whatsapp"
    office.model.will(says("Here."))
    await office.walt.says("hello")
    headers = {"X-API-Key": (await office.do("keys.create", name="ci"))["key"]}

    assert (await office.walt.next_message()).text == "Here."
    async with other.http.post("/v1/verbs/agents.list", json={}, headers=headers) as response:
        assert response.status == 200


async def test_slack_is_asked_before_a_message_that_the_last_speaker_left_is_posted_again(closed_office):
    office, slack = closed_office, await closed_office.add_slack()
    await office.start()
    other = await office.beside()
    posted = slack.hold("chat.postMessage", after=True)
    office.model.will(says("Only once."))
    await office.sara.says("hello")
    await posted.reached()
    await office.stop()
    await other.quiet()

    assert texts(office.sara.chat) == ["Only once."]


async def test_without_a_shared_home_the_shell_and_files_are_refused_and_uploads_are_still_read(office, tmp_path):
    key = (office.home / "secret.key").read_text()
    apart = await office.beside(worker=True, RELEVO_HOME=str(tmp_path / "other"), RELEVO_SECRET_KEY=key)
    for verb, args in [("shell.run", {"command": "true"}), ("files.write", {"path": "a.txt", "text": "a"})]:
        with pytest.raises(Refusal, match="do not all share one RELEVO_HOME"):
            await office.do(verb, **args)
    office.model.will(calls("jobs.create", name="Disk", schedule="hourly", script="df"), says("Leído."))
    await office.ana.sends("notas.txt", b"tres cajas", "text/plain", caption="lee")
    await office.quiet()
    assert "tres cajas" in office.model.requests[0].last
    assert "do not all share one RELEVO_HOME" in office.model.requests[1].last

    await apart.stop()
    assert (await office.do("shell.run", command="echo back"))["output"].strip() == "back"


async def test_a_process_with_another_key_is_refused(office, tmp_path):
    with pytest.raises(Refusal, match="Every process of a cluster needs the same one"):
        await office.beside(worker=True, RELEVO_HOME=str(tmp_path / "other"))


async def test_a_single_process_and_a_cluster_keep_each_other_off_a_database(office):
    with pytest.raises(Refusal, match="already running on this data"):
        await office.beside(REDIS_URL=None)
    redis_url = office.env["REDIS_URL"]
    await office.restart(REDIS_URL=None)

    with pytest.raises(Refusal, match="as a single process"):
        await office.beside(worker=True, REDIS_URL=redis_url)


@pytest.mark.slow
async def test_a_single_process_stops_if_another_took_the_database_while_it_was_cut_off(office, database_url):
    await office.restart(REDIS_URL=None)
    with backend_for(database_url).connect() as usurper:
        usurper.exec_driver_sql(
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            f"WHERE application_name = '{label_of(office.kernel.db.backend.process)}'"
        )
        usurper.exec_driver_sql(f"SELECT pg_advisory_lock({SERVICE_LOCK})")
        (ended,), _ = await asyncio.wait(office.service.listening, return_when=asyncio.FIRST_COMPLETED)

    with pytest.raises(Refusal, match="already running on this data"):
        ended.result()


@pytest.mark.parametrize(
    ("env", "fix"),
    [
        ({"DATABASE_URL": None}, "REDIS_URL asks for a cluster, which needs PostgreSQL"),
        ({"DATABASE_URL": None, "REDIS_URL": None, "DYNO": "web.1"}, "heroku addons:create heroku-postgresql"),
        ({"DYNO": "web.1"}, "Set RELEVO_SECRET_KEY"),
        ({"REDIS_URL": None, "worker": True}, "it needs DATABASE_URL and REDIS_URL"),
        ({"REDIS_URL": "redis://127.0.0.1:port"}, "REDIS_URL"),
    ],
)
async def test_settings_that_would_lose_data_or_cannot_work_are_refused_with_the_fix(closed_office, env, fix):
    with pytest.raises(Refusal, match=fix):
        await closed_office.start(**env)

    assert not (closed_office.home / "relevo.db").exists()


async def test_health_reports_redis_and_chat_goes_on_without_it(office, worker, redis):
    async def is_degraded():
        return (await health(office))[1]["status"] == "degraded"

    assert (await health(office))[1]["redis"] == "ok"
    redis.stop()
    try:
        await eventually(is_degraded, "the outage to be noticed")
        status, report = await health(office)
        office.model.will(calls("files.list"), says("Here."))
        await office.ben.says("hello")
        await until(lambda: texts(office.ben.chat) == ["Here."])
    finally:
        redis.start()

    assert (status, report["redis"]) == (200, "unavailable")


@pytest.mark.slow
async def test_the_doctor_checks_redis(closed_office, redis):
    assert "✓ Redis: " in (await closed_office.shell("doctor"))[1]
    redis.stop()
    try:
        code, output, _ = await closed_office.shell("doctor", RELEVO_LANGUAGE="es")
    finally:
        redis.start()

    assert code == 1
    assert "✗ Redis: No se puede conectar con Redis" in output


@pytest.mark.slow
async def test_the_terminal_chat_works_in_a_cluster_but_only_in_one_process(office):
    first = await office.spawn(PORT="0")
    first.stdin.write(b"/review\n")
    await first.stdout.readuntil(b"nothing to review")
    code, _, errors = await office.shell(typed="/review\n", PORT="0")

    assert (code, "is open in another process" in errors) == (1, True)


async def test_a_command_can_tell_that_a_cluster_is_running(office):
    with pytest.raises(Refusal), service.service_lock(office.settings):
        pass
