"""The card for a gated call. The engine writes it, from the very arguments that approval will run."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import orjson

from engine.kernel import audiences, decisions, runs
from engine.kernel.briefs import ADMINS, APPROVE, CHANGES, REJECT, Audience, Brief, Option
from engine.kernel.catalog import Feature
from engine.kernel.events import DecisionSettled
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Refusal
from engine.kernel.roles import is_admin
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller, Stakes
from storage import files
from storage.tables import Allowance, Decision, Run

feature = Feature()

KIND = "approval"
ALWAYS = "always"
MAX_DETAIL_CHARS = 1200
MAX_PURPOSE_CHARS = 300
# Characters that would let a card read differently from what is run: controls, zero widths, bidi overrides.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]")
_APPROVE = replace(APPROVE, leads_to=Phrase("exactly this is done.", "se hace exactamente esto."))
_REJECT = replace(REJECT, leads_to=Phrase("it is not done.", "no se hace."))


def summary_of(run: Run) -> Phrase:
    return Phrase.load(run.input["summary"])


def details_of(tx: Tx, run: Run) -> tuple[str, tuple[int, ...]]:
    """The call's arguments, whole: in the card, or if they are long, attached to it. So are the files it sends."""
    details, files = shown_whole(tx, run, run.input["args"], run.input["verb"])
    return details, (*files, *run.input.get("files", ()))


def shown_whole(tx: Tx, run: Run, values: Mapping[str, Any], name: str) -> tuple[str, tuple[int, ...]]:
    lines = [f"{label}: {_shown(value)}" for label, value in values.items() if value not in (None, {})]
    whole = _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], "\n".join(lines))
    if len(whole) <= MAX_DETAIL_CHARS:
        return whole, ()
    file = files.save(tx, f"{name}.txt", "text/plain", whole.encode(), run_id=run.id, now=tx.now)
    starts = _INVISIBLE.sub("", "\n".join(shortened(line, MAX_DETAIL_CHARS // len(lines)) for line in lines))
    return f"{starts}\n📎 {file.name}", (file.id,)


def _shown(value: Any) -> str:
    # Further lines are indented, so that no value can pass for another argument.
    return value.replace("\n", "\n  ") if isinstance(value, str) else orjson.dumps(value).decode()


def ask(tx: Tx, run: Run, caller: Caller, stakes: Stakes, purpose: str) -> Decision:
    to = _approvers(tx, caller, stakes)
    options = [_APPROVE, _REJECT, *([CHANGES] if caller.agent else [])]
    data: dict[str, Any] = {}
    if stakes.scope and caller.agent and any(map(is_admin, audiences.people_in(tx, to))):
        label, holder = stakes.scope.label, caller.run and caller.run.input.get("holder")
        if holder and caller.run:
            label = Phrase("{scope} in “{work}”", "{scope} en «{work}»", scope=label, work=summary_of(caller.run))
        covers = Phrase(
            "do it, and stop asking for {scope}.",
            "se hace, y no vuelvo a preguntar por {scope}.",
            scope=label,
        )
        options.append(Option(ALWAYS, Phrase("Always allow", "Permitir siempre"), covers, admin_only=True))
        data = {"scope": stakes.scope.key, "label": label.dump(), "holder": holder or ""}
    details, attached = details_of(tx, run)
    brief = Brief(
        title=summary_of(run),
        changed=_who_asks(caller, shortened(purpose, MAX_PURPOSE_CHARS)),
        details=details,
        files=attached,
        done=Phrase("only preparing it.", "solo prepararlo."),
        question=Phrase("Go ahead?", "¿Adelante?"),
        options=tuple(options),
        fallback=_REJECT.leads_to,
        after=Phrase("this card shows how it went.", "esta tarjeta mostrará cómo ha ido."),
    )
    return decisions.ask(
        tx,
        KIND,
        brief,
        to,
        data=data,
        run_id=run.id,
        conversation_id=run.conversation_id,
        requester_id=caller.member.id,
        origin=caller.address,
        admin_only=stakes.admin_only,
        fold=_fold(run, caller, to),
    )


def _fold(run: Run, caller: Caller, to: Audience) -> str | None:
    """The runs of one bulk have a `fold` in their input, so that their calls of one verb share a card."""
    bulk = caller.run and caller.run.input.get("fold")
    return ":".join([bulk, run.input["verb"], *to.rows()]) if bulk else None


def _approvers(tx: Tx, caller: Caller, stakes: Stakes) -> Audience:
    to = Audience(members=(caller.member.id,))
    if caller.agent and caller.agent.approvers:
        try:
            to = audiences.resolve(tx, caller.agent.approvers)
        except Refusal:  # An approver has left.
            to = ADMINS
    if stakes.admin_only:
        admins = tuple(member.id for member in audiences.people_in(tx, to) if is_admin(member))
        to = Audience(members=admins) if admins else ADMINS
    return to


def _who_asks(caller: Caller, purpose: str) -> Phrase:
    why = Phrase(" (“{purpose}”)", " («{purpose}»)", purpose=purpose) if purpose else ""
    if not caller.is_model:
        return Phrase("{member} asks for this{why}:", "{member} pide esto{why}:", member=caller.member.name, why=why)
    return Phrase(
        "{agent}, working for {member}, asks for this{why}:",
        "{agent}, por encargo de {member}, pide esto{why}:",
        agent=_model_of(caller),
        member=caller.member.name,
        why=why,
    )


def _model_of(caller: Caller) -> Phrase:
    if caller.agent:
        return Phrase.literal(caller.agent.name)
    if caller.key is None:
        return Phrase("An assistant connected with “relevo mcp”", "Un asistente conectado con «relevo mcp»")
    return Phrase(
        "An assistant with the key “{name}” (K-{id})",
        "Un asistente con la clave «{name}» (K-{id})",
        name=caller.key.name,
        id=caller.key.id,
    )


@feature.on(DecisionSettled)
def _release_or_cancel(tx: Tx, event: DecisionSettled) -> None:
    decision = event.decision
    if decision.kind != KIND:
        return
    run = tx.get(Run, decision.run_id)
    if decision.choice not in (APPROVE.key, ALWAYS):
        runs.cancel(tx, run, Phrase("It was not approved.", "No se aprobó."))
        return
    if decision.choice == ALWAYS:
        grant = {"granted_by": decision.answered_by, "created_at": tx.now}
        tx.insert_new(Allowance, verb=run.input["verb"], agent_id=run.agent_id, **decision.data, **grant)
    runs.wake(tx, tx.update(run, input=run.input | {"approved_by": decision.answered_by}))
