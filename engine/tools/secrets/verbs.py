import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, StringConstraints

from engine.agents import definitions
from engine.kernel.catalog import Feature
from engine.kernel.masking import MIN_SECRET_CHARS
from engine.kernel.phrases import shortened
from engine.kernel.refusals import Code, NeedsPerson, Refusal
from engine.kernel.roles import Permission, is_admin
from engine.kernel.tx import Tx
from engine.kernel.values import Names, Page
from engine.kernel.verbs import NO_AGENT, Call, Caller, Effect, Via
from storage.tables import Agent, Secret

feature = Feature()

_NOT_IN_CHAT = frozenset({Via.CLI, Via.WEB, Via.API})


def _name(name: str) -> str:
    """It is not repeated, since it may be the value, given in the wrong place."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name):
        raise Refusal(
            Code.INVALID,
            "Name a secret with up to 64 plain letters, digits and _, starting with a letter, such as CRM_TOKEN.",
            "El nombre de un secreto lleva hasta 64 letras sin tilde, cifras y _, y empieza por letra, como CRM_TOKEN.",
        )
    return name.upper()


SecretName = Annotated[str, AfterValidator(_name)]


@dataclass(frozen=True)
class SecretSummary:
    name: str
    hosts: list[str]
    agents: list[str]


@feature.verb(
    "secrets.set", needs=Permission.SECRET_MANAGE, effect=Effect.REVERSIBLE, callers=_NOT_IN_CHAT, secret=True
)
def set_(
    call: Call,
    name: SecretName,
    value: Annotated[str, StringConstraints(strip_whitespace=True, min_length=MIN_SECRET_CHARS, max_length=16_384)],
    hosts: Names | None = None,
    agents: Names | None = None,
) -> SecretSummary:
    """Store a secret, encrypted. Requests can carry it only to `hosts`; `agents` limits who may use it.

    Setting it again keeps the hosts and agents that are not given.
    """
    tx, earlier = call.tx, call.tx.find(Secret, name=name)
    kept = {"hosts": earlier.hosts, "agents": earlier.agents} if earlier else {}
    if hosts is not None:
        kept["hosts"] = hosts
    if agents is not None:
        kept["agents"] = [definitions.named(tx, agent).id for agent in agents]
    secret = tx.put(Secret, name=name, sealed=tx.kernel.vault.seal(value), set_by=call.member.id, set_at=tx.now, **kept)
    tx.kernel.vault.changed(tx)
    return _summary(tx, secret)


@feature.verb("secrets.list", needs=Permission.TOOL_USE, effect=Effect.READ)
def list_(call: Call) -> Page[SecretSummary]:
    """List the names of the stored secrets, and where each may be sent."""
    return Page([_summary(call.tx, s) for s in call.tx.find_all(Secret, holder=None) if _is_for(s, call.caller.agent)])


@feature.verb("secrets.delete", needs=Permission.SECRET_MANAGE, effect=Effect.IRREVERSIBLE, callers=NO_AGENT)
def delete(call: Call, name: SecretName) -> SecretSummary:
    """Forget a secret."""
    secret = usable(call.tx, call.caller, name)
    call.tx.delete(Secret, name=name)
    call.tx.kernel.vault.changed(call.tx)
    return _summary(call.tx, secret)


def usable(tx: Tx, caller: Caller, name: str, host: str = "HOST") -> Secret:
    secret = tx.find(Secret, name=name.upper(), holder=None)
    if secret is None:
        raise NeedsPerson(
            Code.NOT_FOUND,
            "The secret {name} is not set. Never type it in chat. An admin gets a page to enter it with:\n"
            "/me secret {name} hosts={host}\nOr on the server: relevo secret {name} --hosts {host}",
            "El secreto {name} no está definido. No lo escribas en el chat. Un administrador obtiene una página "
            "para introducirlo con:\n/yo secreto {name} hosts={host}\n"
            "O en el servidor: relevo secret {name} --hosts {host}",
            name=shortened(name.upper(), 64),
            host=host,
        )
    by_an_admin = is_admin(caller.member) and not caller.is_model
    if secret.agents and not (_is_for(secret, caller.agent) if caller.agent else by_an_admin):
        raise Refusal(
            Code.FORBIDDEN,
            "The secret {name} is only for certain agents. An admin can change that by setting it again.",
            "El secreto {name} es solo para ciertos agentes. Un administrador puede cambiarlo guardándolo de nuevo.",
            name=secret.name,
        )
    return secret


def _is_for(secret: Secret, agent: Agent | None) -> bool:
    return agent is None or not secret.agents or agent.id in secret.agents


def _summary(tx: Tx, secret: Secret) -> SecretSummary:
    return SecretSummary(secret.name, secret.hosts, [tx.get(Agent, agent).handle for agent in secret.agents])
