"""Works out what a bot would be after a call, and saves it. Creating and editing share this."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from engine.kernel import runs
from engine.kernel.phrases import Phrase
from engine.kernel.verbs import Call, Effect, Stakes
from engine.tools.mail.addresses import recipients_in
from engine.tools.mail.servers import MailServers
from engine.tools.messages import destinations
from engine.tools.web.addresses import target_of
from jobs.browser import neighbours, passwords, starting, webhooks
from jobs.browser.finding import flow_named, is_none, key_of, lane_of, naming
from jobs.browser.variables import fed_by
from storage.prepared import defaults_of, snapshot
from storage.tables.bots import Bot

_AS_GIVEN = ("mission", "start_url", "max_steps", "timeout_s", "serial", "reads_only", "include_inputs", "timezone")
_CLEARABLE = ("schedule", "to", "table", "webhook", "model")
_REACHING_OUT = ("reads_only", "to", "table", "email", "webhook", "flow")
_OF_ITS_ROUTINE = ("mission", "start_url", "variables", "max_steps")
_OF_ITS_JOB = ("name", "schedule", "timezone", "active", "reads_only")


def draft(call: Call, arguments: Mapping[str, Any], of: Bot | None = None) -> Bot:
    """`arguments` are a verb's: those that are None were not given."""
    tx = call.tx
    given = {name: value for name, value in arguments.items() if value is not None}
    given |= {name: None for name in _CLEARABLE if name in given and is_none(given[name])}
    values = dict(vars(of)) if of else blank(call)
    values |= {name: given[name] for name in (*_AS_GIVEN, "schedule", "webhook", "model", "mail_from") if name in given}
    values |= {name: list(map(asdict, given[name])) for name in ("variables", "captures") if name in given}
    if "name" in given:
        values |= naming(tx, Bot, given["name"], of)
    if "flow" in given:
        fed = {key_of(item["field"] or item["name"]) for item in values["variables"]}
        more = [item for item in fed_by(flow_named(tx, given["flow"]).fields) if key_of(item["name"]) not in fed]
        values["variables"] = [*values["variables"], *more]
    for url in filter(None, (values["start_url"], values["webhook"])):
        target_of(url)
    if values["schedule"] and given.keys() & {"schedule", "timezone"}:
        values["timezone"] = neighbours.schedule_of(tx, call.member, values["schedule"], values["timezone"])[1]
    return snapshot(Bot, values | _deliveries(call, given))


def blank(call: Call) -> dict[str, Any]:
    made = {"creator_id": call.member.id, "created_at": call.tx.now, "sealed_webhook_key": webhooks.new_key(call.tx)}
    return defaults_of(Bot) | made


def stakes(call: Call, arguments: Mapping[str, Any], of: Bot | None = None) -> Stakes:
    """A model may draft a bot that nothing starts unasked and that reports nowhere. The rest needs an admin's yes."""
    if not call.caller.is_model:
        return Stakes(Effect.REVERSIBLE)
    bot = draft(call, arguments, of)
    if of is None and not any(arguments.get(name) for name in _REACHING_OUT):
        return Stakes(Effect.REVERSIBLE)
    deed = Phrase("Change", "Cambiar") if of else Phrase("Create", "Crear")
    return by_an_admin(call, deed, of or bot)


def by_an_admin(call: Call, deed: Phrase, bot: Bot) -> Stakes:
    summary = Phrase("{deed} the bot “{name}”", "{deed} el bot «{name}»", deed=deed, name=bot.name)
    return Stakes(Effect.IRREVERSIBLE if call.caller.is_model else Effect.REVERSIBLE, summary, admin_only=True)


def save(call: Call, bot: Bot) -> Bot:
    tx, values = call.tx, dict(vars(bot))
    if bot.id is None:
        return tx.insert(Bot, **values)
    earlier = tx.get(Bot, values.pop("id"))
    changed = {name for name, value in values.items() if value != getattr(earlier, name)}
    if changed & set(_OF_ITS_ROUTINE):
        values |= {"recording": None, "edition": earlier.edition + 1}
    bot = tx.update(earlier, **values)
    same_host = target_of(bot.start_url).origin == target_of(earlier.start_url).origin
    passwords.forget(tx, bot, but={item["name"] for item in bot.variables if item["secret"] and same_host})
    if changed & {"serial", "timeout_s"}:
        runs.resize(tx, lane_of(bot), limit=starting.at_once(bot), more_s=bot.timeout_s - earlier.timeout_s)
    return neighbours.keep_schedule(tx, call.member, bot) if changed & set(_OF_ITS_JOB) else bot


def _deliveries(call: Call, given: Mapping[str, Any]) -> dict[str, Any]:
    tx, values = call.tx, dict[str, Any]()
    if "to" in given:
        values["address"] = given["to"] and destinations.address_of(call, given["to"])
    if "table" in given:
        writer = neighbours.in_person(call.member)
        table = given["table"] and neighbours.ask(tx, writer, "tables.get", table=given["table"])["id"]
        values |= {"table_ref": table, "table_writer_id": call.member.id}
    if "email" in given:
        values["email"] = recipients_in(address for address in given["email"] if not is_none(address))
        if values["email"]:
            _ = tx.kernel.part(MailServers).sender  # It refuses if mail cannot be sent.
    return values
