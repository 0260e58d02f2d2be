"""How a send can fail, named for what the outbox does about it."""

from engine.kernel.phrases import Phrase


class TryLater(Exception):
    """It may work later: after `seconds` if the platform said how long, else with back-off."""

    def __init__(self, seconds: float | None = None) -> None:
        super().__init__(seconds)
        self.seconds = seconds


class Undeliverable(Exception):
    """It will never work, for a reason that a person can act on."""

    def __init__(self, reason: Phrase) -> None:
        super().__init__(str(reason))
        self.reason = reason


class Hold(Exception):
    """Keep everything for this address until someone there writes to us."""
