"""A proposal drafts agents and creates nothing, until the member it was made for confirms it in person."""

from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Any

from sqlalchemy import delete
from sqlmodel import col

from engine.agents import inbox, prompt
from engine.kernel import members, outbox
from engine.kernel.catalog import Feature
from engine.kernel.events import Tidying
from engine.kernel.phrases import shortened
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import Name, Page
from engine.kernel.verbs import IN_PERSON, Call, Effect
from engine.tools.agents import drafts
from engine.tools.agents.drafts import Drafts
from engine.tools.agents.views import KINDS, AgentView, Reference, link_to
from storage.prepared import snapshot
from storage.tables import Agent, Conversation, Member
from storage.tables.library import Proposal

feature = Feature()

CARD = "proposal"
"""The kind of notice that shows a proposal."""
MAX_OPEN = 20
"""For one member."""
KEPT_S = 30 * 86400


class State(StrEnum):
    OPEN = "open"
    CREATED = "created"
    DISCARDED = "discarded"
    REPLACED = "replaced"


@dataclass(frozen=True)
class Proposed:
    handle: str
    name: str
    description: str
    instructions: str
    starters: list[str]
    effort: str | None
    timezone: str | None
    tools: list[str]
    verbs: list[str]
    """What its `tools` come to."""
    tables: list[Reference]
    knowledge: list[Reference]
    memories: list[Reference]
    skills: list[Reference]


@dataclass(frozen=True)
class ProposalSummary:
    id: str
    state: State
    names: list[str]
    url: str | None
    """The page on which to confirm it, besides the card."""


@dataclass(frozen=True)
class ProposalView(ProposalSummary):
    agents: list[Proposed]
    drafts: list[dict[str, Any]]
    """As agents.propose takes them."""
    paste_back: str
    """To give to the assistant that drafted it, followed by the changes."""


@feature.verb("agents.propose", needs=Permission.AGENT_CREATE, effect=Effect.REVERSIBLE)
def propose(call: Call, agents: Drafts, replaces: Name | None = None) -> ProposalSummary:
    """Draft one or more agents. Nothing is created until the member confirms the card that they get in private.

    `replaces` is an open proposal that this one revises. agents.describe_schema lists the tools there are.
    """
    tx, caller, drafted = call.tx, call.caller, [draft.model_dump(mode="json") for draft in agents]
    still_open = tx.find_all(Proposal, proposer_id=call.member.id, state=State.OPEN)
    if same := next((proposal for proposal in still_open if proposal.drafts == drafted), None):
        return _summary(tx, same)
    if replaces:
        _settle(tx, _still_open(_own(call, replaces)), State.REPLACED)
    elif len(still_open) >= MAX_OPEN:
        raise Refusal(
            Code.RATE_LIMITED,
            "You have {most} proposals open. Confirm or discard some first: /agent proposals",
            "Tienes {most} propuestas abiertas. Confirma o descarta antes alguna: /agente propuestas",
            most=MAX_OPEN,
        )
    proposal = tx.insert(
        Proposal,
        proposer_id=call.member.id,
        conversation_id=caller.run.conversation_id if caller.run else None,
        drafts=drafted,
        outcome=[_proposed(made) for made in drafts.rehearse(call, drafted)],
        state=State.OPEN,
        created_at=tx.now,
    )
    to = caller.address if caller.private and caller.address else call.member.address
    outbox.post(tx, to, CARD, {"proposal": proposal.id}, subject=subject_of(proposal.id), reader_id=call.member.id)
    return _summary(tx, proposal)


@feature.verb("agents.list_proposals", needs=Permission.AGENT_READ, effect=Effect.READ, private=True)
def list_(call: Call) -> Page[ProposalSummary]:
    """List your open proposals."""
    return Page(
        [_summary(call.tx, p) for p in call.tx.find_all(Proposal, proposer_id=call.member.id, state=State.OPEN)]
    )


@feature.verb("agents.get_proposal", needs=Permission.AGENT_READ, effect=Effect.READ, private=True)
def get(call: Call, proposal: Name) -> ProposalView:
    """Get one of your proposals: its state, and exactly what each agent would get."""
    return view_of(call.tx, _own(call, proposal))


