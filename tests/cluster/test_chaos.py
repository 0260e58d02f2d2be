import pytest

from storage.tables import Run
from tests.cluster.faults import HARMFUL, HARMLESS, Cluster


@pytest.mark.slow
@pytest.mark.timeout(420)
async def test_no_fault_loses_work_or_repeats_a_step_or_an_action(real_office, postgres, redis):
    async with Cluster.started(real_office, postgres, redis) as cluster:
        load = cluster.load
        for fault in HARMLESS:
            async with load.wave():
                await fault(cluster)
        assert await load.check() == 0
        assert await load.read(lambda tx: tx.count(Run, Run.epoch > 1)) == 0
        assert real_office.telegram.refusals == []

        for fault in HARMFUL:
            async with load.wave():
                await fault(cluster)
            await load.check()

        assert await load.read(lambda tx: tx.count(Run, Run.epoch > 1, Run.kind == "row_task")) > 0
        for node in cluster.nodes:
            assert node.process.returncode is None
            assert ".crashed" not in node.log
