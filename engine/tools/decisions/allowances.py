"""Standing permissions, which an admin grants with Always allow."""

from dataclasses import dataclass

from engine.kernel import members
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.values import Name, Page
from engine.kernel.verbs import Call, Effect
from storage.tables import Agent, Allowance, Member

feature = Feature()


@dataclass(frozen=True)
class AllowanceView:
    id: str
    verb: str
    scope: str
    agent: str
    granted_by: str


@feature.verb("allowances.list", needs=Permission.ALLOWANCE_MANAGE, effect=Effect.READ, private=True)
def list_(call: Call) -> Page[AllowanceView]:
    """List what agents may do without asking."""
    return Page([_view(call, allowance) for allowance in call.tx.find_all(Allowance)])


@feature.verb("allowances.revoke", needs=Permission.ALLOWANCE_MANAGE, effect=Effect.REVERSIBLE)
def revoke(call: Call, allowance: Name) -> AllowanceView:
    """End a standing permission, so that the agent asks again."""
    found = call.tx.find(Allowance, id=number_in(allowance, "A"))
    if found is None:
        raise Refusal(
            Code.NOT_FOUND,
            "There is no standing permission {ref}. /review allowed lists them.",
            "No existe el permiso permanente {ref}. Con /revisar permitidos ves la lista.",
            ref=shortened(allowance, 30),
        )
    call.tx.delete(Allowance, id=found.id)
    return _view(call, found)


def _view(call: Call, allowance: Allowance) -> AllowanceView:
    tx = call.tx
    return AllowanceView(
        id=f"A-{allowance.id}",
        verb=allowance.verb,
        scope=members.locale_of(tx, call.member).say(Phrase.load(allowance.label)),
        agent=tx.get(Agent, allowance.agent_id).handle,
        granted_by=tx.get(Member, allowance.granted_by).name,
    )
