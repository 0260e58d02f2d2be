import re

import pytest

from tests.office import eventually
from tests.standins.anthropic import calls, says

HOUR = 3600


@pytest.fixture
async def office(closed_office):
    await closed_office.add_whatsapp()
    await closed_office.add_slack()
    await closed_office.start()
    await closed_office.walt.says("/review")
    await closed_office.quiet()
    closed_office.walt.shown.clear()
    closed_office.walt.unread.clear()
    return closed_office


def kinds(person):
    return [message.kind for message in person.shown]


async def post(office, *texts):
    for text in texts:
        await office.do("messages.post", by=office.walt, to="me", text=text)
    await office.quiet()


async def test_three_messages_in_one_post_delivered_twice_are_one_turn(office):
    office.model.will(says("All three."))
    with office.whatsapp.batch():
        said = [await office.walt.says(text) for text in ("one", "two", "three")]
    await office.quiet()
    office.whatsapp.redeliver(said[0])
    await office.quiet()

    assert [message.text for message in office.walt.shown] == ["All three."]
    assert re.findall(r"\n(\w+)\n</message>", office.model.requests[0].last) == ["one", "two", "three"]


async def test_someone_with_no_phone_number_can_be_invited_and_talk(office):
    hidden = office.whatsapp.person("ES.1349", "Nuria")
    office.model.will(says("Hello, Nuria."))
    await hidden.says((await office.do("members.invite"))["code"])
    await hidden.says("hello")
    await office.quiet()

    assert hidden.shown[-1].text == "Hello, Nuria."


async def test_a_member_who_hides_their_number_keeps_their_conversation(office):
    office.model.will(says("Noted."), says("A giraffe."))
    await office.walt.says("remember the giraffe")
    await office.quiet()
    office.walt.shares_phone = False
    await office.walt.says("which animal?")
    await office.quiet()

    assert office.walt.shown[-1].text == "A giraffe."
    assert "remember the giraffe" in office.model.requests[1].text


async def test_a_decision_with_five_options_a_long_label_and_a_long_body_can_be_read_and_answered(office):
    label, filler = "Send it today and copy the whole company", "word " * 59
    parts = {"question": "why " * 249, **dict.fromkeys(("changed", "done", "after", "fallback"), filler)}
    await office.do("decisions.ask", to=office.walt.account, options=["A", "B", "C", "D", label], **parts)
    card = await office.walt.next_card()
    await office.walt.presses(card, card.buttons[4])
    await office.quiet()

    assert " ".join(message.text for message in office.walt.shown).count("why") == 249
    assert (await office.do("decisions.get", decision="D-1"))["choice"] == label
    assert sum("Walt chose" in message.text for message in office.walt.shown) == 1


async def test_more_buttons_than_a_list_holds_are_answered_by_number_while_they_are_the_last_message(office):
    for n in range(11):
        await office.do("agents.create", name=f"Agent {n:02}", instructions=f"Number {n}.")
    office.model.will(says("Three what?"))
    await office.walt.says("/agent")
    listed = await office.walt.next_message()
    assert (listed.buttons, "Answer with a number." in listed.text) == ([], True)

    await office.walt.says("2")
    assert "Number 1." in (await office.walt.next_message()).text
    await office.quiet()
    await office.walt.says("3")
    assert (await office.walt.next_message()).text == "Three what?"
    await office.walt.says("3", reply_to=listed)
    assert "Number 2." in (await office.walt.next_message()).text


async def test_past_the_window_one_template_goes_out_and_the_held_messages_follow_the_answer(office):
    office.clock.advance(26 * HOUR)
    await post(office, "First report", "Second report")
    assert kinds(office.walt) == ["template"]
    assert "First report" in office.walt.shown[0].text

    await office.restart()
    await office.walt.presses(office.walt.shown[0], "Show me")
    await office.quiet()
    assert [message.text for message in office.walt.shown[1:]] == ["First report", "Second report"]
    assert office.model.requests == []


