"""What an assistant can list and describe, all of it derived from the verbs: a kind is an area with a `list`."""

from collections.abc import Iterable
from typing import Any

from engine.agents import prompt
from engine.kernel import access
from engine.kernel.phrases import folded, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller, Effect, Verb

VERBS = "verbs"
"""The one kind that is no area."""
_LISTED_BY = {"memory": "memory.stores"}
"""Its `list` is for people alone."""


def kinds(tx: Tx, caller: Caller) -> dict[str, Any]:
    open_to_them = _callable(caller, listers(tx).values())
    own = {"kind": VERBS, "about": "List the verbs that you may call."}
    return {"items": [own, *({"kind": verb.area, "about": verb.summary} for verb in open_to_them)], "next": None}


def kind_named(tx: Tx, word: str) -> str:
    """In the singular or the plural."""
    known = (VERBS, *listers(tx))
    kind = next((kind for kind in known if _stem(kind) == _stem(word)), None)
    if kind is None:
        raise Refusal(
            Code.NOT_FOUND,
            "There is no kind “{kind}”. Use one of: {kinds}.",
            "No existe el tipo «{kind}». Usa uno de estos: {kinds}.",
            kind=shortened(word, 60),
            kinds=", ".join(known),
        )
    return kind


def describer(tx: Tx, kind: str) -> Verb:
    """The verb that takes one thing's name, and only reads."""
    verbs = tx.kernel.catalog.verbs
    for verb in filter(None, (verbs.get(f"{kind}.{word}") for word in ("describe", "get", "read"))):
        if verb.effect == Effect.READ and verb.needed and not any(list(verb.needed.values())[1:]):
            return verb
    raise Refusal(
        Code.NOT_FOUND,
        "The list of {kind} has all that there is to say of each.",
        "La lista de {kind} ya tiene todo lo que hay de cada uno.",
        kind=kind,
    )


def verbs(tx: Tx, caller: Caller) -> str:
    return prompt.signatures(_callable(caller, sorted(tx.kernel.catalog.verbs.values(), key=lambda verb: verb.area)))


def verb_or_area(tx: Tx, caller: Caller, ref: str) -> str | dict[str, Any]:
    catalog, area = tx.kernel.catalog, ref.rstrip(".*")
    in_area = [verb for verb in (*catalog.verbs.values(), *catalog.added(tx, [area])) if verb.area == area]
    if open_to_them := _callable(caller, in_area):
        return prompt.signatures(open_to_them)
    verb = in_area[0] if in_area else catalog.verb(ref, tx)
    access.check(verb, caller)
    effect = verb.effect if isinstance(verb.effect, Effect) else "depends on the call"
    return {"verb": verb.name, "description": verb.doc, "effect": effect, "schema": verb.schema}


def listers(tx: Tx) -> dict[str, Verb]:
    return {
        verb.area: verb
        for verb in tx.kernel.catalog.verbs.values()
        if verb.name == _LISTED_BY.get(verb.area, f"{verb.area}.list")
        and verb.effect == Effect.READ
        and not any(verb.needed.values())
    }


def _callable(caller: Caller, verbs: Iterable[Verb]) -> list[Verb]:
    def passes(verb: Verb) -> bool:
        try:
            access.check(verb, caller)
        except Refusal:
            return False
        return True

    return list(filter(passes, verbs))


def _stem(word: str) -> str:
    return folded(word).removesuffix("s").removesuffix("ie").removesuffix("y")
