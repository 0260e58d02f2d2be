"""Importing, listing, assigning and working rows, against the service as a process of its own.

`TABLES_BENCH_SCALE=10` multiplies the sizes, to show how time and memory grow.
"""

import asyncio
import os
import re
import statistics
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import orjson
import psutil
from aiohttp import web

from tests.office import ProcessOffice
from tests.standins.server import Server

SCALE = int(os.environ.get("TABLES_BENCH_SCALE", "1"))
ROWS, ASSIGNED, WORKED = 100_000 * SCALE, 10_000 * SCALE, 1000 * SCALE
CITIES = ("Madrid", "Lima", "Bogotá", "Vigo", "Rosario")
FILTERS = {
    "one row in five": {"where": {"Ciudad": "Lima"}},
    "one row in all": {"where": {"Correo": f"compras{ROWS - 1}@example.com"}},
    "a range, sorted": {"where": {"Importe": {"gt": 5000}}, "sort": "-Importe"},
    "part of a text, no match": {"where": {"Empresa": {"contains": "ferreteria"}}},
}


class InstantModel(Server):
    """It writes a row task's row and then answers, and checks nothing, so that only the service is measured."""

    async def handle(self, request):
        messages = orjson.loads(await request.read())["messages"]
        row = re.match(r'<row id="(L-\d+)"', messages[0]["content"][0]["text"]) if len(messages) == 1 else None
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Hecho."}
        if row:
            call = {"verb": "rows.update", "args": {"row": row[1], "values": {"Puntos": 11}}, "description": "Score"}
            block = {"type": "tool_use", "id": "toolu_1", "name": "execute", "input": {}}
            delta = {"type": "input_json_delta", "partial_json": orjson.dumps(call).decode()}
        events = [
            {"type": "message_start", "message": {"usage": {"input_tokens": 100, "output_tokens": 1}}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if row else "end_turn"}},
            {"type": "message_stop"},
        ]
        body = b"".join(b"event: %b\ndata: %b\n\n" % (event["type"].encode(), orjson.dumps(event)) for event in events)
        return web.Response(body=body, content_type="text/event-stream")


def write_leads(file: Path) -> None:
    """As Spanish Excel saves it, which is the most work to read."""
    with file.open("w", encoding="cp1252", newline="\r\n") as out:
        out.write("Empresa;Correo;Teléfono;Ciudad;CP;Importe;Alta;Activo;Puntos;Etapa\n")
        for n in range(ROWS):
            out.write(
                f"Muñoz {n} SL;compras{n}@example.com;+34 6{n:08};{CITIES[n % 5]};{n % 52999:05};"
                f"{1 + n % 9}.{n * 7 % 1000:03},{n % 97:02};{1 + n % 28:02}/{1 + n % 12:02}/20{10 + n % 17};"
                f"{'sí' if n % 3 else 'no'};{n % 10};Nuevo\n"
            )


class Bench:
    def __init__(self, office, key):
        self.office, self.headers = office, {"X-API-Key": key}
        self.figures = {}

    async def call(self, verb, **args):
        async with self.office.http.post(f"/v1/verbs/{verb}", json=args, headers=self.headers) as response:
            assert response.ok, await response.text()
            return await response.json()

    async def timed(self, verb, **args):
        began = time.perf_counter()
        result = await self.call(verb, **args)
        return time.perf_counter() - began, result

    @asynccontextmanager
    async def chatting(self, during):
        """Someone has one turn after another with the agent meanwhile."""
        turns, going = [], True

        async def chat():
            while going:
                began = time.perf_counter()
                await self.office.ben.says("hello")
                await self.office.ben.next_message(60)
                turns.append(1000 * (time.perf_counter() - began))
                await asyncio.sleep(0.02)

        task = asyncio.create_task(chat())
        yield
        going = False
        await task
        self.figures[f"Chat turn {during}, p95 (ms)"] = round(sorted(turns)[int(0.95 * len(turns))])
        self.figures[f"Chat turn {during}, worst (ms)"] = round(max(turns))

    async def importing(self, file):
        """From the agent's workspace where it fits, as for a dropped file, and else from the command line."""
        peak = 0
        async with self.chatting("during the import"):
            began = time.perf_counter()
            if SCALE == 1:
                job = asyncio.create_task(self.call("tables.import", path=file.name, table="Leads"))
            else:
                job = asyncio.create_task(self.office.do("tables.import", path=str(file), table="Leads"))
            while not (await asyncio.wait([job], timeout=0.05))[0]:
                peak = max(peak, _memory())
            self.figures[f"Import {ROWS:,} rows of 10 columns (s)"] = round(time.perf_counter() - began, 2)
        assert job.result()["added"] == ROWS
        self.figures["Memory of all our processes during the import, peak (MiB)"] = peak // 2**20

    async def listing(self):
        for label, args in FILTERS.items():
            times = [(await self.timed("rows.list", table="Leads", **args))[0] for _ in range(7)]
            self.figures[f"Filtered page: {label}, median (ms)"] = round(1000 * statistics.median(times), 1)

    async def assigning(self):
        await self.call("tables.enable_tasks", table="Leads")
        await self.call("agents.attach_database", agent="relevo", table="Leads")
        took, made = await self.timed(
            "rows.assign", table="Leads", where={"Puntos": 3}, instruction="Score", when="now"
        )
        assert made["count"] == ASSIGNED
        self.figures[f"Assign {ASSIGNED:,} rows (s)"] = round(took, 2)
        async with self.chatting("with those queued"):
            await asyncio.sleep(2)
        took, _ = await self.timed("assignments.cancel", assignment=made["id"])
        self.figures["Cancel them (s)"] = round(took, 2)

    async def working(self):
        await self.call("tables.enable_tasks", table="Leads", max_concurrent=32)
        rows, began = [f"L-{n}" for n in range(1, WORKED + 1)], time.perf_counter()
        made = await self.call("rows.assign", rows=rows, instruction="Score", when="now")
        while made["states"].keys() & {"queued", "running"}:
            await asyncio.sleep(0.1 * SCALE)
            made = await self.call("assignments.get", assignment=made["id"])
        self.figures[f"Row tasks a second, over {WORKED:,}"] = round(WORKED / (time.perf_counter() - began))
        assert made["states"] == {"completed": WORKED}
        assert (await self.call("rows.get", row=rows[-1]))["values"]["Puntos"] == 11


def _memory() -> int:
    sizes = (child.as_dict(["memory_info"])["memory_info"] for child in psutil.Process().children(recursive=True))
    try:
        return sum(size.rss for size in sizes if size)
    except psutil.NoSuchProcess:
        return 0


async def measure() -> dict[str, str | float]:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "home")
        async with ProcessOffice(home) as office:
            model = await office.add(InstantModel())
            await office.start(ANTHROPIC_BASE_URL=model.url, RELEVO_DAILY_BUDGET_USD="1000")
            bench = Bench(office, (await office.do("keys.create", name="bench"))["key"])
            await bench.call("files.write", path="leads.csv", text="")
            file = next(home.glob("workspaces/*/*/leads.csv"))  # noqa: ASYNC240
            write_leads(file)
            await office.ben.says("hello")
            await office.ben.next_message(60)
            bench.figures["Memory of the service before (MiB)"] = _memory() // 2**20
            for part in (bench.importing(file), bench.listing(), bench.assigning(), bench.working()):
                await part
            return bench.figures
