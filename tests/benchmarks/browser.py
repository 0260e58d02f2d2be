"""A five-step mission through the whole service, with a model that answers at once: all the time is overhead.

The steps are: open the page, type the user, type the password, sign in, and approve row 17 of 50.

`BROWSER_BENCH_PEER` is a command that runs another agent on the same mission, in turns with ours. Its last line is
JSON with `succeeded`, `step_s` (five times), `bytes` (of each request after the page opened) and `model_calls`.
"""

import asyncio
import os
import shlex
from itertools import pairwise
from statistics import mean, median

import orjson

from tests.benchmarks.rig import an_office, now
from tests.browser.clerk import acts, finishes, on
from tests.standins.server import until

ROUNDS = 3
LOGIN = """<!doctype html><title>Sign in</title><h1>Back office</h1><form method=post action=/login>
<label>User <input id=user name=user></label> <label>Password <input id=pw name=pw type=password></label>
<button id=go>Sign in</button></form>"""
ROW = """<tr><td>INV-{0:03}<td>Customer {0}<td>{1}.00 EUR<td>open<td><button id=approve{0}
onclick="fetch('/approve/{0}',{{method:'POST'}});this.parentNode.previousSibling.textContent='approved'"
>Approve {0}</button>"""
TABLE = (
    "<!doctype html><title>Invoices</title><h1>Invoices</h1>"
    "<table><tr><th>Invoice<th>Customer<th>Amount<th>Status<th>Action"
    f"{''.join(ROW.format(n, n * 37) for n in range(1, 51))}</table>"
)
STEPS = (
    lambda view: on(view, "type", "User", "alice"),
    lambda view: on(view, "type", "Password", secret="password"),
    lambda view: on(view, "click", "Sign in"),
    lambda view: on(view, "click", "Approve 17"),
)


async def one_run(office, bot):
    """When each step ended, from the page's first request on, and the size of each request to the model."""
    times, site, asked, visited = [], office.venue, len(office.model.requests), len(office.venue.requests)

    def answer(request):
        """One action a call, as the peer does, though ours could batch them."""
        times.append(now())
        if "|approved|" in request.last:
            return finishes(summary="Approved.")
        return acts(STEPS[len(office.model.requests) - asked - 1](request.last))

    site.page("/", lambda visit: times.append(now()) or LOGIN)
    office.model.always(answer)
    shown = len(office.ana.chat.shown)
    await office.ana.says(f"/bot run {bot}")
    await until(lambda: any("Approved." in one.text for one in office.ana.chat.shown[shown:]), 120)
    assert [visit.path for visit in site.requests[visited:] if visit.method == "POST"] == ["/login", "/approve/17"]
    return times, [request.size for request in office.model.requests[asked:]]


async def peer_run(command):
    process = await asyncio.create_subprocess_exec(*shlex.split(command), stdout=asyncio.subprocess.PIPE)
    report = orjson.loads((await process.communicate())[0].splitlines()[-1])
    assert report["succeeded"], report
    return report


async def measure():
    command, firsts, repeats, peers = os.environ.get("BROWSER_BENCH_PEER"), [], [], []
    async with an_office() as office:
        office.venue.page("/login", lambda visit: TABLE if visit.body == b"user=alice&pw=hunter2" else LOGIN)
        await office.start()
        for bot in (f"approve{n}" for n in range(ROUNDS)):
            mission = "Sign in as alice and approve invoice 17."
            await office.do("bots.create", name=bot, mission=mission, start_url=office.venue.url)
            await office.do("bots.set_secret", bot=bot, name="password", value="hunter2")
            firsts.append(await one_run(office, bot))
            repeats.append(await one_run(office, bot))
            peers += [await peer_run(command)] if command else []

    steps = [[later - earlier for earlier, later in pairwise(times)] for times, _ in firsts]
    step_s, acting_s = median(map(mean, steps)), median(mean(run[1:]) for run in steps)
    sent = median(sum(sizes) for _, sizes in firsts)
    figures = {
        "A step, with its journal and screenshot (ms)": 1000 * step_s,
        "The same without opening the page (ms)": 1000 * acting_s,
        "All requests of a first run (KB)": sent / 1000,
        "Model calls of a first run": max(len(sizes) for _, sizes in firsts),
        "Model calls of a repeat run": max(len(sizes) for _, sizes in repeats),
        "All requests of a repeat run (KB)": median(sum(sizes) for _, sizes in repeats) / 1000,
    }
    if peers:
        its_step_s = median(mean(peer["step_s"]) for peer in peers)
        its_sent = median(sum(peer["bytes"]) for peer in peers)
        figures |= {
            "Peer: a step (ms)": 1000 * its_step_s,
            "Peer: its requests after the page opened (KB)": its_sent / 1000,
            "Peer: model calls": peers[0]["model_calls"],
            "A step, ours over the peer's": step_s / its_step_s,
            "The same without opening the page": acting_s / median(mean(peer["step_s"][1:]) for peer in peers),
            "Bytes, ours over the peer's": sent / its_sent,
        }
    return figures
