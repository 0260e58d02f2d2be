"""What the agent of a task says, in short."""

from tests.standins.anthropic import calls

CHECKPOINT = {
    "done_when": "The board has the report",
    "last_action": "Drafted sections 1 to 3",
    "next_action": "Fill in the figures",
    "artifacts": ["report.md"],
    "assumptions": [],
    "blocker": "Sections 4 and 5",
}


def waits(kind, reason="the month-end figures", **more):
    return calls("tasks.wait", kind=kind, reason=reason, **{"checkpoint": CHECKPOINT} | more)


def closes(result="done", produced="The report.", **more):
    return calls("tasks.close", result=result, produced=produced, **more)


async def hand_over(office, *replies, **brief):
    """Returns its card."""
    office.model.will(*replies)
    await office.do("tasks.create", by=office.ben, **{"outcome": "Write the board report"} | brief)
    await office.later(5)
    await settle(office)
    return office.ben.chat.shown[0] if office.ben.chat.shown else None


async def settle(office):
    """Until its card has caught up too."""
    await office.quiet()
    await office.later(5)
    await office.quiet()


async def standing(office, task="T-1"):
    found = await office.do("tasks.get", task=task)
    return found["result"] or found["state"]


async def hook(office):
    made = await office.do("hooks.create", by=office.ben, name="figures", post=False)

    async def post(payload):
        response = await office.http.post(
            made["url"], json=payload, headers={"Authorization": f"Bearer {made['token']}"}
        )
        assert response.status == 200

    return post
