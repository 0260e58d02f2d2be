"""A role is a set of named permissions."""

from collections.abc import Mapping
from enum import StrEnum

from engine.kernel.phrases import Phrase
from storage.tables import Member


class Permission(StrEnum):
    SELF = "self"
    DECISION_ANSWER = "decision.answer"
    DECISION_ASK = "decision.ask"
    AGENT_RUN = "agent.run"
    AGENT_READ = "agent.read"
    AGENT_CREATE = "agent.create"
    AGENT_MANAGE = "agent.manage"
    TOOL_USE = "tool.use"
    TABLE_READ = "table.read"
    TABLE_WRITE = "table.write"
    RUN_READ = "run.read"
    CRONJOB_VIEW = "cronjob.view"
    CRONJOB_VIEW_ALL = "cronjob.view.all"
    CRONJOB_CREATE = "cronjob.create"
    CRONJOB_EDIT = "cronjob.edit"
    CRONJOB_EXECUTE = "cronjob.execute"
    CRONJOB_DELETE = "cronjob.delete"
    HOOK_MANAGE = "hook.manage"
    BOT_RUN = "bot.run"
    BOT_MANAGE = "bot.manage"
    KEY_CREATE = "key.create"
    MEMBER_READ = "member.read"
    MEMBER_MANAGE = "member.manage"
    MCP_MANAGE = "mcp.manage"
    SECRET_MANAGE = "secret.manage"
    BUDGET_MANAGE = "budget.manage"
    ALLOWANCE_MANAGE = "allowance.manage"
    AUDIT_READ = "audit.read"
    MAIL_READ = "mail.read"


class Role(StrEnum):
    """From least to most trusted. Owners differ from admins only in that they can appoint owners."""

    REVIEWER = "reviewer"
    MEMBER = "member"
    ADMIN = "admin"
    OWNER = "owner"


ROLE_NAMES: Mapping[str, Phrase] = {
    Role.REVIEWER: Phrase("reviewer", "revisor"),
    Role.MEMBER: Phrase("member", "miembro"),
    Role.ADMIN: Phrase("admin", "administrador"),
    Role.OWNER: Phrase("owner", "propietario"),
}

_REVIEWER = frozenset({Permission.SELF, Permission.DECISION_ANSWER})
_MEMBER = _REVIEWER | {
    Permission.DECISION_ASK,
    Permission.AGENT_RUN,
    Permission.AGENT_READ,
    Permission.AGENT_CREATE,
    Permission.TOOL_USE,
    Permission.TABLE_READ,
    Permission.TABLE_WRITE,
    Permission.RUN_READ,
    Permission.CRONJOB_VIEW,
    Permission.CRONJOB_CREATE,
    Permission.CRONJOB_EDIT,
    Permission.CRONJOB_EXECUTE,
    Permission.CRONJOB_DELETE,
    Permission.HOOK_MANAGE,
    Permission.BOT_RUN,
    Permission.KEY_CREATE,
    Permission.MEMBER_READ,
}
PERMISSIONS: Mapping[str, frozenset[Permission]] = {
    Role.REVIEWER: _REVIEWER,
    Role.MEMBER: _MEMBER,
    Role.ADMIN: frozenset(Permission),
    Role.OWNER: frozenset(Permission),
}


def may(member: Member, permission: Permission) -> bool:
    return member.removed_at is None and permission in PERMISSIONS[member.role]


def is_admin(member: Member) -> bool:
    return member.removed_at is None and member.role in (Role.ADMIN, Role.OWNER)


def rank(role: str) -> int:
    return list(Role).index(Role(role))
