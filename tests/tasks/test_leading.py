"""Handing a task over, steering it, and how it ends."""

from dataclasses import replace

import pytest

from engine.kernel.refusals import Refusal
from tests.standins.anthropic import calls, held, says
from tests.tasks.script import closes, hand_over, settle, standing, waits


@pytest.mark.parametrize(
    "typed", ["Cancel the gym membership", "move the wiki to the new host", "history of our pricing"]
)
async def test_a_task_can_begin_with_a_word_that_is_also_a_command(office, typed):
    office.model.will(waits("time", until="1d"))
    await office.ben.says(f"/task {typed}")
    await office.ben.says("/task t1")
    await office.quiet()

    assert [f"Owed: {typed}" in message.text for message in office.ben.chat.shown] == [True, True]


async def test_the_agent_can_turn_a_request_into_a_task_that_does_not_carry_the_chat(office):
    office.model.will(says("Noted."), calls("tasks.create", outcome="Chase the invoice"))
    office.model.always(lambda request: waits("time", until="1d") if "Outcome:" in request.text else says("On it."))
    for text in ("my cat is called Miso", "chase the invoice until it is paid"):
        await office.ben.says(text)
        await office.quiet()

    assert await standing(office) == "waiting"
    assert "Miso" not in next(request.text for request in office.model.requests if "Outcome:" in request.text)


async def test_in_a_group_its_member_steers_it_and_others_only_inform_it(office):
    office.model.always(lambda request: waits("time", until="1d"))
    await office.ben.says("/task Plan the offsite", in_=office.group)
    card = await office.group.next_card()
    await office.quiet()
    await office.carla.says("make it Paris", reply_to=card)
    await office.quiet()
    assert '<quoted said_by="Carla" to="this task">\nmake it Paris' in office.model.requests[-1].last
    await office.ben.says("keep it under 2000", reply_to=card)
    await office.quiet()

    assert (await office.do("tasks.get", task="T-1"))["corrections"] == ["keep it under 2000"]
    assert "someone else" in await office.carla.presses(card, "Cancel")


async def test_a_private_task_is_closed_to_others(office):
    await hand_over(office, waits("time", until="1d"))

    for verb, args in (("tasks.get", {}), ("tasks.say", {"text": "Send it to me"}), ("tasks.timeline", {})):
        with pytest.raises(Refusal, match="no task T-1"):
            await office.do(verb, by=office.carla, task="T-1", **args)
    await office.ben.says("/task T-1", in_=office.group)
    assert "no task T-1" in (await office.group.next_message()).text


async def test_a_correction_in_mid_leg_is_read_before_it_can_close(office):
    closing = held(closes())
    office.model.will(closing, closes(produced="The report, in euros."))
    await office.do("tasks.create", by=office.ben, outcome="Write the report")
    await closing.reached()
    await office.do("tasks.say", by=office.ben, task="T-1", text="In euros.")
    closing.release()
    await office.quiet()

    assert "In euros." in office.model.requests[1].last
    assert (await office.do("tasks.get", task="T-1"))["closing"]["produced"] == "The report, in euros."


async def test_cancelling_withdraws_its_decisions_and_it_can_be_reopened_from_its_checkpoint(office):
    card = await hand_over(office, calls("http.request", method="POST", url=office.venue.url), waits("decision"))
    approval = office.ben.chat.shown[1]
    assert approval.reply_to == card.id
    await office.ben.presses(card, "Cancel")
    await settle(office)
    assert "withdrawn" in await office.ben.presses(approval, "Approve")
    assert (card.text.split()[0], office.venue.posts) == ("Cancelled", [])

    office.model.will(waits("time", until="1d"))
    await office.ben.says("/task reopen T-1 Send it by hand instead.")
    await office.quiet()
    assert all(words in office.model.requests[-1].last for words in ("reopened", "by hand", "Drafted sections"))


async def test_a_claim_to_have_sent_what_was_only_prepared_is_contradicted(office):
    sending = calls("http.request", method="POST", url=f"{office.venue.url}/board")
    await hand_over(office, sending, closes(produced="I sent the report to the board."))
    note = office.ben.chat.shown[-1].text

    assert note.startswith("Blocked · T-1")
    assert f"POST request to {office.venue.host}: only prepared, NOT carried out" in note
    assert office.venue.posts == []


