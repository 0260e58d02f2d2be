import re
from typing import Any

from conversations.commands import Command
from conversations.copies import copy_quoted
from conversations.features import ChatFeature
from conversations.port import Message
from engine.kernel import decisions
from engine.kernel.briefs import APPROVE, REJECT
from engine.kernel.phrases import Phrase
from engine.kernel.refs import decision_ref, number_in
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller
from engine.tools.decisions.answering import option_named
from storage.tables import Decision

feature = ChatFeature()

_STARTS_WITH_REF = re.compile(r"\s*(D[-‐‑–—]?[0-9]{1,15})(?:[\s:,.]+(.*))?", re.IGNORECASE | re.DOTALL)


def _addressees_and_options(args: dict[str, Any]) -> dict[str, Any]:
    """`@ana @ben Which day? | Friday | Saturday`. The names may also follow the question mark."""
    text = args.pop("question", "")
    to: list[str] = []
    while mention := re.match(r"@([\w:.-]+),?\s*", text):
        text, to = text[mention.end() :], [*to, mention[1]]
    question, *options = (part.strip() for part in re.split(r"(?<!\|)\|(?!\|)", text))
    if after := re.search(r"(?<=\?)(?:,?\s+@[\w:.-]+)+$", question):
        question, to = question[: after.start()], [*to, *re.findall(r"@([\w:.-]+)", after[0])]
    found = {"question": question, "to": to, "options": list(filter(None, options))}
    return args | {name: value for name, value in found.items() if value}


feature.commands += [
    Command(
        Phrase("review", "revisar"),
        "decisions.list",
        Phrase("Decisions that wait for you", "Decisiones que te esperan"),
        fixed={"limit": 8},
    ),
    Command(
        Phrase("review", "revisar"),
        "decisions.get",
        Phrase("Open one", "Abrir una"),
        takes="decision",
        example=Phrase("D-41", "D-41"),
    ),
    Command(
        Phrase("review answer", "revisar responder"),
        "decisions.answer",
        Phrase(
            "Answer without buttons; starting a message with D-41 works too",
            "Responder sin botones; también vale empezar un mensaje por D-41",
        ),
        takes="decision choice...",
        example=Phrase("D-41 approve", "D-41 aprobar"),
    ),
    *(
        Command(name, "decisions.answer", summary, "decision", Phrase("D-41", "D-41"), fixed={"choice": option.key})
        for name, summary, option in (
            (Phrase("review approve", "revisar aprobar"), Phrase("Say yes to one", "Decir que sí a una"), APPROVE),
            (Phrase("review reject", "revisar rechazar"), Phrase("Say no to one", "Decir que no a una"), REJECT),
        )
    ),
    Command(
        Phrase("review withdraw", "revisar retirar"),
        "decisions.withdraw",
        Phrase("Take back one that you asked for", "Retirar una que pediste"),
        takes="decision",
        example=Phrase("D-41", "D-41"),
    ),
    Command(
        Phrase("review all", "revisar todas"),
        "decisions.list",
        Phrase("Everyone's, for admins", "Las de todos, para administradores"),
        fixed={"limit": 8, "everyone": True},
    ),
    Command(
        Phrase("review allowed", "revisar permitidos"),
        "allowances.list",
        Phrase("What agents may do without asking", "Lo que los agentes pueden hacer sin preguntar"),
        also=("permitido",),
    ),
    Command(
        Phrase("review revoke", "revisar revocar"),
        "allowances.revoke",
        Phrase("End a standing permission", "Quitar un permiso permanente"),
        takes="allowance",
        example=Phrase("A-3", "A-3"),
    ),
    Command(
        Phrase("ask", "preguntar"),
        "decisions.ask",
        Phrase("Ask someone to decide, with buttons", "Pedir a alguien que decida, con botones"),
        takes="question...",
        example=Phrase("@ana Which day? | Friday | Monday deadline=2h", "@ana ¿Qué día? | Viernes | Lunes plazo=2h"),
        refine=_addressees_and_options,
        also=("pregunta",),
    ),
]


def _typed_answer(tx: Tx, caller: Caller, message: Message) -> tuple[str, dict[str, Any]] | None:
    """Words count as an answer only with the decision's id before them, or as a reply to its card."""
    if match := _STARTS_WITH_REF.fullmatch(message.text):
        decision, words = tx.find(Decision, id=number_in(match[1], "D")), match[2] or ""
    else:
        decision, words = _replied_to(tx, message), message.text
    if decision is None or message.attachments:
        return None
    if not words.strip():
        return "decisions.get", {"decision": decision_ref(decision.id)}
    if decisions.state_of(tx, decision) != decisions.State.OPEN and not option_named(decision, words):
        return None  # Talk about something that is settled is for the agent.
    return "decisions.answer", {"decision": decision_ref(decision.id), "choice": tx.mask(words)}


def _replied_to(tx: Tx, message: Message) -> Decision | None:
    copy = copy_quoted(tx, message)
    if not copy or not copy.subject.startswith(f"{decisions.CARD}:"):
        return None
    _, number, *alone = copy.subject.split(":")
    # A reply to a card that shows several does not say which one it means.
    return tx.get(Decision, int(number)) if alone or not tx.find(Decision, batch_id=int(number)) else None


feature.shortcuts.append(_typed_answer)
feature.home.append(("decisions.list", {"limit": 8}))
