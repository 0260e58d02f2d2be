"""A scripted model that works the supplier portal from what it is shown, and helpers for bots' stories."""

import re

from engine.kernel import runs
from engine.kernel.refs import number_in
from storage.tables import Run
from tests.office import eventually
from tests.standins.anthropic import uses
from tests.standins.portal import PASSWORD, USER

RUN_S = 100
PRICES = {
    "name": "prices",
    "mission": "Sign in, look up the part and download its invoice.",
    "variables": f"part, user={USER}, password:secret",
    "captures": "price:number, invoice:file",
}


def ref(view, label, row=""):
    lines = "\n".join(line for line in view.splitlines() if row in line)
    found = re.search(rf'"(?:{label})" \[ref=(e\d+)\]', lines)
    return found and found[1]


def acts(*actions, routine=True):
    return uses("act", actions=[{"routine": routine, **action} for action in actions])


def finishes(**output):
    return uses("finish", output=output)


def on(view, do, label, text=None, row="", **more):
    return {"do": do, "ref": ref(view, label, row), **({"text": text} if text else {}), **more}


def signs_in(view):
    user, password = on(view, "type", "User", "{user}"), on(view, "type", "Password", secret="password")
    return acts(user, password, on(view, "click", "Sign in"))


def clerk(request):
    """It knows both of the portal's designs, and places an order only if its mission says so."""
    view, seen = request.last.rpartition('of="the browser">')[2], request.text
    part = re.search(r'\{part\} = "(.*)"', seen)[1]
    if ref(view, "Password"):
        return signs_in(view)
    if ref(view, "Code"):
        code = on(view, "type", "Code", "{mail_code}")
        return acts({"do": "wait_for_mail", "text": "code"}, code, on(view, "click", "Verify"))
    if order := re.search(r"Order (\d+):", view):
        return finishes(order=order[1])
    if price := re.search(r"Price: ([\d.]+)", view):
        if "place an order" in seen:
            return acts(on(view, "click", "Place order|Buy now"))
        if file := re.search(r"\bF-\d+\b", view):
            return finishes(price=price[1], invoice=file[0])
        return acts(on(view, "download", "Download invoice|Get the invoice"))
    if "No parts." in view:
        return uses("finish", failure=f"The portal has no part {part}.")
    if ref(view, "Open", f"{part}|"):
        return acts(on(view, "click", "Open", row=f"{part}|"))
    if ref(view, "See product"):
        return acts(on(view, "click", "See product"))
    return acts(on(view, "type", "Part number|Reference or name", "{part}"), on(view, "click", "Search|Find"))


async def make_bot(office, portal, **changes):
    bot = await office.do("bots.create", by=office.ana, **{"start_url": portal.url, **PRICES, **changes})
    if any(variable["secret"] for variable in bot["variables"]):
        await office.do("bots.set_secret", bot=bot["id"], name="password", value=PASSWORD)
    return bot


async def row_of(office, run):
    return await office.kernel.read(lambda tx: tx.get(Run, number_in(run, "R")))


async def ended(office, run):
    """Its report, once it is over."""

    async def is_over():
        return runs.is_over(await row_of(office, run))

    await eventually(is_over, f"{run} to end", RUN_S)
    return await office.do("bots.report", run=run)


async def ran(office, bot="prices", **inputs):
    return await ended(office, (await office.do("bots.run", bot=bot, inputs=inputs))["id"])