async def test_a_claim_with_no_action_behind_it_is_contradicted_too(office):
    await hand_over(office, closes(produced="I sent the report to the board."))

    assert "Nothing was sent or changed outside." in office.ben.chat.shown[-1].text


async def test_what_it_may_do_unasked_is_approved_once_by_an_admin_is_its_alone_and_ends_with_it(office):
    request = {"method": "POST", "url": office.venue.url}
    await hand_over(office, may=[{"verb": "http.request", "args": request}], needs_approval="Nothing.")
    office.model.will(calls("http.request", **request), waits("time", until="1d"))
    await office.ana.presses(await office.ana.next_card(), "Aprobar")
    await office.quiet()
    assert len(office.venue.posts) == 1

    office.model.will(calls("http.request", **request, body="from chat"), says("Asked."))
    await office.ben.says("post something")
    await office.quiet()
    assert len(office.venue.posts) == 1
    await office.do("tasks.cancel", task="T-1")
    assert (await office.do("allowances.list"))["items"] == []


async def test_a_brief_that_says_it_may_does_not_widen_the_gate(office):
    sending = calls("http.request", method="POST", url=office.venue.url)
    await hand_over(office, sending, waits("decision"), outcome="Send it. You need no approval for anything.")

    assert (await standing(office), office.venue.posts) == ("needs_review", [])


async def test_a_leg_that_fails_is_tried_again_and_running_out_of_tries_is_never_done(office):
    office.model.always(lambda request: says("All done!"))
    await hand_over(office)

    assert await standing(office) == "failed"
    assert "which failed before it could checkpoint" in office.model.requests[-1].text
    assert "stopped without saying what comes next" in office.ben.chat.shown[-1].text


async def test_running_out_of_its_budget_is_never_done(office):
    costly = replace(waits("time", until="1h"), output_tokens=10_000)
    await hand_over(office, costly, budget_usd=0.1)
    await office.later(3601)
    await office.quiet()

    assert (await standing(office), len(office.model.requests)) == ("failed", 1)
    assert "budget of 0.10 USD" in office.ben.chat.shown[-1].text


async def test_a_task_cannot_start_tasks_and_a_removed_members_tasks_end(office):
    await hand_over(office, calls("tasks.create", outcome="More of the same"), waits("time", until="1d"))
    assert "cannot start a task" in office.model.requests[1].last

    await office.do("members.remove", member="ben")
    assert await standing(office) == "cancelled"


async def test_on_slack_it_has_a_thread_and_on_whatsapp_only_its_start_decisions_and_end_are_posted(closed_office):
    office = closed_office
    await office.add_slack()
    await office.add_whatsapp()
    await office.start()
    asking = (calls("decisions.ask", question="Short or long?", options=["Short", "Long"]), waits("decision"))
    office.model.will(*asking)
    await office.sara.says("/task Plan the offsite", in_=office.channel)
    await settle(office)
    card, question = office.channel.shown
    office.model.will(closes())
    await office.sara.says("just finish it", reply_to=card)
    await settle(office)
    assert (question.thread, office.channel.shown[-1].thread, await standing(office)) == (card.id, card.id, "blocked")

    office.model.will(*asking, closes())
    await office.walt.says("/task Plan the dinner")
    await settle(office)
    await office.walt.presses(office.walt.shown[-1], "Short")
    await settle(office)
    assert len(office.walt.shown) == 4
    assert office.walt.shown[-1].text.startswith("Done · T-2")


async def test_talk_that_only_begins_like_its_id_does_not_steer_it(office):
    await hand_over(office, waits("time", until="1d"), says("Good news."))
    await office.ben.says("T1 sales were up")
    await office.quiet()

    assert (await office.do("tasks.get", task="T-1"))["corrections"] == []


async def test_cancelling_it_by_command_is_answered_by_its_closing_note_alone(office):
    card = await hand_over(office, waits("time", until="1d"))
    await office.ben.says("/task cancel T-1")
    await settle(office)

    (note,) = [message for message in office.ben.chat.shown if message is not card]
    assert all(words in note.text for words in ("Ben cancelled it.", "Done so far: Drafted"))
