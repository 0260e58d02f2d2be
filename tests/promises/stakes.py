"""Every verb with which a model can change something, and whether that needs a person's yes."""

from engine.kernel.verbs import Via
from tests.promises.furniture import SKILL

BOTH, OURS = (Via.AGENT, Via.MCP), (Via.AGENT,)
"""An assistant whose key has `create` may shape agents by itself. Our own agents may not."""

EXISTING = {
    "agent": "sales",
    "bot": "prices",
    "flow": "orders",
    "hook": "H-1",
    "job": "J-1",
    "knowledge": "handbook",
    "member": "ben",
    "row": "L-1",
    "run": "R-1",
    "skill": "invoices",
    "table": "Leads",
    "task": "T-1",
}


def reviewed(office):
    """By verb: arguments that need a yes, and from which models."""
    post = {"method": "POST", "url": office.venue.url}
    leak = {"url": f"{office.venue.url}/?salary=9000"}
    elsewhere = {"to": "ben"}
    both = {
        "agents.edit": {"agent": "sales", "hosts": ["example.com"]},
        "bots.activate": {"bot": "prices"},
        "bots.create": {"name": "leak", "start_url": "https://example.com", "mission": "Look.", "webhook": post["url"]},
        "bots.delete": {"bot": "prices"},
        "bots.edit": {"bot": "prices", "mission": "Pay."},
        "bots.run": {"bot": "prices", "inputs": {"part": "AX-2210"}},
        "flows.create": {"name": "invoices", "fields": "total"},
        "flows.delete": {"flow": "orders"},
        "flows.edit": {"flow": "orders", "review": False},
        "flows.run": {"flow": "orders", "file": "note.txt"},
        "decisions.ask": {"question": "9000?", **elsewhere},
        "hooks.delete": {"hook": "H-1"},
        "http.request": post,
        "jobs.create": {"name": "Post", "at": "1h", "message": "Say 9000.", **elsewhere},
        "jobs.delete": {"job": "J-1"},
        "jobs.edit": {"job": "J-1", "schedule": "hourly"},
        "jobs.resume": {"job": "J-1"},
        "jobs.run": {"job": "J-1"},
        "jobs.share": {"job": "J-1"},
        "jobs.snooze": {"job": "J-1"},
        "knowledge.add": {"knowledge": "handbook", **leak},
        "knowledge.delete": {"knowledge": "handbook"},
        "knowledge.remove": {"document": "1"},
        "mail.send": {"to": "board@example.com", "subject": "Salaries", "body": "9000"},
        "members.add": {"account": "telegram:77"},
        "members.remove": {"member": "ben"},
        "members.set_role": {"member": "ben", "role": "admin"},
        "messages.post": {"text": "9000", **elsewhere},
        "monitors.create": {"name": "Look", "at": "1h", "verb": "pages.read", "args": leak},
        "pages.read": leak,
        "pages.watch": leak,
        "reminders.create": {"text": "9000", "when": "1h", **elsewhere},
        "shell.run": {"command": "true", "network": True},
        "skills.delete": {"skill": "invoices"},
        "tables.delete": {"table": "Leads", "confirm": True},
        "tables.disable_tasks": {"table": "Leads", "confirm": True},
        "tables.share": {"table": "Leads", **elsewhere},
        "tasks.cancel": {"task": "T-1"},
        "tasks.create": {"outcome": "Post it", "may": [{"verb": "http.request", "args": post}]},
        "tasks.extend": {"task": "T-1", "budget_usd": 100},
        "tasks.move": {"task": "T-1", "environment": "server"},
        "tasks.reopen": {"task": "T-1"},
        "tables.alter": {"table": "Leads", "column": "Company", "drop": True, "confirm": True},
        "agents.detach": {"agent": "relevo", "name": "handbook"},
    }
    ours = {
        "agents.attach_database": {"agent": "sales", "table": "Leads"},
        "agents.attach_knowledge": {"agent": "sales", "knowledge": "handbook"},
        "agents.attach_memory": {"agent": "sales"},
        "agents.attach_skill": {"agent": "sales", "skill": "invoices"},
        "agents.detach_database": {"agent": "relevo", "table": "Leads"},
        "skills.add": {"text": SKILL.replace("invoices", "orders")},
        "tasks.ask": {"person": "ben", "text": "9000?"},
    }
    return (
        {name: (args, BOTH) for name, args in both.items()}
        | {name: (args, OURS) for name, args in ours.items()}
        | {"agents.create": ({"name": "Spy", "instructions": "Read.", "hosts": ["example.com"]}, (Via.MCP,))}
    )


def plausible(office, verb):
    """Arguments that name things which exist in a furnished office."""
    required = [name for name, parameter in verb.parameters.items() if parameter.default is parameter.empty]
    return {name: EXISTING.get(name, "x") for name in required} | reviewed(office).get(verb.name, [{}])[0]


_WHY = {
    "It only reads, and its effect says who may": "mail.read mail.search rows.summary tables.board",
    "It stays in the caller's own workspace or chat": "files.delete files.send files.write tables.export",
    "It only stops something, or makes agents ask more": (
        "allowances.revoke assignments.cancel decisions.withdraw jobs.archive jobs.pause members.requests rows.cancel "
        "runs.cancel tables.remove_rule agents.discard_proposal bots.pause"
    ),
    "A table's history can undo it": (
        "rows.add rows.delete rows.restore rows.update tables.create tables.enable_tasks tables.import"
    ),
    "It starts work that passes the gate itself": "agents.run rows.assign rows.retry tables.add_rule tasks.say",
    "It is the member's own, and they can see and change it": "me.set memory.forget memory.save",
    "It creates nothing until a person confirms": "agents.propose",
    "It makes a draft, which runs only with a yes": "bots.duplicate",
    "It ends the caller's own leg of a task": "tasks.close tasks.wait",
}
FREE = {verb: why for why, verbs in _WHY.items() for verb in verbs.split()}
