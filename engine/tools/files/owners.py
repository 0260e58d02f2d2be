"""Whose workspace a call works in: one for each agent and member, or in a group, for each agent and address."""

from engine.agents import definitions
from engine.kernel import homes
from engine.kernel.catalog import Feature
from engine.kernel.events import AddressMoved
from engine.kernel.tx import Tx
from engine.kernel.vault import digest
from engine.kernel.verbs import Caller
from engine.tools.environments.choosing import require_server
from engine.tools.files.workspace import Workspace

feature = Feature()


def workspace_of(tx: Tx, caller: Caller) -> Workspace:
    """A person who calls a file verb themselves works with the default agent."""
    require_server(caller)
    agent = caller.agent or definitions.named(tx, definitions.DEFAULT_HANDLE)
    owner = f"member-{caller.member.id}"
    if not caller.private and caller.address:
        place, slash, thread = caller.address.partition("/")
        owner = f"group-{digest(tx.fact(_first_address(place), place) + slash + thread)[:24]}"
    return Workspace(homes.shared(tx) / "workspaces" / agent.id / owner)


def _first_address(place: str) -> str:
    return f"first_address:{place}"


@feature.on(AddressMoved)
def _keep_the_groups_files(tx: Tx, event: AddressMoved) -> None:
    tx.set_fact(_first_address(event.new), tx.fact(_first_address(event.old), event.old))
