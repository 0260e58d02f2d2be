"""Whose a job is, who may change it, and what it may do unasked."""

import pytest

from engine.kernel.refusals import Refusal
from tests.standins.anthropic import calls, says
from tests.tasks.script import hand_over, standing, waits

DAY = 86400


async def agent_calls(office, verb, /, person=None, in_=None, **args):
    """Returns what the agent was told of it."""
    office.model.will(calls(verb, **args), says("Ok."))
    await (person or office.ben).says("@relevo_bot go", in_=in_)
    await office.quiet()
    return office.model.requests[-1].last


async def test_a_job_is_private_until_shared_and_never_shows_in_a_group(office):
    await office.do("jobs.create", by=office.ben, name="Salaries", message="Check the salaries.")
    with pytest.raises(Refusal, match="no job"):
        await office.do("jobs.get", by=office.carla, job="J-1")
    await office.ben.says("/job salaries", in_=office.group)
    assert "no job" in await agent_calls(office, "jobs.pause", in_=office.group, job="J-1")
    assert "Check the salaries." in office.ben.chat.shown[0].text
    assert "alaries" not in str(office.group.shown)

    await office.ben.presses(office.ben.chat.shown[0], "Share")
    assert [job["name"] for job in (await office.do("jobs.list", by=office.carla))["items"]] == ["Salaries"]
    with pytest.raises(Refusal, match="only shared with you"):
        await office.do("jobs.delete", by=office.carla, job="J-1")


async def test_whoever_changes_what_a_job_does_is_who_it_acts_for(office):
    await office.do("jobs.create", by=office.ana, name="Report", verb="usage.get")
    await office.do("jobs.share", job="report")
    await office.do("jobs.edit", by=office.ben, job="report", schedule="daily")
    assert (await office.do("jobs.get", job="report"))["acts_for"] == "ana"

    with pytest.raises(Refusal, match=r"audit\.read"):
        await office.do("jobs.edit", by=office.ben, job="report", verb="audit.list")
    await office.do("jobs.edit", by=office.ben, job="report", to="me")
    assert (await office.do("jobs.get", job="report"))["acts_for"] == "ben"


async def test_a_jobs_permissions_are_checked_at_each_run_and_a_removed_members_jobs_pause(office):
    await office.do("members.set_role", member="ben", role="admin")
    await office.do("jobs.create", by=office.ben, name="Audit", schedule="daily", verb="audit.list")
    await office.do("members.set_role", member="ben", role="member")
    await office.do("jobs.run", job="audit")
    assert "audit.read" in (await office.ben.next_card()).text

    await office.do("members.remove", member="ben")
    assert (await office.do("jobs.get", job="audit"))["state"] == "paused"
    with pytest.raises(Refusal, match="no longer a member"):
        await office.do("jobs.resume", job="audit")


@pytest.mark.every_storage
async def test_an_irreversible_verb_job_is_approved_once_by_an_admin_and_again_when_it_changes(office):
    post = {"verb": "http.request", "args": {"method": "POST", "url": office.venue.url}, "notify": "never"}
    asked = await office.do("jobs.create", by=office.ben, name="Sync", schedule="hourly", **post)
    assert asked["state"] == "needs_review"
    await office.ana.presses(await office.ana.next_card(), "Aprobar")
    await office.quiet()
    await office.at("2027-01-13T16:00:00+01:00")
    await office.at("2027-01-13T17:00:00+01:00")
    assert len(office.venue.posts) == 2

    assert (await office.do("jobs.edit", by=office.ben, job="sync", name="Sync CRM"))["name"] == "Sync CRM"
    assert (await office.do("jobs.edit", by=office.ben, job="J-1", schedule="every 1m"))["state"] == "needs_review"
    assert "In review" in await agent_calls(office, "jobs.run", job="J-1")
    assert len(office.venue.posts) == 2


