"""Uses what `making` left, as its people would, after an upgrade, a restore or a tidying."""

from storage.tables import Secret
from tests.agents.steps import last_shown, reply_to
from tests.samples.making import SECRET
from tests.standins.anthropic import says
from tests.tasks.script import closes, standing


async def use_everything(office, kept):
    office.model.always(lambda request: says("Noted."))
    await office.quiet()

    await reply_to(office, office.ben, f"/review {kept['decision']}")
    assert any(b"Thirty days." in file.data for shown in office.ben.chat.shown[-2:] if (file := shown.file))
    await office.ben.presses(office.ben.chat.shown[-1], "Approve")
    await office.quiet()
    assert (await office.do("decisions.get", decision=kept["decision"]))["choice"] == "approve"

    await office.do("jobs.run", by=office.ben, job="Count")
    assert (await last_shown(office, office.ben.chat)).text == "Count · J-1\n2"

    assert (await office.do("tasks.timeline", task="T-1"))["items"][-1]["did"] == "Drafted sections 1 to 3"
    office.model.will(closes())
    await office.do("tasks.say", by=office.carla, task="T-1", text="Revenue was 41.")
    await office.quiet()
    assert await standing(office) == "done"
    assert "Fill in the figures" in office.model.requests[-1].text

    await reply_to(office, office.carla, "When does it feed?")
    assert "The giraffe feeds at noon." in office.model.requests[-1].text

    (secret,) = await office.rows(Secret, name="CRM")
    assert office.kernel.vault.open(secret.sealed) == SECRET
    assert (await office.http.post("/v1/verbs/me.get", headers={"X-API-Key": kept["api_key"]})).ok
    bearer = {"Authorization": f"Bearer {kept['hook_token']}"}
    assert (await office.http.post("/hooks/in/H-1", json={"title": "Again"}, headers=bearer)).ok

    assert (await office.do("bots.get", by=office.ana, bot="stock"))["mission"] == "Read the stock."
    row = await office.do("rows.get", by=office.ana, row="L-1")
    assert (row["values"]["Company"], row["task"]["state"]) == ("Panadería Muñoz", "completed")
    assert "90 euros" in str(await office.do("knowledge.search", query="pallet", knowledge="prices"))
    assert "Fridays" in str(await office.do("memory.list", by=office.ben, query="invoices", memory="notes"))
    assert "Thirty days." in str(await office.do("files.read", by=office.ana, path="terms.txt"))
    await office.quiet()
