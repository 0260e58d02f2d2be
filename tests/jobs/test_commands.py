"""Jobs and tasks as people type them."""

import json

import pytest

from engine.kernel.refusals import Refusal
from tests.tasks.script import settle, waits

RESTART = {"verb": "messages.post", "args": {"to": "me", "text": "{service}"}, "notify": "never"}


async def answer(office, line):
    await office.ben.says(line)
    await office.quiet()
    return office.ben.chat.shown[-1]


@pytest.mark.parametrize("name", ["ben", "sara", "walt"])
async def test_the_commands_work_on_every_channel(closed_office, name):
    office = closed_office
    await office.add_slack()
    await office.add_whatsapp()
    await office.start()
    person = getattr(office, name)
    office.model.will(waits("time", until="1d"))
    for line in ("/remind in 2 hours stretch", f"/watch {office.venue.url}", "/task Plan it", "/job", "/watch"):
        await person.says(line)
        await settle(office)
    await office.later(7200)
    await office.quiet()

    reminder, watch, task, listed, usage, due = (message.text for message in getattr(person, "chat", person).shown)
    assert ("J-1 · stretch" in reminder, "Every hour" in watch, "T-1 · Plan it" in task) == (True, True, True)
    assert ("J-2" in listed, "watch https://example.com" in usage, "⏰ stretch" in due) == (True, True, True)


@pytest.mark.slow
async def test_the_commands_and_jobs_create_work_from_the_shell_with_no_service(closed_office):
    office = closed_office
    job = {"name": "Brief", "schedule": "30 8 * * 1-5", "timezone": "America/Lima", "to": "terminal:local"}
    job |= {"message": "Brief me.", "agent": "relevo", "model": "claude-haiku-5-5", "max_runs": 2, "notify": "change"}
    for words, expected in (
        (("do", "jobs.create", json.dumps(job)), 'T08:30:00-05:00"'),
        (("remind", "tomorrow", "at", "9", "call the bank"), "J-2 · call the bank"),
        (("watch", office.venue.url, "10m"), "Every 10 minutes"),
        (("job", "list"), "J-1 · Brief · weekdays at 08:30"),
        (("task", "Plan it"), "T-1 is accepted"),
    ):
        code, output, errors = await office.shell(*words)
        assert (code, expected in output) == (0, True), output + errors


async def test_a_runbook_is_run_by_a_name_of_several_words_and_says_how_to_give_its_inputs(office):
    await office.do("jobs.create", by=office.ben, name="Restart a service", inputs="service", **RESTART)
    card = await answer(office, "/job restart a service")
    assert ("/job run J-1 service=…" in card.text, "Run now" in card.buttons) == (True, False)

    assert "/job run J-1 service=…" in (await answer(office, "/job run restart a service")).text
    await answer(office, "/job run restart a service service=the api")
    assert "the api" in [message.text for message in office.ben.chat.shown]


async def test_what_could_never_run_as_it_is_meant_to_is_refused(office):
    with pytest.raises(Refusal, match="needs a default"):
        await office.do("jobs.create", name="Restart", schedule="daily", inputs="service", **RESTART)
    with pytest.raises(Refusal, match="needs a `schedule` or an `at`"):
        await office.do("monitors.create", name="Look", verb="agents.list")


async def test_snoozing_never_brings_a_reminder_forward(office):
    await answer(office, "/remind tomorrow at 9 call the bank")

    assert "not due until Thu 14 Jan, 09:00" in (await answer(office, "/job snooze J-1")).text


@pytest.mark.parametrize("noun", ["job", "remind", "watch"])
async def test_each_can_be_listed_and_cancelled_by_the_word_that_made_it(office, noun):
    await answer(office, "/remind list the groceries tomorrow at 9")

    assert "J-1 · list the groceries" in (await answer(office, f"/{noun} list")).text
    assert "archived" in (await answer(office, f"/{noun} cancel J-1")).text


async def test_job_create_takes_the_options_that_edit_does(office):
    await answer(office, "/job create daily Say hello model=claude-haiku-5-5 timezone=America/Lima max_runs=2")
    job = await office.do("jobs.get", job="J-1")

    assert (job["message"], job["model"], job["max_runs"]) == ("Say hello", "claude-haiku-5-5", 2)
    assert job["next"][0] == "2027-01-14T09:00:00-05:00"


async def test_a_slip_is_understood_or_refused_and_starts_nothing_else(office):
    assert "Every 5 minutes" in (await answer(office, f"/watch 5m {office.venue.url}")).text
    assert "Every 10 minutes" in (await answer(office, "/job edit J-1 every=10m")).text
    assert "Every 20 minutes" in (await answer(office, "/job edit J-1 20m")).text
    assert "Something is missing" in (await answer(office, "/job edit J-1")).text
    assert "Write it in full" in (await answer(office, "/watch /prices")).text

    office.model.will(waits("time", until="1d"))
    await answer(office, "/task Plan it")
    assert "/task say T-1" in (await answer(office, "/task pause T-1")).text
    assert "/task say T-1 use euros" in (await answer(office, "/task T-1 use euros")).text
    assert "Something is missing" in (await answer(office, "/task extend T-1")).text
    await answer(office, "/task stop T-1")
    assert (await office.do("tasks.list", by=office.ben))["items"] == []


