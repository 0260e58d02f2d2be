import pytest

from tests.standins.anthropic import calls, says
from tests.standins.server import until


@pytest.fixture
async def office(closed_office):
    await closed_office.add_slack()
    await closed_office.start()
    yield closed_office
    assert (closed_office.slack.pings, closed_office.slack.unfurled) == ([], [])


async def test_a_mention_is_one_turn_however_many_events_carry_it_and_is_answered_in_its_thread(office):
    office.model.will(says("Here, <!channel>."), says("Still here."))
    mention = await office.sara.says("@relevo are you there?", in_=office.channel)
    for _ in range(2):
        office.slack.redeliver(mention)
    await office.quiet()
    await office.sara.says("and now?", reply_to=mention)
    await office.quiet()

    assert [message.text for message in mention.replies.shown] == ["Here, <!channel>.", "Still here."]


async def test_mentioned_in_someone_elses_thread_it_reads_the_thread_first(office):
    outsider = office.slack.person("U0OUT", "Olga", "en")
    first = await outsider.says("the disk on db-2 is full", in_=office.channel)
    await outsider.says("since Tuesday", reply_to=first)
    office.model.will(says("Looking."))
    await office.sara.says("@relevo can you look?", reply_to=first)

    request = await office.model.asked()
    assert '<quoted said_by="Olga">\nthe disk on db-2 is full' in request.last
    assert request.last.index("since Tuesday") < request.last.index("can you look?")
    assert request.last.count("can you look?") == 1


async def test_a_reply_under_one_of_our_posts_reaches_an_agent_that_knows_it(office):
    await office.do("messages.post", to=office.channel.address, text="Disk **91%** full on db-2")
    office.model.will(says("Cleaning."))
    alert = await office.channel.next_message()
    await office.sara.says("yes, clean it up", reply_to=alert)

    assert (await alert.replies.next_message()).text == "Cleaning."
    assert "Disk 91% full on db-2" in office.model.requests[0].last


async def test_a_reply_in_a_cards_thread_answers_it(office):
    await office.sara.says("/ask Deploy v2?", in_=office.channel)
    card = await office.channel.next_card()
    await office.quiet()
    await office.sara.says("yes", reply_to=card)

    await card.shows("Sara chose “Approve”")


async def test_what_is_private_shows_only_to_whoever_asked_and_the_agent_never_learns_it(office):
    await office.sara.says("/me key ci", in_=office.channel)
    await office.quiet()
    office.model.will(says("No idea."))
    await office.sara.says("@relevo what was that?", in_=office.channel)
    await office.quiet()

    assert "rlv_" in office.sara.ephemeral[0].text
    assert [message.text for message in office.channel.shown] == ["No idea."]
    assert "Your key" not in office.model.requests[0].text


async def test_a_command_is_answered_in_a_channel_that_we_are_not_in_and_names_commands_as_slack_takes_them(office):
    elsewhere = office.slack.group("C0SECRET", kind="group", member=False)
    await office.sara.says("/halp", in_=elsewhere)

    assert "Did you mean /relevo help?" in (await office.sara.next_message()).text


async def test_a_channel_can_be_named_as_a_commands_destination(office):
    await office.sara.says("/ask Post in #equipo? to=#equipo")

    assert "Post in #equipo?" in (await office.channel.next_card()).text


async def test_changes_are_requested_in_a_form(office):
    office.model.will(calls("http.request", method="POST", url=office.venue.url), says("Asked."), says("Changing."))
    await office.sara.says("book it")
    card = await office.sara.next_card()
    await office.sara.presses(card, "Request changes")
    await office.sara.submits("make it Saturday")

    assert "They wrote: make it Saturday" in (await office.model.asked(3)).last
    assert office.venue.posts == []


async def test_home_shows_what_is_to_review_and_a_stranger_nothing(office):
    await office.do("decisions.ask", question="Deploy v2?", to=office.sara.account)
    home = await office.sara.opens_home()
    assert "D-1 · Deploy v2?" in home.text
    await office.quiet()
    await office.sara.presses(home, "Open D-1")
    await until(lambda: len(office.sara.chat.shown) == 2)

    assert "Deploy" not in (await office.slack.person("U0OUT", "Olga", "en").opens_home()).text


async def test_a_workspace_can_be_admitted_but_not_its_guests_its_outsiders_or_whoever_was_removed(office):
    await office.do("members.set_role", member=office.sara.account, role="admin")
    await office.sara.says("/member workspace on")
    await office.quiet()
    flags = {"Full": {}, "Guest": {"is_restricted": True}, "Outsider": {"team_id": "T0OTHER", "is_stranger": True}}
    people = [office.slack.person(f"U0{name.upper()}", name, "en", **flags[name]) for name in flags]
    for person in people:
        await person.says("/review")
    await office.quiet()
    assert ["nothing to review" in person.chat.shown[0].text for person in people] == [True, False, False]

    await office.do("members.remove", member="Full")
    await people[0].says("/review")
    await office.quiet()
    assert "private" in people[0].chat.shown[-1].text


async def test_a_post_whose_answer_is_lost_is_not_repeated(office):
    office.clock.hurry = True
    office.slack.lose_answer("chat.postMessage")
    office.model.will(says("Once."))
    await office.sara.says("hello")
    await office.quiet()

    assert [message.text for message in office.sara.chat.shown] == ["Once."]


async def test_two_hundred_events_at_once_are_each_acknowledged_in_time_and_answered(closed_office):
    office, slack = closed_office, await closed_office.add_slack()
    people = [slack.person(5000 + n, f"P{n}", "en") for n in range(200)]
    await office.start(RELEVO_MEMBERS=",".join(person.account for person in people), RELEVO_DAILY_BUDGET_USD="100")
    office.model.always(lambda request: says("Hello."))
    messages = [await person.says("hello") for person in people]
    await until(lambda: all(person.chat.shown for person in people), 60)

    assert all(message.update.acknowledged for message in messages)
    assert len(office.model.requests) == 200
