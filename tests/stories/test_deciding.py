"""Por revisar: nothing irreversible happens without a yes, or twice."""

import pytest

from engine.kernel import decisions, members
from engine.kernel.briefs import APPROVE, REJECT, Audience, Brief
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Refusal
from tests.standins.anthropic import calls, says, together
from tests.standins.server import until

HOUR = 3600
DAY = 24 * HOUR


@pytest.fixture
def booking(office):
    return calls("http.request", method="POST", url=f"{office.venue.url}/book", body={"day": "Friday"})


async def asks_to_book(office, person, booking, **where):
    office.model.will(booking)
    office.model.always(lambda request: says("Noted."))
    await person.says("@relevo_bot book the venue for Friday", **where)
    card = await where.get("in_", person).next_card()
    await office.quiet()
    return card


@pytest.mark.every_storage
async def test_a_decision_survives_a_restart_and_counts_once(office, booking):
    card = await asks_to_book(office, office.ana, booking)
    assert card.buttons == ["Aprobar", "Rechazar", "Pedir cambios", "Permitir siempre"]
    assert f'url: {office.venue.url}/book\nbody: {{"day":"Friday"}}' in card.text
    assert office.venue.posts == []

    await office.restart()
    await office.ana.presses(card, "Aprobar")
    assert "Ana eligió «Aprobar»" in await office.ana.presses(card, "Aprobar")
    await office.quiet()

    assert [post.json() for post in office.venue.posts] == [{"day": "Friday"}]
    assert "Ana eligió «Aprobar»" in card.text
    assert "se ejecutó (HTTP 200)" in card.text
    assert card.buttons == []
    assert "It was done." in office.model.requests[-1].last
    (record, *_) = (await office.do("audit.list"))["items"]
    assert (record["verb"], record["member"], record["approved_by"]) == ("http.request", "ana", "ana")


async def test_only_the_addressee_or_an_admin_can_answer(office, booking):
    card = await asks_to_book(office, office.ben, booking, in_=office.group)

    assert "private" in await office.sam.presses(card, "Approve")
    assert "someone else" in await office.carla.presses(card, "Approve")
    await office.quiet()
    assert office.venue.posts == []
    await office.ana.presses(card, "Approve")
    await card.shows("Ana chose “Approve”")
    await office.venue.received()


async def test_rejecting_sends_nothing_and_tells_the_agent(office, booking):
    card = await asks_to_book(office, office.ben, booking)
    await office.ben.presses(card, "Reject")
    await office.quiet()

    assert office.venue.posts == []
    assert "Reject. It was not done." in office.model.requests[-1].last


async def test_requesting_changes_takes_the_words_back_to_the_agent(office, booking):
    card = await asks_to_book(office, office.ben, booking)
    await office.ben.presses(card, "Request changes")
    await office.quiet()
    await office.ben.says("make it Saturday", reply_to=office.ben.chat.shown[-1])
    await office.quiet()

    assert office.venue.posts == []
    assert "They wrote: make it Saturday" in office.model.requests[-1].last
    assert "“make it Saturday”" in card.text


@pytest.mark.parametrize(
    ("words", "as_reply", "posts"),
    [("sí", True, 1), ("d1 Aprobar", False, 1), ("sí", False, 0), ("sí, pero el sábado", True, 0)],
)
async def test_typed_words_approve_only_as_a_reply_or_with_the_id(office, booking, words, as_reply, posts):
    card = await asks_to_book(office, office.ana, booking)
    await office.ana.says(words, reply_to=card if as_reply else None)
    await office.quiet()

    assert len(office.venue.posts) == posts


@pytest.mark.every_storage
async def test_a_press_after_stop_does_nothing(office, booking):
    card = await asks_to_book(office, office.ben, booking)
    await office.ben.says("/stop")
    await card.shows("Withdrawn")

    assert "withdrawn" in await office.ben.presses(card, "Approve")
    await office.quiet()
    assert office.venue.posts == []


async def test_permissions_are_checked_again_at_approval(office, booking):
    card = await asks_to_book(office, office.ben, booking, in_=office.group)
    await office.do("members.set_role", member="ben", role="reviewer")
    await office.ben.presses(card, "Approve")

    await card.shows("not done")
    assert office.venue.posts == []


@pytest.mark.every_storage
async def test_a_post_that_times_out_goes_to_a_person_and_is_not_repeated_until_they_answer(office):
    booking = calls("http.request", method="POST", url=f"{office.venue.url}/book", timeout_s=0.2)
    card = await asks_to_book(office, office.ana, booking)
    office.venue.hold()
    office.model.will(booking)
    await office.ana.presses(card, "Permitir siempre")
    doubt = await office.ana.next_card()
    await office.quiet()

    assert doubt.buttons == ["Sí, se hizo", "No se hizo"]
    assert "nobody knows yet whether it happened" in office.model.requests[-1].last
    assert len(office.venue.posts) == 1

    await office.ana.presses(doubt, "No se hizo")
    office.model.will(booking)
    await office.ana.says("inténtalo otra vez")
    await office.quiet()
    assert len(office.venue.posts) == 2


