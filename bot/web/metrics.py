"""`GET /metrics`, in Prometheus's format, for an admin's key."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fastapi import FastAPI, Request, Response

from bot.web.keyholders import admit
from engine.kernel import gate
from engine.kernel.core import Kernel
from engine.kernel.rates import RateLimit

if TYPE_CHECKING:
    from prometheus_client import Metric

SCRAPES_A_SECOND = 2
BURST_SCRAPES = 60


@dataclass(frozen=True)
class _Figures:
    metrics: list[dict[str, Any]]

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client import Metric

        for metric in self.metrics:
            family = Metric(f"relevo_{metric['name']}", metric["help"], metric["type"])
            for sample in metric["samples"]:
                family.add_sample(family.name + "_total" * (family.type == "counter"), **sample)
            yield family


def mount(app: FastAPI, kernel: Kernel) -> None:
    rate = RateLimit(SCRAPES_A_SECOND, BURST_SCRAPES, kernel.clock)

    async def scrape(request: Request) -> Response:
        who = await admit(kernel, request, rate)
        figures = _Figures(await gate.call(kernel, who, "metrics.get", {}))

        from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

        return Response(
            generate_latest(figures), headers={"Cache-Control": "no-store"}, media_type=CONTENT_TYPE_PLAIN_0_0_4
        )

    app.add_route("/metrics", scrape)
