"""A verb is one operation, declared once for commands, buttons, agents, the command line and the API."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, get_type_hints

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, create_model

from engine.kernel.invalid import refusal_for
from engine.kernel.phrases import Phrase
from engine.kernel.roles import Permission
from engine.kernel.schemas import schema_of
from engine.kernel.tx import Tx
from storage.files import Content
from storage.tables import Agent, ApiKey, Member, Run

if TYPE_CHECKING:
    from engine.kernel.claims import Claim


class Effect(StrEnum):
    READ = "read"
    REVERSIBLE = "reversible"
    IRREVERSIBLE = "irreversible"


class Via(StrEnum):
    CHAT = "chat"
    CLI = "cli"
    WEB = "web"
    """A member who is signed in to the pages."""
    API = "api"
    AGENT = "agent"
    JOB = "job"
    MCP = "mcp"
    """Somebody else's assistant."""


ANYONE = frozenset(Via)
MODELS = frozenset({Via.AGENT, Via.MCP})
NO_AGENT = ANYONE - MODELS - {Via.JOB}
"""Not one of ours, an assistant that comes by MCP, or a job that either may have made."""
IN_PERSON = frozenset({Via.CHAT, Via.CLI, Via.WEB})


@dataclass(frozen=True)
class Scope:
    """What "Always allow" would cover."""

    key: str
    label: Phrase


@dataclass(frozen=True)
class Stakes:
    """What one call would do."""

    effect: Effect
    summary: Phrase | None = None
    """For the card, such as "Send a POST request to example.com"."""
    scope: Scope | None = None
    admin_only: bool = False
    """Only an admin's yes counts."""
    files: Callable[[], Sequence[Content]] = tuple
    """Reads what the call would send or keep. The gate calls it once and keeps copies, for the card and the verb."""
    unconfirmed: bool = False
    """A person is asked too, since the call alone does not show them what it would lose."""


@dataclass(frozen=True)
class Caller:
    """Who a call acts for, and from where."""

    member: Member
    via: Via
    address: str | None = None
    private: bool = True
    agent: Agent | None = None
    run: Run | None = None
    """The run in which the agent asks."""
    key: ApiKey | None = None
    borrowed: bool = False
    """The agent's instructions are another member's, who is no admin. The gate sets it."""

    @property
    def is_model(self) -> bool:
        """A model asks, ours or not, so the call is nobody's yes."""
        return self.via in MODELS or self.agent is not None


@dataclass(frozen=True)
class Call:
    """The first argument of a verb that is one transaction."""

    tx: Tx
    caller: Caller
    files: Callable[[], Sequence[Content]] = tuple
    """Its stakes' files, as they were when it was asked for."""
    purpose: str = ""
    """Why it is made, in its caller's words, for a verb that asks a person in its turn."""

    @property
    def member(self) -> Member:
        return self.caller.member


def reviewed_for_agents(summary: Phrase) -> Callable[[Call], Stakes]:
    """The effect of a change that a person can undo, but that a model must not make unasked."""
    return lambda call: Stakes(Effect.IRREVERSIBLE if call.caller.is_model else Effect.REVERSIBLE, summary)


@dataclass(frozen=True)
class Errand:
    """The first argument of a verb that acts on the outside world."""

    claim: "Claim"
    caller: Caller

    @property
    def files(self) -> list[int]:
        """The stored copies of its stakes' files, as they were when it was asked for."""
        return list(self.claim.run.input.get("files", ()))


def area_of(name: str) -> str:
    """Of a verb, or of a pattern."""
    return name.partition(".")[0]


@dataclass(frozen=True)
class Verb:
    name: str
    function: Callable[..., Any]
    needs: Permission | None
    effect: Effect | Callable[..., Stakes]
    """A function gets a `Call` and those of the verb's arguments that it names."""
    callers: frozenset[Via] = ANYONE
    private: bool = False
    """Its result is never shown in a group, nor to a run that posts to one."""
    secret: bool = False
    """Its arguments or result hold a secret, key or code: neither is audited, nor shown to any agent."""
    audited: bool = False
    """It only reads, but writes an audit record of its own for some callers."""
    featured: bool = False
    """Its signature goes in the system prompt."""
    reserved: bool = False
    """An admin added it. Only admins call it themselves or grant it, and the grant must name its area."""
    innate: bool = False
    """An agent needs no grant for it, since it reaches only what is attached to that agent."""
    personal: bool = False
    """Its arguments are their member's alone, so the audit record, which admins read, leaves them out."""
    resumes: bool = False
    """For an outside action: after a crash it can simply be called again."""
    guard: Callable[..., None] | None = None
    """May refuse a call before it has a run. It is given what an effect's function is."""

    def __post_init__(self) -> None:
        if self.secret and self.callers & MODELS:
            raise ValueError(f"{self.name} handles a secret, so agents cannot be among its callers")

    @property
    def doc(self) -> str:
        return inspect.getdoc(self.function) or ""

    @cached_property
    def summary(self) -> str:
        return self.doc.partition("\n")[0]

    @cached_property
    def area(self) -> str:
        return area_of(self.name)

    @cached_property
    def schema(self) -> dict[str, Any]:
        return schema_of(self.arguments)

    @property
    def needed(self) -> Mapping[str, bool]:
        """Its arguments, each with whether it must be given."""
        return {name: parameter.default is parameter.empty for name, parameter in self.parameters.items()}

    @cached_property
    def signature(self) -> str:
        arguments = ", ".join(name + ("" if needed else "?") for name, needed in self.needed.items())
        return f"{self.name}({arguments}): {self.summary}"

    @cached_property
    def outside(self) -> bool:
        return inspect.iscoroutinefunction(self.function)

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return dict(list(inspect.signature(self.function).parameters.items())[1:])

    @cached_property
    def arguments(self) -> type[BaseModel]:
        fields: dict[str, Any] = {
            name: (parameter.annotation, ... if parameter.default is parameter.empty else parameter.default)
            for name, parameter in self.parameters.items()
        }
        config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
        return create_model(self.name, __config__=config, **fields)

    @cached_property
    def result(self) -> TypeAdapter[Any]:
        return TypeAdapter(get_type_hints(self.function)["return"])

    def parse(self, args: Mapping[str, Any]) -> dict[str, Any]:
        try:
            return dict(self.arguments.model_validate(args))
        except ValidationError as error:
            raise refusal_for(error, known=list(self.parameters)) from None

    def stakes(self, call: Call, args: Mapping[str, Any]) -> Stakes:
        if self.guard:
            self.guard(call, **_wanted_by(self.guard, args))
        if isinstance(self.effect, Effect):
            return Stakes(self.effect)
        return self.effect(call, **_wanted_by(self.effect, args))

    def dump(self, result: Any) -> Any:
        return self.result.dump_python(result, mode="json")


def _wanted_by(function: Callable[..., Any], args: Mapping[str, Any]) -> dict[str, Any]:
    wanted = _parameters_of(function)
    takes_all = any(parameter.kind == parameter.VAR_KEYWORD for parameter in wanted.values())
    return {name: value for name, value in args.items() if takes_all or name in wanted}


@cache
def _parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters
