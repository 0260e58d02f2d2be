"""Several kernels on one PostgreSQL and one Redis."""

import asyncio
import signal
from contextlib import AsyncExitStack

import pytest
from sqlalchemy import func, select

from engine.kernel import outbox, runs
from engine.kernel.catalog import RunKind
from engine.kernel.dispatch import BACKGROUND_SLOTS
from engine.kernel.runs import State
from engine.kernel.signals import Cancel
from storage.backends import label_of
from storage.errors import AlreadyServing
from storage.presence import GRACE_S
from tests.kernel.wire import Wire, post
from tests.office import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def storage():
    return "cluster"


def holds(condition, what):
    async def look():
        return condition()

    return eventually(look, what)


def holders(bench):
    return [claim.kernel for claim in bench.claims.values()]


async def test_a_lane_keeps_its_order_and_its_limit_across_workers(bench):
    async with bench.serving(worker=True), bench.serving(worker=True):
        made = [await bench.create(lane="table", lane_limit=3, background=True) for _ in range(40)]
        await bench.has_begun(3)
        bench.go.set()
        ended = [await bench.reaches(run, State.COMPLETED) for run in made]

    assert (bench.most_at_once, len(bench.began), len(set(holders(bench)))) == (3, 40, 2)
    assert [run.started_at for run in ended] == sorted(run.started_at for run in ended)


async def test_background_work_fills_the_workers_and_leaves_a_serving_process_free(bench):
    async with bench.serving(worker=True) as one, bench.serving(worker=True) as two, bench.serving():
        for _ in range(2 * BACKGROUND_SLOTS + 5):
            await bench.create(background=True)
        await bench.has_begun(2 * BACKGROUND_SLOTS)

        assert [holders(bench).count(worker) for worker in (one, two)] == [BACKGROUND_SLOTS] * 2


async def test_with_every_slot_taken_an_awaited_child_and_a_timer_still_start(bench):
    async with bench.serving(worker=True) as worker, bench.serving():
        parents = [await bench.create(background=True) for _ in range(BACKGROUND_SLOTS)]
        await bench.has_begun(BACKGROUND_SLOTS)
        child = await worker.write(runs.create, bench.chore, parent=parents[0], awaited=True)
        timer = await bench.create(state=State.PENDING, wake_at=bench.clock.now())
        await bench.has_begun(BACKGROUND_SLOTS + 2)

        assert set(bench.began[-2:]) == {child.id, timer.id}
        assert bench.claims[child.id].kernel is worker


async def test_a_process_that_starts_or_stops_gives_back_only_its_own_runs(bench):
    async with bench.serving():
        kept = await bench.create(bench.fragile, background=True)
        await bench.has_begun(1)
        async with bench.serving(worker=True) as worker:
            moved = await worker.write(runs.create, bench.chore)
            await bench.has_begun(2)
        await bench.has_begun(3)
        bench.go.set()
        ended = [await bench.reaches(run, State.COMPLETED) for run in (kept, moved)]

    assert [run.epoch for run in ended] == [1, 2]


async def test_cancelling_a_run_stops_it_in_another_process_and_a_late_signal_does_not(bench):
    async with bench.serving(worker=True) as worker, bench.serving() as serve:
        stopped, spared = [await bench.create(background=True) for _ in range(2)]
        await bench.has_begun(2)
        serve.dispatcher.publish(Cancel(spared.id, epoch=0))
        await serve.write(runs.cancel, stopped)
        await holds(lambda: stopped.id not in bench.working, "the run to stop")

        assert [run.id for run in worker.worker.held().values()] == [spared.id]


@pytest.mark.parametrize("fault", ["flushed", "stopped", "frozen"])
async def test_without_redis_runs_under_way_are_not_disturbed_and_new_ones_start(bench, redis, fault):
    async with bench.serving(worker=True) as worker, bench.serving(), AsyncExitStack() as mend:
        made = [await bench.create(bench.fragile, background=True) for _ in range(BACKGROUND_SLOTS + 3)]
        await bench.has_begun(BACKGROUND_SLOTS)
        if fault == "flushed":
            redis.execute("FLUSHALL")
        elif fault == "stopped":
            redis.stop()
            mend.callback(redis.start)
        else:
            redis.process.send_signal(signal.SIGSTOP)
            mend.callback(redis.process.send_signal, signal.SIGCONT)
        bench.go.set()
        made.append(await bench.create(bench.fragile, background=True))

        assert {(await bench.reaches(run, State.COMPLETED)).epoch for run in made} == {1}
        await mend.aclose()
        await holds(lambda: worker.dispatcher.fault is None, "Redis to be back")


async def test_a_process_that_only_lost_its_connections_keeps_its_runs_and_its_channel(bench, postgres):
    first, second = Wire(), Wire()
    async with bench.serving({"wire": first}) as cut_off:
        run = await bench.create(bench.fragile)
        await bench.has_begun(1)
        async with bench.serving({"wire": second}) as other:
            label = label_of(cut_off.db.backend.process)
            postgres.execute(
                f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = '{label}'"
            )
            after_the_grace = await bench.create(state=State.PENDING, wake_at=bench.clock.now() + GRACE_S + 1)
            await bench.reaches(after_the_grace, State.RUNNING)
            await post(other, "one")
            bench.go.set()

            assert (await bench.reaches(run, State.COMPLETED)).epoch == 1
            assert (await first.carried(1), second.sent) == (["one"], [])


async def test_a_connection_lost_as_a_run_is_claimed_is_not_taken_for_the_runs_fault(bench, postgres):
    def cut_the_first_claim(tx, run):
        if not cuts:
            cuts.append(tx.execute(select(func.pg_backend_pid())).scalar())
            postgres.execute(f"SELECT pg_terminate_backend({cuts[0]}, 5000)")
            return  # What meets the dead connection is the end of the savepoint around this.
        runs.complete(tx, run)

    cuts, kind = [], bench.feature.kind(RunKind("cut", cut_the_first_claim))
    async with bench.serving():
        assert (await bench.reaches(await bench.create(kind), State.COMPLETED)).epoch == 1


async def test_one_process_sends_in_order_whoever_posts_and_another_takes_over(bench):
    first, second, kinds = Wire(), Wire(), [str(number) for number in range(30)]
    async with AsyncExitStack() as early:
        one = await early.enter_async_context(bench.serving({"wire": first}))
        async with bench.serving({"wire": second}) as two:
            for number, kind in enumerate(kinds):
                await post((one, two)[number % 2], kind)
            assert (await first.carried(len(kinds)), second.sent) == (kinds, [])
            await early.aclose()
            await post(two, "later")

            assert await second.carried(1) == ["later"]


async def test_a_single_process_that_lost_its_connection_sends_nothing_and_then_takes_its_lock_again(bench, postgres):
    bench.settings.redis_url, wire = None, Wire()
    async with bench.serving({"wire": wire}) as kernel:
        postgres.stop()
        await holds(lambda: not kernel.courier.speaks_at("wire:a"), "the loss to be noticed")
        await asyncio.to_thread(postgres.start)
        await kernel.write(outbox.post, "wire:a", "one", {})
        await wire.carried(1)

        with pytest.raises(AlreadyServing), kernel.db.backend.service_lock():
            pass
