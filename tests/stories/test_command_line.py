"""The real `relevo` command."""

import json
import stat

import pytest

from bot.settings import load, misspelt
from engine.kernel.refusals import Refusal
from tests.standins.anthropic import says

pytestmark = pytest.mark.slow

BARE = dict.fromkeys(
    ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "TELEGRAM_BOT_TOKEN", "RELEVO_OWNERS", "RELEVO_MEMBERS")
)


@pytest.fixture
def forks():
    """Here each command loads what it needs by itself, as it does for people."""
    return False


async def test_with_nothing_set_up_the_terminal_chat_works_and_says_how_to_add_a_model(closed_office):
    office = closed_office
    home = office.home / "new"
    typed = "/help\nhello\n/ask Ship it?\n/review\n1\n"
    code, output, _ = await office.shell(typed=typed, RELEVO_HOME=str(home), **BARE)

    assert code == 0
    for line in ("/review · ", "run `relevo setup`", "[1] Approve   [2] Reject", "D-1 · Ship it?", "chose “Approve”"):
        assert line in output
    assert [stat.S_IMODE(path.stat().st_mode) for path in (home, home / "secret.key")] == [0o700, 0o600]


async def test_the_terminal_holds_a_conversation_and_a_chat_with_no_owner_gets_a_claim_code(closed_office):
    office = closed_office
    office.model.will(says("**Hello** there."))
    _, output, errors = await office.shell(typed="hello\n", RELEVO_OWNERS=None)

    assert output == "Hello there.\n"
    assert "RLV-" in errors
    assert "RLV-" not in (office.home / "relevo.log").read_text()


async def test_do_prints_json_and_the_running_service_sees_its_work(office):
    code, output, _ = await office.shell("do", "decisions.ask", '{"question": "Deploy?", "to": "ben"}')
    assert (code, json.loads(output)["id"]) == (0, "D-1")
    assert "Deploy?" in (await office.ben.next_card()).text

    code, output, _ = await office.shell("do", "decisions.get", '{"decision": "D-7"}')
    assert (code, json.loads(output)["error"]["code"]) == (1, "not_found")
    assert "the terminal chat cannot open beside it" in (await office.shell(REDIS_URL=None))[2]


async def test_a_secret_and_an_outside_action_work_with_no_service(closed_office):
    office = closed_office
    await office.shell("secret", "crm", "--hosts", office.venue.host, typed="hunter2-hunter2\n")
    office.venue.page("/", lambda visit: visit.query["key"])
    _, output, _ = await office.shell(
        "do", "http.request", json.dumps({"url": office.venue.url + "/?key={{secret:CRM}}"})
    )

    assert office.venue.requests[0].query == {"key": "hunter2-hunter2"}
    assert json.loads(output)["text"] == "***"


async def test_chat_commands_work_from_the_shell(closed_office):
    office = closed_office
    assert "Ventas Sur (ventas-sur)" in (await office.shell("agente", "crear", "Ventas Sur", "Responde", "dudas."))[1]
    code, _, errors = await office.shell("reviwe", RELEVO_LANGUAGE="es")

    assert (code, errors) == (1, "No existe el comando relevo reviwe. ¿Querías decir relevo review?\n")
    assert (await office.shell("docter"))[2] == "Did you mean relevo doctor?\n"


@pytest.mark.parametrize(("label", "exit_code"), [("Aprobar", 0), ("Rechazar", 1)])
async def test_ask_gates_a_pipeline(office, label, exit_code):
    asking = await office.spawn("ask", "Deploy v2?", "--to", "ana")
    await office.ana.presses(await office.ana.next_card(30), label)

    assert await asking.wait() == exit_code


async def test_ask_from_another_machine_outlasts_a_restart_and_silence_is_no_approval(office):
    key = (await office.do("keys.create", by=office.ben, name="ci"))["key"]
    elsewhere = {"RELEVO_URL": office.url, "RELEVO_API_KEY": key, "RELEVO_HOME": str(office.home / "unused")}
    asking = await office.spawn("ask", "Deploy v2?", "--deadline", "1h", **elsewhere)
    await office.ana.next_card(30)
    await office.restart()
    await office.later(3601)

    assert await asking.wait() == 3
    assert not (office.home / "unused").exists()


async def test_an_ask_that_is_stopped_withdraws_its_card(office):
    asking = await office.spawn("ask", "Deploy v2?")
    card = await office.ana.next_card(30)
    asking.terminate()

    assert await asking.wait() == 3
    await card.shows("Retirada")


