"""The loop against a provider that fails, refuses and charges."""

import io

import pytest
from anthropic.types import ThinkingConfigAdaptiveParam
from PIL import Image

from engine.agents.model import Model
from storage.tables import Prompt, Step
from tests.standins.anthropic import blocks, breaks, calls, cuts, fails, held, says, together, uses
from tests.standins.server import until


async def answer_to(office, text, person=None):
    person = person or office.ben
    await person.says(text)
    await office.quiet()
    return person.chat.shown[-1]


@pytest.mark.parametrize(
    "fault",
    [
        breaks("The first half of"),
        cuts("The first half of"),
        fails(529, "overloaded_error", "Overloaded"),
        fails(429, "rate_limit_error", "Slow down", retry_after=3),
        says("The first half of", stop="schema_enforcement_failed"),
    ],
)
async def test_a_passing_fault_is_retried_and_leaves_no_trace(office, fault):
    office.clock.hurry = True
    office.model.will(fault, says("Whole answer."), says("Next."))
    await answer_to(office, "hello")
    await answer_to(office, "again")

    assert [message.text for message in office.ben.chat.shown] == ["Whole answer.", "Next."]
    assert "first half" not in str(office.model.requests[-1].body)


async def test_a_provider_that_stays_down_gives_one_message_whose_retry_works(office):
    office.clock.hurry = True
    office.model.always(lambda request: fails(529, "overloaded_error", "Overloaded"))
    failure = await answer_to(office, "what is six times seven?")
    assert "not answering (overloaded_error)" in failure.text
    assert sum(office.clock.slept) <= 120

    office.model.will(says("It is 42."))
    await office.ben.presses(failure, "Retry")
    await office.ben.presses(failure, "Retry")
    await office.quiet()
    assert [message.text for message in office.ben.chat.shown[1:]] == ["It is 42."]


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (fails(401, "authentication_error", "invalid x-api-key"), "refused the key"),
        (fails(400, "invalid_request_error", "Your credit balance is too low"), "no credit"),
        (fails(404, "not_found_error", "model"), "has no model"),
        (says("", stop="refusal"), "declined"),
        (says("It begins and", stop="max_tokens"), "cut at its length limit"),
    ],
)
async def test_what_will_not_pass_gives_one_clear_message_and_the_conversation_goes_on(office, reply, told):
    office.model.will(reply, says("Fine."))

    assert told in (await answer_to(office, "hello")).text
    assert (await answer_to(office, "again")).text == "Fine."
    assert len(office.ben.chat.shown) == 2


async def test_a_paused_turn_is_continued(office):
    office.model.will(says("Searching.", stop="pause_turn"), says("Found it."))

    assert (await answer_to(office, "look it up")).text == "Searching.\n\nFound it."


async def test_a_rejected_history_never_wedges_a_conversation(office):
    office.model.will(says("Noted."), fails(400, "invalid_request_error", "messages.1: bad block"), says("A giraffe."))
    await answer_to(office, "remember the giraffe")

    assert (await answer_to(office, "which animal?")).text == "A giraffe."
    assert len(office.model.requests[-1].body["messages"]) == 1
    assert "remember the giraffe" in office.model.requests[-1].text


@pytest.mark.every_storage
async def test_a_new_system_prompt_does_not_break_a_conversation_that_has_thinking_blocks(office):
    thought = blocks({"type": "thinking", "thinking": "Let me see."}, {"type": "text", "text": "One."})
    office.model.will(thought, says("Two."), says("Three."))
    await answer_to(office, "first")
    await office.do("agents.edit", agent="relevo", instructions="Always rhyme.", tools="files.*", replace=True)
    await office.restart()

    assert (await answer_to(office, "second")).text == "Two."
    await answer_to(office, "hello", office.carla)
    first, second, carlas = (request.body for request in office.model.requests)
    assert second["system"] == first["system"] != carlas["system"]
    assert second["messages"][1]["content"][0]["thinking"] == "Let me see."
    assert "Always rhyme." in office.model.requests[1].last
    assert len(await office.rows(Prompt)) == 2


