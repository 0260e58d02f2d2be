"""A call that cannot go on until its caller chooses: buttons in a chat, and elsewhere a refusal that names the way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from engine.kernel import members
from engine.kernel.phrases import Phrase, joined
from engine.kernel.refusals import Code, Refusal
from engine.kernel.verbs import Call, Via

Ways = Sequence[tuple[Phrase, dict[str, Any]]]
"""Each with its label, and the arguments to call again with."""


@dataclass(frozen=True)
class Choice:
    label: str
    args: dict[str, Any]


@dataclass(frozen=True)
class Asked:
    question: str
    choices: list[Choice]


def ask(call: Call, code: Code, problem: Phrase, ways: Ways) -> Asked:
    if call.caller.via in (Via.CHAT, Via.WEB) and ways:
        say = members.locale_of(call.tx, call.member).say
        return Asked(say(problem), [Choice(say(label), args) for label, args in ways])
    spelt = [Phrase("{args} ({label})", "{args} ({label})", args=_spelt(args), label=label) for label, args in ways]
    how = Phrase("Call it again with: {ways}.", "Repite la llamada con: {ways}.", ways=joined(spelt, "; "))
    raise Refusal.of(code, joined([problem, how], " ") if ways else problem)


def _spelt(args: dict[str, Any]) -> str:
    return " ".join(f"{name}={'true' if value is True else value}" for name, value in args.items())