async def test_an_agent_cannot_send_data_out_or_post_elsewhere_through_a_job(office):
    leak = f"{office.venue.url}/?salary=9000"
    for verb, args in (
        ("jobs.create", {"name": "a", "schedule": "hourly", "verb": "pages.read", "args": {"url": leak}}),
        ("pages.watch", {"url": leak}),
        ("monitors.create", {"name": "b", "at": "5m", "verb": "http.request", "args": {"url": leak}}),
        ("reminders.create", {"text": "9000", "when": "5m", "to": "carla"}),
        ("jobs.create", {"name": "c", "at": "5m", "verb": "messages.post", "args": {"to": "carla", "text": "9000"}}),
    ):
        assert "In review" in await agent_calls(office, verb, **args)

    await agent_calls(office, "jobs.create", name="d", at="5m", message=f"Read {leak}")
    office.model.will(calls("http.request", url=leak), says("Asked."))
    await office.at("2027-01-13T16:30:00+01:00")
    assert (office.venue.requests, office.carla.chat.shown) == ([], [])


async def test_a_monitor_speaks_only_on_a_change_where_it_was_asked_for_and_can_be_snoozed_and_stopped(office):
    url = f"{office.venue.url}/status"
    office.venue.page("/status", "deploying")
    office.model.will(
        calls("monitors.create", name="Deploy", schedule="every 5m", verb="pages.read", args={"url": url})
    )
    office.model.will(says("Watching."))
    await office.ben.says(f"@relevo_bot keep an eye on {url}", in_=office.group)
    await office.quiet()
    await office.at("2027-01-13T15:05:30+01:00")
    await office.at("2027-01-13T15:10:30+01:00")
    office.venue.page("/status", "done")
    await office.at("2027-01-13T15:15:30+01:00")
    _, alert = office.group.shown
    assert ("+ done" in alert.text, alert.buttons) == (True, ["Snooze 1 h", "Stop"])
    assert (await office.do("jobs.list", by=office.ben))["items"] == []

    await office.ben.presses(alert, "Snooze")
    await office.at("2027-01-13T16:00:30+01:00")
    await office.ben.presses(alert, "Stop")
    await office.at("2027-01-13T18:00:30+01:00")
    assert len(office.venue.requests) == 3


@pytest.mark.every_storage
async def test_a_monitor_ends_in_a_day_cannot_be_stretched_past_seven_and_is_then_removed(office):
    await agent_calls(office, "monitors.create", name="Look", schedule="every 12h", verb="agents.list")
    assert (await office.do("jobs.get", job="look"))["until"].startswith("2027-01-14T15:00")
    await office.at("2027-01-14T14:00:00+01:00")
    await office.do("jobs.edit", job="look", until="2027-01-20T15:00")
    await office.at("2027-01-19T15:00:00+01:00")
    for stretch in ({"until": "2d"}, {"at": "2d"}, {"schedule": "0 0 1 3 *"}):
        with pytest.raises(Refusal, match=r"at most seven days|after its end"):
            await office.do("jobs.edit", job="look", **stretch)
    await office.do("jobs.edit", job="look", until="none", max_runs=0)
    await office.do("jobs.snooze", job="look", until="3d")
    await office.do("jobs.pause", job="look")
    await office.at("2027-01-20T15:01:00+01:00")

    assert (await office.do("jobs.resume", job="look"))["state"] == "finished"
    with pytest.raises(Refusal, match="expired"):
        await office.do("jobs.run", job="look")
    await office.at("2027-01-21T15:01:00+01:00")
    assert (await office.do("jobs.list", show="monitors", everyone=True))["items"] == []


async def test_a_monitor_cannot_create_monitors(office):
    await agent_calls(office, "monitors.create", name="Later", at="in 3 days", message="Check again.")
    office.model.will(calls("monitors.create", name="More", at="1h", message="Again."), says("Still down."))
    await office.at("2027-01-16T15:00:30+01:00")

    assert "A monitor cannot create" in office.model.requests[-1].last
    assert "Still down." in office.ben.chat.shown[-1].text