async def test_the_prefix_is_cached_and_usage_says_so(office):
    office.model.always(lambda request: says("Ok."))
    for text in ("one", "two", "three"):
        await answer_to(office, text)

    total = (await office.do("usage.get"))["total"]
    assert total["calls"] == 3
    assert total["cache_read_tokens"] > total["input_tokens"] + total["cache_write_tokens"]
    assert "3 model calls" in (await answer_to(office, "/usage")).text
    assert (await office.do("usage.get", by=office.carla))["total"]["calls"] == 0


async def test_a_long_conversation_is_summarised_and_its_record_kept(office):
    office.model.will(says("Noted.", input_tokens=100_000), says("They like giraffes."), says("Giraffes."))
    await answer_to(office, "remember the very tall animal")

    assert (await answer_to(office, "which animal?")).text == "Giraffes."
    last = office.model.requests[-1].text
    assert ("They like giraffes." in last, "which animal?" in last, "very tall" in last) == (True, True, False)
    assert any("very tall" in str(step.content) for step in await office.rows(Step))


@pytest.mark.every_storage
async def test_a_two_megabyte_result_is_stored_and_can_be_paged(office):
    office.venue.page("/big", "".join(f"{n:07}\n" for n in range(260_000)), content_type="text/plain")
    url = f"{office.venue.url}/big"
    office.model.will(calls("http.request", url=url), calls("results.read", ref="F-1", offset=2_300_000), says("Read."))
    await answer_to(office, f"read {url}")

    _, first_page, last_page = office.model.requests
    assert "0000001" in first_page.last
    assert "0255600" in last_page.last
    assert last_page.size < 40_000


@pytest.mark.every_storage
async def test_stop_during_a_tool_call_leaves_a_conversation_that_goes_on(office):
    fetching, url = office.venue.hold(), f"{office.venue.url}/slow"
    office.model.will(together(calls("http.request", url=url), calls("files.list")), says("Hello again."))
    await office.ben.says(f"read {url}")
    await fetching.reached()
    await office.ben.says("/stop")
    await office.ben.says("never mind, say hello")
    await office.quiet()

    assert [message.text for message in office.ben.chat.shown] == ["Stopped.", "Hello again."]
    assert [result["is_error"] for result in office.model.requests[1].results] == [True, True]


async def test_commands_work_while_a_turn_is_running(office):
    slow = held(says("Done."))
    office.model.will(slow)
    await office.ben.says("think")
    await slow.reached()
    await office.ben.says("/run")

    assert "Running" in (await office.ben.next_message()).text


async def test_a_turn_that_runs_out_of_time_says_so(office):
    slow = held(says("Too late."))
    office.model.will(slow, says("Fine."))
    await office.ben.says("think")
    await slow.reached()
    await office.later(16 * 60)

    assert "ran out of time" in (await office.ben.next_card()).text
    assert (await answer_to(office, "again")).text == "Fine."


async def test_a_turn_stops_after_fifty_steps(office):
    office.model.always(lambda request: calls("agents.list"))

    assert "after 50 steps" in (await answer_to(office, "loop")).text
    assert len(office.model.requests) == 50


async def test_a_wrong_call_gets_the_schema_or_the_nearest_verb(office):
    office.model.will(
        together(calls("files.read", file="a"), calls("file.read"), uses("describe", verb="agents"), uses("nonsense")),
        says("Ok."),
    )
    await answer_to(office, "go")

    wrong_argument, wrong_verb, area, no_tool = (r["content"] for r in office.model.requests[1].results)
    assert '"required":["path"]' in wrong_argument
    assert "nearest are: files.read" in wrong_verb
    assert "agents.list(" in area
    assert "agents.create" not in area
    assert "Call execute" in no_tool


@pytest.mark.every_storage
async def test_when_the_budget_runs_out_work_waits_and_the_admins_decide_once(closed_office):
    office = closed_office
    await office.start(RELEVO_DAILY_BUDGET_USD="0.30")
    await office.introduce(office.ana)
    office.model.will(says("Dear.", input_tokens=75_000, output_tokens=15_000))
    office.model.always(lambda request: says("Back."))
    await answer_to(office, "one")

    assert "is spent" in (await answer_to(office, "two")).text
    assert "is spent" in (await answer_to(office, "hello", office.carla)).text
    assert len(office.model.requests) == 1
    (card,) = office.ana.chat.shown
    await office.ana.presses(card, "Ampliar")
    await until(lambda: office.ben.chat.shown[-1].text == office.carla.chat.shown[-1].text == "Back.")


