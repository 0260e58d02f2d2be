"""With the real process, and `kill -9`."""

import asyncio

import pytest

from bot import app
from engine.kernel import gate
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
    await office.ben.says("/job create in 2 hours Brief me")
    await sees(office.ben, "J-1")
    await office.kill()
    office.clock.advance(-3600)  # So that it comes due while the service is down, however slow this machine is.
    async with app.opened(office.settings, office.clock) as kernel:
        await kernel.write(lambda tx: gate.submit(tx, app.operator(tx), "jobs.edit", {"job": "J-1", "at": "1m"}))
    office.clock.advance(3600)
    await office.start()
    await cut.reached()
    await office.crash()
    await sees(office.ben, "Briefed.")
    await office.crash()

    await office.ben.says("/job history J-1")
    _, *firings = (await sees(office.ben, "History")).text.splitlines()
    assert ["Done" in firing for firing in firings] == [True]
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
