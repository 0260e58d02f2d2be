"""The tables that every feature shares. A change to any table needs a migration, and a test checks that they agree."""

from storage.tables.agents import (
    Agent,
    AgentVersion,
    Binding,
    Conversation,
    DayBudget,
    Grant,
    InboxEntry,
    KnownUrl,
    Prompt,
    Spend,
)
from storage.tables.decisions import Addressee, Allowance, Decision
from storage.tables.holdings import Fact, FileChunk, Secret, StoredFile
from storage.tables.messages import Action, Copy, Notice, Numbering, Receipt, Window
from storage.tables.people import Account, ApiKey, Audit, EntryCode, Member, Presence, Replay, Stranger
from storage.tables.runs import Run, Step

__all__ = [
    "Account",
    "Action",
    "Addressee",
    "Agent",
    "AgentVersion",
    "Allowance",
    "ApiKey",
    "Audit",
    "Binding",
    "Conversation",
    "Copy",
    "DayBudget",
    "Decision",
    "EntryCode",
    "Fact",
    "FileChunk",
    "Grant",
    "InboxEntry",
    "KnownUrl",
    "Member",
    "Notice",
    "Numbering",
    "Presence",
    "Prompt",
    "Receipt",
    "Replay",
    "Run",
    "Secret",
    "Spend",
    "Step",
    "StoredFile",
    "Stranger",
    "Window",
]
