import asyncio

import pytest

from tests.standins.anthropic import calls, held, says, together
from tests.tasks.script import closes, hand_over, hook, standing, waits

DAY = 86400


@pytest.mark.every_storage
async def test_the_card_answers_six_questions_and_the_wait_costs_no_model_call(office):
    card = await hand_over(office, waits("event", person="carla", until="Friday at noon"), deadline="Monday 17:00")
    await office.restart()
    await office.at("2027-01-15T11:00:00+01:00")

    assert card.text.splitlines() == [
        "Waiting · T-1 · Write the board report",
        "Owed: Write the board report",
        "Done: Drafted sections 1 to 3",
        "Waiting for: the month-end figures (Carla)",
        "Where: the server · report.md",
        "Then: Fill in the figures",
        "By: Fri 15 Jan, 12:00, or I send a reminder. The task is due on Mon 18 Jan, 17:00.",
    ]
    assert (office.ben.chat.shown, len(office.model.requests)) == ([card], 1)


async def test_after_fifty_waits_a_leg_costs_what_the_first_did_and_has_the_brief_word_for_word(office):
    constraint = "Never name a client; use “Client A” & so on <always>."
    office.model.always(lambda request: waits("time", until="1h"))
    await hand_over(office, constraints=[constraint])
    await office.ben.says("T-1 Figures in euros, not dollars.")
    await office.quiet()
    for _ in range(50):
        await office.later(3601)
        await office.quiet()

    first_resume, last = office.model.requests[1], office.model.requests[-1]
    assert len(office.model.requests) == 52
    assert last.size <= 1.1 * first_resume.size
    assert all(words in last.text for words in (constraint, "Figures in euros, not dollars.", "Fill in the figures"))


@pytest.mark.every_storage
async def test_an_event_that_came_just_before_the_wait_is_not_missed(office):
    post, deciding = await hook(office), held(waits("event", hook="figures"))
    office.model.will(deciding, closes())
    await office.do("tasks.create", by=office.ben, outcome="Write the report")
    await deciding.reached()
    await post({"revenue": 41})
    deciding.release()
    await office.quiet()

    assert await standing(office) == "done"
    assert '{"revenue":41}' in office.model.requests[1].last


async def test_an_event_that_comes_twice_wakes_it_once_and_a_new_one_wakes_it_again(office):
    post = await hook(office)
    office.model.always(lambda request: waits("event", hook="figures"))
    await hand_over(office)
    await asyncio.gather(post({"revenue": 41}), post({"revenue": 41}))
    await office.quiet()
    await post({"revenue": 41})
    await office.quiet()
    assert len(office.model.requests) == 2

    await post({"revenue": 42})
    await office.quiet()
    assert len(office.model.requests) == 3


@pytest.mark.parametrize("limit_first", [False, True])
async def test_an_event_that_comes_with_the_limit_wakes_it_once(office, limit_first):
    post = await hook(office)
    await hand_over(office, waits("event", hook="figures", until="1h", fallback="ask"), waits("time", until="3d"))
    office.clock.advance(3600)
    if limit_first:
        await office.quiet()
    await asyncio.gather(office.kernel.keeper.sweep(), post({"revenue": 41}))
    await office.quiet()

    assert len(office.model.requests) == 2
    assert "revenue" in office.model.requests[1].last
    assert (await office.do("decisions.list", everyone=True))["items"] == []


async def test_a_monitors_finding_wakes_it_and_so_does_a_monitor_that_expires(office):
    url = f"{office.venue.url}/status"
    office.venue.page("/status", "pending")
    watch = calls("monitors.create", name="Status", schedule="every 8h", verb="pages.read", args={"url": url})
    await hand_over(
        office, watch, *[waits("event", job="status", until="5d")] * 2, closes("blocked"), outcome=f"Follow {url}"
    )
    await office.at("2027-01-13T23:01:00+01:00")
    office.venue.page("/status", "published")
    await office.at("2027-01-14T07:01:00+01:00")
    assert "+ published" in office.model.requests[-1].last

    await office.at("2027-01-14T15:01:00+01:00")
    assert "has ended" in office.model.requests[-1].last
    assert await standing(office) == "blocked"


