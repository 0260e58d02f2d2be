"""Every feature, in the order that /help shows their commands."""

from importlib import import_module

from engine.kernel.catalog import Feature

MODULES = (
    "engine.agents.answers",
    "engine.agents.budget",
    "engine.agents.toolbox",
    "engine.tools.agents.verbs",
    "engine.tools.decisions.allowances",
    "engine.tools.decisions.answering",
    "engine.tools.decisions.asking",
    "engine.tools.files.owners",
    "engine.tools.files.verbs",
    "engine.tools.keys.verbs",
    "engine.tools.mail.features",
    "engine.tools.mcp.verbs",
    "engine.tools.members.admission",
    "engine.tools.members.verbs",
    "engine.tools.messages.verbs",
    "engine.tools.runs.verbs",
    "engine.tools.secrets.verbs",
    "engine.tools.shell.verbs",
    "engine.tools.usage.verbs",
    "engine.tools.web.known",
    "engine.tools.web.verbs",
    "jobs.hooks.alerts",
    "jobs.hooks.verbs",
    "jobs.schedules.defining",
    "jobs.schedules.everyday",
    "jobs.schedules.firing",
    "jobs.schedules.questions",
    "jobs.schedules.reporting",
    "jobs.schedules.scripts",
    "jobs.schedules.verbs",
    "jobs.schedules.working",
    "jobs.tasks.creating",
    "jobs.tasks.inner_verbs",
    "jobs.tasks.legs",
    "jobs.tasks.listening",
    "jobs.tasks.verbs",
    "jobs.tasks.waiting",
    "jobs.tables.features",
    "conversations.results",
    "conversations.chat.turns",
    "conversations.chat.verbs",
    "conversations.chat.cards",
    "conversations.review.commands",
    "conversations.review.cards",
    "conversations.tasks.commands",
    "conversations.tasks.cards",
    "conversations.schedules.commands",
    "conversations.schedules.cards",
    "conversations.schedules.posts",
    "conversations.hooks.cards",
    "conversations.agents.cards",
    "conversations.mail.cards",
    "conversations.mcp.cards",
    "conversations.tables.features",
    "conversations.runs.cards",
    "conversations.usage.cards",
    "conversations.members.commands",
    "conversations.members.cards",
)


def features() -> list[Feature]:
    """A module has one `feature`, or gathers its package's as `features`."""
    modules = [vars(import_module(module)) for module in MODULES]
    return [feature for module in modules for feature in module.get("features") or [module["feature"]]]