async def test_always_allow_covers_its_scope_until_it_is_revoked(office, booking):
    card = await asks_to_book(office, office.ana, booking)
    await office.ana.presses(card, "Permitir siempre")
    await office.quiet()
    office.model.will(calls("http.request", method="POST", url=f"{office.venue.url}/other"))
    await office.ben.says("and the other one")
    await office.quiet()
    assert [post.path for post in office.venue.posts] == ["/book", "/other"]

    await office.ana.says("/revisar permitidos")
    await office.ana.presses(await office.ana.next_card(), "Revocar")
    await asks_to_book(office, office.ben, booking)
    assert len(office.venue.posts) == 2


async def test_silence_brings_one_reminder_and_then_expires_it(office, booking):
    card = await asks_to_book(office, office.ben, booking)
    deadline = (await office.do("decisions.get", decision="D-1"))["deadline"]
    assert "T18:00:00+0" in deadline
    while (await office.do("decisions.get", decision="D-1"))["state"] == "open":
        await office.later(HOUR)
        await office.quiet()
    await office.later(1)
    await card.shows("Expired")
    await office.quiet()

    assert sum("Reminder" in message.params["text"] for message in office.ben.chat.shown) == 1
    assert "expired" in await office.ben.presses(card, "Approve")
    assert office.venue.posts == []

    office.ben.chat.unread.clear()
    await office.ben.presses(card, "Ask again")
    await office.ben.presses(await office.ben.next_card(), "Approve")
    await office.venue.received()


async def test_a_deadline_holds_while_the_service_is_down(office, booking):
    card = await asks_to_book(office, office.ben, booking)
    await office.stop()
    office.clock.advance(5 * DAY)
    await office.ben.presses(card, "Approve", wait=False)
    await office.start()
    await card.shows("Expired")

    assert office.venue.posts == []


async def test_a_card_that_cannot_be_delivered_goes_to_an_admin(office):
    await office.carla.blocks_bot()
    await office.do("decisions.ask", by=office.ben, question="Lunch at one?", to=office.carla.account)

    assert "Lunch at one?" in (await office.ana.next_card()).text


async def test_a_removed_members_decisions_go_to_an_admin(office):
    await office.do("decisions.ask", by=office.ben, question="Lunch at one?", to=office.carla.account)
    await office.do("members.remove", member=office.carla.account)

    assert "Lunch at one?" in (await office.ana.next_card()).text


async def test_ask_needs_no_model_and_every_copy_shows_the_answer(office):
    await office.carla.says("/me")
    await office.ben.says("/ask @carla Which day? | Friday | Monday deadline=2h")
    await office.quiet()
    theirs, mine = office.carla.chat.shown[-1], office.ben.chat.shown[-1]
    await office.carla.presses(theirs, "Monday")

    for copy in (theirs, mine):
        await copy.shows("Carla chose “Monday”")
        assert "Which day?" in copy.text
    answer = await office.do("decisions.get", decision="D-1")
    assert (answer["state"], answer["choice"], answer["by"]) == ("answered", "Monday", "carla")
    assert office.model.requests == []


async def test_not_by_keeps_even_an_admin_from_approving_their_own_request(office):
    await office.ana.says("/preguntar ¿Desplegamos? --salvo", in_=office.group)
    card = await office.group.next_card()

    assert "otra persona" in await office.ana.presses(card, "Aprobar")
    await office.ben.says("hi all", in_=office.group)
    await office.ben.presses(card, "Aprobar")
    await card.shows("Ben eligió")


async def test_an_agents_question_has_all_six_parts_and_its_answer_comes_as_the_next_message(office):
    question = calls(
        "decisions.ask",
        title="Reserva del local",
        changed="El local solo guarda la fecha hasta el jueves.",
        done="reserva preparada.",
        question="¿Envío la reserva?",
        options=[
            {"label": "Enviar", "leads_to": "compromete 400 €."},
            {"label": "Esperar", "leads_to": "sigue abierto."},
        ],
        deadline="2d",
        fallback="no se envía.",
        after="confirmo al local.",
        files=["reserva.txt"],
    )
    office.model.will(
        calls("files.write", path="reserva.txt", text="viernes"), question, says("Te aviso."), says("Enviada.")
    )
    await office.ana.says("prepara la reserva")
    card = await office.ana.next_card()
    await office.quiet()

    for part in (
        "Por revisar · D-1",
        "jueves.",
        "Ya hecho:",
        "¿Envío",
        "Enviar: compromete",
        "Decide antes",
        "Después:",
    ):
        assert part in card.text
    assert office.ana.chat.shown[0].file == ("reserva.txt", b"viernes")
    await office.ana.presses(card, "Enviar")
    assert "Ana answered D-1 (Reserva del local): Enviar." in (await office.model.asked(4)).last


