"""The real process, killed with SIGKILL."""

import asyncio
import random
import re
from collections import Counter

import pytest

from tests.standins.anthropic import calls, held, says
from tests.standins.server import until, watch

pytestmark = pytest.mark.slow


def texts(person):
    return [message.text for message in person.chat.shown]


async def test_a_card_outlives_a_kill_and_two_presses_by_the_right_person_make_one_post(real_office):
    office = real_office
    await office.start()
    office.model.will(calls("http.request", method="POST", url=office.venue.url), says("Asked."), says("Booked."))
    await office.ben.says("@relevo_bot book the venue", in_=office.group)
    card = await office.group.next_card()
    await until(lambda: office.group.shown[-1].text == "Asked.")
    await office.crash()

    await office.sam.presses(card, "Approve")
    await office.carla.presses(card, "Approve")
    assert (office.venue.posts, card.buttons[:1]) == ([], ["Approve"])
    await office.ben.presses(card, "Approve", wait=False)
    await office.ben.presses(card, "Approve")
    await until(lambda: office.group.shown[-1].text == "Booked.")

    assert len(office.venue.posts) == 1
    await card.shows("carried out (HTTP 200)")
    assert "Ben chose “Approve”" in card.text
    assert office.venue.url in card.text


async def test_a_kill_at_each_boundary_of_a_turn_loses_nothing_and_repeats_no_finished_step(real_office):
    office, ben, page = real_office, real_office.ben, f"{real_office.venue.url}/page"
    await office.start()
    await ben.says("/me")
    await ben.next_message()
    await office.telegram.confirmed()

    storing = office.telegram.hold("getUpdates")
    office.model.will(first_try := held(says("Never sent.")))
    await ben.says(f"note this down and read {page}")
    await storing.reached()  # Stored, and Telegram has not been told.
    await first_try.reached()
    office.model.will(calls("me.set", name="Benjamin"), thinking := held(says("Half"), after_text=True))
    await office.crash()

    await thinking.reached()  # During the model call, after a finished step.
    reading = office.venue.hold()
    office.model.will(calls("http.request", url=page), says("All done."))
    await office.crash()

    await reading.reached()  # During a tool that only reads, which is safe to do again.
    before = office.telegram.hold("sendMessage")
    await office.crash()

    await before.reached()
    after = office.telegram.hold("sendMessage", after=True)
    await office.crash()

    await after.reached()
    await office.crash()

    # Telegram cannot be asked whether a message arrived, so the one whose reply was lost goes again.
    await until(lambda: texts(ben)[1:] == ["All done.", "All done."])
    assert [record["verb"] for record in (await office.do("audit.list"))["items"]] == ["me.set"]
    assert len(office.model.requests) == 5
    assert office.model.requests[-1].text.count("note this down") == 1


async def test_a_kill_during_an_irreversible_action_goes_to_a_person_and_is_not_repeated(real_office):
    office, posting = real_office, real_office.venue.hold()
    await office.start()
    office.model.will(calls("http.request", method="POST", url=office.venue.url))
    office.model.always(lambda request: says("Noted."))
    await office.ben.says("book the venue")
    await office.ben.presses(await office.ben.next_card(), "Approve")
    await posting.reached()
    await office.crash()

    await until(lambda: any(message.buttons == ["It happened", "It did not"] for message in office.ben.chat.shown))
    await until(lambda: "do not repeat it" in office.model.requests[-1].last)
    assert len(office.venue.posts) == 1


async def test_a_clean_stop_finishes_the_action_under_way_and_resumes_the_turn(real_office):
    office, posting, slow = real_office, real_office.venue.hold(), held(says("Never sent."))
    await office.start()
    office.model.will(slow, calls("http.request", method="POST", url=office.venue.url))
    office.model.always(lambda request: says("Here."))
    await office.carla.says("think")
    await slow.reached()
    await office.ben.says("book the venue")
    card = await office.ben.next_card()
    await office.ben.presses(card, "Approve")
    await posting.reached()
    office.process.terminate()
    await watch(lambda: False, 0.5)
    posting.release()

    assert await asyncio.wait_for(office.process.wait(), 10) == 0
    await office.start()
    await card.shows("carried out")
    assert (await office.carla.next_message()).text == "Here."
    assert office.telegram.token not in office.log


@pytest.mark.parametrize("seed", [1, 2])
async def test_kills_at_random_moments_lose_no_message_and_repeat_no_action(real_office, seed):
    office, dice = real_office, random.Random(seed)
    people = [office.telegram.person(4000 + n, f"P{n}", "en") for n in range(24)]
    await office.start(RELEVO_MEMBERS=",".join(person.account for person in people))
    done_steps = {}

    def act(request):
        order = re.search(r"order (\d+)", request.text)[1]
        steps = str(request.body["messages"]).count("'tool_result'")
        assert steps >= done_steps.get(order, 0), "A finished step was lost."
        done_steps[order] = steps
        if steps == 0:
            return calls("agents.list")
        if steps == 1:
            return calls("http.request", method="POST", url=f"{office.venue.url}/{order}")
        return says("Settled." if "answered D-" in request.text else "Asked.")

    async def approve(person):
        await person.says(f"order {person.id}")
        while "Settled." not in texts(person):
            message = await person.next_message(100)
            # A turn that is cut three times with no new step stops, and offers Retry.
            for label in {"Approve", "Retry"} & set(message.buttons):
                await person.presses(message, label, wait=False)

    def activity():
        sent = [call for call in office.telegram.calls if call.method == "sendMessage"]
        return len(sent) + len(office.model.requests) + len(office.venue.requests)

    office.model.always(act)
    async with asyncio.TaskGroup() as team:
        for wave in range(6):
            kill_at = activity() + dice.randint(1, 25)
            for person in people[4 * wave :][:4]:
                team.create_task(approve(person))
            await watch(lambda kill_at=kill_at: activity() >= kill_at, 2)
            await office.crash()

    posts = Counter(post.path for post in office.venue.posts)
    assert set(posts.values()) == {1}
    for person in people:
        if f"/{person.id}" not in posts:
            await until(lambda person=person: any("Unknown result" in text for text in texts(person)))
