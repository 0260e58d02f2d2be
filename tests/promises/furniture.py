"""An office that has one of everything, so that any verb can be tried in it."""

from tests.standins.anthropic import calls, says
from tests.tasks.script import waits

SKILL = "---\nname: invoices\ndescription: Checks invoices.\n---\nAdd up the lines."


async def furnish(office):
    """Ana's: all that `stakes.EXISTING` names."""
    ana = office.ana
    mail = {"RELEVO_SMTP_URL": "smtp://127.0.0.1:9", "RELEVO_MAIL_FROM": "relevo@example.com"}
    await office.start(**mail)
    await office.introduce(ana, office.ben, office.carla)
    await office.do("members.set_role", member="carla", role="reviewer")
    await office.do("agents.create", by=ana, name="Sales", instructions="Sell.")
    await office.do("tables.create", by=ana, name="Leads", columns=[{"name": "Company", "type": "text"}])
    await office.do("rows.add", by=ana, table="Leads", values={"Company": "Acme"})
    await office.do("agents.attach_database", by=ana, agent="relevo", table="Leads", access="full")
    await office.do("tables.enable_tasks", by=ana, table="Leads")
    post = {"verb": "http.request", "args": {"method": "POST", "url": office.venue.url}}
    await office.do("jobs.create", by=ana, name="Sync", schedule="weekly", **post)
    await office.do("hooks.create", by=ana, name="alerts")
    await office.do("knowledge.add", by=ana, knowledge="handbook", text="Be kind.", title="Rules", agent="relevo")
    await office.do("skills.add", by=ana, text=SKILL)
    await office.do(
        "bots.create", by=ana, name="prices", start_url="https://example.com", mission="Look.", schedule="weekly"
    )
    await office.do("flows.create", by=ana, name="orders", fields="part", review=False)
    await office.do("bots.edit", by=ana, bot="prices", flow="orders")
    office.model.will(calls("files.write", path="note.txt", text="Company\nAcme\n"), waits("time", until="3d"))
    await office.do("tasks.create", by=ana, outcome="Chase the invoice")
    await office.quiet()
    office.model.always(lambda request: says("Ok."))
    return office