@feature.verb(
    "agents.confirm_proposal", needs=Permission.AGENT_CREATE, effect=Effect.REVERSIBLE, callers=IN_PERSON, private=True
)
def confirm(call: Call, proposal: Name) -> ProposalView:
    """Create a proposal's agents, all or none. Confirming again changes nothing."""
    tx, found = call.tx, _own(call, proposal)
    if found.state == State.CREATED:
        return view_of(tx, found)
    call = Call(tx, replace(call.caller, private=True))  # Its card is private, wherever the press came from.
    made = [_proposed(drafts.make(call, draft)) for draft in _still_open(found).drafts]
    if list(map(_reach, made)) != list(map(_reach, found.outcome)):
        raise Refusal(
            Code.CONFLICT,
            "Something that {ref} names has changed since it was drafted, so nothing was created. Ask for it again.",
            "Algo de lo que nombra {ref} ha cambiado desde que se redactó y no se ha creado nada. Pídela de nuevo.",
            ref=_ref(found),
        )
    return view_of(tx, _settle(tx, found, State.CREATED))


@feature.verb("agents.discard_proposal", needs=Permission.AGENT_CREATE, effect=Effect.REVERSIBLE, private=True)
def discard(call: Call, proposal: Name) -> ProposalView:
    """Close a proposal without creating anything."""
    found = _own(call, proposal)
    if found.state != State.DISCARDED:
        found = _settle(call.tx, _still_open(found), State.DISCARDED)
    return view_of(call.tx, found)


def subject_of(proposal_id: int) -> str:
    return f"{CARD}:{proposal_id}"


def view_of(tx: Tx, proposal: Proposal) -> ProposalView:
    ref = _ref(proposal)

    def proposed(stored: dict[str, Any]) -> Proposed:
        verbs = [verb.name for verb in prompt.verbs_for(tx, snapshot(Agent, stored)) if verb.needs and not verb.innate]
        references: dict[str, Any] = {field: [Reference(**reference) for reference in stored[field]] for field in KINDS}
        return Proposed(**stored | references, verbs=sorted(verbs))

    paste_back = members.locale_of(tx, tx.get(Member, proposal.proposer_id))(
        "Revise the proposal {ref} (agents.get_proposal, then agents.propose with replaces={ref}). Changes:",
        "Revisa la propuesta {ref} (agents.get_proposal y luego agents.propose con replaces={ref}). Cambios:",
        ref=ref,
    )
    agents = list(map(proposed, proposal.outcome))
    return ProposalView(**vars(_summary(tx, proposal)), agents=agents, drafts=proposal.drafts, paste_back=paste_back)


def _proposed(made: AgentView) -> dict[str, Any]:
    return {name: value for name, value in asdict(made).items() if name in Proposed.__annotations__}


def _reach(proposed: dict[str, Any]) -> list[tuple[str, str, str]]:
    return [(field, reference["id"], reference["access"]) for field in KINDS for reference in proposed[field]]


def _summary(tx: Tx, proposal: Proposal) -> ProposalSummary:
    names = [draft["name"] for draft in proposal.drafts]
    return ProposalSummary(_ref(proposal), State(proposal.state), names, link_to(tx, f"proposals/{_ref(proposal)}"))


def _ref(proposal: Proposal) -> str:
    return f"P-{proposal.id}"


def _own(call: Call, ref: str) -> Proposal:
    """Not even an admin can open another's."""
    found = call.tx.find(Proposal, id=number_in(ref, "P"), proposer_id=call.member.id)
    if found is None:
        raise Refusal(
            Code.NOT_FOUND,
            "You have no proposal {ref}. /agent proposals lists yours.",
            "No tienes ninguna propuesta {ref}. Con /agente propuestas ves las tuyas.",
            ref=shortened(ref, 30),
        )
    return found


def _still_open(proposal: Proposal) -> Proposal:
    if proposal.state != State.OPEN:
        raise Refusal(
            Code.CONFLICT,
            "{ref} is closed. Ask for a new proposal, or change an agent that exists with /agent edit.",
            "{ref} ya está cerrada. Pide una propuesta nueva o cambia un agente que ya exista con /agente editar.",
            ref=_ref(proposal),
        )
    return proposal


def _settle(tx: Tx, proposal: Proposal, state: State) -> Proposal:
    outbox.refresh(tx, subject_of(proposal.id), CARD, {"proposal": proposal.id})
    if proposal.conversation_id and state != State.REPLACED and tx.find(Conversation, id=proposal.conversation_id):
        handles = ", ".join(agent["handle"] for agent in proposal.outcome)
        inbox.note(tx, proposal.conversation_id, f"The proposal {_ref(proposal)} ({handles}) is now {state}.")
    return tx.update(proposal, state=state)


@feature.on(Tidying)
def _delete_old_ones(tx: Tx, event: Tidying) -> None:
    tx.execute(delete(Proposal).where(col(Proposal.created_at) < tx.now - KEPT_S))
