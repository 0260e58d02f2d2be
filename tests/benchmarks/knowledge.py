"""Searching 10,000 pages, and what adding them does to everyone else's writes.

The pages are made up: 450 words each, drawn by Zipf's law from 50,000, so that some words are on every page.
"""

import asyncio
import random
import statistics
import tempfile
import time
from itertools import accumulate
from pathlib import Path

from tests.office import Office
from tests.servers import postgres_server

PAGES = 10_000
PAGES_A_DOCUMENT = 250
WORDS_A_PAGE = 450
VOCABULARY = 50_000
SEARCHES = 40
SYLLABLES = [consonant + vowel for consonant in "bcdfglmnprtv" for vowel in "aióu"]
# By the ranks of their words.
QUERIES = {
    "one rare word": [(5_000, 50_000)],
    "a question": [(0, 20), (20, 200), (200, 2_000), (2_000, 20_000)],
    "only words that are on every page": [(0, 10)] * 4,
}


async def measure() -> dict[str, str | float]:
    figures = await _measure("SQLite", None)
    with postgres_server() as server:
        return figures | await _measure("PostgreSQL", server.new_database())


async def _measure(storage, url):
    chance = random.Random(1)
    words = list(
        dict.fromkeys("".join(chance.choices(SYLLABLES, k=chance.randint(2, 4))) for _ in range(VOCABULARY * 2))
    )
    words, figures = words[:VOCABULARY], {}
    with tempfile.TemporaryDirectory() as folder:
        async with Office(Path(folder, "home"), url) as office:
            await office.start()
            paths = _write_documents(Path(folder), words, chance)
            waits = []
            writing = asyncio.create_task(_keep_writing(office, waits))
            began = time.perf_counter()
            for path in paths:
                await office.do("knowledge.add", knowledge="pages", path=str(path))
            figures[f"{storage}: pages added a second"] = round(PAGES / (time.perf_counter() - began))
            writing.cancel()
            figures[f"{storage}: another write meanwhile, p99 (ms)"] = _percentile(waits, 99)
            for kind, ranks in QUERIES.items():
                queries = [" ".join(words[chance.randrange(*span)] for span in ranks) for _ in range(SEARCHES)]
                took = [await _search(office, query) for query in queries]
                figures[f"{storage}: search for {kind}, median (ms)"] = _percentile(took, 50)
                figures[f"{storage}: search for {kind}, p95 (ms)"] = _percentile(took, 95)
    return figures


def _write_documents(folder, words, chance):
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def page(number):
        paragraphs = (" ".join(chance.choices(words, cum_weights=weights, k=WORDS_A_PAGE // 6)) for _ in range(6))
        return "\n\n".join([f"# Page {number}", *paragraphs])

    paths = [folder / f"{number}.md" for number in range(PAGES // PAGES_A_DOCUMENT)]
    for path in paths:
        path.write_text("\n\n".join(map(page, range(PAGES_A_DOCUMENT))))
    return paths


async def _keep_writing(office, waits):
    while True:
        began = time.perf_counter()
        await office.kernel.write(lambda tx: tx.set_fact("benchmark", len(waits)))
        waits.append(time.perf_counter() - began)
        await asyncio.sleep(0.02)


async def _search(office, query):
    began = time.perf_counter()
    found = await office.do("knowledge.search", query=query)
    assert found["items"], f"Nothing was found for {query}."
    return time.perf_counter() - began


def _percentile(seconds, which):
    return round(1000 * statistics.quantiles(seconds, n=100, method="inclusive")[which - 1], 1)