async def test_whoever_owes_it_is_reminded_then_its_member_is_asked_and_silence_blocks_it(office):
    ask = calls("tasks.ask", person="carla", text="Can you send December's figures?")
    await hand_over(office, ask, waits("decision"))
    office.model.will(waits("event", person="carla", until="1d", if_late="Use November's."))
    await office.ben.presses(office.ben.chat.shown[1], "Approve")
    await office.quiet()
    for _ in range(3):
        await office.later(DAY + 1)
        await office.quiet()

    assert ["December's figures" in message.text for message in office.carla.chat.shown] == [True] * 3
    question = office.ben.chat.shown[-1]
    assert "Blocked: Sections 4 and 5" in question.text
    assert "Go on without it: Use November's." in question.text
    assert await standing(office) == "needs_review"
    await office.later(5 * DAY)
    await office.quiet()
    assert (await standing(office), len(office.model.requests)) == ("blocked", 3)
    assert "It was waiting for: the month-end figures" in office.ben.chat.shown[-1].text


@pytest.mark.parametrize(
    ("label", "then", "calls_made"), [("Go on", "done", 2), ("Keep", "waiting", 1), ("Close", "blocked", 1)]
)
async def test_a_late_wait_goes_as_its_member_chooses(office, label, then, calls_made):
    await hook(office)
    await hand_over(office, waits("event", hook="figures", until="1h"), closes())
    await office.later(3601)
    await office.quiet()
    await office.ben.presses(office.ben.chat.shown[-1], label)
    await office.quiet()

    assert (await standing(office), len(office.model.requests)) == (then, calls_made)


async def test_an_unanswered_decision_ends_in_its_fallback_and_never_in_approval(office):
    await hand_over(office, calls("http.request", method="POST", url=office.venue.url), waits("decision"))
    assert await standing(office) == "needs_review"
    await office.later(4 * DAY)
    await office.quiet()

    assert (await standing(office), office.venue.posts, len(office.model.requests)) == ("blocked", [], 2)
    assert "only prepared, NOT carried out" in office.ben.chat.shown[-1].text


async def test_an_answer_that_came_while_the_leg_was_still_working_is_not_missed(office):
    pausing = held(waits("decision"))
    office.model.will(calls("decisions.ask", question="Short or long?", options=["Short", "Long"]), pausing, closes())
    await office.do("tasks.create", by=office.ben, outcome="Write the report")
    await pausing.reached()
    await office.ben.says("D-1 short")
    await office.telegram.confirmed()
    pausing.release()
    await office.quiet()

    assert "Short." in office.model.requests[-1].last
    assert await standing(office) == "done"


async def test_its_deadline_closes_it_as_blocked_unless_it_was_extended(office):
    await hand_over(office, waits("time", until="5d"), deadline="1d")
    await office.ben.says("/task extend T-1 2d")
    await office.quiet()
    await office.later(2.5 * DAY)
    await office.quiet()
    assert await standing(office) == "waiting"

    await office.later(DAY)
    await office.quiet()
    assert (await standing(office), len(office.model.requests)) == ("blocked", 1)


async def test_a_length_of_time_is_added_to_the_deadline_and_a_day_replaces_it(office):
    await hand_over(office, waits("time", until="30d"), deadline="2027-01-20T12:00")
    moves = {"2d": "01-22T12:00", "1 semana": "01-29T12:00", "3 días más": "02-01T12:00", "+1d": "02-02T12:00"}
    moves |= {"by 2 days": "02-04T12:00", "tomorrow": "01-14T23:59", "hasta el 20 de enero": "01-20T23:59"}
    for typed, due in moves.items():
        await office.do("tasks.extend", by=office.ben, task="T-1", deadline=typed)
        assert (await office.do("tasks.get", task="T-1"))["deadline"].startswith(f"2027-{due}")


async def test_there_is_no_pause_without_a_checkpoint(office):
    bare = calls("tasks.wait", kind="time", reason="later", until="1h")
    await hand_over(office, bare, says("I will wait."), together(waits("time", until="1h"), calls("agents.list")))

    assert "“checkpoint” is missing" in office.model.requests[1].last
    assert "End this leg with tasks.wait" in office.model.requests[2].last
    assert await standing(office) == "waiting"


async def test_a_task_that_is_extended_while_it_asks_how_to_go_on_outlives_its_old_deadline(office):
    await hook(office)
    await hand_over(office, waits("event", hook="figures", until="1h"), deadline="3h")
    await office.later(3601)
    await office.quiet()
    await office.do("tasks.extend", task="T-1", deadline="5d")
    await office.later(4 * 3600)
    await office.quiet()
    assert await standing(office) == "needs_review"

    await office.ben.presses(office.ben.chat.shown[-1], "Close it")
    await office.quiet()
    assert "Ben chose to close it. It was waiting for" in office.ben.chat.shown[-1].text
