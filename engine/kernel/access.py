"""The one permission check, and the audit record."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlmodel import col

from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import ROLE_NAMES, Permission, Role, is_admin, may, rank
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller, Verb, Via, area_of
from storage.prepared import snapshot
from storage.tables import Audit, Member

MAX_AUDITED_CHARS = 2000
SAME_READING_S = 15 * 60
RECORDS_RECALLED = 50

_WAYS = {
    Via.CHAT: Phrase("from chat", "desde el chat"),
    Via.CLI: Phrase("from the command line", "desde la línea de comandos"),
    Via.WEB: Phrase("from the web pages", "desde las páginas web"),
    Via.API: Phrase("with an API key", "con una clave de API"),
    Via.AGENT: Phrase("by an agent", "por un agente"),
    Via.JOB: Phrase("by a scheduled job", "por una tarea programada"),
    Via.MCP: Phrase("through MCP", "por MCP"),
}
SCOPE_WORDS = {"run": Permission.AGENT_RUN, "read": Permission.AGENT_READ, "create": Permission.AGENT_CREATE}
"""Scopes that stand for every verb that needs a permission."""


def granted(patterns: Iterable[str], verb: str) -> bool:
    """Grants and scopes are verbs' names, or their beginnings followed by `*`."""
    return any(verb.startswith(p[:-1]) if p.endswith("*") else verb == p for p in patterns)


def in_grants(patterns: Iterable[str], verb: Verb) -> bool:
    return granted((p for p in patterns if not verb.reserved or area_of(p) == verb.area), verb.name)


def in_scopes(scopes: Sequence[str], verb: Verb) -> bool:
    permissions = [SCOPE_WORDS[scope] for scope in scopes if scope in SCOPE_WORDS]
    is_grammar = verb.needs is None and verb.area == "agents"
    attaches = verb.name == "agents.attach_database" and "create" in scopes  # Its permission is the table's.
    return is_grammar or attaches or verb.needs in permissions or granted(scopes, verb.name)


def require(member: Member, permission: Permission) -> None:
    if member.removed_at is not None:
        raise Refusal(
            Code.FORBIDDEN,
            "{name} is no longer a member. An admin can admit them again.",
            "{name} ya no es miembro. Un administrador puede volver a darle acceso.",
            name=member.name,
        )
    if not may(member, permission):
        raise Refusal(
            Code.FORBIDDEN,
            "That needs the permission {permission}, which the role “{role}” does not have. Ask an admin.",
            "Para eso hace falta el permiso {permission}, y el rol «{role}» no lo tiene. Pídeselo a un administrador.",
            permission=permission.value,
            role=ROLE_NAMES[member.role],
        )


def bounded(tx: Tx, caller: Caller) -> Caller:
    """An agent follows its creator's instructions, so it has no more of a role than they have, whoever it works for."""
    member, creator_id = caller.member, caller.agent and caller.agent.created_by
    if not creator_id or creator_id == member.id:
        return caller
    creator = tx.get(Member, creator_id)
    role = min(member.role, creator.role if is_admin(creator) else Role.MEMBER, key=rank)
    return replace(caller, member=snapshot(Member, vars(member) | {"role": role}), borrowed=not is_admin(creator))


def check(verb: Verb, caller: Caller) -> None:
    """A call goes no further than its member's role, its agent's grants and its key's scopes, all three."""
    require(caller.member, verb.needs or Permission.SELF)
    if verb.reserved and not caller.agent:
        require(caller.member, Permission.MCP_MANAGE)
    # An agent's job is that agent, so it reaches only what the agent does, and what is for jobs alone.
    via = Via.AGENT if caller.agent and verb.callers != {Via.JOB} else caller.via
    if via not in verb.callers:
        raise Refusal(
            Code.FORBIDDEN,
            "{verb} cannot be called {way}. It can be called {other}.",
            "{verb} no se puede usar {way}. Se puede usar {other}.",
            verb=verb.name,
            way=_WAYS[via],
            other=next(_WAYS[way] for way in Via if way in verb.callers),
        )
    if caller.agent and verb.needs and not verb.innate and not in_grants(caller.agent.tools, verb):
        raise Refusal(
            Code.FORBIDDEN,
            "The agent {agent} has not been granted {verb}. Grant it with: /agent edit {agent} tools={verb}",
            "El agente {agent} no tiene concedido {verb}. Concédeselo con: /agente editar {agent} tools={verb}",
            agent=caller.agent.handle,
            verb=verb.name,
        )
    if caller.agent and verb.private and not caller.private:
        raise Refusal(
            Code.FORBIDDEN,
            "What {verb} returns is private, and this is a group. Ask in a private chat.",
            "Lo que devuelve {verb} es privado y esto es un grupo. Pídelo en un chat privado.",
            verb=verb.name,
        )
    if caller.agent and verb.private and caller.borrowed:
        raise Refusal(
            Code.FORBIDDEN,
            "What {verb} returns is private, and another member wrote {agent}. Use a command, or your own agent.",
            "Lo que devuelve {verb} es privado y a {agent} lo escribió otro miembro. Usa un comando o un agente tuyo.",
            verb=verb.name,
            agent=caller.agent.name,
        )
    if caller.key and (caller.key.revoked_at or not in_scopes(caller.key.scopes, verb)):
        raise Refusal(
            Code.FORBIDDEN,
            "This key does not cover {verb}. Create one that does with keys.create.",
            "Esta clave no cubre {verb}. Crea una que lo cubra con keys.create.",
            verb=verb.name,
        )


def audit(tx: Tx, caller: Caller, verb: str, args: Mapping[str, Any], outcome: str, **columns: Any) -> None:
    if (declared := tx.kernel.catalog.verbs.get(verb)) and declared.personal:
        args = {}
    kept = {n: v if len(str(v)) <= MAX_AUDITED_CHARS else shortened(str(v), MAX_AUDITED_CHARS) for n, v in args.items()}
    columns.setdefault("run_id", caller.run.id if caller.run else None)
    tx.insert(
        Audit,
        at=tx.now,
        member_id=caller.member.id,
        agent_id=caller.agent.id if caller.agent else None,
        via=caller.via,
        verb=verb,
        args=kept,
        outcome=outcome,
        **columns,
    )


def audit_reading(tx: Tx, caller: Caller, verb: str, args: Mapping[str, Any], **columns: Any) -> None:
    """Once in a while for the same thing, since a page that is being watched reads it again every few seconds."""
    reading = (caller.member.id, caller.agent and caller.agent.id, caller.via, verb, args)
    for it in tx.select(Audit, order_by=[col(Audit.id).desc()], limit=RECORDS_RECALLED):
        if (it.member_id, it.agent_id, it.via, it.verb, it.args) == reading and tx.now - it.at < SAME_READING_S:
            return
    audit(tx, caller, verb, args, "read", **columns)
