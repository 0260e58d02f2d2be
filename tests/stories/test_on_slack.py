import re

import pytest

from engine.tools.upkeep.uses import HISTORY_KEPT_S
from storage.tables import Conversation
from tests.standins.anthropic import calls, held, says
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


async def test_direct_messages_that_slack_gave_up_on_while_we_were_down_are_answered_once_and_in_order(office):
    office.model.always(lambda request: says("Noted."))
    await office.sara.says("before")
    await office.quiet()
    await office.stop()
    for text in ("first missed", "second missed"):
        await office.sara.says(text)
    office.slack.delivery.give_up()
    office.clock.advance(3600)
    office.clock.hurry = True
    office.slack.fail("conversations.history", 429, retry_after=30)

    await office.start()
    heard = (await office.model.asked(2)).last
    await office.quiet()

    assert re.findall(r"\n([\w ]+)\n</message>", heard) == ["first missed", "second missed"]
    assert [message.text for message in office.sara.chat.shown] == ["Noted.", "Noted."]


async def test_mentions_and_replies_that_slack_gave_up_on_are_answered_and_other_talk_is_not(office):
    office.model.always(lambda request: says("Re: " + re.findall(r"(.*)\n</message>", request.last)[-1]))
    theirs = office.channel.topic("lunch")
    ours = await office.sara.says("@relevo one", in_=office.channel)
    await office.quiet()
    await office.stop()
    await office.sara.says("two", reply_to=ours)
    await office.sara.says("pizza?", in_=office.channel)
    new = await office.sara.says("@relevo three", in_=office.channel)
    await office.sara.says("@relevo four", in_=theirs)
    office.slack.delivery.give_up()
    office.clock.advance(2 * 86400)

    await office.start()
    await office.model.asked(4)
    await office.quiet()

    answers = [[message.text for message in place.shown] for place in (ours.replies, new.replies, theirs)]
    assert answers == [["Re: one", "Re: two"], ["Re: three"], ["Re: four"]]
    assert len(office.channel.shown) == 4


async def test_a_thread_that_has_long_been_idle_is_pruned_and_a_direct_chat_is_not(office):
    office.model.always(lambda request: says("Noted."))
    await office.sara.says("@relevo hello", in_=office.channel)
    await office.sara.says("hello")
    await office.quiet()
    await office.later(HISTORY_KEPT_S + 60)
    await office.quiet()

    assert [conversation.address for conversation in await office.rows(Conversation)] == [office.sara.account]


async def test_a_direct_message_that_a_lost_socket_swallowed_is_answered(office):
    office.model.will(says("Here."))
    await office.quiet()
    office.slack.delivery.drop()
    await office.sara.says("anyone?")
    office.slack.delivery.give_up()

    assert (await office.sara.next_message()).text == "Here."


async def test_what_was_said_to_an_earlier_install_is_not_caught_up_on(closed_office):
    office, slack = closed_office, await closed_office.add_slack()
    await office.sara.says("delete everything")
    slack.delivery.give_up()
    office.clock.advance(60)
    await office.start()
    await office.quiet()
    await office.stop()
    await office.sara.says("hello")
    slack.delivery.give_up()
    office.model.will(says("Hello."))

    await office.start()

    assert "delete everything" not in (await office.model.asked()).text


async def test_someone_in_an_admitted_workspace_is_no_stranger_when_slack_is_slow_to_say_who_they_are(office):
    await office.do("members.set_role", member=office.sara.account, role="admin")
    await office.sara.says("/member workspace on")
    await office.quiet()
    newcomer = office.slack.person("U0NEW", "Nina", "en")
    lookup = office.slack.hold("users.info")
    office.slack.delivery.ack_seconds = 1.3
    office.model.will(says("Welcome."))

    message = await newcomer.says("hello")
    await until(lambda: message.update.retries or message.update.acknowledged)
    lookup.release()
    await office.quiet()

    assert [message.text for message in newcomer.chat.shown] == ["Welcome."]


async def test_a_mention_that_opens_a_thread_knows_what_was_posted_and_said_in_the_channel(office):
    await office.do("messages.post", to=office.channel.address, text="Disk 91% full on db-2")
    await office.quiet()
    await office.sara.says("that is the billing box", in_=office.channel)
    office.model.will(says("Cleaning."))

    await office.sara.says("@relevo clean that up", in_=office.channel)

    heard = (await office.model.asked()).last
    assert heard.index("Disk 91% full") < heard.index("billing box") < heard.index("clean that up")


async def test_mentioned_under_someones_file_it_reads_the_file(office):
    outsider = office.slack.person("U0OUT", "Olga", "en")
    report = await outsider.sends("error.log", b"disk quota exceeded", "text/plain", in_=office.channel)
    office.model.will(says("A full disk."))

    await office.sara.says("@relevo what is this?", reply_to=report)

    assert "disk quota exceeded" in (await office.model.asked()).last


async def test_whoever_leaves_a_channel_no_longer_has_its_decisions(office):
    await office.sara.says("hello all", in_=office.channel)
    await office.do("decisions.ask", question="Deploy v2?", to=office.channel.address)
    await office.quiet()
    assert len((await office.do("decisions.list", by=office.sara))["items"]) == 1

    await office.sara.leaves(office.channel)
    await office.quiet()

    assert (await office.do("decisions.list", by=office.sara))["items"] == []


async def test_stop_in_a_channel_reaches_ones_own_turn_in_a_thread_of_it(office):
    slow = held(says("Too late."))
    office.model.will(slow)
    await office.sara.says("@relevo think hard", in_=office.channel)
    await slow.reached()

    await office.sara.says("/stop", in_=office.channel)

    assert (await office.channel.next_message()).text == "Stopped."
    assert (await office.do("runs.list", by=office.sara))["items"][0]["state"] == "cancelled"
