"""Steps that several of these tests take."""

from tests.standins.anthropic import says


async def told(office, person, *steps):
    """Have the agent take these steps, and return the last thing that it was told."""
    office.model.will(*steps)
    office.model.always(lambda request: says("Noted."))
    await person.says("see to it")
    await office.quiet()
    return office.model.requests[-1].last


def last_card(person):
    return next(message for message in reversed(person.chat.shown) if message.buttons)
