"""Every firing is accounted for."""

import pytest

from engine.kernel.refusals import Refusal
from tests.standins.anthropic import calls, held, says


def texts(place):
    return [message.text for message in getattr(place, "shown", None) or place.chat.shown]


async def ping(office, schedule, **more):
    action = {"verb": "messages.post", "args": {"to": "me", "text": "ping"}, "notify": "never"}
    return await office.do("jobs.create", by=office.ben, name="Ping", schedule=schedule, **action | more)


async def history(office, job="J-1"):
    firings = (await office.do("jobs.history", job=job))["items"]
    return [
        (firing["state"], firing["scheduled_for"] and firing["scheduled_for"][5:16]) for firing in reversed(firings)
    ]


@pytest.mark.every_storage
async def test_a_reminder_says_its_time_back_and_fires_once_with_no_model(office):
    await office.ana.says("/recordar mañana a las 9 llamar al banco")
    said_back = await office.ana.next_card()
    assert "14" in said_back.text
    assert "09:00 (Europe/Madrid)" in said_back.text

    await office.at("2027-01-14T08:59:55+01:00")
    assert len(texts(office.ana)) == 1
    await office.at("2027-01-14T09:00:00+01:00")
    await office.restart()
    await office.at("2027-01-15T09:00:00+01:00")
    assert texts(office.ana)[1:] == ["⏰ llamar al banco"]
    assert office.model.requests == []
    assert (await office.do("jobs.get", job="J-1"))["state"] == "finished"


async def test_a_time_is_read_in_the_zone_of_whoever_types_it(office):
    await office.do("me.set", by=office.ben, timezone="lima")
    job = await ping(office, "0 8 * * *")

    assert (job["timezone"], job["next"][0]) == ("America/Lima", "2027-01-14T08:00:00-05:00")


async def test_a_late_reminder_says_when_it_was_due(office):
    await office.ben.says("/remind in 2 hours stretch")
    await office.quiet()
    await office.stop()
    office.clock.set("2027-01-13T20:00:00+01:00")
    await office.start()
    await office.quiet()

    assert texts(office.ben)[1] == "⏰ stretch\n\nIt was due on Wed 13 Jan, 17:00."


@pytest.mark.every_storage
async def test_after_downtime_a_job_runs_once_and_its_history_shows_what_was_missed(office):
    office.clock.set("2027-01-14T06:50:00+01:00")
    await ping(office, "hourly")
    await office.stop()
    office.clock.set("2027-01-14T10:10:00+01:00")
    await office.start()
    await office.quiet()
    await office.restart()
    await office.quiet()

    assert texts(office.ben) == ["ping"]
    assert await history(office) == [("skipped", "01-14T07:00"), ("completed", "01-14T10:00")]
    assert "3 firings were missed" in (await office.do("jobs.history", job="Ping"))["items"][1]["reason"]


async def test_when_clocks_change_a_job_runs_once_that_day_even_with_a_restart_in_the_repeated_hour(office):
    office.clock.set("2027-03-27T12:00:00+01:00")
    await ping(office, "30 2 * * *")
    for moment in ("01:59:00+01:00", "03:00:00+02:00", "03:31:00+02:00"):
        await office.at(f"2027-03-28T{moment}")
    assert await history(office) == [("completed", "03-28T03:00")]

    await office.do("jobs.pause", job="J-1")
    await office.at("2027-10-30T12:00:00+02:00")
    await office.do("jobs.resume", job="J-1")
    for moment in ("02:30:00+02:00", "02:10:00+01:00", "02:31:00+01:00", "04:00:00+01:00"):
        await office.at(f"2027-10-31T{moment}")
        await office.restart()
    assert await history(office) == [("completed", "10-31T02:30")]  # March's run has been pruned.


async def test_max_runs_ends_a_job_manual_runs_do_not_count_and_extending_it_brings_it_back(office):
    await ping(office, "hourly", max_runs=2)
    await office.do("jobs.run", job="ping")
    for hour in (15, 16, 17, 18):
        await office.at(f"2027-01-13T{hour}:00:30+01:00")
    assert len(texts(office.ben)) == 3
    assert (await office.do("jobs.list", by=office.ben))["items"] == []

    job = await office.do("jobs.edit", job="ping", max_runs=3)
    assert (job["state"], job["next"]) == ("active", ["2027-01-13T19:00:00+01:00"])


