import pytest

from engine.kernel import outbox
from engine.kernel.courier import MAX_FAULTS
from engine.kernel.phrases import Phrase
from engine.kernel.sending import TryLater, Undeliverable
from storage.tables import Notice
from tests.kernel.wire import Wire, post

pytestmark = pytest.mark.every_storage


async def test_notices_outlive_a_restart_and_keep_their_order_through_retries(bench):
    bench.clock.hurry = True
    async with bench.opened() as kernel:
        await post(kernel, "one", "two", "three")
    wire = Wire(two=[TryLater(9), TryLater()])

    async with bench.serving({"wire": wire}):
        assert await wire.carried(3) == ["one", "two", "three"]
    assert bench.clock.slept == [0.5, 9]


async def test_in_a_backlog_replies_go_first_and_alike_posts_collapse_to_the_newest(bench):
    async with bench.opened() as kernel:
        await post(kernel, "old", "older", "newest", priority=outbox.Priority.POST, fold="job")
        await post(kernel, "reply")
    wire = Wire()

    async with bench.serving({"wire": wire}):
        assert await wire.carried(2) == ["reply", ("newest", 2)]


async def test_a_notice_that_can_never_go_does_not_hold_up_the_next(bench, logged):
    bench.clock.hurry = True
    wire = Wire(refused=[Undeliverable(Phrase.literal("Blocked."))], broken=[KeyError()] * (MAX_FAULTS + 1))

    async with bench.serving({"wire": wire}) as kernel:
        await post(kernel, "refused", "broken", "fine")
        assert await wire.carried(1) == ["fine"]
        failed = await kernel.read(lambda tx: tx.find_all(Notice, state=outbox.State.FAILED))
    assert [notice.kind for notice in failed] == ["refused", "broken"]
    logged.clear()


async def test_nothing_is_sent_for_a_transaction_that_fails(bench):
    def post_and_fail(tx):
        outbox.post(tx, "wire:a", "undone", {})
        raise ZeroDivisionError

    wire = Wire()
    async with bench.serving({"wire": wire}) as kernel:
        with pytest.raises(ZeroDivisionError):
            await kernel.write(post_and_fail)
        await post(kernel, "done")

        assert await wire.carried(1) == ["done"]
