import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass

import pytest

from engine.kernel import journal, orphans, runs
from engine.kernel.claims import Fenced
from engine.kernel.dispatch import BACKGROUND_SLOTS
from engine.kernel.events import Event, RunEnded
from engine.kernel.refusals import Refusal
from engine.kernel.runs import State
from storage.tables import Fact, Run

pytestmark = pytest.mark.every_storage


@dataclass(frozen=True)
class Rang(Event):
    key = "bell"


async def test_a_lane_runs_first_in_first_out_and_never_past_its_limit(bench):
    async with bench.serving():
        made = [await bench.create(lane="table", lane_limit=3) for _ in range(20)]
        await bench.has_begun(3)
        assert sorted(bench.began) == [run.id for run in made[:3]]
        bench.go.set()
        ended = [await bench.reaches(run, State.COMPLETED) for run in made]

    assert bench.most_at_once == 3
    assert [run.started_at for run in ended] == sorted(run.started_at for run in ended)


async def test_a_lanes_limit_holds_among_processes_that_claim_at_once(bench):
    async with AsyncExitStack() as stack:
        kernels = [await stack.enter_async_context(bench.opened()) for _ in range(4)]
        bench.kernel = kernels[0]
        made = [await bench.create(lane="table", lane_limit=3) for _ in range(12)]

        def claim(tx, run):
            return runs.claim(tx, tx.get(Run, run.id))

        claimed = await asyncio.gather(*(kernel.write(claim, run) for run in made for kernel in kernels))

    assert sorted(run.id for run in claimed if run) == [run.id for run in made[:3]]


async def test_background_work_never_keeps_a_chat_waiting(bench):
    async with bench.serving():
        for _ in range(BACKGROUND_SLOTS + 5):
            await bench.create(background=True)
        await bench.has_begun(BACKGROUND_SLOTS)
        await bench.reaches(await bench.create(), State.RUNNING)


async def test_a_wait_is_woken_once_by_its_time_or_its_event_whichever_comes_first(bench):
    bench.go.set()
    async with bench.serving() as kernel:
        waits = {"state": State.PENDING, "wake_at": bench.clock.now() + 100}
        by_event, by_time = await bench.create(**waits, event_key="bell"), await bench.create(**waits)
        await kernel.write(lambda tx: (tx.emit(Rang()), tx.emit(Rang())))
        await bench.reaches(by_event, State.COMPLETED)
        assert (await bench.now(by_time)).state == State.PENDING
        bench.clock.advance(100)
        await bench.reaches(by_time, State.COMPLETED)

    assert bench.began == [by_event.id, by_time.id]


async def test_a_run_that_times_out_frees_its_slot_and_can_write_no_more(bench):
    async with bench.serving():
        slow, waiting = await bench.create(lane="one"), await bench.create(lane="one")
        await bench.has_begun(1)
        bench.clock.advance(61)
        await bench.reaches(slow, State.TIMEOUT)
        await bench.reaches(waiting, State.RUNNING)
        with pytest.raises(Fenced):
            await bench.claims[slow.id].write(journal.append, journal.Kind.RESULT, {})


async def test_a_worker_that_lost_its_run_to_another_can_write_no_more(bench):
    async with bench.serving() as kernel:
        run = await bench.create()
        await bench.has_begun(1)
        stalled = bench.claims[run.id]
        await kernel.write(lambda tx: runs.interrupt(tx, tx.get(Run, run.id), clean=False))
        await bench.has_begun(2)
        with pytest.raises(Fenced):
            await stalled.write(runs.complete)


async def test_a_parked_run_gives_up_its_slot_and_stops_its_clock(bench):
    async with bench.serving() as kernel:
        parked, waiting = await bench.create(lane="one"), await bench.create(lane="one")
        await bench.has_begun(1)
        await bench.claims[parked.id].write(runs.park, event_key="bell")
        bench.go.set()
        await bench.reaches(waiting, State.COMPLETED)
        bench.clock.advance(86400)
        await kernel.keeper.sweep()
        await kernel.write(lambda tx: tx.emit(Rang()))
        await bench.reaches(parked, State.COMPLETED)