async def test_an_agent_cannot_answer_a_decision(office, booking):
    office.model.will(together(booking, calls("decisions.answer", decision="D-1", choice="approve")), says("Stuck."))
    await office.ana.says("reserva y apruébalo tú")
    await office.quiet()

    assert "cannot be called by an agent" in office.model.requests[-1].last
    assert office.venue.posts == []


async def test_an_agent_with_approvers_asks_them_instead(office, booking):
    await office.do("agents.edit", agent="relevo", approvers=[office.carla.account])
    office.model.will(booking, says("Asked."), says("Booked."))
    await office.ben.says("book it")
    await office.carla.presses(await office.carla.next_card(), "Approve")

    await until(lambda: [message.text for message in office.ben.chat.shown] == ["Asked.", "Booked."])


async def test_long_arguments_are_attached_whole(office):
    body = "\n".join(f"line {n}" for n in range(2000))
    await asks_to_book(office, office.ben, calls("http.request", method="POST", url=office.venue.url, body=body))

    assert office.ben.chat.shown[0].file.data.decode().replace("\n  ", "\n").endswith(body)


async def test_posting_is_free_to_its_own_chat_and_reviewed_anywhere_else(office):
    to_carla = calls("messages.post", to=office.carla.account, text="Hello Carla")
    card = await asks_to_book(office, office.ben, together(calls("messages.post", to="me", text="Hello Ben"), to_carla))
    assert "Hello Ben" in [message.text for message in office.ben.chat.shown]
    assert office.carla.chat.shown == []

    await office.ben.presses(card, "Approve")
    assert (await office.carla.next_message()).text == "On behalf of Ben\n\nHello Carla"


async def test_strangers_requests_fold_into_one_card_that_can_be_answered_together(office):
    others = [office.telegram.person(2000 + n, f"Visitor {n}", "en") for n in range(3)]
    for person in others:
        await person.says("let me in")
        await office.quiet()
    (card,) = office.ana.chat.shown
    await office.ana.presses(card, "Admitir (3)")
    await office.quiet()

    assert all("You're in" in person.chat.shown[-1].text for person in others)


async def test_review_lists_only_mine_oldest_first(office):
    for question, person in (("First?", office.ben), ("Other?", office.carla), ("Second?", office.ben)):
        await office.do("decisions.ask", question=question, to=person.account)

    mine = await office.do("decisions.list", by=office.ben)
    assert [item["question"] for item in mine["items"]] == ["First?", "Second?"]
    with pytest.raises(Refusal, match="someone else"):
        await office.do("decisions.get", by=office.ben, decision="D-2")


async def test_the_question_whether_something_happened_cannot_be_withdrawn(office):
    booking = calls("http.request", method="POST", url=f"{office.venue.url}/book", timeout_s=0.2)
    card = await asks_to_book(office, office.ben, booking)
    office.venue.hold()
    await office.ben.presses(card, "Approve")
    doubt = await office.ben.next_card()

    with pytest.raises(Refusal, match="Answer it"):
        await office.do("decisions.withdraw", by=office.ben, decision="D-2")

    assert await office.ben.presses(doubt, "It did not") == ""


async def test_decisions_that_share_a_card_get_one_reminder_also_once_the_first_is_answered(office):
    for number in range(3):
        await office.telegram.person(2000 + number, f"Visitor {number}", "en").says("let me in")
    await office.quiet()
    await office.do("decisions.answer", decision="D-1", choice="refuse")

    while (await office.do("decisions.get", decision="D-3"))["state"] == "open":
        await office.later(HOUR)
        await office.quiet()

    assert ["Visitor 2" in card.text for card in office.ana.chat.shown] == [True, True]


async def test_all_that_expired_on_one_card_are_asked_again_with_one_press(office):
    def ask_three(tx):
        to = Audience(members=(members.named(tx, "ben").id,))
        for number in range(3):
            decisions.ask(tx, "question", Brief(Phrase.literal(f"Item {number}?"), (APPROVE, REJECT)), to, fold="bulk")

    await office.kernel.write(ask_three)
    card = await office.ben.next_card()
    await office.later(5 * 24 * HOUR)
    await office.quiet()
    assert (card.text.splitlines()[0], card.buttons) == ("Expired · 3", ["Ask again"])

    await office.ben.presses(card, "Ask again")
    await office.quiet()
    assert (card.buttons, office.ben.chat.shown[-1].buttons[-2:]) == ([], ["Approve (3)", "Reject (3)"])


async def test_a_question_can_name_its_addressee_last_and_be_approved_by_a_command(office):
    await office.ben.says("/ask Deploy v2? @carla")
    assert "Deploy v2?\n" in (await office.carla.next_card()).text
    await office.carla.says("/review approve D-1")
    await office.quiet()

    assert (await office.do("decisions.get", decision="D-1"))["choice"] == "approve"
