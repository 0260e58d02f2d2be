import pytest

from conversations.cards import Button, Card
from conversations.document import Span, paragraph
from conversations.markup import parse
from tests.standins import slack_fixtures

bench, live = slack_fixtures.bench, slack_fixtures.live
STOP = Button("Detener", "conversations.stop", {"run": 1}, "danger")
ANSWER = Card(text=parse("The **answer**."))


def progress(text, step=""):
    return Card(text=(*parse(text), *([paragraph(Span(f"{step}…", italic=True))] if step else [])), buttons=(STOP,))


class Turn:
    """Offers previews as the conversation does, handing back the id that it was given."""

    def __init__(self, bench, address, run_id=1):
        self.bench, self.address, self.run_id, self.shown = bench, address, run_id, None

    async def shows(self, text, step="", after_s=2.1):
        self.bench.clock.advance(after_s)
        self.shown = await self.bench.channel.preview(self.address, self.run_id, progress(text, step), self.shown)

    async def ends(self):
        await self.bench.channel.replace(self.address, self.shown, ANSWER)


@pytest.fixture
async def turn(live):
    await live.ana.says("@Relevo hola", in_=live.team)
    return Turn(live, (await live.heard()).address)


def assert_finished(place):
    (message,) = place.shown
    assert (message.text, message.buttons) == ("The answer.", [])


async def test_in_a_thread_a_turn_streams_with_its_step_and_a_way_to_stop(live, turn):
    for _ in range(2):
        assert await live.channel.preview(turn.address, 1, None, None) is None
    assert (live.team.typing, live.team.shown) == (["eyes"], [])

    await turn.shows("Let me loo")
    message = await live.team.next_card()
    assert (message.text, message.params["recipient_user_id"]) == ("Let me", "U0ANA")
    await turn.shows("Let me look.", step="Reading the table")
    assert (message.text, message.blocks[-1]["status"]) == ("Let me look.\nReading the table…", "in_progress")
    await turn.shows("It has 3 ro")
    assert (message.text.split()[-3:], message.blocks[-2]["status"]) == (["It", "has", "3"], "complete")

    await live.ana.presses(message, "Detener")
    assert (await live.heard()).token == STOP.token
    assert live.calls("chat.update") == []
    await turn.ends()
    assert_finished(live.team)
    assert live.slack.refusals == []


async def test_markup_that_is_half_written_does_not_break_the_stream(live, turn):
    answer = (
        "# Plan\n\nSome **bold words** and `a_b c`, snake_case, [a link](https://x.example/a).\n\n"
        "- one two\n- three\n\n"
        "| a | b |\n|---|---|\n| 1 | 2 |\n\n```python\nx = 1\ny = 2\n```\n\n"
        "1. first\n2. second\n\n> said so\n\nThe end now"
    )
    for length in range(1, len(answer) + 1):
        await turn.shows(answer[:length], after_s=1)
    (message,) = live.team.shown
    assert live.calls("chat.update") == []
    assert " ".join(message.text.split()) == (
        "Plan Some bold words and a_b c, snake_case, a link. • one two • three a b - - 1 2 x = 1 y = 2 "
        "1. first 2. second > said so The end"
    )


async def test_a_stream_pings_nobody_and_unfurls_nothing(live, turn):
    hostile = "<!channel> <@U0ANA> https://evil.example/?secret"
    await turn.shows(f"{hostile} `{hostile}`\n\n```\n{hostile}\n```", step=hostile)
    assert (await live.team.next_message()).text.count(hostile) == 4
    assert (live.slack.pings, live.slack.unfurled, len(live.calls("chat.startStream"))) == ([], [], 1)


@pytest.mark.parametrize("pause_s", [280, 310])
async def test_a_stream_that_outlives_five_minutes_goes_on_in_the_same_message(live, turn, pause_s):
    await turn.shows("one two")
    await turn.shows("one two three", after_s=pause_s)
    await turn.shows("one two three four")
    (message,) = live.team.shown
    assert (message.text, message.buttons) == ("one two three four", ["Detener"])
    await turn.ends()
    assert_finished(live.team)


async def test_an_answer_finishes_a_stream_that_slack_has_closed(live, turn):
    await turn.shows("one two")
    live.clock.advance(310)
    await turn.ends()
    assert_finished(live.team)


@pytest.mark.parametrize("previews", [0, 1])
async def test_a_restart_in_mid_stream_finishes_the_same_message(live, turn, previews):
    await turn.shows("one two")
    live.channel = live.another_process()
    for _ in range(previews):
        await turn.shows("again")
        assert live.team.shown[0].text == "again"
    await turn.ends()
    assert_finished(live.team)


@pytest.mark.parametrize(
    ("method", "error"),
    [
        ("chat.startStream", "channel_type_not_supported"),
        ("chat.startStream", 429),
        ("chat.startStream", 404),
        ("chat.appendStream", "message_not_in_streaming_state"),
        ("chat.appendStream", 503),
    ],
)
async def test_where_streaming_fails_edits_take_over(live, turn, method, error):
    live.slack.fail(method, error)
    await turn.shows("one two")
    await turn.shows("one two three")
    assert [each.text for each in live.team.shown] == ["one two three"]


@pytest.mark.parametrize("method", ["chat.startStream", "chat.postMessage"])
async def test_a_preview_whose_answer_is_lost_is_found_again(live, turn, method):
    place = live.team if method == "chat.startStream" else live.ana.chat
    turn = turn if place is live.team else Turn(live, place.address)
    live.slack.lose_answer(method)
    await turn.shows("one two")
    await turn.shows("one two three")
    await turn.ends()
    assert_finished(place)


async def test_a_stream_that_grows_too_long_shows_its_end(live, turn):
    await turn.shows("word " * 100)
    await turn.shows("word " * 3000 + "last")
    (message,) = live.team.shown
    assert (message.text[0], message.text[-4:], message.buttons) == ("…", "last", ["Detener"])


async def test_a_thread_in_a_direct_message_streams_and_its_top_is_edited_at_a_pace(bench):
    await Turn(bench, bench.ana.chat.topic(7).address, 2).shows("one two")
    assert len(bench.calls("chat.startStream")) == 1

    turn = Turn(bench, bench.ana.account)
    assert await bench.channel.preview(turn.address, 1, None, None) is None
    await turn.shows("one")
    await turn.shows("one two", after_s=0)
    await turn.shows("one two three")
    await turn.shows("one two three")
    assert bench.ana.chat.shown[-1].edits == ["one two three"]


async def test_previews_are_dropped_while_slack_throttles_and_the_answer_is_not(bench):
    turn = Turn(bench, bench.ana.account)
    await turn.shows("one")
    bench.slack.fail("chat.update", 429, retry_after=30)
    for text in ("two", "three", "four"):
        await turn.shows(text)
    assert (len(bench.calls("chat.update")), bench.clock.slept, bench.channel.fault) == (1, [], None)
    await turn.ends()
    assert_finished(bench.ana.chat)


async def test_many_turns_at_once_leave_room_in_slacks_limits_for_their_answers(bench):
    bench.slack.throttling = True
    people = [bench.slack.person(number, f"Person {number}") for number in range(10, 28)]
    turns = [Turn(bench, person.chat.topic(7).address, number) for number, person in enumerate(people)]
    for second in range(40):
        bench.clock.advance(1)
        for turn in turns:
            await turn.shows("word " * (second + 2), after_s=0)
    for turn, person in zip(turns, people, strict=True):
        await turn.ends()
        assert_finished(person.chat)
    assert bench.slack.refusals == []
