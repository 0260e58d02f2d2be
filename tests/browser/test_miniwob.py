"""Whether the view and the actions are enough for pages that we did not write. It says nothing of any model."""

import pytest

from tests.browser.miniwob_policies import POLICIES, Player
from tests.browser.miniwob_site import MiniWob
from tests.browser.operating import operating

pytestmark = pytest.mark.slow

SEED = 7


async def test_a_script_that_sees_only_the_view_solves_over_thirty_kinds_of_task():
    async with MiniWob() as tasks, operating(tasks, secrets={}) as operator:
        for count, (task, policy) in enumerate(POLICIES.items(), 1):
            await operator.opens(tasks.task(task, SEED))
            await operator.clicks('clickable "START"')
            await policy(Player(operator))
            await tasks.until(lambda count=count: len(tasks.scores) >= count, what=f"the end of {task}")

    assert dict(tasks.scores) == dict.fromkeys(POLICIES, 1.0)
    assert len(POLICIES) > 30
