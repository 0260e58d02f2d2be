"""What waits for a person: decisions, and proposals of agents."""

from fastapi import Response

from bot.pages.visits import Visit, go_to
from conversations.agents import proposals
from conversations.agents.parts import MAX_SHOWN_INSTRUCTION_CHARS
from engine.kernel.roles import Permission, is_admin


async def home(visit: Visit) -> Response:
    return go_to("/review")


async def waiting(visit: Visit) -> Response:
    page = await visit.call("decisions.list", **visit.query("everyone", "cursor"))
    drafted = (await visit.call("agents.list_proposals")).items if visit.may(Permission.AGENT_READ) else []
    return visit.show("review", page=page, proposals=drafted, is_admin=visit.member and is_admin(visit.member))


async def decision(visit: Visit) -> Response:
    found = await visit.call("decisions.get", decision=visit.ref)
    return visit.show("decision", decision=found, card=await visit.card("decisions.get", found))


async def proposal(visit: Visit) -> Response:
    found = await visit.call("agents.get_proposal", proposal=visit.ref)
    return visit.show(
        "proposal",
        proposal=found,
        state=proposals.STATE_NAMES[found.state],
        card=await visit.card("agents.get_proposal", found),
        cut_short=[agent for agent in found.agents if len(agent.instructions) > MAX_SHOWN_INSTRUCTION_CHARS],
    )