async def test_nothing_fires_after_until_even_if_the_service_was_down(office):
    await ping(office, "hourly", until="2027-01-13T17:30")
    await office.at("2027-01-13T23:00:00+01:00")

    assert (await history(office))[-1] == ("completed", "01-13T17:00")
    assert (await office.do("jobs.get", job="J-1"))["state"] == "finished"


@pytest.mark.parametrize(
    ("until", "means"),
    [("Friday", "15T23:59:59"), ("2027-01-15", "15T23:59:59"), ("el viernes a las 9", "15T09:00:00")],
)
async def test_until_a_day_means_through_that_day(office, until, means):
    assert (await ping(office, "hourly", until=until))["until"] == f"2027-01-{means}+01:00"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"schedule": "every 10s"}, "RELEVO_MIN_INTERVAL_S"),
        ({"schedule": "0 0 30 2 *"}, "never|30"),
        ({"schedule": "2020-01-01T09:00"}, "has passed"),
        ({"schedule": "weekly", "until": "in 1 hour"}, "would never run"),
        ({"schedule": "daily", "message": "Both"}, "does one thing"),
        ({"schedule": "daily", "notify": "match"}, "needs a `pattern`"),
        ({"schedule": "daily", "args": {"too": "me"}}, "“to” is missing"),
        ({"schedule": "daily", "verb": "keys.create", "args": {"name": "k"}}, "by a scheduled job"),
        ({"schedule": "daily", "verb": None, "args": None, "script": "date"}, "Only an agent"),
    ],
)
async def test_a_job_that_cannot_work_is_refused_with_the_cause(office, given, cause):
    with pytest.raises(Refusal, match=cause):
        await ping(office, **given)


async def test_a_firing_is_skipped_while_the_last_run_waits_and_only_the_first_skip_is_posted(office):
    await office.do("jobs.create", by=office.ben, name="Order", schedule="hourly", message="Order milk.")
    office.model.will(calls("http.request", method="POST", url=office.venue.url), says("Asked."), says("Ordered."))
    for hour in (16, 17, 18):
        await office.at(f"2027-01-13T{hour}:00:00+01:00")
    card, skipped = office.ben.chat.shown
    assert "Skipped. Its last run waits for an answer: /review D-1" in skipped.text

    await office.ben.presses(card, "Approve")
    await office.quiet()
    assert [state for state, _ in await history(office)] == ["completed", "skipped", "skipped"]
    assert texts(office.ben)[-1] == "Order · J-1\nOrdered."


async def test_a_job_made_in_a_thread_posts_there_and_a_reply_reaches_an_agent_that_knows_what_was_posted(office):
    topic = office.telegram.group(-1005678, forum=True).topic(7)
    office.model.will(calls("jobs.create", name="Disk", schedule="daily", message="Check the disk."), says("Set."))
    await office.ben.says("@relevo_bot check the disk daily", in_=topic)
    await office.quiet()
    office.model.will(says("Hi."), says("Disk is **91%** full."), says("Cleaning."))
    await office.ben.says("hello")
    await office.quiet()
    await office.at("2027-01-14T14:00:00+01:00")
    await office.carla.says("yes, clean it up", reply_to=topic.shown[-1])
    await office.quiet()

    assert texts(topic)[1].startswith("Disk · J-1\nDisk is 91% full.")
    assert 'posted_by="the service">\nDisk · J-1\nDisk is 91% full.' in office.model.requests[-1].last
    assert texts(office.ben) == ["Hi."]


async def test_a_message_job_knows_its_last_report_may_say_nothing_and_reads_the_urls_that_a_person_gave(office):
    url = f"{office.venue.url}/news"
    await office.ben.says(f"/job create every hour Tell me what is new on {url}")
    await office.quiet()
    office.model.will(calls("http.request", url=url), says("Two stories."), says("NOTHING_TO_SAY"))
    await office.at("2027-01-13T16:00:30+01:00")
    await office.at("2027-01-13T17:00:30+01:00")

    assert [text.splitlines()[-1] for text in texts(office.ben)[1:]] == ["Two stories."]
    assert len(office.venue.requests) == 1
    assert len(office.model.requests[-1].body["messages"]) == 1
    assert "Two stories." in office.model.requests[-1].last


