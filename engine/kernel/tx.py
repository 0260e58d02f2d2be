"""A transaction that knows the time, raises events and masks secrets."""

from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection
from sqlalchemy.engine.interfaces import DBAPICursor

from engine.kernel.events import Event
from engine.kernel.masking import Mask
from engine.kernel.signals import Signal
from storage.tables import Fact, Run
from storage.transaction import Transaction

if TYPE_CHECKING:
    from engine.kernel.core import Kernel


class Tx(Transaction):
    def __init__(self, kernel: "Kernel", connection: Connection, cursor: DBAPICursor) -> None:
        super().__init__(connection, cursor)
        self.kernel = kernel
        self.now = kernel.clock.now()
        self.cause: Run | None = None
        """The run whose work this is. Events, and the runs that they start, descend from it."""
        self._mask: Mask | None = None

    @property
    def mask(self) -> Mask:
        """The filter for every secret stored as of this transaction."""
        if self._mask is None:
            self._mask = self.kernel.vault.mask_in(self)
        return self._mask

    def emit(self, event: Event) -> None:
        """Run the event's handlers here and now, and wake the runs that wait for it."""
        from engine.kernel import runs

        for handler in self.kernel.catalog.handlers.get(type(event), ()):
            handler(self, event)
        if event.key:
            runs.wake_all(self, event.key)

    def signal(self, signal: Signal) -> None:
        self.after_commit(self.kernel.dispatcher.publish, signal)

    def fact(self, name: str, default: Any = None) -> Any:
        fact = self.find(Fact, name=name)
        return default if fact is None else fact.value

    def set_fact(self, name: str, value: Any) -> None:
        self.put(Fact, name=name, value=value)
