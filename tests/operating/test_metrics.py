import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.agents.steps import reply_to
from tests.standins.anthropic import says


async def key_of(office, person, **more):
    return (await office.do("keys.create", by=person, name="prometheus", **more))["key"]


async def scraped(office, key):
    response = await office.http.get("/metrics", headers={"Authorization": f"Bearer {key}"})
    assert response.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    families = text_string_to_metric_families(await response.text())
    return {" ".join([s.name, *s.labels.values()]): s.value for family in families for s in family.samples}


async def test_only_an_admins_key_opens_them(office):
    async def status(key):
        return (await office.http.get("/metrics", headers={"X-API-Key": key} if key else {})).status

    keys = [None, "rlv_wrong", await key_of(office, office.ben), await key_of(office, office.ana, scopes="jobs.*")]
    keys.append(await key_of(office, office.ana, scopes="metrics.get"))

    assert [await status(key) for key in keys] == [401, 401, 403, 403, 200]


@pytest.mark.every_storage
async def test_they_are_read_from_the_database_so_a_restart_changes_none(office):
    key = await key_of(office, office.ana)
    office.model.will(says("Hello.", output_tokens=7))
    await reply_to(office, office.ben, "hello")
    await office.do("members.add", account="slack:U0SARA")
    await office.do("decisions.ask", question="Ship?", to="slack:C0TEAM", deadline="30d")
    await office.restart()
    now = await scraped(office, key)

    assert now["relevo_recent_runs turn completed"] == 1
    assert now["relevo_recent_run_seconds turn completed"] > 0
    assert now["relevo_today_tokens output claude-sonnet-5-6"] == 7
    assert now["relevo_spent_usd_total"] == now["relevo_today_spent_usd"] > 0
    assert (now["relevo_open_decisions"], now["relevo_outbox_messages waiting"]) == (1, 1)
    assert (now["relevo_runs running"], now["relevo_held"], now["relevo_today_budget_usd"]) == (0, 0, 25)

    await office.later(86400)
    later = await scraped(office, key)
    assert "relevo_recent_runs turn completed" not in later
    assert later["relevo_outbox_age_seconds"] >= 86400
    assert (later["relevo_spent_usd_total"], later["relevo_today_spent_usd"]) == (now["relevo_spent_usd_total"], 0)