async def test_a_message_job_can_use_another_model_and_resumes_after_a_restart(office):
    await office.do("jobs.create", by=office.ben, name="Brief", message="Brief me.", model="claude-haiku-5-5")
    office.model.will(cut := held(says("Never.")), says("Briefed."))
    await office.do("jobs.run", job="Brief")
    await cut.reached()
    await office.restart()

    assert (await office.ben.next_message()).text.endswith("Briefed.")
    assert office.model.requests[-1].body["model"] == "claude-haiku-5-5"


async def test_background_work_waits_at_four_fifths_of_the_budget_while_chat_and_reminders_go_on(office):
    await office.restart(RELEVO_DAILY_BUDGET_USD="1")
    office.model.will(says("Dear.", input_tokens=1000, output_tokens=80_000), says("Still here."))
    await office.carla.says("write a lot")
    await office.quiet()
    await office.do("jobs.create", by=office.ben, name="Brief", message="Brief me.", at="in 5 minutes")
    await office.do("reminders.create", by=office.ben, text="in 5 minutes stretch")
    await office.at("2027-01-13T15:06:00+01:00")
    await office.ben.says("hello")
    await office.quiet()

    assert texts(office.ben) == ["⏰ stretch", "Still here."]
    assert (await history(office))[0][0] == "needs_review"


async def test_watch_posts_the_difference_an_error_once_and_the_recovery(office):
    office.venue.page("/prices", "<p>Milk 1.10</p><p>Bread 2.00</p><p>Visitors 1</p>")
    await office.ben.says(f"/watch {office.venue.url}/prices 10m milk|bread")
    await office.quiet()
    office.venue.page("/prices", "<p>Milk 1.10</p><p>Bread 2.00</p><p>Visitors 2</p>")
    await office.at("2027-01-13T15:10:30+01:00")
    assert len(texts(office.ben)) == 1

    office.venue.page("/prices", "<p>Milk 1.25</p><p>Bread 2.00</p>")
    await office.at("2027-01-13T15:20:30+01:00")
    assert texts(office.ben)[1].endswith("It has changed:\n\n- Milk 1.10\n+ Milk 1.25")

    await office.restart(RELEVO_ALLOW_HOSTS=None)
    await office.at("2027-01-13T15:30:30+01:00")
    await office.at("2027-01-13T15:40:30+01:00")
    await office.restart(RELEVO_ALLOW_HOSTS=office.venue.host)
    await office.at("2027-01-13T15:50:30+01:00")
    failed, recovered = texts(office.ben)[2:]
    assert ("It failed." in failed, recovered.endswith("It works again.")) == (True, True)
    assert office.model.requests == []


async def test_a_watched_page_that_starts_failing_is_a_change_even_with_a_pattern(office):
    office.venue.page("/shop", "<p>Nothing yet</p>")
    await office.do("pages.watch", by=office.ben, url=f"{office.venue.url}/shop", every="10m", pattern="in stock")
    await office.quiet()
    office.venue.page("/shop", "<p>Oops</p>", status=503)
    await office.at("2027-01-13T15:10:30+01:00")

    assert "+ HTTP 503" in texts(office.ben)[0]


async def test_match_posts_only_a_result_with_the_pattern_which_cannot_hang_us(office):
    action = {"verb": "pages.read", "args": {"url": office.venue.url}, "notify": "match", "pattern": "(a+)+$"}
    await office.do("jobs.create", by=office.ben, name="Look", **action)
    for body in ("a" * 5000 + "!", "banana"):
        office.venue.page("/", body, content_type="text/plain")
        await office.do("jobs.run", job="look")
        await office.quiet()

    assert texts(office.ben) == ["Look · J-1\nHTTP 200\nbanana"]


async def test_a_backlog_of_one_jobs_posts_collapses_to_the_newest(office):
    await office.do("reminders.create", by=office.ben, text="hourly drink water")
    await office.restart(TELEGRAM_BOT_TOKEN=None)
    for hour in (16, 17, 18):
        await office.at(f"2027-01-13T{hour}:00:30+01:00")
    await office.restart(TELEGRAM_BOT_TOKEN=office.telegram.token)
    await office.quiet()

    assert texts(office.ben) == ["⏰ drink water\n\nIt replaces 2 earlier posts that could not be sent in time."]