async def test_setup_tries_each_key_and_keeps_only_those_that_work_for_the_owner_alone(closed_office):
    office = closed_office
    unset = dict.fromkeys(("ANTHROPIC_API_KEY", "TELEGRAM_BOT_TOKEN", "RELEVO_LANGUAGE", "RELEVO_TIMEZONE"))
    typed = ["Español", "Atlantis", "lima", "wrong-key", office.model.key, "s", "1:wrong-token", office.telegram.token]
    code, output, _ = await office.shell("setup", typed="\n".join(typed), **unset)

    assert (code, output.count("✗"), output.count("✓")) == (0, 3, 2)
    assert "rechazó la clave" in output
    assert stat.S_IMODE((office.home / ".env").stat().st_mode) == 0o600
    code, output, _ = await office.shell("doctor", **unset)
    assert code == 0
    assert "es, America/Lima" in output
    assert "✓ Telegram: @relevo_bot" in output


async def test_after_a_slip_setup_asks_only_for_what_is_to_change(closed_office):
    office, whatsapp = closed_office, await closed_office.add_whatsapp()
    unset = {name: None for name in office.env if name.startswith("WHATSAPP") and not name.endswith("ROOT")}
    first_try = [whatsapp.token, "34910000000", whatsapp.app_secret, whatsapp.verify_token]
    typed = [*first_try, "", whatsapp.phone_id, "", "", "relevo.example.com", "relevo_pending"]
    _, output, _ = await office.shell("setup", "WhatsApp", typed="\n".join(typed), **unset)

    assert (output.count("✗"), output.count("✓")) == (1, 1)
    assert "https://relevo.example.com/hooks/whatsapp" in output
    assert all(value in (office.home / ".env").read_text() for value in (whatsapp.token, "relevo_pending"))


async def test_doctor_gives_the_fix_for_each_fault(closed_office):
    wrong = {"ANTHROPIC_API_KEY": "wrong-key", "TELEGRAM_BOT_TOKEN": "1:wrong-token", "RELEVO_MODLE": "x"}
    code, output, _ = await closed_office.shell("doctor", **wrong)

    assert code == 1
    for fix in ("Did you mean RELEVO_MODEL?", "fix ANTHROPIC_API_KEY", "✗ Telegram"):
        assert fix in output
    assert "wrong-" not in output


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"TELEGRAM_WEBHOOK_SECRET": "hook-secret"}, "also needs RELEVO_PUBLIC_URL"),
        ({"RELEVO_OWNERS": "1001"}, "“1001” in RELEVO_OWNERS"),
        ({"RELEVO_DAILY_BUDGET_USD": "lots"}, "“RELEVO_DAILY_BUDGET_USD” must be a number"),
        ({"RELEVO_TIMEZONE": "Atlantis"}, "time zone “Atlantis”"),
    ],
)
async def test_a_wrong_setting_stops_the_start_with_its_cause(closed_office, settings, cause):
    with pytest.raises(Refusal, match=cause):
        await closed_office.start(**settings)


async def test_a_wrong_encryption_key_is_named_and_destroys_nothing(office):
    await office.do("secrets.set", name="CRM", value="hunter2-hunter2")
    with pytest.raises(Refusal, match="encryption key is not the one"):
        await office.restart(RELEVO_SECRET_KEY="some other key, long enough")

    await office.restart(RELEVO_SECRET_KEY=None)
    assert [secret["name"] for secret in (await office.do("secrets.list"))["items"]] == ["CRM"]


def test_an_env_file_reads_the_same_as_windows_saves_it(home):
    lines = [
        f"RELEVO_HOME={home}",
        'export RELEVO_OWNERS = "telegram:1, telegram:2" # us',
        "PORT=",
        "RELEVO_LANGUAJE=es",
    ]
    (home.parent / ".env").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    settings = load()

    assert (settings.relevo_home, settings.relevo_owners, settings.port) == (home, ("telegram:1", "telegram:2"), 8710)
    assert ["RELEVO_LANGUAGE?" in str(phrase) for phrase in misspelt(settings)] == [True]


def test_a_line_of_an_env_file_that_does_nothing_is_pointed_out(home):
    lines = [f"RELEVO_HOME={home}", "", "RELEVO_DAILY_BUDGET_USD: 5", "TELEGRAM_TOKEN=x", "SOMEBODY_ELSES=y"]
    (home.parent / ".env").write_text("\n".join(lines))
    unreadable, unknown = map(str, misspelt(load()))
    assert unreadable.startswith(f"Line 3 of {home.parent}/.env cannot be read")
    assert unknown.endswith("Did you mean TELEGRAM_BOT_TOKEN?")


def test_a_key_is_taken_out_of_curly_quotes_and_a_broken_address_is_refused_by_name(home):
    assert load(anthropic_api_key="“key”\u200b").anthropic_api_key == "key"
    with pytest.raises(Refusal, match=r"RELEVO_SMTP_URL.*%5B"):
        load(relevo_smtp_url="smtp://me:a[b@localhost")


async def test_a_listed_member_can_be_written_to_before_the_first_start(closed_office):
    office = closed_office
    code, *said = await office.shell("do", "messages.post", json.dumps({"to": office.ben.account, "text": "Welcome"}))
    assert code == 0, said

    await office.start()
    await office.quiet()
    assert [message.text for message in office.ben.chat.shown if "Welcome" in message.text]
