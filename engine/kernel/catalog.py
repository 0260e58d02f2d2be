"""What features add to the kernel: verbs, kinds of run and event handlers."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, TypeVar

from engine.kernel.access import in_grants, require
from engine.kernel.events import Event
from engine.kernel.phrases import shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.verbs import ANYONE, Effect, Stakes, Verb, Via, area_of
from storage.tables import Member, Run

if TYPE_CHECKING:
    from engine.kernel.claims import Claim
    from engine.kernel.courier import Carrier

F = TypeVar("F", bound=Callable[..., Any])
Work = Callable[["Claim"], Awaitable[None]]
Source = Callable[[Tx, str], Iterable[Verb]]
"""Reads an area's verbs from the database. Nothing is kept, so every process sees a change at once."""


@dataclass(frozen=True)
class RunKind:
    name: str
    begin: Callable[[Tx, Run], Work | None]
    """Runs in the transaction that claims the run, also when it resumes, so it goes by the journal.

    It returns the async work that is left, or None if it has ended or parked the run. A `Refusal` from
    either fails the run with that reason.
    """
    limit_s: float = 15 * 60
    resumes: bool = True
    """False if being cut short fails it."""
    outlived: bool = False
    """Its decisions and calls stay when it ends, unless it is cancelled."""
    retry: Callable[[Tx, Run], Run] | None = None
    """Makes the new run that tries a failed one again."""
    open_to: Permission | None = None
    """Whoever has it may open these runs and their files, whoever asked for them."""


class Feature:
    def __init__(self) -> None:
        self.verbs: list[Verb] = []
        self.kinds: list[RunKind] = []
        self.handlers: list[tuple[type[Event], Callable[[Tx, Any], None]]] = []
        self.carriers: dict[str, Carrier] = {}
        """By the kind of address that they take notices to, for what is not a chat."""
        self.sources: list[Source] = []

    def verb(
        self,
        name: str,
        *,
        needs: Permission | None,
        effect: Effect | Callable[..., Stakes],
        callers: frozenset[Via] = ANYONE,
        guard: Callable[..., None] | None = None,
        **flags: bool,
    ) -> Callable[[F], F]:
        """Declare a verb. Its docstring is what models and the API's readers are told."""

        def declare(function: F) -> F:
            self.verbs.append(Verb(name, function, needs, effect, callers, guard=guard, **flags))
            return function

        return declare

    def kind(self, kind: RunKind) -> RunKind:
        self.kinds.append(kind)
        return kind

    def on(self, event: type[Event]) -> Callable[[F], F]:
        def subscribe(handler: F) -> F:
            self.handlers.append((event, handler))
            return handler

        return subscribe


class Catalog:
    def __init__(self, features: Iterable[Feature]) -> None:
        self.verbs: dict[str, Verb] = {}
        self.kinds: dict[str, RunKind] = {}
        self.handlers: dict[type[Event], list[Callable[[Tx, Any], None]]] = defaultdict(list)
        self.carriers: dict[str, Carrier] = {}
        self.sources: list[Source] = []
        for feature in features:
            self.sources += feature.sources
            self.carriers |= feature.carriers
            self.verbs |= {verb.name: verb for verb in feature.verbs}
            self.kinds |= {kind.name: kind for kind in feature.kinds}
            for event, handler in feature.handlers:
                self.handlers[event].append(handler)
        self.areas = frozenset(map(area_of, self.verbs))

    def added(self, tx: Tx, names: Iterable[str]) -> list[Verb]:
        """The verbs that the database holds in the areas of these names or patterns. Our own areas cost no query."""
        areas = sorted(area for area in set(map(area_of, names)) - self.areas if "*" not in area)
        return [verb for area in areas for source in self.sources for verb in source(tx, area)]

    def check_patterns(self, tx: Tx, giver: Member, patterns: Iterable[str]) -> None:
        """Refuse a grant or a scope that covers no verb, since it is surely misspelt, or that is not theirs to give."""
        for pattern in patterns:
            added = self.added(tx, [pattern])
            if added:
                require(giver, Permission.MCP_MANAGE)
            if not any(in_grants([pattern], verb) for verb in (*self.verbs.values(), *added)):
                self.verb(pattern, tx)

    def find(self, name: str, tx: Tx) -> Verb | None:
        return self.verbs.get(name) or next((verb for verb in self.added(tx, [name]) if verb.name == name), None)

    def verb(self, name: str, tx: Tx | None = None) -> Verb:
        """Only with a transaction are the verbs in the database found too."""
        verb = self.find(name, tx) if tx else self.verbs.get(name)
        if verb is None:
            known = [other.name for other in self.added(tx, [name])] if tx else []
            name = shortened(name, 60)
            raise Refusal(
                Code.NOT_FOUND,
                "There is no verb “{name}”. The nearest are: {nearest}.",
                "No existe el verbo «{name}». Los más parecidos son: {nearest}.",
                name=name,
                nearest=", ".join(get_close_matches(name, known or self.verbs, 3, cutoff=0)),
            )
        return verb
