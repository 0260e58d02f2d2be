"""The verbs that open, read and take back decisions."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field, StringConstraints, with_config
from sqlmodel import col, or_, select

from engine.kernel import audiences, decisions, doubts, gate, members, reviews
from engine.kernel.briefs import ADMINS, APPROVE, CHANGES, REJECT, Audience, Brief, Option
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase, folded
from engine.kernel.refs import decision_ref, number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission, Role, is_admin
from engine.kernel.values import PAGE_SIZE, Cursor, Limit, Name, Names, Page, last_moment_in, page_of
from engine.kernel.verbs import NO_AGENT, Call, Effect, Stakes, Via
from engine.tools.decisions.views import DecisionView, not_yours, view_of, visible
from engine.tools.files import sources
from engine.tools.files.owners import workspace_of
from engine.tools.files.verbs import FilePath, enclose
from engine.tools.files.workspace import MAX_FILE_BYTES
from engine.tools.messages.destinations import spelt_out, stakes_of
from storage.tables import Addressee, Decision, Notice, Presence, Run

feature = Feature()

QUESTION = "question"
MAX_WAIT_DAYS = 365
MAX_ASKED_AGAIN = 24
"""At one press. The button stays while there are more."""
Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60)]
Sentence = Annotated[str, StringConstraints(strip_whitespace=True, max_length=300)]


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Choice:
    label: Label
    leads_to: Annotated[str, StringConstraints(max_length=120)] = ""


Choices = Annotated[
    list[Annotated[Choice, BeforeValidator(lambda c: c if isinstance(c, dict) else {"label": c})]],
    Field(min_length=1, max_length=8),
]


def _audience(call: Call, to: list[str] | None) -> Audience:
    caller = call.caller
    if to:
        return audiences.resolve(call.tx, [spelt_out(call, ref) for ref in to])
    if caller.via in (Via.CLI, Via.API):
        return ADMINS
    if caller.via == Via.CHAT and caller.address and not caller.private:
        return Audience(addresses=(caller.address,))
    return Audience(members=(call.member.id,))


def _stakes(call: Call, to: list[str] | None) -> Stakes:
    audience = _audience(call, to)
    places = [*audience.addresses, *(member.address for member in audiences.people_in(call.tx, audience))]
    return stakes_of(call, places, Phrase("Question for {to}", "Pregunta para {to}", to=", ".join(to or ())))


@feature.verb("decisions.ask", needs=Permission.DECISION_ASK, effect=_stakes, featured=True)
def ask(
    call: Call,
    question: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)],
    options: Choices | None = None,
    to: Names | None = None,
    deadline: Name | None = None,
    not_by: Name | bool = False,
    title: Label | None = None,
    changed: Sentence | None = None,
    done: Sentence | None = None,
    after: Sentence | None = None,
    fallback: Sentence | None = None,
    files: Annotated[list[FilePath], Field(max_length=5)] | None = None,
    lapses: bool = False,
) -> DecisionView:
    """Ask a person one question, with buttons. `options`: [{label, leads_to}]. Say what `changed` and what is `done`.

    An option can also be just its label; with none, they are Approve and Reject. `to` names members, roles or
    addresses: by default, who you work for. `deadline` is like `2h` or an ISO 8601 time. `not_by` is a member
    who may not answer, or true for the requester. `after` says what follows the answer, and `fallback` what
    happens without one. `files` are workspace paths to attach. With `lapses`, it cannot be asked again.
    """
    tx, caller, audience = call.tx, call.caller, _audience(call, to)
    excluded = members.named(tx, spelt_out(call, "me" if not_by is True else not_by)).id if not_by else None
    if not audience.addresses and all(member.id == excluded for member in audiences.people_in(tx, audience)):
        raise Refusal(
            Code.INVALID,
            "Nobody could answer that. Address it to another member, a role or a chat.",
            "Nadie podría responder a eso. Dirígelo a otro miembro, a un rol o a un chat.",
        )
    run_id = caller.run.id if caller.run else None
    parts = {"title": title, "changed": changed, "done": done, "after": after, "fallback": fallback}
    brief = Brief(
        Phrase.literal(question),
        (*_options(options), *([CHANGES] if caller.agent else [])),
        files=tuple(attached(call, files or [])),
        details="",
        lapses=lapses,
        **{name: Phrase.literal(text) for name, text in parts.items() if text},
    )
    decision = decisions.ask(
        tx,
        QUESTION,
        brief,
        audience,
        deadline=_deadline(call, deadline) if deadline else None,
        requester_id=call.member.id,
        run_id=run_id,
        conversation_id=caller.run.conversation_id if caller.run else None,
        origin=caller.address if caller.via != Via.CLI else None,
        not_by=excluded,
    )
    if caller.via == Via.CHAT and caller.address:
        subject = decisions.subject_of(decision)
        if not tx.find(Notice, subject=subject, address=caller.address):  # They follow it where they asked.
            decisions.show(tx, decision, caller.address, call.member.id)
    return view_of(call, decision)


def attached(call: Call, paths: list[str]) -> list[int]:
    """The ids of copies of these stored or workspace files, as they are now."""
    tx, run_id = call.tx, call.caller.run.id if call.caller.run else None

    def read(path: str) -> tuple[str, bytes]:
        if path.startswith("F-") and number_in(path, "F"):
            return sources.now(call, path, most_bytes=MAX_FILE_BYTES)
        return path, workspace_of(tx, call.caller).read(path)

    return [enclose(tx, *read(path), run_id).id for path in paths]


def _options(choices: list[Choice] | None) -> list[Option]:
    if not choices:
        return [APPROVE, REJECT]
    if len({folded(choice.label) for choice in choices} - {CHANGES.key}) < len(choices):
        raise Refusal(
            Code.INVALID,
            "Two options have the same label. Give each its own.",
            "Hay dos opciones con el mismo nombre. Pon uno distinto a cada una.",
        )
    return [
        Option(c.label, Phrase.literal(c.label), Phrase.literal(c.leads_to) if c.leads_to else None) for c in choices
    ]


def _deadline(call: Call, text: str) -> float:
    now = call.tx.now
    deadline = last_moment_in(text, now=now, zone=members.locale_of(call.tx, call.member).zone)
    if not now < deadline <= now + MAX_WAIT_DAYS * 86400:
        raise Refusal(
            Code.INVALID,
            "The deadline must be in the future, and within {days} days.",
            "El plazo debe estar en el futuro y no pasar de {days} días.",
            days=MAX_WAIT_DAYS,
        )
    return deadline


@feature.verb("decisions.get", needs=Permission.DECISION_ANSWER, effect=Effect.READ, private=True)
def get(call: Call, decision: Name) -> DecisionView:
    """Get a decision's state, and who chose what."""
    return view_of(call, visible(call, decision))


