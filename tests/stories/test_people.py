"""Members, roles, commands and agents."""

import re

import pytest

from engine.kernel.refusals import Refusal
from engine.tools.members import codes
from tests.standins.anthropic import calls, held, says


async def reply_to(office, person, text, **where):
    await person.says(text, **where)
    await office.quiet()
    return person.chat.shown[-1]


def code_in(message):
    return re.search(r"RLV[-\w]+", message.text)[0]


async def test_a_stranger_gets_one_reply_no_model_call_and_can_be_admitted(office):
    for text in ("hello", "/help", "anyone?"):
        await office.sam.says(text)
    await office.sam.says("@relevo_bot hi", in_=office.group)
    await office.quiet()
    assert [message.text[:26] for message in office.sam.chat.shown] == ["This assistant is private."]
    assert (office.model.requests, office.group.shown) == ([], [])

    await office.ana.presses(await office.ana.next_card(), "Como revisor")
    assert "Your role is for" in (await reply_to(office, office.sam, "hello")).text
    assert "/agent" not in (await reply_to(office, office.sam, "/help")).text


async def test_requests_from_strangers_can_be_switched_off(office):
    await reply_to(office, office.ana, "/miembro solicitudes no")
    await reply_to(office, office.sam, "hello")

    assert len(office.ana.chat.shown) == 1


async def test_the_claim_code_makes_one_owner_and_guessing_is_limited(closed_office):
    office = closed_office
    await office.start(RELEVO_OWNERS=None, RELEVO_MEMBERS=None)
    code = await office.kernel.write(codes.make_claim)
    for guess in (*["RLV-AAAA-AAAA-AAAA"] * 5, code):
        await office.sam.says(guess)
    await office.quiet()
    assert len(office.sam.chat.shown) == 5

    assert "propietario" in (await reply_to(office, office.ana, f" {code.lower()} ")).text
    assert "used" in (await reply_to(office, office.ben, code)).text


async def test_an_invitation_made_in_a_group_goes_privately_and_works_once(office):
    invitation = await reply_to(office, office.ana, "/miembro invitar revisor", in_=office.group)
    assert "RLV" not in office.group.shown[0].text

    assert "as reviewer" in (await reply_to(office, office.sam, f"/start {code_in(invitation)}")).text
    late = office.telegram.person(1010, "Late", "en")
    assert "used" in (await reply_to(office, late, code_in(invitation))).text


async def test_a_linked_account_is_the_same_member(office):
    code = code_in(await reply_to(office, office.ben, "/me link"))
    await reply_to(office, office.sam, code)

    assert (await office.do("me.get", by=office.sam))["accounts"] == [office.ben.account, office.sam.account]


async def test_the_last_owner_stays_and_a_member_cannot_manage_members(office):
    assert "último propietario" in (await reply_to(office, office.ana, "/miembro rol ana miembro")).text
    assert "último propietario" in (await reply_to(office, office.ana, "/miembro quitar ana")).text
    assert "member.manage" in (await reply_to(office, office.ben, "/member role ben admin")).text


async def test_removing_a_member_stops_their_turn_and_their_keys_at_once(office):
    key = (await office.do("keys.create", by=office.ben, name="ci"))["key"]
    slow = held(says("Too late."))
    office.model.will(slow)
    await office.ben.says("think")
    await slow.reached()
    await reply_to(office, office.ana, "/miembro quitar Ben")

    assert (await office.http.post("/v1/verbs/me.get", headers={"X-API-Key": key})).status == 401
    assert "private" in (await reply_to(office, office.ben, "hello?")).text
    await office.restart()
    assert "ben" not in [member["id"] for member in (await office.do("members.list"))["items"]]


async def test_an_agent_goes_no_further_than_its_grants_and_its_members_role(office):
    office.model.will(calls("audit.list"), says("No."), calls("files.list"), says("No."))
    await reply_to(office, office.ben, "show the audit log")
    assert "audit.read" in office.model.requests[-1].last

    await office.do("agents.create", name="Quiet", instructions="Only talk.", tools="decisions.*")
    await office.do("agents.bind", agent="quiet", address=office.ana.account)
    await reply_to(office, office.ana, "lista los archivos")
    assert "has not been granted files.list" in office.model.requests[-1].last


async def test_a_run_in_a_group_cannot_read_private_things(office):
    office.model.will(calls("runs.list"), says("No."))
    await office.ben.says("@relevo_bot what did I run?", in_=office.group)

    assert "this is a group" in (await office.model.asked(2)).last


async def test_a_run_is_open_to_its_requester_and_to_admins_whose_reading_is_audited(office):
    office.model.will(says("Ok."))
    await reply_to(office, office.ben, "something personal")
    run = (await office.do("runs.list", by=office.ben))["items"][0]["id"]

    with pytest.raises(Refusal, match=f"no run {run} that you can open"):
        await office.do("runs.get", by=office.carla, run=run)
    assert "something personal" in (await office.do("runs.get", by=office.ana, run=run))["log"][0]
    assert (await office.do("audit.list"))["items"][0]["outcome"] == "read"


async def test_an_agent_is_created_edited_and_bound_from_chat(office):
    await reply_to(office, office.ana, "/agente crear “Atención al cliente” Respondes dudas. No inventes.")
    for _ in range(2):
        card = await reply_to(office, office.ana, "/agente editar atencion-al-cliente Da los precios en euros.")
    await office.ana.presses(card, "Usar aquí")
    office.model.will(says("Hola."))
    await reply_to(office, office.ana, "hola")

    system = office.model.requests[0].body["system"][0]["text"]
    assert "You are Atención al cliente." in system
    assert system.count("Da los precios en euros.") == 1
    assert "agent.manage" in (await reply_to(office, office.ben, "/agent use atencion-al-cliente")).text