@pytest.mark.parametrize("later", [False, True])
async def test_a_window_that_meta_says_is_closed_loses_nothing_whenever_it_says_so(office, later):
    office.whatsapp.refuses_later, office.walt.last_wrote = later, 0
    await post(office, "First report", "Second report")
    await office.quiet()
    assert kinds(office.walt) == ["template"]

    await office.walt.says("/review")
    await office.quiet()
    assert [message.text for message in office.walt.shown[1:] if "report" in message.text] == [
        "First report",
        "Second report",
    ]


async def test_with_no_template_messages_wait_and_a_decision_goes_to_an_admin_after_an_hour(office):
    await office.restart(WHATSAPP_TEMPLATE=None)
    office.clock.advance(26 * HOUR)
    await office.do("decisions.ask", question="Deploy v2?", to=office.walt.account)
    await office.quiet()
    assert office.walt.shown == office.ana.chat.shown == []

    await office.later(HOUR)
    assert "Deploy v2?" in (await office.ana.next_card()).text
    await office.walt.says("/help")
    assert "Deploy v2?" in (await office.walt.next_card()).text


async def test_a_message_that_fails_later_for_good_is_reported_to_whoever_sent_it(office):
    await office.walt.blocks_bot()
    await office.do("messages.post", by=office.ben, to=office.walt.account, text="Lunch?")

    assert "could not deliver a message to whatsapp:" in (await office.ben.next_message()).text


async def test_one_person_is_asked_in_slack_answers_from_whatsapp_and_every_copy_settles(office):
    await office.walt.says((await office.do("me.link", by=office.sara))["code"])
    await office.quiet()
    for question in ("Deploy v2?", "Deploy v3?"):
        await office.do("decisions.ask", question=question, to=office.sara.account)
    in_slack = [await office.sara.next_card(), await office.sara.next_card()]
    on_whatsapp = []
    for ref in ("D-1", "D-2"):
        await office.walt.says(f"/review {ref}")
        on_whatsapp.append(await office.walt.next_card())
    await office.walt.presses(on_whatsapp[0], "Approve")
    await office.sara.presses(in_slack[1], "Reject")
    await office.quiet()

    assert ["chose “Approve”" in in_slack[0].text, "chose “Reject”" in in_slack[1].text] == [True, True]
    assert sorted(message.text[:3] for message in office.walt.unread) == ["D-1", "D-2"]


async def test_a_decision_that_is_settled_while_its_card_is_half_sent_shows_how_it_ended(office):
    office.whatsapp.fail("send", 429, retry_after=60, when=lambda params: params["type"] == "interactive")
    long = {"changed": "changed " * 35, "done": "done " * 55}
    await office.do("decisions.ask", question="Deploy? " * 100, to=office.walt.account, **long)

    async def is_half_sent():
        return office.walt.shown and office.clock.slept

    await eventually(is_half_sent)

    await office.do("decisions.answer", decision="D-1", choice="reject")
    await office.later(120)
    await office.quiet()

    assert "Reject”" in office.walt.shown[-1].text


async def test_decisions_that_joined_a_card_which_cannot_be_edited_are_shown_once_it_is_answered(office):
    await office.do("members.set_role", member=office.walt.account, role="admin")
    for number, name in enumerate(("Vera", "Victor", "Violet")):
        await office.telegram.person(2000 + number, name, "en").says("let me in")
        await office.quiet()
    (card,) = office.walt.shown

    await office.walt.presses(card, "Admit")
    await office.quiet()

    (rest,) = [message for message in office.walt.shown[1:] if message.buttons]
    assert ("Victor" in rest.text, "Violet" in rest.text) == (True, True)


async def test_an_approval_that_cannot_be_edited_says_where_its_result_is(office):
    office.model.will(calls("http.request", method="POST", url=office.venue.url), says("Asked."), says("Booked."))
    await office.walt.says("book it")
    card = await office.walt.next_card()
    assert "Then: /review D-1 shows how it went." in card.text
    await office.walt.presses(card, "Approve")
    await office.quiet()
    await office.walt.says("/review D-1")
    await office.quiet()

    assert "Result: carried out (HTTP 200)." in office.walt.shown[-1].text
