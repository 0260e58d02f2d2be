"""Making bots, and what is refused before any browser opens."""

import pytest

from engine.kernel.refusals import Refusal
from jobs.browser import codes
from jobs.browser.variables import pairs_in
from storage.tables import Run, Secret
from tests.browser.clerk import PRICES, make_bot, row_of
from tests.standins.anthropic import calls, says
from tests.standins.portal import PASSWORD


async def test_a_bot_is_made_from_chat_in_spanish_and_says_what_it_still_needs(office, portal):
    await office.ana.says(
        f"/bot crear precios {portal.url} Entra y busca la pieza "
        "variables=pieza, usuario=compras, clave:secreto capturas=precio:número, plazo de entrega?"
    )
    card = await office.ana.next_card()
    for words in ("B-1 · precios · Borrador", "pieza (texto)", "clave (secreto, sin definir)", "precio (número)"):
        assert words in card.text
    assert "relevo secret clave --bot B-1" in card.text
    assert "plazo_de_entrega (texto, opcional)" in card.text
    assert card.buttons == ["Introducir clave", "Probar", "Ejecuciones", "Activar"]
    await office.ana.presses(card, "Introducir clave")
    assert "/link/" in (await office.ana.next_message()).text

    await office.ben.says("/bot run precios pieza=AX-2210")
    assert "The secret “clave” is not set" in (await office.ben.next_message()).text
    assert await office.rows(Run, kind="bot") == []


async def test_names_and_settings_need_no_quotes_and_a_slip_never_replaces_the_mission(office, portal):
    answers = {
        f"/bot crear mis precios {portal.url} Busca la pieza variables=pieza, contraseña": "contraseña (secreto",
        "/bot editar B-1 horario=laborables a las 8": "a las 08:00",
        "/bot editar B-1 orario=diario": "No existe «orario»",
        "/bot editar B-1 variables=pieza, contraseña=hunter22": "nunca por chat",
        "/bot ejecutar mis precios AX-2210": "/bot ejecutar mis precios pieza=…",
        "/bot mis precios": "B-1 · mis precios · Borrador\nBusca la pieza\n",
        "/flujo ejecutar pedidos": "Envíame el documento",
    }
    for command, answer in answers.items():
        await office.ana.says(command)
        assert answer in (await office.ana.next_message()).text


async def test_members_run_and_see_bots_admins_change_them_and_reviewers_do_neither(office, portal):
    await make_bot(office, portal)
    await office.do("members.set_role", member="carla", role="reviewer")

    assert (await office.do("bots.get", by=office.ben, bot="PRICES"))["inputs"] == ["part"]
    changes = ("bots.edit", "bots.duplicate", "bots.delete", "bots.activate", "bots.webhook_key")
    reads = ("bots.get", "bots.run", "bots.runs")
    for person, verb in [*((office.ben, verb) for verb in changes), *((office.carla, verb) for verb in reads)]:
        with pytest.raises(Refusal, match=r"permission bot\."):
            await office.do(verb, by=person, bot="prices")


@pytest.mark.every_storage
async def test_a_secret_is_its_bots_alone_and_goes_with_its_host(office, portal):
    await make_bot(office, portal, schedule="daily")

    async def password(bot="prices"):
        return (await office.do("bots.get", bot=bot))["variables"][-1]["value"]

    assert await password() == "set"
    assert (await office.do("secrets.list"))["items"] == []
    with pytest.raises(Refusal, match="not set"):
        await office.do("shell.run", command="true", secrets=["B-1:password"])
    copy = await office.do("bots.duplicate", bot="prices")
    assert (copy["name"], copy["schedule"], await password(copy["id"])) == ("prices-2", None, None)

    await office.do("bots.edit", bot="prices", start_url=f"{portal.url}/login", mission="Another mission.")
    assert await password() == "set"
    await office.do("bots.edit", bot="prices", start_url=office.venue.url)
    assert await password() is None
    assert await office.rows(Secret) == []


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"variables": [{"name": "pin", "secret": True, "value": "123456"}]}, "never in chat"),
        ({"variables": [{"name": "pin", "type": "number", "secret": True}]}, "only a static text"),
        ({"variables": [{"name": "pin", "source": "input", "secret": True}]}, "only a static text"),
        ({"variables": "count:number=many"}, "“count” must be a"),
        ({"variables": "part, Part"}, "twice"),
        ({"captures": [{"name": "unit price"}]}, "cannot be a name"),
        ({"captures": [{"name": "price", "fields": [{"name": "x"}]}]}, "for an object or a list"),
        ({"start_url": "file:///etc/passwd"}, "not a web address"),
        ({"webhook": "example.com/hook"}, "not a web address"),
        ({"email": "ana@example.com"}, "relevo setup mail"),
        ({"schedule": "now and then"}, "now and then|then"),
        ({"name": "B-7"}, "taken for an id"),
    ],
)
async def test_a_definition_that_cannot_work_is_refused(office, portal, changes, complaint):
    with pytest.raises(Refusal, match=complaint):
        await make_bot(office, portal, **changes)
    assert (await office.do("bots.list"))["items"] == []


