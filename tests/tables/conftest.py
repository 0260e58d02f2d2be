import re
from functools import partial

import pytest

from tests.office import eventually
from tests.standins.anthropic import calls, says

COLUMNS = "Empresa, Etapa:status(Nuevo|Calificado|Descartado), Puntos:number, Alta:date, Activo:boolean"
COMPANIES = ("Panadería Muñoz", "Logística Sur", "Estudio Norte", "Clínica del Mar", "Talleres Ebro")


def row_in(request):
    """The id of the row that a request to the model is about."""
    return re.match(r'<row id="(L-\d+)"', request.text)[1]


def writes(**values):
    """A model that sets these values on its row, and then says so."""
    return lambda request: (
        says("Hecho.") if request.results else calls("rows.update", row=row_in(request), values=values)
    )


class Leads:
    """Ana's table, with five rows."""

    def __init__(self, office):
        self.office = office
        self.do = partial(office.do, by=office.ana)

    async def rows(self, where=None, **more):
        return (await self.do("rows.list", **{"table": "Leads", "where": where, "limit": 200} | more))["items"]

    async def column(self, name, where=None, **more):
        return [row["values"][name] for row in await self.rows(where, **more)]

    async def states(self):
        return [row["task"] and row["task"]["state"] for row in await self.rows()]

    async def task(self, row="L-1"):
        return (await self.do("rows.get", row=row))["task"]

    async def reaches(self, state, row="L-1"):
        async def look():
            task = await self.task(row)
            return task if task and task["state"] == state else None

        return await eventually(look, f"{row} to be {state}")

    async def set(self, row="L-1", **values):
        return await self.do("rows.update", row=row, values=values)

    async def assign(self, *rows, when="now", instruction="Puntúa este lead.", **more):
        which = {"rows": rows} if rows else {"where": {}}
        return await self.do("rows.assign", table="Leads", instruction=instruction, when=when, **which | more)

    async def load(self, content, name="leads.csv", **more):
        file = self.office.home.parent / name
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return await self.do("tables.import", path=str(file), **{"table": "Leads"} | more)

    async def ready(self, access="write", **limits):
        await self.do("tables.enable_tasks", table="Leads", **limits)
        await self.do("agents.attach_database", agent="relevo", table="Leads", access=access)

    async def agent_tries(self, verb, /, person=None, in_=None, **args):
        """What the agent in a chat is told when it makes this call."""
        self.office.model.will(calls(verb, **args), says("Ya."))
        await (person or self.office.ana).says("@relevo_bot adelante", in_=in_)
        await self.office.quiet()
        return self.office.model.requests[-1].last

    async def command(self, text, person=None, in_=None):
        """Type it, and return the last message that it brings."""
        person = person or self.office.ana
        await person.says(text, in_=in_)
        return await self.latest(in_ or person.chat)

    async def latest(self, place=None):
        await self.office.quiet()
        return (place or self.office.ana.chat).shown[-1]


@pytest.fixture
def blank(office):
    return Leads(office)


@pytest.fixture
async def leads(blank):
    await blank.do("tables.create", name="Leads", columns=COLUMNS)
    for company in COMPANIES:
        await blank.do("rows.add", table="Leads", values={"Empresa": company, "Etapa": "Nuevo"})
    return blank
