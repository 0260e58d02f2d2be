"""What a model costs. A price in dollars a million tokens is also one in millionths of a dollar a token."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

from engine.agents.replies import Usage
from engine.kernel.tx import Tx
from engine.kernel.values import MICROS

if TYPE_CHECKING:
    from genai_prices.types import Provider

_SAMPLE_TOKENS = 100_000


@dataclass(frozen=True)
class Rates:
    input: float
    output: float
    cache_read: float
    cache_write: float
    search: float = 0
    context_tokens: int | None = None

    def cost(self, usage: Usage) -> int:
        return math.ceil(
            usage.input_tokens * self.input
            + usage.output_tokens * self.output
            + usage.cache_read_input_tokens * self.cache_read
            + usage.cache_creation_input_tokens * self.cache_write
            + usage.web_search_requests * self.search
        )


def rates_for(tx: Tx, model: str) -> Rates:
    """An admin's price, else the list's. With neither, the dearest that is known, so that the budget still holds."""
    own = tx.fact(_fact(model))
    return Rates(**own) if own else listed(model) or _dearest()


def is_priced(tx: Tx, model: str) -> bool:
    return bool(tx.fact(_fact(model)) or listed(model))


def set_price(tx: Tx, model: str, *, input: float, output: float) -> None:
    tx.set_fact(_fact(model), vars(Rates(input, output, cache_read=input, cache_write=input)))


@cache
def listed(model: str) -> Rates | None:
    import genai_prices

    _anthropics_list()

    def price(**used: int) -> genai_prices.types.PriceCalculation:
        return genai_prices.calc_price(genai_prices.Usage(**used), model, provider_id="anthropic")

    def each(*kinds: str) -> float:
        return float(price(**dict.fromkeys(kinds, _SAMPLE_TOKENS)).total_price * MICROS / _SAMPLE_TOKENS)

    try:
        search = price(web_searches=1)
    except LookupError:
        return None
    return Rates(
        input=each("input_tokens"),
        output=each("output_tokens"),
        cache_read=each("input_tokens", "cache_read_tokens"),
        cache_write=each("input_tokens", "cache_write_tokens"),
        search=float(search.total_price * MICROS),
        context_tokens=search.model.context_window,
    )


@cache
def _anthropics_list() -> "Provider":
    """The other providers' prices are let go, since they would hold 5 MiB for nothing."""
    from genai_prices.data import providers
    from genai_prices.data_snapshot import DataSnapshot, set_custom_snapshot

    providers[:] = [provider for provider in providers if provider.id == "anthropic"]
    set_custom_snapshot(DataSnapshot(providers, from_auto_update=False))
    return providers[0]


@cache
def _dearest() -> Rates:
    dearest = max(
        filter(None, (listed(model.id) for model in _anthropics_list().models)), key=lambda rates: rates.output
    )
    return replace(dearest, context_tokens=None)


def _fact(model: str) -> str:
    return f"price:{model}"