async def test_a_short_secret_or_one_for_an_input_is_refused(office, portal):
    await make_bot(office, portal)
    with pytest.raises(Refusal, match="too short"):
        await office.do("bots.set_secret", bot="prices", name="password", value="12345")
    with pytest.raises(Refusal, match="only a static text"):
        await office.do("bots.set_secret", bot="prices", name="part", value="1234567")


async def test_a_missing_or_wrong_input_is_refused_before_queueing(office, portal):
    await make_bot(office, portal, variables="part, day:date")
    wrong = [({}, "“part” is missing"), ({"part": "a", "day": "soon"}, "a date such as"), ({"prat": "a"}, "Use: part")]
    for inputs, complaint in wrong:
        with pytest.raises(Refusal, match=complaint):
            await office.do("bots.run", bot="prices", inputs=inputs)
    assert await office.rows(Run, kind="bot") == []


@pytest.mark.every_storage
async def test_in_chat_inputs_are_asked_for_until_there_are_all_that_it_needs(closed_office, portal):
    office = closed_office
    await office.start(RELEVO_DAILY_BUDGET_USD="0")  # So that no browser opens.
    await office.introduce(office.ana)
    await make_bot(office, portal, variables="part, quantity:number, due:date?")
    for words, missing in (("/bot run prices", "part=… quantity=…"), ("part=AX-2210", "with: quantity=…")):
        await office.ben.says(words)
        assert (await office.ben.next_message()).text.endswith(missing)
    await office.ben.says("quantity=3")
    await office.quiet()
    assert [run.input["inputs"] for run in await office.rows(Run, kind="bot")] == [{"part": "AX-2210", "quantity": 3}]


async def test_an_agent_drafts_a_bot_freely_but_changes_one_only_with_a_yes_and_never_sets_a_secret(office, portal):
    office.model.will(
        calls("bots.create", start_url=portal.url, **PRICES),
        calls("bots.set_secret", bot="prices", name="password", value=PASSWORD),
        calls("bots.edit", bot="prices", reads_only=True),
        says("Hecho."),
    )
    await office.ana.says("crea un bot que mire precios")
    card = await office.ana.next_card()
    await office.quiet()

    assert "Cambiar el bot «prices»" in card.text
    assert "cannot be called by an agent" in office.model.requests[2].last
    bot = await office.do("bots.get", bot="prices")
    assert (bot["state"], bot["reads_only"], len(bot["todo"])) == ("draft", False, 1)


@pytest.mark.every_storage
async def test_a_schedule_fires_only_while_active_and_a_run_that_cannot_start_is_failed(office, portal):
    await make_bot(office, portal, schedule="hourly")
    await office.later(3600)
    await office.quiet()
    assert (await office.do("bots.runs", bot="prices"))["items"] == []

    assert "part" in (await office.do("bots.activate", by=office.ana, bot="prices"))["todo"][0]
    await office.later(3600)
    assert "Falta «part»" in (await office.ana.next_message()).text
    (run,) = (await office.do("bots.runs", bot="prices"))["items"]
    assert (run["state"], run["origin"]) == ("failed", "schedule")

    await office.do("bots.pause", bot="prices")
    await office.later(3600)
    await office.quiet()
    assert len((await office.do("bots.runs", bot="prices"))["items"]) == 1


async def test_with_no_budget_a_run_waits_before_touching_the_site_and_only_one_scheduled_run_does(office, portal):
    await office.restart(RELEVO_DAILY_BUDGET_USD="0")
    await office.at("2030-01-07T08:30+01:00")
    await make_bot(office, portal, schedule="hourly", variables=[{"name": "part", "value": "AX-2210"}], serial=True)
    await office.do("bots.activate", bot="prices")
    for _ in range(2):
        await office.later(3600)
        await office.quiet()

    second, first = (await office.do("bots.runs", bot="prices"))["items"]
    assert (first["state"], second["state"]) == ("needs_review", "skipped")
    assert portal.requests == []
    await office.do("bots.delete", bot="prices")
    assert (await row_of(office, first["id"])).state == "cancelled"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Your code is 482913. It expires in 10 minutes. © 2027 Acme, 1600 Main St", "482913"),
        ("Tu código de acceso:\n\n482 913\n\nLlama al 900123456 si no fuiste tú.", "482913"),
        ("Your code for order AX2210 is 482913", "482913"),
        ("482913 is what you need to sign in", "482913"),
        ("Use the passcode K7Q2ZP at https://portal.example/help/55512", "K7Q2ZP"),
        ("Order 1234 and order 5678 have shipped", None),
    ],
)
def test_a_code_is_picked_out_of_a_mail(text, code):
    assert codes.code_in(text) == code


def test_a_link_is_picked_only_when_one_stands_out():
    home, verify, out = "https://p.example/", "https://p.example/verify?t=1", "https://p.example/unsubscribe?token=2"
    assert codes.link_in([home, verify, out, verify]) == verify
    assert codes.link_in([home, "https://p.example/a"]) is None


def test_pairs_are_read_as_people_type_them():
    typed = "part = “AX 22”, url=https://a.example/?x=1&y=2\ncantidad=3"
    assert pairs_in(typed) == {"part": "AX 22", "url": "https://a.example/?x=1&y=2", "cantidad": "3"}
    assert pairs_in("no, make it part=3") == {}