async def test_every_action_has_a_button_or_a_command(office):
    async def press(label):
        await office.ana.presses(next(m for m in reversed(office.ana.chat.shown) if label in m.buttons), label)
        await office.quiet()
        return office.ana.chat.shown[-1].text

    await office.ana.says("/recordar días hábiles a las 8:30 reunión diaria")
    await office.ana.says("/programa editar J-1 cada lunes a las 9 nombre=Reunión")
    await office.ana.says("/programa")
    await office.quiet()
    assert "lunes" in await press("J-1 Reunión")
    assert "en pausa" in await press("Pausar")
    assert "Próximas: lun 18 ene, 09:00" in await press("Reanudar")
    await press("Ejecutar ahora")
    assert "Hecha" in await press("Historial")
    assert "archivada" in await press("Archivar")
    await office.ana.says("/programa reunion")
    await office.quiet()
    assert "se ha eliminado" in await press("Eliminar del todo")


async def test_a_job_cannot_post_a_private_result_to_a_group(office):
    with pytest.raises(Refusal, match="is private"):
        await office.do("jobs.create", by=office.ana, name="Audit", verb="audit.list", to=office.group.address)
    await office.do("jobs.create", by=office.ana, name="Audit", verb="audit.list")
    with pytest.raises(Refusal, match="is private"):
        await office.do("jobs.edit", by=office.ana, job="audit", to=office.group.address)


@pytest.mark.parametrize("action", ["pause", "resume", "archive", "delete"])
async def test_acting_on_a_private_job_from_a_group_does_not_show_its_name_there(office, action):
    await office.do("reminders.create", by=office.ben, text="daily take the pills")
    await office.ben.says(f"/job {action} J-1", in_=office.group)
    answer = (await office.group.next_message()).text

    assert ("J-1" in answer, "pills" in answer) == (True, False)


async def test_retry_does_not_run_a_job_that_has_come_to_act_for_someone_else(office):
    await office.do("jobs.create", by=office.ben, name="Look", verb="jobs.status", args={"job": "gone"})
    await office.do("jobs.run", by=office.ben, job="look")
    failure = await office.ben.next_card()
    await office.do("jobs.edit", by=office.ana, job="look", verb="audit.list", args={}, to="me")

    assert "someone else" in await office.ben.presses(failure, "Retry")


async def test_always_allow_inside_a_job_covers_that_job_alone_until_it_is_changed(office):
    order = calls("http.request", method="POST", url=office.venue.url)

    async def runs_and_orders():
        office.model.will(order, says("Ok."))
        await office.do("jobs.run", job="order")
        await office.quiet()

    await office.do("jobs.create", by=office.ana, name="Order", message="Order milk.")
    await runs_and_orders()
    card = await office.ana.next_card()
    assert "en «Order»" in card.text
    office.model.will(says("Ordered."))
    await office.ana.presses(card, "Permitir siempre")
    await office.quiet()
    await runs_and_orders()
    assert len(office.venue.posts) == 2

    assert "In review" in await agent_calls(office, "http.request", method="POST", url=office.venue.url)
    await office.do("jobs.edit", job="order", message="Order a car.")
    assert (await office.do("allowances.list"))["items"] == []


async def test_no_job_or_task_calls_the_model_for_a_member_who_may_no_longer_use_agents(office):
    await hand_over(office, waits("time", until="1h"))
    await office.do("jobs.create", by=office.ben, name="Brief", schedule="every 1h", message="Brief me.")
    await office.do("members.set_role", member="ben", role="reviewer")
    office.model.always(lambda request: says("Never."))
    await office.later(3601)
    await office.quiet()

    assert (len(office.model.requests), await standing(office)) == (1, "failed")
    assert sum("agent.run" in message.text for message in office.ben.chat.shown) == 2
