"""How fast commands, presses and strangers are attended to."""

from engine.kernel.addresses import TERMINAL
from engine.kernel.clock import Clock
from engine.kernel.rates import RateLimit
from engine.kernel.refusals import Refusal
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller
from storage.tables import Stranger

COMMANDS_A_SECOND = 5
BURST_COMMANDS = 300
"""Room for all that a member sent while the service was down, which comes at once."""
STRANGERS_A_SECOND = 1
BURST_STRANGERS = 200


class Floods:
    def __init__(self, clock: Clock) -> None:
        self._commands = RateLimit(COMMANDS_A_SECOND, BURST_COMMANDS, clock)
        self._strangers = RateLimit(STRANGERS_A_SECOND, BURST_STRANGERS, clock)

    def count_command(self, caller: Caller) -> None:
        if caller.address != TERMINAL:  # It takes piped lines one at a time, as each is answered.
            self._commands.take(caller.member.id)

    def answers_stranger(self, tx: Tx, account: str) -> bool:
        """All strangers share one limit. One who is passed over is answered when they next write."""
        if tx.find(Stranger, account=account, answered=True):
            return False
        try:
            self._strangers.take(None)
        except Refusal:
            return False
        return True
