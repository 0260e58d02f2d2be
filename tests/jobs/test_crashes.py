"""With the real process, and `kill -9`."""

import asyncio

import pytest

from tests.office import eventually
from tests.standins.anthropic import calls, held, says
from tests.standins.server import until

pytestmark = pytest.mark.slow


async def sees(person, text):
    return await until(lambda: next((m for m in person.chat.shown if text in m.text), None), 30, repr(text))


async def test_a_job_fires_once_though_the_service_is_killed_before_during_and_after(real_office):
    office = real_office
    await office.start()
    office.model.will(cut := held(says("Never.")), says("Briefed."))
    await office.ben.says("/job create in 2 seconds Brief me")
    await sees(office.ben, "J-1")
    await office.crash()
    await cut.reached()
    await office.crash()
    await sees(office.ben, "Briefed.")
    await office.crash()

    assert [firing["state"] for firing in (await office.do("jobs.history", job="J-1"))["items"]] == ["completed"]
    assert len(office.model.requests) == 2


async def test_a_privileged_script_that_is_cut_waits_for_a_person_and_then_goes_on_unasked(real_office):
    office, ana = real_office, real_office.ana
    script = 'echo x >> "$STATE_DIR/runs"; [ $(wc -l < "$STATE_DIR/runs") = 2 ] || sleep 600; echo synced'
    await office.start()
    office.model.will(calls("jobs.create", name="Sync", script=script, network=True), says("Asked."), says("Made."))
    await ana.says("set it up")
    await sees(ana, "Asked.")
    await ana.presses(await sees(ana, "con acceso a la red"), "Aprobar")
    await sees(ana, "Made.")
    await ana.says("/programa ejecutar sync")
    await eventually(lambda: asyncio.to_thread((office.home / "jobs/1/runs").exists), "the script to begin")
    await office.crash()

    question = await sees(ana, "Resultado desconocido")
    await sees(ana, "Ha fallado.")
    await ana.says("/programa ejecutar sync")
    await sees(ana, "No se repetirá hasta que alguien responda")
    assert (office.home / "jobs/1/runs").read_text() == "x\n"

    await ana.presses(question, "Sí, se hizo")
    await ana.says("/programa ejecutar sync")
    await sees(ana, "Vuelve a funcionar.")