async def test_parked_work_goes_on_at_midnight(closed_office):
    office = closed_office
    await office.start(RELEVO_DAILY_BUDGET_USD="0.30")
    office.model.will(says("Dear.", input_tokens=75_000, output_tokens=15_000), says("Good morning."))
    await answer_to(office, "one")
    await answer_to(office, "two")
    await office.later(24 * 3600)

    await until(lambda: office.ben.chat.shown[-1].text == "Good morning.")


async def test_many_chats_at_once_never_spend_past_the_budget(closed_office):
    office = closed_office
    people = [office.telegram.person(3000 + n, f"P{n}", "en") for n in range(12)]
    await office.start(RELEVO_DAILY_BUDGET_USD="1", RELEVO_MEMBERS=",".join(person.account for person in people))
    office.model.always(lambda request: says("Long.", output_tokens=request.body["max_tokens"]))
    for person in people:
        await person.says("write a lot")
    await office.quiet()

    assert 0.9 < (await office.do("usage.get"))["today"]["spent_usd"] <= 1


async def test_an_unpriced_model_counts_at_the_dearest_rate_until_it_is_priced(closed_office):
    office = closed_office
    office.model.models.add("house-model")
    await office.start(RELEVO_MODEL="house-model")
    office.model.always(lambda request: says("Ok.", input_tokens=1000, output_tokens=1000))
    await answer_to(office, "one")
    dear = await office.do("usage.get")
    await office.do("usage.set_price", model="house-model", input=0, output=0)
    await answer_to(office, "two")

    assert dear["unpriced"] == ["house-model"]
    assert dear["total"]["cost_usd"] >= 0.09
    assert (await office.do("usage.get"))["total"]["cost_usd"] == dear["total"]["cost_usd"]


async def test_a_conversation_that_no_run_could_pay_to_reread_goes_on_from_a_digest(office):
    await office.do("usage.set_price", model="claude-sonnet-5-6", input=40, output=40)
    office.model.will(says("Noted the giraffe.", input_tokens=60_000))
    office.model.always(lambda request: says("A giraffe."))
    await answer_to(office, "giraffe " * 10_000)

    answers = [(await answer_to(office, "which animal? " * 6000)).text for _ in range(2)]

    assert answers == ["A giraffe."] * 2


async def test_files_that_the_model_has_measured_are_no_longer_reserved_for_at_their_worst(office):
    image = io.BytesIO()
    Image.new("RGB", (8, 8)).save(image, "JPEG")
    await office.do("usage.set_price", model="claude-sonnet-5-6", input=100, output=100)
    office.model.always(lambda request: says("Seen."))

    for _ in range(5):
        await office.ben.sends("dot.jpg", image.getvalue(), "image/jpeg")
        await office.quiet()

    assert [message.text for message in office.ben.chat.shown] == ["Seen."] * 5
    assert str(office.model.requests[-1].body).count("'type': 'image'") == 5


async def test_one_agents_misnamed_model_fails_its_own_background_work_and_pauses_nobody_elses(office):
    await office.do("agents.create", name="Typo", instructions="Report.")
    await office.do("agents.edit", agent="typo", model="claude-sonet")
    office.model.will(fails(404, "not_found_error", "model: claude-sonet"), says("Reported."))

    for agent in ("typo", "relevo"):
        job = await office.do("jobs.create", by=office.ben, name=agent, schedule="0 9 * * *", agent=agent, message="Go")
        await office.do("jobs.run", by=office.ben, job=job["id"])
        await office.quiet()

    failure, report = (message.text for message in office.ben.chat.shown)
    assert "claude-sonet" in failure
    assert "Reported." in report


@pytest.mark.parametrize(
    ("base_url", "name", "asked"),
    [
        (None, "claude-sonnet-5-6", True),
        (None, "claude-opus-5", True),
        (None, "claude-haiku-4-5-20251001", False),
        (None, "claude-3-7-sonnet-20250219", False),
        ("http://127.0.0.1:8080", "claude-sonnet-5-6", False),
    ],
)
def test_reasoning_is_asked_for_only_where_it_is_known_to_be_offered(base_url, name, asked):
    wanted = {"thinking": ThinkingConfigAdaptiveParam(type="adaptive", display="summarized")}

    assert Model(name, "key", base_url).options_for(name) == (wanted if asked else {})
