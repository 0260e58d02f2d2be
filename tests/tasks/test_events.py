"""Waiting on rows, tables, hooks, monitors and mail."""

import re

import pytest

from tests.mail_servers import Dovecot, message
from tests.standins.anthropic import calls, held, says
from tests.tasks.script import closes, hand_over, hook, settle, standing, waits


@pytest.fixture
async def invoices(office):
    await office.do("tables.create", by=office.ana, name="Invoices", columns="Client, Paid:boolean, Total:number")
    await office.do("rows.add", by=office.ana, table="Invoices", values={"Client": "Acme", "Paid": False})
    await office.do("tables.share", by=office.ana, table="Invoices", to="ben", access="read")
    await office.do("agents.attach_database", by=office.ana, agent="relevo", table="Invoices", access="read")

    async def change(verb="rows.update", **args):
        await office.do(verb, by=office.ana, **args)
        await office.quiet()

    return change


@pytest.fixture
async def inbox(office):
    server = await office.add(Dovecot(now=office.clock.now))
    await office.restart(**server.env)
    await office.do("agents.attach_mailbox", agent="relevo", readers="members")
    return server


def woken_by(office):
    return [request.last for request in office.model.requests[1:]]


@pytest.mark.every_storage
async def test_any_change_of_a_row_wakes_it(office, invoices):
    await hand_over(office, waits("event", row="L-1"), closes())
    await invoices(row="L-1", values={"Total": 90})

    assert "was changed (Total)" in woken_by(office)[0]


async def test_a_row_wakes_it_only_when_it_comes_to_have_the_value_however_soon_again(office, invoices):
    paid = waits("event", row="L-1", where={"paid": True})
    await hand_over(office, paid, waits("time", until="1m"), paid, paid, closes())
    await invoices(row="L-1", values={"Total": 90})
    assert woken_by(office) == []

    await invoices(row="L-1", values={"Paid": True})
    await invoices(row="L-1", values={"Paid": False})
    await office.later(61)
    await office.quiet()
    assert len(woken_by(office)) == 2

    await invoices(row="L-1", values={"Paid": True})
    assert ["Acme" in text for text in woken_by(office)] == [True, False, True, True]


async def test_it_is_told_when_the_row_that_it_waits_for_is_deleted(office, invoices):
    await hand_over(office, waits("event", row="L-1", where={"Paid": True}), closes("blocked"))
    await invoices("rows.delete", row="L-1")

    assert await standing(office) == "blocked"


async def test_it_learns_nothing_more_of_a_table_that_is_no_longer_shared(office, invoices):
    await hand_over(office, waits("event", table="Invoices"), closes("blocked"))
    await invoices("tables.share", table="Invoices", to="ben", access="none")
    await invoices("rows.add", table="Invoices", values={"Client": "Secret Ltd"})

    assert ["Secret" in text for text in woken_by(office)] == [False]


async def test_a_tables_new_row_wakes_it_if_it_has_the_value_and_a_wrong_condition_is_refused(office, invoices):
    await hook(office)
    await hand_over(
        office,
        waits("event", hook="figures", where={"Total": 90}),
        waits("event", table="Invoices", where={"Amount": 90}),
        waits("event", table="Invoices", where={"Total": "90"}),
        closes(),
    )
    for client, total in (("Small", 5), ("Large", 90)):
        await invoices("rows.add", table="Invoices", values={"Client": client, "Total": total})

    not_for_hooks, no_column, added = woken_by(office)
    assert "only for a row or a table" in not_for_hooks
    assert "no column Amount" in no_column
    assert ("Large" in added, "Small" in added) == (True, False)


@pytest.mark.every_storage
async def test_all_that_came_while_it_worked_or_waited_for_something_else_reaches_it_once(office):
    post, listening = await hook(office), waits("event", hook="figures")
    working = held(listening)
    await hand_over(office, listening, working, waits("time", until="1h"), listening, listening)
    await post({"part": "one"})
    await working.reached()
    for part in ("two", "three"):
        await office.later(400)
        await post({"part": part})
    await office.later(1)
    working.release()
    await office.quiet()
    await post({"part": "four"})
    await office.later(3601)
    await office.quiet()

    heard = [[part for part in ("one", "two", "three", "four") if f'"{part}"' in text] for text in woken_by(office)]
    assert heard == [["one"], ["two", "three"], [], ["four"]]


async def test_a_monitor_that_checks_once_gives_it_its_finding_and_not_only_its_end(office):
    url = f"{office.venue.url}/status"
    office.venue.page("/status", "published")
    check = calls("monitors.create", name="Status", at="in 3 days", verb="pages.read", args={"url": url})
    await hand_over(office, check, waits("event", job="status", until="5d"), closes(), outcome=f"Follow {url}")
    await office.at("2027-01-16T15:01:00+01:00")

    assert "published" in office.model.requests[-1].last


@pytest.mark.parametrize(("source", "made"), [("job", {"verb": "agents.list"}), ("hook", {})])
async def test_it_is_told_when_the_job_or_hook_that_it_waits_for_is_deleted(office, source, made):
    await office.do(f"{source}s.create", by=office.ben, name="feed", **made)
    await hand_over(office, waits("event", **{source: "feed"}), closes("blocked"))
    await office.do(f"{source}s.delete", by=office.ben, **{source: "feed"})
    await office.quiet()

    assert await standing(office) == "blocked"


async def test_its_monitors_post_in_its_thread_and_stop_when_it_closes(office):
    look = {"schedule": "every 1h", "verb": "agents.list", "notify": "always"}
    await office.do("monitors.create", by=office.ben, name="Ben's own", **look | {"notify": "never"})
    card = await hand_over(office, calls("monitors.create", name="Look", **look), waits("time", until="2d"))
    await office.later(3600)
    await office.quiet()
    assert office.ben.chat.shown[-1].reply_to == card.id

    await office.do("tasks.cancel", task="T-1")
    assert [(await office.do("jobs.get", job=job))["state"] for job in ("J-1", "J-2")] == ["active", "archived"]


@pytest.mark.slow
async def test_each_mail_wakes_it_and_its_agent_can_read_what_is_attached(office, inbox):
    def agent(request):
        if found := re.search(r"Mail (M-\S+)\n.*\nSubject: Figures for (\w+)", request.last):
            return calls("mail.read", id=found[1], save=True) if found[2] == "sales" else closes()
        if "inbox/sales.csv" in request.last:
            return calls("files.read", path="inbox/sales.csv")
        return waits("event", mail={"subject": "figures"})

    office.model.always(agent)
    await hand_over(office)
    inbox.deliver(message("Figures for sales", files={"sales.csv": b"revenue,41"}))
    inbox.deliver(message("Figures for costs"))
    await office.later(120)
    await settle(office)

    first, _, attached, second = woken_by(office)
    assert ("for sales" in first, "mail.read" in first, "revenue,41" in attached) == (True, True, True)
    assert ("for costs" in second, await standing(office)) == (True, "done")


@pytest.mark.slow
async def test_a_task_in_a_group_cannot_have_mail_brought_there(office, inbox):
    office.model.will(waits("event", mail={"subject": "code"}), closes("blocked"), says("Never."))
    await office.ben.says("/task Tell us the code", in_=office.group)
    await office.quiet()

    assert "is private, and this is a group" in office.model.requests[-1].last
