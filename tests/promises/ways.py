"""Calls any verb by each way in, and says how it came out: `allowed`, or the code of its refusal."""

import json
import re
from types import SimpleNamespace
from uuid import uuid4

from bot.pages.visits import SESSION_COOKIE, Visit
from conversations.cards import Button
from conversations.door import FrontDoor
from conversations.port import Press, Sender
from engine.agents import definitions
from engine.kernel import gate, members, runs
from engine.kernel.refusals import Refusal
from engine.kernel.verbs import Caller, Via
from engine.tools.sessions import tokens
from storage.tables import Action, ApiKey, Run
from tests.standins.anthropic import calls, says, together


class Undone(Exception):
    """Ends a transaction that was only a trial, and carries what came of it."""


async def tried(office, function):
    """What the function returns or refuses with. Nothing that it wrote is kept, so no outside action begins."""

    def trial(tx):
        try:
            raise Undone(function(tx))
        except Refusal as refusal:
            raise Undone(refusal) from None

    try:
        await office.kernel.write(trial)
    except Undone as undone:
        return undone.args[0]


def caller(tx, person, via):
    member = members.of_account(tx, person.account)
    if via == Via.AGENT:
        agent = definitions.named(tx, "relevo")
        kind, about = tx.kernel.catalog.kinds["turn"], {"requester_id": member.id, "agent_id": agent.id}
        turn = runs.create(tx, kind, address=person.account, **about)
        return Caller(member, via, person.account, agent=agent, run=tx.get(Run, turn.id))
    if via == Via.MCP:
        key = tx.insert(ApiKey, member_id=member.id, name="trial", digest=uuid4().hex, scopes=["*"], created_at=0)
        return Caller(member, via, key=key)
    return Caller(member, via, person.account)


async def submitted(office, person, via, verb, args):
    return await tried(office, lambda tx: gate.submit(tx, caller(tx, person, via), verb, args))


UNKNOWN = {"no_such_argument": 1}
"""It passes the permission check only to be refused as invalid, so nothing is done."""


async def by_button(office, person, names):
    buttons, sender = [Button("", name, UNKNOWN) for name in names], Sender(person.account, person.name, person.account)
    await office.kernel.write(
        lambda tx: [tx.insert_new(Action, token=b.token, verb=b.verb, args=b.args, shown_at=tx.now) for b in buttons]
    )
    presses = [Press(uuid4().hex, person.account, True, sender, "1", button.token) for button in buttons]
    return [
        "no_such_argument" in told or "is missing" in told for told in await FrontDoor(office.kernel).receive(presses)
    ]


async def by_agent(office, person, names):
    office.model.will(together(*(calls(name, **UNKNOWN) for name in names)), says("Ok."))
    await person.says("try them all")
    await office.quiet()
    return [
        re.match(r"Error \((\w+)\)", result["content"])[1] == "invalid" for result in office.model.requests[-1].results
    ]


async def by_job(office, person, names):
    asked = [{"name": "Trial", "verb": name, "args": UNKNOWN} for name in names]
    return [(await submitted(office, person, Via.CHAT, "jobs.create", args)).code == "invalid" for args in asked]


async def by_api(office, key, names):
    async def passes(name):
        async with office.http.post(f"/v1/verbs/{name}", json=UNKNOWN, headers={"X-API-Key": key}) as response:
            return response.status == 422

    return [await passes(name) for name in names]


async def signed_in(office, person):
    def sign_in(tx):
        link = tokens.make_link(tx, members.of_account(tx, person.account))
        return tokens.sign_in(tx, *link.rpartition("/")[2].split("#"))

    return {SESSION_COOKIE: await office.kernel.write(sign_in)}


async def by_page(office, person, names):
    """Even with a form that is signed as a page's own would be."""
    cookies = await signed_in(office, person)
    visit = Visit(office.kernel, SimpleNamespace(headers={}, cookies=cookies))

    async def passes(name):
        action = json.dumps([name, UNKNOWN, None])
        async with office.http.post(
            "/do", data={"action": action, "proof": visit.proof(action)}, cookies=cookies
        ) as response:
            return response.status == 422

    return [await passes(name) for name in names]


async def by_mcp(office, key, names):
    from tests.mcp.test_serving import assistant

    async with assistant(office, key=key) as guest:
        return [(await guest.do(name, **UNKNOWN))["error"]["code"] == "invalid" for name in names]