@feature.verb("decisions.list", needs=Permission.DECISION_ANSWER, effect=Effect.READ, private=True)
def list_(call: Call, everyone: bool = False, limit: Limit = PAGE_SIZE, cursor: Cursor = "0") -> Page[DecisionView]:
    """List the open decisions addressed to you, oldest first. For admins, `everyone` lists them all."""
    tx, member, who = call.tx, call.member, col(Addressee.who)
    places = [*members.addresses_of(tx, member), *(seen.place for seen in tx.find_all(Presence, member_id=member.id))]
    roles = (member.role, Role.ADMIN) if is_admin(member) else (member.role,)
    mine = or_(
        who.in_(Audience((member.id,), roles, tuple(places)).rows()), *(who.startswith(f"at:{p}/") for p in places)
    )
    where = [
        col(Decision.state) == decisions.State.OPEN,
        col(Decision.id) > int(cursor),
        (col(Decision.deadline) > tx.now) | col(Decision.held),
    ]
    if not (everyone and is_admin(member)):
        where += [
            select(Addressee).where(col(Addressee.decision_id) == Decision.id, mine).exists(),
            col(Decision.not_by).is_distinct_from(member.id),
        ]
    rows = tx.select(Decision, *where, limit=limit + 1)
    return page_of(rows, limit, lambda decision: view_of(call, decision), lambda decision: decision.id)


@feature.verb("decisions.withdraw", needs=Permission.DECISION_ASK, effect=Effect.REVERSIBLE)
def withdraw(call: Call, decision: Name) -> DecisionView:
    """Take back a decision that you asked for."""
    found, caller = visible(call, decision), call.caller
    its_own = not caller.is_model or found.conversation_id == (caller.run and caller.run.conversation_id)
    overrules = is_admin(call.member) and caller.via != Via.MCP
    if not (its_own and (found.requester_id == call.member.id or overrules)):
        raise not_yours(found)
    if found.kind == doubts.KIND:
        raise Refusal(
            Code.CONFLICT,
            "{ref} cannot be withdrawn: that action stays blocked until someone says whether it happened. "
            "Answer it with /review {ref}",
            "{ref} no se puede retirar: esa acción sigue bloqueada hasta que alguien diga si llegó a hacerse. "
            "Responde con /revisar {ref}",
            ref=decision_ref(found.id),
        )
    decisions.settle(call.tx, found, decisions.State.WITHDRAWN, by=call.member, at=caller.address)
    return view_of(call, call.tx.get(Decision, found.id))


@feature.verb("decisions.ask_again", needs=Permission.DECISION_ANSWER, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def ask_again(call: Call, decision: Name, batch: bool = False) -> DecisionView:
    """Open an expired decision anew, and with `batch`, the others that expired on its card."""
    tx, old = call.tx, visible(call, decision)
    again = _asked_again(call, old)
    if batch:
        rest = tx.find_all(
            Decision, batch_id=old.batch_id or old.id, state=decisions.State.EXPIRED, asked_again_as=None
        )
        for other in rest[: MAX_ASKED_AGAIN - 1]:
            _asked_again(call, visible(call, decision_ref(other.id)))
    return again


def _asked_again(call: Call, old: Decision) -> DecisionView:
    tx = call.tx
    if old.asked_again_as:
        return view_of(call, visible(call, decision_ref(old.asked_again_as)))
    if not decisions.can_be_asked_again(old):
        raise Refusal(
            Code.CONFLICT,
            "{ref} cannot be asked again: that is for a decision that expired and still matters.",
            "{ref} no se puede volver a preguntar: solo vale para una decisión caducada que aún importa.",
            ref=decision_ref(old.id),
        )
    carried = ("data", "key", "fold", "requester_id", "run_id", "conversation_id", "origin", "admin_only", "not_by")
    columns = {name: getattr(old, name) for name in carried}
    if old.kind == reviews.KIND:
        columns["run_id"] = gate.review_again(tx, tx.get(Run, old.run_id)).id
    new = decisions.ask(tx, old.kind, Brief.load(old.brief), audiences.audience_of(tx, old), **columns)
    decisions.refresh(tx, tx.update(old, asked_again_as=new.id))
    return view_of(call, new)