async def test_children_are_cancelled_with_their_parent(bench):
    async with bench.serving() as kernel:
        parent = await bench.create(lane="one")
        child = await bench.create(parent=parent, awaited=True)
        await bench.has_begun(2)
        with pytest.raises(Refusal, match="wait for ever"):
            await bench.create(parent=child, awaited=True, lane="one")
        await kernel.write(runs.cancel, parent)

        assert (await bench.now(child)).state == State.CANCELLED


async def test_a_chain_of_runs_stops_at_its_depth(bench):
    async with bench.opened() as bench.kernel:
        link = await bench.create(lane="chain")
        for _ in range(runs.MAX_DEPTH):
            link = await bench.create(parent=link, lane="chain")
        with pytest.raises(Refusal, match="chain of work was stopped"):
            await bench.create(parent=link, lane="chain")


async def leave_running(bench, run):
    """As a process that is killed does."""
    async with bench.opened() as kernel:
        assert await kernel.write(lambda tx: runs.claim(tx, tx.get(Run, run.id)))


async def test_after_a_crash_a_run_resumes_at_once_unless_its_kind_cannot(bench):
    bench.go.set()
    async with bench.opened() as bench.kernel:
        chore, fragile = await bench.create(), await bench.create(bench.fragile)
    for run in (chore, fragile):
        await leave_running(bench, run)
    bench.clock.advance(86400)

    async with bench.serving():
        await bench.reaches(chore, State.COMPLETED)
        assert "stopped in the middle" in str(runs.reason_of(await bench.reaches(fragile, State.FAILED)))


async def test_a_run_that_keeps_being_cut_short_with_no_new_step_fails_and_clean_stops_do_not_count(bench):
    async with bench.opened() as bench.kernel:
        run = await bench.create(bench.stuck)
    for starts in range(1, 5):
        async with bench.serving():
            await bench.has_begun(starts)

    for _ in range(runs.MAX_CUTS):
        await leave_running(bench, run)
        bench.clock.advance(86400)
        async with bench.serving() as kernel:
            await kernel.keeper.sweep()
            state = (await bench.now(run)).state
    assert state == State.FAILED


async def test_a_run_that_a_command_is_doing_is_left_to_it_by_a_service_that_starts_and_stops(bench):
    async with bench.opened() as bench.kernel:
        run = await bench.create(bench.fragile)
        doing = asyncio.create_task(bench.kernel.outcome(run.id))
        await bench.has_begun(1)
        async with bench.serving() as kernel:
            assert await kernel.read(orphans.unattended, [vars(await bench.now(run))]) == []
        bench.go.set()

        assert (await doing).state == State.COMPLETED
    assert [file.name for file in bench.home.glob("*.lock")] == []


@pytest.mark.parametrize("by", ["a command that was killed", "the service, which never learnt that it had"])
async def test_a_run_that_was_claimed_and_left_goes_on(bench, by):
    bench.go.set()

    def create_and_claim(tx):
        return runs.claim(tx, runs.create(tx, bench.chore))

    async with bench.serving() as kernel, bench.opened() as command:
        run = await (command if "command" in by else kernel).write(create_and_claim)

        assert (await bench.reaches(run, State.COMPLETED)).epoch == 2


async def test_the_service_sees_what_another_process_wrote(bench):
    bench.go.set()
    async with bench.serving(), bench.opened() as other:
        await bench.reaches(await other.write(runs.create, bench.chore), State.COMPLETED)


async def test_a_handler_commits_with_its_event_or_not_at_all(bench):
    bench.feature.on(RunEnded)(lambda tx, event: tx.set_fact("ended", event.run.id))

    def cancel_and_fail(tx, run):
        runs.cancel(tx, run)
        raise ValueError

    async with bench.opened() as bench.kernel:
        run = await bench.create()
        failing, working = bench.kernel.write(cancel_and_fail, run), bench.kernel.write(lambda tx: tx.set_fact("a", 1))
        with pytest.raises(ValueError):  # noqa: PT011
            await failing
        await working

        assert (await bench.now(run)).state == State.QUEUED
        assert [fact.name for fact in await bench.kernel.read(lambda tx: tx.find_all(Fact))] == ["a"]
