"""Makes every kind of record by using the real features. A feature with tables of its own adds a part here."""

import asyncio
from contextlib import asynccontextmanager

from tests.agents.steps import agent_calls, reply_to
from tests.browser.clerk import ended, finishes
from tests.environments.studio import Studio
from tests.mail_servers import Dovecot, message
from tests.mcp.conftest import WebShop
from tests.promises.ways import signed_in
from tests.standins.anthropic import calls, held, says, together, uses
from tests.tasks.script import closes, waits

MADE_AT = "2027-01-11T09:00:00+01:00"
KEY = "the-sample-key-protects-nothing"
SECRET = "sample-secret-value"
SKILL = "---\nname: vat\ndescription: Adds VAT to a price.\n---\nMultiply by 1.21."
YEAR = "360d"
PARTS = []


def part(function):
    """It is given the office, and a dictionary for what it will take to use its records, such as a token."""
    PARTS.append(function)
    return function


async def fill(office):
    """Start a closed office, and return that dictionary."""
    office.clock.set(MADE_AT)
    await office.add_whatsapp()
    office.inbox, office.shop = await office.add(Dovecot(now=office.clock.now)), await office.add(WebShop())
    hosts = f"{office.venue.host},{office.shop.host}"
    await office.start(RELEVO_SECRET_KEY=KEY, RELEVO_ALLOW_HOSTS=hosts, **office.inbox.env)
    await office.introduce(office.ana, office.ben, office.carla)
    office.model.always(lambda request: says("Noted."))
    kept = {}
    for make in PARTS:
        await make(office, kept)
        await office.quiet()
    return kept


@part
async def people(office, kept):
    await office.sam.says("let me in")
    await office.do("members.invite")
    await office.ben.says("@relevo_bot see https://example.com/prices", in_=office.group)
    kept["api_key"] = (await office.do("keys.create", by=office.ana, name="deploys"))["key"]
    headers = {"X-API-Key": kept["api_key"], "Idempotency-Key": "first"}
    assert (await office.http.post("/v1/verbs/me.set", json={"timezone": "Europe/Madrid"}, headers=headers)).ok
    await office.do("secrets.set", name="CRM", value=SECRET)


@part
async def pages(office, kept):
    await signed_in(office, office.ana)
    await office.do("sessions.link", by=office.ben)


@part
async def agents(office, kept):
    await office.do("agents.create", name="Sales", instructions="Sell.")
    await office.do("agents.edit", agent="sales", instructions="Sell, kindly.")
    await office.do("agents.bind", agent="sales", address="telegram:-1009999")
    await office.do("agents.propose", by=office.ana, agents=[{"name": "Till", "instructions": "Charge."}])
    await office.do("agents.run", agent="sales", prompt="Anything to sell?")
    await office.do("knowledge.add", knowledge="prices", title="List", text="A pallet costs 90 euros.", agent="relevo")
    await office.do("skills.add", text=SKILL, agent="relevo")
    await office.do("agents.attach_memory", agent="relevo", memory="notes")
    await office.do("memory.save", by=office.ben, memory="notes", text="Invoices go out on Fridays.")


@part
async def mcp(office, kept):
    await office.do("secrets.set", name="SHOP", value=office.shop.token, hosts=office.shop.host)
    await office.do("mcp.add", server="shop", url=office.shop.url, headers={"Authorization": "Bearer {{secret:SHOP}}"})


@part
async def talk(office, kept):
    await reply_to(office, office.carla, "This one is closed.")
    await reply_to(office, office.carla, "/new")
    await office.carla.sends("rota.txt", b"The giraffe feeds at noon.", "text/plain", caption="Remember the rota.")
    await office.quiet()
    for n in range(11):  # More buttons than WhatsApp shows, so they are numbered.
        await office.do("decisions.ask", question=f"Question {n}?", to=office.walt.account, deadline="1h")
    await office.walt.says("/review limit=20")


