"""A worker's hold on a running run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from engine.kernel.runs import State
from engine.kernel.tx import Tx
from storage.tables import Run

if TYPE_CHECKING:
    from engine.kernel.core import Kernel

P = ParamSpec("P")
T = TypeVar("T")


class Fenced(Exception):
    """The run was cancelled, timed out or given to another worker: this one must stop."""


@dataclass(frozen=True)
class Claim:
    kernel: "Kernel"
    run: Run
    """As it was when it was claimed."""

    async def write(self, function: Callable[Concatenate[Tx, Run, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """A transaction that is given the run as it is now, and happens only while this claim holds."""

        def fenced(tx: Tx) -> T:
            run = tx.cause = tx.get(Run, self.run.id)
            if run.state != State.RUNNING or run.epoch != self.run.epoch:
                raise Fenced
            return function(tx, run, *args, **kwargs)

        return await self.kernel.write(fenced)

    async def finish(
        self, function: Callable[Concatenate[Tx, Run, P], object], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """A write that stops the run. The fence makes it safe to repeat, so it outlasts an outage."""
        await self.kernel.insist(lambda: self.write(function, *args, **kwargs))
