import asyncio
import threading

import pytest

from storage import turns
from storage.turns import Crew


@pytest.fixture(params=[True, False], ids=["standing still", "going on"])
def crew_of(request):
    def serve(offered):
        for turn in offered:
            for job in turn:
                job()

    return lambda threads: Crew(serve, threads, stand_still=request.param)


async def test_a_long_job_holds_up_neither_the_loop_nor_another_thread(crew_of):
    crew, begun, freed, waited = crew_of(2), threading.Event(), threading.Event(), []
    crew.put(lambda: (begun.set(), waited.append(freed.wait(30))), unhurried=False)
    await asyncio.to_thread(begun.wait)
    crew.put(freed.set, unhurried=False)
    await asyncio.to_thread(freed.wait)
    await crew.close()

    assert waited == [True]


async def test_jobs_are_done_by_urgency_and_then_in_order_and_all_before_it_closes(crew_of, monkeypatch):
    monkeypatch.setattr(turns, "TURN_S", 0)
    crew, done = crew_of(1), []
    for number in range(100):
        crew.put(lambda number=number: done.append(number), unhurried=number < 50)
    await crew.close()

    assert done == [*range(50, 100), *range(50)]


async def test_no_job_is_left_waiting_however_it_falls_between_turns(crew_of, monkeypatch):
    monkeypatch.setattr(turns, "TURN_S", 0)
    crew, loop = crew_of(2), asyncio.get_running_loop()

    async def one_after_another():
        for _ in range(200):
            done = loop.create_future()
            crew.put(lambda done=done: loop.call_soon_threadsafe(done.set_result, 1), unhurried=False)
            await done
        return 200

    assert sum(await asyncio.gather(*(one_after_another() for _ in range(5)))) == 1000
    await crew.close()