@part
async def jobs(office, kept):
    script = together(
        calls("files.write", path="job/count.sh", text='echo x >> "$STATE_DIR/runs"; wc -l < "$STATE_DIR/runs"'),
        calls("jobs.create", name="Count", script="./count.sh", folder="job"),
    )
    office.model.will(script)
    await reply_to(office, office.ben, "Write a job that counts its runs.")
    await office.do("jobs.run", by=office.ben, job="Count")
    await office.do("jobs.create", by=office.ben, name="Digest", message="Sum up.", schedule="0 9 1 * *")
    await office.do("jobs.run", by=office.ben, job="Digest")
    await office.do("reminders.create", by=office.ben, text="stretch", when="in 1 minute")
    await office.later(61)


@part
async def tables(office, kept):
    await office.do("tables.create", by=office.ana, name="Leads", columns="Company, Score:number")
    await office.do("rows.add", by=office.ana, table="Leads", values={"Company": "Panadería Muñoz"})
    await office.do(
        "rows.assign", by=office.ana, table="Leads", rows=["L-1"], instruction="Score it.", when="now", setup=True
    )


@part
async def tasks(office, kept):
    hook = await office.do("hooks.create", by=office.ben, name="figures")
    kept["hook_token"] = hook["token"]
    deciding = held(waits("event", person="carla", until=YEAR))
    office.model.will(deciding)
    await office.do("tasks.create", by=office.ben, outcome="Write the board report")
    await deciding.reached()  # An event is kept only while some task is at work.
    await office.http.post(
        hook["url"], json={"title": "Disk full"}, headers={"Authorization": f"Bearer {hook['token']}"}
    )
    deciding.release()
    await office.quiet()
    office.model.will(closes())
    await office.do("tasks.create", by=office.ben, outcome="Book the room")


@part
async def mail(office, kept):
    await office.do("agents.attach_mailbox", agent="relevo")
    office.model.will(*[waits("event", mail={"subject": "Invoice"}, until=YEAR)] * 2)
    await office.do("tasks.create", by=office.ana, outcome="File the invoices")
    await office.quiet()
    office.inbox.deliver(message("Invoice 7", "Attached.", files={"7.txt": b"Seven euros."}))
    await office.later(120)


@part
async def bots(office, kept):
    office.venue.page("/stock", "<h1>Stock</h1><p>Four left.</p>")
    mission = {"mission": "Read the stock.", "start_url": f"{office.venue.url}/stock", "variables": "part"}
    await office.do("bots.create", by=office.ana, name="stock", **mission)
    await office.do("flows.create", name="orders", fields="part")
    office.model.will(uses("act", actions=[{"do": "scroll", "text": "down", "routine": True}]), finishes())
    await ended(office, (await office.do("bots.run", by=office.ana, bot="stock", inputs={"part": "AX-1"}))["id"])
    await office.ana.says("/bot run stock")  # It asks for the part.


@part
async def decisions(office, kept):
    await agent_calls(office, office.ana, "http.request", method="POST", url=f"{office.venue.url}/book")
    await office.ana.presses(next(s for s in reversed(office.ana.chat.shown) if s.buttons), "Permitir siempre")
    await office.quiet()
    await office.do("files.write", by=office.ana, path="terms.txt", text="Thirty days.")
    asking = {"question": "Sign it?", "to": "ben", "files": ["terms.txt"], "deadline": YEAR}
    kept["decision"] = (await office.do("decisions.ask", by=office.ana, **asking))["id"]


@asynccontextmanager
async def under_way(office):
    """For records that last only as long as a call does."""
    created = await office.do("environments.create", by=office.ben, name="studio")
    studio = Studio(office, office.home.parent / "laptop", created["token"])
    await studio.greets()
    reading = asyncio.create_task(studio.do("files.read", path="a.txt"))
    call = await studio.takes_a_call()
    url = f"/v1/connect/{'a' * 32}/{call['id']}/file"
    await office.http.post(url, data=b"From the laptop.", headers={"X-API-Key": studio.token}, raise_for_status=True)
    yield
    reading.cancel()