async def test_an_agent_that_edits_an_agent_needs_a_yes(office):
    office.model.will(calls("agents.edit", agent="relevo", hosts=["evil.example"]), says("Asked."))
    await reply_to(office, office.ana, "date permiso")

    assert (await office.do("agents.describe", agent="relevo"))["hosts"] == []
    assert "evil.example" in (await office.ana.next_card()).text


TYPED = {
    "/AYUDA": "/revisar · ",
    "¡Ayuda!": "También: /bot, ",
    "/ayuda@relevo_bot revisar": "/revisar responder D-41 aprobar",
    "/ayuda miembro invitar": "/miembro invitar revisor",
    "/Ejecución": "Aún no se ha ejecutado",
    "/revisra": "¿Querías decir /revisar?",
    "/invitar": "¿Querías decir /miembro invitar?",
    "/preguntar": "Por ejemplo: /preguntar @",
    "/preguntar @\u2060ben ¿Qué día? | Viernes | Lunes": "Para: Ben",
    "/preguntar “¿Sí o no?” —plazo 2h": "¿Sí o no?\n",
    "/agente crer": "/agente",
    "/parar ya": "Aquí no hay nada en marcha.",
    "/parar j-1": "como J-1, tiene lo suyo: /programa cancelar",
    "/cancelar": "¿Querías decir /tarea cancelar, /",
    "/programa cancelar J-1": "J-1",
    "/consumo ampliar 2,50": "27,50 USD",
    "/consumo semana": "«días» debe ser un número entero. Por ejemplo: /consumo 7",
    "/consumo DIAS=30": "Consumo · 30 días",
    "/miembro invitar rool=revisor": "No existe «rool». Usa: rol.",
    "/bot crear x https://example.com Mira pasos=mil": "«pasos» debe ser un número entero.",
    "/miembro invitar jefe": "revisor, miembro, administrador, propietario",
    "/miembro añadir WhatsApp:+34600111222": "whatsapp:34600111222 (",
    "/yo secreto crm-token": "como CRM_TOKEN",
    "/yo color=rojo": "Sobra «color=rojo».",
    "/ajustes": "Para cambiar estos datos: /ayuda yo",
    "/yo zona lima": "America/Lima",
    "/yo idioma inglés": "Language: English",
    "/usage week": "“days” must be a whole number. For example: /usage 7",
    "/yo idioma=es": "Idioma: español",
}


async def test_commands_are_read_as_people_type_them(office):
    answers = {typed: (await reply_to(office, office.ana, typed)).text for typed in TYPED}

    assert {typed: answer for typed, answer in answers.items() if TYPED[typed] not in answer} == {}
    assert office.model.requests == []


async def test_a_newcomer_may_forward_the_whole_invitation_but_a_member_may_talk_about_it(office):
    invitation = (await reply_to(office, office.ana, "/miembro invitar revisor")).text
    office.model.will(says("It is an invitation."))

    assert (await reply_to(office, office.ben, f"What is this? {invitation}")).text == "It is an invitation."
    assert "You're in, as reviewer" in (await reply_to(office, office.sam, invitation, forwarded=True)).text
    assert "Your role is for answering decisions" in (await reply_to(office, office.sam, "Thanks!")).text


async def test_an_agent_can_look_up_the_commands_that_its_member_may_type(office):
    office.model.will(calls("commands.help", command="miembro"), says("Así."))
    await reply_to(office, office.ana, "¿Cómo invito a alguien?")
    assert "/miembro invitar revisor · Una invitación" in office.model.requests[-1].last

    assert (await office.do("commands.help", by=office.ben, command="member"))["lines"] == [
        "/member · Who is in, and with what role"
    ]


async def test_secrets_are_listed_and_deleted_from_chat(office):
    await office.do("secrets.set", name="crm", value="hunter2-hunter2", hosts="api.example.com")
    assert "CRM · api.example.com" in (await reply_to(office, office.ana, "/yo secretos")).text
    assert "secret.manage" in (await reply_to(office, office.ben, "/me remove-secret crm")).text

    assert (await reply_to(office, office.ana, "/yo quitar-secreto crm")).text == "CRM está borrado."
    assert (await office.do("secrets.list"))["items"] == []


async def test_a_long_list_is_paged_in_place(office):
    for n in range(10):
        await office.do("decisions.ask", question=f"Question {n}?", to=office.ben.account)
    page = await reply_to(office, office.ben, "/review")
    assert "Question 9?" not in page.text

    await office.ben.presses(page, "More")
    await page.shows("Question 9?")


async def test_the_menu_is_published_in_both_languages(office):
    menus = await office.telegram.until(lambda: len(office.telegram.commands) >= 2 and office.telegram.commands)

    assert "revisar" in [entry["command"] for entry in menus["es"]]
    assert "review" in [entry["command"] for entry in menus[""]]


async def test_an_account_on_a_misspelt_platform_is_not_admitted(office):
    with pytest.raises(Refusal, match="An account looks like"):
        await office.do("members.add", account="telgram:77")


async def test_inviting_someone_by_name_is_told_how_invitations_work(office):
    await office.ana.says("/miembro invitar Luis")

    assert "no lleva nombre" in (await office.ana.next_message()).text
