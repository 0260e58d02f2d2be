"""Bots as callers see them."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from sqlmodel import col

from engine.kernel import members
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Refusal
from engine.kernel.roles import Permission
from engine.kernel.values import PAGE_SIZE, Cursor, Limit, Name, Page, page_of
from engine.kernel.verbs import Call, Effect
from engine.tools.web.addresses import host_of
from jobs.browser import neighbours, passwords, variables
from jobs.browser.finding import bot_named, bot_ref
from storage.tables import Member
from storage.tables.bots import Bot

feature = Feature()

MAX_ABOUT_CHARS = 120
_AS_STORED = (
    *("mission", "start_url", "captures", "max_steps", "timeout_s", "serial", "reads_only", "model", "mail_from"),
    *("schedule", "timezone", "job", "email", "include_inputs"),
)


@dataclass(frozen=True)
class BotSummary:
    id: str
    name: str
    state: Literal["draft", "active"]
    about: str
    inputs: list[str]


@dataclass(frozen=True)
class BotView(BotSummary):
    mission: str
    start_url: str
    variables: list[dict[str, Any]]
    """A secret's value is "set", or null."""
    captures: list[dict[str, Any]]
    max_steps: int
    timeout_s: float
    serial: bool
    reads_only: bool
    model: str | None
    mail_from: str | None
    schedule: str | None
    when: str | None
    """The schedule in words."""
    timezone: str | None
    job: str | None
    to: str | None
    table: str | None
    email: list[str]
    webhook_host: str | None
    """Not the whole URL, which often holds a token."""
    include_inputs: bool
    routine_steps: int
    """How many steps its next run will play with no model."""
    creator: str
    todo: list[str]
    """What keeps it from running: first, a line for each secret that is not set."""


@feature.verb("bots.list", needs=Permission.BOT_RUN, effect=Effect.READ, featured=True)
def list_(call: Call, limit: Limit = PAGE_SIZE, cursor: Cursor = "0") -> Page[BotSummary]:
    """The browser bots, with their inputs."""
    rows = call.tx.select(Bot, col(Bot.id) > int(cursor), limit=limit + 1)
    return page_of(rows, limit, _summary, lambda bot: bot.id)


@feature.verb("bots.get", needs=Permission.BOT_RUN, effect=Effect.READ)
def get(call: Call, bot: Name) -> BotView:
    """Get a bot's whole definition."""
    return view_of(call, bot_named(call.tx, bot))


def view_of(call: Call, bot: Bot) -> BotView:
    tx, unset, when = call.tx, passwords.unset(call.tx, bot), bot.schedule
    if bot.schedule:
        with suppress(Refusal):  # Its one time has passed.
            when = neighbours.schedule_of(tx, call.member, bot.schedule, bot.timezone)[0]
    todo = [passwords.how_to_set(bot_ref(bot.id), name).phrase for name in unset]
    if bot.schedule and (lacking := variables.lacking(bot, {})):
        no_inputs = Phrase(
            "A scheduled run is given no inputs, so it will fail until these have a value: {names}.",
            "Una ejecución programada no recibe datos, así que fallará mientras no tengan valor: {names}.",
            names=", ".join(item["name"] for item in lacking),
        )
        todo.append(no_inputs)
    return BotView(
        **vars(_summary(bot)),
        **{name: getattr(bot, name) for name in _AS_STORED},
        variables=[
            item | {"value": variables.SET} if item["secret"] and item["name"] not in unset else item
            for item in bot.variables
        ],
        when=when,
        to=bot.address,
        table=bot.table_ref,
        webhook_host=bot.webhook and host_of(bot.webhook),
        routine_steps=len(bot.recording["steps"]) if bot.recording else 0,
        creator=tx.get(Member, bot.creator_id).handle,
        todo=list(map(members.locale_of(tx, call.member).say, todo)),
    )


def _summary(bot: Bot) -> BotSummary:
    inputs = [item["name"] for item in variables.inputs_of(bot)]
    about = shortened(bot.mission, MAX_ABOUT_CHARS)
    return BotSummary(bot_ref(bot.id), bot.name, "active" if bot.active else "draft", about, inputs)
