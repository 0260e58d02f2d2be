"""The verbs that create and change bots."""

from typing import Annotated, Any

from pydantic import Field, StringConstraints

from engine.kernel import runs
from engine.kernel.catalog import Feature
from engine.kernel.events import AddressMoved
from engine.kernel.phrases import Phrase
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import Name, Names, Switch, Zone
from engine.kernel.verbs import Call, Effect, Stakes
from jobs.browser import drafts, neighbours, passwords
from jobs.browser.captures import Captures
from jobs.browser.finding import MAX_TITLE_CHARS, Title, bot_named, flow_named, key_of, naming, unfinished
from jobs.browser.variables import Variables
from jobs.browser.views import BotView, view_of
from jobs.signatures import taking
from storage.prepared import snapshot
from storage.tables.bots import Bot

feature = Feature()

Mission = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]
Url = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]
Setting = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]
Steps = Annotated[int, Field(ge=1, le=500)]
Seconds = Annotated[float, Field(ge=1, le=2 * 3600)]


def _of_creating(call: Call, **arguments: Any) -> Stakes:
    return drafts.stakes(call, arguments)


def _of_editing(call: Call, bot: str, **arguments: Any) -> Stakes:
    return drafts.stakes(call, arguments, bot_named(call.tx, bot))


@feature.verb("bots.create", needs=Permission.BOT_MANAGE, effect=_of_creating)
def create(
    call: Call,
    name: Title,
    mission: Mission,
    start_url: Url,
    variables: Variables | None = None,
    captures: Captures | None = None,
    flow: Name | None = None,
    max_steps: Steps | None = None,
    timeout_s: Seconds | None = None,
    serial: Switch | None = None,
    reads_only: Switch | None = None,
    schedule: Setting | None = None,
    timezone: Zone | None = None,
    to: Setting | None = None,
    table: Setting | None = None,
    email: Names | None = None,
    webhook: Url | None = None,
    include_inputs: Switch | None = None,
    mail_from: Name | None = None,
    model: Setting | None = None,
) -> BotView:
    """Create a browser bot: a `mission`, in plain words, that a real browser carries out from `start_url`.

    It is a draft: try it with bots.run, and turn its `schedule` on with bots.activate.
    A variable with a `value` is static, and one without is an input of each run. Declare a password with `secret`
    and no value, and never ask for it: `todo` in the result says how an admin sets it. `captures` are what a run
    brings back. `flow` adds a variable for each of that flow's fields, and has the flow start this bot.
    A `schedule` is in everyday words or cron. A run has 50 steps and 900 s unless given.
    `serial` runs one at a time. `reads_only` says that it changes nothing, so agents may run it unasked.
    Each result also goes `to` a chat address, to a row of `table`, by `email` and to a `webhook`; with
    `include_inputs`, table and email get the inputs too. `mail_from` is the only sender whose codes it may wait for.
    """
    return _saved(call, drafts.draft(call, locals()), flow)


@feature.verb("bots.edit", needs=Permission.BOT_MANAGE, effect=_of_editing)
@taking(create)
def edit(call: Call, bot: Name, **given: Any) -> BotView:
    """Change a bot. The arguments are those of bots.create: what is not given stays, and a list is replaced whole.

    "none" takes away a schedule or a delivery. Another start host clears its secrets.
    """
    return _saved(call, drafts.draft(call, given, bot_named(call.tx, bot)), given.get("flow"))


def _of_duplicating(call: Call, bot: str) -> Stakes:
    return drafts.by_an_admin(call, Phrase("Duplicate", "Duplicar"), bot_named(call.tx, bot))


@feature.verb("bots.duplicate", needs=Permission.BOT_MANAGE, effect=_of_duplicating)
def duplicate(call: Call, bot: Name, name: Title | None = None) -> BotView:
    """Copy a bot as a new draft, with neither its secrets nor its schedule."""
    tx, found = call.tx, bot_named(call.tx, bot)
    if name is None:
        numbered = (f"{found.name[: MAX_TITLE_CHARS - 6]}-{n}" for n in range(2, 100_000))
        name = next(name for name in numbered if not tx.find(Bot, name_key=key_of(name)))
    fresh = drafts.blank(call)
    own = ("id", "active", "creator_id", "created_at", "schedule", "job", "recording", "sealed_webhook_key")
    copy = vars(found) | {column: fresh[column] for column in own} | naming(tx, Bot, name)
    return _saved(call, snapshot(Bot, copy))


def _of_activating(call: Call, bot: str) -> Stakes:
    return drafts.by_an_admin(call, Phrase("Activate", "Activar"), bot_named(call.tx, bot))


@feature.verb("bots.activate", needs=Permission.BOT_MANAGE, effect=_of_activating)
def activate(call: Call, bot: Name) -> BotView:
    """Make a draft active, which turns its schedule on."""
    return _switched(call, bot, active=True)


@feature.verb("bots.pause", needs=Permission.BOT_MANAGE, effect=Effect.REVERSIBLE)
def pause(call: Call, bot: Name) -> BotView:
    """Make a bot a draft again, which turns its schedule off."""
    return _switched(call, bot, active=False)


def _of_deleting(call: Call, bot: str) -> Stakes:
    summary = drafts.by_an_admin(call, Phrase("Delete", "Eliminar"), bot_named(call.tx, bot)).summary
    return Stakes(Effect.IRREVERSIBLE, summary, admin_only=True)


@feature.verb("bots.delete", needs=Permission.BOT_MANAGE, effect=_of_deleting)
def delete(call: Call, bot: Name) -> BotView:
    """Delete a bot with its secrets and schedule, and cancel its runs."""
    tx, found = call.tx, bot_named(call.tx, bot)
    view = _switched(call, bot, active=False)
    for run in unfinished(tx, found):
        runs.cancel(tx, run, Phrase("Its bot was deleted.", "Se eliminó su bot."))
    passwords.forget(tx, found, but=set())
    tx.delete(Bot, id=found.id)
    return view


@feature.on(AddressMoved)
def _follow_the_group(tx: Tx, event: AddressMoved) -> None:
    tx.update_where(Bot, {"address": event.old}, address=event.new)


def _switched(call: Call, ref: str, *, active: bool) -> BotView:
    bot = call.tx.update(bot_named(call.tx, ref), active=active)
    return view_of(call, neighbours.keep_schedule(call.tx, call.member, bot))


def _saved(call: Call, draft: Bot, flow: str | None = None) -> BotView:
    bot = drafts.save(call, draft)
    if flow:
        call.tx.update(flow_named(call.tx, flow), bot_id=bot.id)
    return view_of(call, bot)
