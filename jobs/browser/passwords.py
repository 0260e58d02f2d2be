"""A bot's secrets. They are in the vault, so the one mask hides them, and nothing but their bot can use them."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import StringConstraints

from engine.kernel.catalog import Feature
from engine.kernel.masking import MIN_SECRET_CHARS
from engine.kernel.refusals import Code, NeedsPerson, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import Name
from engine.kernel.verbs import NO_AGENT, Call, Effect, Via
from jobs.browser.captures import FieldName
from jobs.browser.finding import bot_named, bot_ref, key_of
from jobs.browser.variables import Variable, require_fit_for_secret
from storage.tables import Secret
from storage.tables.bots import Bot

feature = Feature()

Value = Annotated[str, StringConstraints(strip_whitespace=True, min_length=MIN_SECRET_CHARS, max_length=4096)]


@dataclass(frozen=True)
class SecretSet:
    bot: str
    name: str


@feature.verb(
    "bots.set_secret", needs=Permission.BOT_MANAGE, effect=Effect.REVERSIBLE, callers=NO_AGENT - {Via.CHAT}, secret=True
)
def set_secret(call: Call, bot: Name, name: FieldName, value: Value) -> SecretSet:
    """Store a bot's secret, encrypted. It is typed only on the start URL's host, and never shown again.

    A static text variable of that name becomes secret. If there is none, it is added.
    """
    tx, found = call.tx, bot_named(call.tx, bot)
    earlier = next((item for item in found.variables if key_of(item["name"]) == key_of(name)), None)
    variable: dict[str, Any] = (earlier or vars(Variable(name, source="static"))) | {"secret": True, "value": None}
    require_fit_for_secret(variable)
    if variable != earlier:
        others = [item for item in found.variables if item is not earlier]
        tx.update(found, variables=[*others, variable], recording=None, edition=found.edition + 1)
    holder, sealed = bot_ref(found.id), tx.kernel.vault.seal(value)
    who = {"set_by": call.member.id, "set_at": tx.now}
    tx.put(Secret, name=f"{holder}:{variable['name']}", holder=holder, sealed=sealed, **who)
    tx.kernel.vault.changed(tx)
    return SecretSet(holder, variable["name"])


def unset(tx: Tx, bot: Bot) -> list[str]:
    stored = _stored(tx, bot)
    return [item["name"] for item in bot.variables if item["secret"] and item["name"] not in stored]


def how_to_set(bot: str, name: str) -> Refusal:
    return NeedsPerson(
        Code.CONFLICT,
        "The secret “{name}” is not set. Never type it in chat. An admin gets a page to enter it with:\n"
        "/me secret {name} bot={bot}\nOr on the server: relevo secret {name} --bot {bot}",
        "El secreto «{name}» no está definido. No lo escribas en el chat. Un administrador obtiene una página para "
        "introducirlo con:\n/yo secreto {name} bot={bot}\nO en el servidor: relevo secret {name} --bot {bot}",
        name=name,
        bot=bot,
    )


def require_all(tx: Tx, bot: Bot) -> None:
    if names := unset(tx, bot):
        raise how_to_set(bot_ref(bot.id), names[0])


def opened(tx: Tx, bot: Bot) -> dict[str, str]:
    require_all(tx, bot)
    return {name: tx.kernel.vault.open(secret.sealed) for name, secret in _stored(tx, bot).items()}


def forget(tx: Tx, bot: Bot, *, but: set[str]) -> None:
    for name, secret in _stored(tx, bot).items():
        if name not in but:
            tx.delete(Secret, name=secret.name)
            tx.kernel.vault.changed(tx)


def _stored(tx: Tx, bot: Bot) -> dict[str, Secret]:
    return {secret.name.partition(":")[2]: secret for secret in tx.find_all(Secret, holder=bot_ref(bot.id))}