async def test_an_instruction_is_edited_without_quotes(office):
    await answer(office, "/job create daily Say hello")
    await answer(office, "/job edit J-1 message=Say what is due tomorrow max_runs=2")
    job = await office.do("jobs.get", job="J-1")

    assert (job["message"], job["when"], job["max_runs"]) == ("Say what is due tomorrow", "every day at 09:00", 2)


async def test_inputs_can_be_given_as_a_mapping(office):
    inputs = {"service": "text", "env": ["prod", "staging"], "replicas": {"type": "number", "default": 2}}
    await office.do("jobs.create", name="Restart", inputs=inputs, **RESTART)

    assert [tuple(item.values()) for item in (await office.do("jobs.get", job="J-1"))["inputs"]] == [
        ("service", "text", None, None),
        ("env", "text", ["prod", "staging"], None),
        ("replicas", "number", None, 2),
    ]


async def test_a_job_from_the_command_line_posts_to_an_owner_who_is_in_chat(office):
    await office.do("reminders.create", text="renew the certificate", when="1h")
    await office.later(3600)

    assert "renew the certificate" in (await office.ana.next_message()).text


async def test_a_result_also_shows_in_the_thread_of_its_chat_where_it_was_asked_for(office):
    forum = office.telegram.group(-1005678, forum=True)
    old, new = forum.topic(11), forum.topic(12)
    await office.ben.says("/remind in 2 hours stretch", in_=old)
    await office.ben.says("/job run J-1", in_=new)
    await office.quiet()

    assert (old.shown[-1].text, new.shown[-1].text) == ("⏰ stretch", "⏰ stretch")


async def test_a_name_of_several_words_needs_no_quotes_before_a_time(office):
    await answer(office, "/job create daily Check the disk")

    assert "Every 2 hours" in (await answer(office, "/job edit check the disk every 2h")).text
    assert "J-1" in (await answer(office, "/job snooze check the disk 3h")).text


async def test_the_same_watch_again_sets_how_often_and_resumes_it(office):
    watch = f"/watch {office.venue.url}"
    await answer(office, f"{watch} 10m")
    await answer(office, "/job pause J-1")
    await answer(office, f"{watch} 5m")
    await answer(office, f"{watch} 5m euro")
    await office.ben.says(f"{watch} 5m", in_=office.group)
    await answer(office, f"{watch} 5m")

    jobs = (await office.do("jobs.list", by=office.ben))["items"]
    assert [(job["state"], job["when"]) for job in jobs] == [("active", "every 5 minutes")] * 3


async def test_a_card_says_where_something_posts_as_its_reader_knows_it(office):
    await office.ben.says("/remind in 2 hours stretch", in_=office.group)
    await answer(office, "/hook create mine")

    assert "To: the group telegram:-1001234" in (await answer(office, "/job J-1")).text
    assert "H-1 · mine · this chat" in (await answer(office, "/hook")).text
    assert "To: Carla (telegram:1003)" in (await answer(office, "/job edit J-1 to=carla")).text


async def test_with_no_model_an_instruction_is_refused_now_rather_than_failing_later(closed_office):
    await closed_office.start(ANTHROPIC_API_KEY=None, ANTHROPIC_BASE_URL=None)

    assert "No model is set up yet" in (await answer(closed_office, "/job create daily Say hello")).text
    assert (await closed_office.do("jobs.list", by=closed_office.ben))["items"] == []


async def test_a_value_without_quotes_keeps_its_signs_and_links(office):
    message = "Say if load > 5 at https://example.com/?id=3 or status=down"
    await answer(office, "/job create daily Say hello")
    await answer(office, f"/job edit J-1 message={message} max_runs=2")
    await answer(office, f"/hook create alerts message={message}")

    assert [(await office.do("jobs.get", job=job))["message"] for job in ("J-1", "J-2")] == [message] * 2


async def test_a_job_cannot_attach_a_file_that_its_member_may_not_open(office):
    await office.do("tables.create", by=office.carla, name="Salaries", columns="Name")
    await office.carla.says("/table export Salaries csv")
    await office.quiet()
    asking = {"question": "Is this it?", "files": ["F-1"]}
    await office.do("jobs.create", by=office.ben, name="Peek", verb="decisions.ask", args=asking)
    await answer(office, "/job run J-1")
    await office.quiet()

    assert [message.file for message in office.ben.chat.shown if message.file] == []
    assert "It failed" in office.ben.chat.shown[-1].text


async def test_a_job_from_the_command_line_reads_the_tables_that_were_made_there(office):
    await office.do("tables.create", name="Leads", columns="Company")
    await office.do("rows.add", table="Leads", values={"Company": "Acme"})
    await office.do("jobs.create", name="Leads", verb="rows.list", args={"table": "Leads"}, at="1h")
    await office.later(3600)

    assert "Acme" in (await office.ana.next_message()).text
