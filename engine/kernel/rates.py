"""How often someone outside may call. Each process counts for itself."""

from collections.abc import Hashable

from engine.kernel.clock import Clock
from engine.kernel.refusals import Code, Refusal


class RateLimit:
    def __init__(self, per_second: float, burst: int, clock: Clock) -> None:
        self._per_second, self._burst, self._clock = per_second, burst, clock
        self._paid_up_at: dict[Hashable, float] = {}

    def take(self, who: Hashable) -> None:
        """Only for callers that have proved who they are, so that strangers cannot fill our memory."""
        now = self._clock.now()
        paid_up_at = max(now, self._paid_up_at.get(who, now)) + 1 / self._per_second
        if paid_up_at - now > self._burst / self._per_second:
            raise Refusal(
                Code.RATE_LIMITED,
                "Too many calls: the limit is {most:number} a second. Wait a moment and send it again.",
                "Demasiadas llamadas: el límite es de {most:number} por segundo. Espera un momento y reenvíala.",
                most=self._per_second,
            )
        self._paid_up_at[who] = paid_up_at
