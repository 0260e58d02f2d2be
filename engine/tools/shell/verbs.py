from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints

from engine.kernel import homes
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase, joined
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import Names
from engine.kernel.verbs import Call, Effect, Errand, Scope, Stakes
from engine.tools.environments import places
from engine.tools.environments.choosing import EnvironmentName, chosen
from engine.tools.files.owners import workspace_of
from engine.tools.secrets.verbs import usable
from engine.tools.shell import sandbox

feature = Feature()


@dataclass(frozen=True)
class Shell:
    hidden: tuple[Path, ...] = ()
    """What the sandbox must not see even if it lies in a system folder."""


@dataclass(frozen=True)
class Ran:
    exit_code: int
    stopped_by: str | None
    """The limit that it reached, if any."""
    output: str


def stakes_of(call: Call, network: bool, secrets: list[str] | None, environment: str | None = None) -> Stakes:
    computer = chosen(call.tx, call.caller, environment)
    if not computer:
        homes.shared(call.tx)  # Before anyone is asked to approve what cannot be done.
    names = sorted(usable(call.tx, call.caller, name).name for name in secrets or ())
    reach = [Phrase("with network access", "con acceso a la red")] * network
    if computer and not computer.confined:
        reach = [Phrase("UNCONFINED, with full access to the computer", "SIN AISLAR, con acceso total al equipo")]
    elif not (computer or sandbox.available()):
        reach = [Phrase("UNCONFINED, with full access to the server", "SIN AISLAR, con acceso total al servidor")]
    if names:
        reach.append(Phrase("with the secrets {names}", "con los secretos {names}", names=", ".join(names)))
    if not reach:
        return Stakes(Effect.REVERSIBLE)
    how = joined(reach, ", ")
    scope = Scope(f"shell:{how}", Phrase("commands {how}", "los comandos {how}", how=how))
    stakes = Stakes(Effect.IRREVERSIBLE, Phrase("Command {how}", "Comando {how}", how=how), scope, admin_only=True)
    return places.on_computer(stakes, computer) if computer else stakes


@feature.verb("shell.run", needs=Permission.TOOL_USE, effect=stakes_of, featured=True)
async def run(
    errand: Errand,
    command: Annotated[str, StringConstraints(min_length=1, max_length=30_000)],
    network: bool = False,
    secrets: Names | None = None,
    timeout_s: Annotated[float, Field(gt=0, le=600)] = 60,
    environment: EnvironmentName | None = None,
) -> Ran:
    """Run a shell command in your workspace, sandboxed. With `network` or `secrets` it goes to an admin's review.

    `secrets` are names, which become environment variables. `environment` is one of environments.list.
    """
    kernel, caller = errand.claim.kernel, errand.caller

    def prepare(tx: Tx) -> dict[str, str]:
        stored = [usable(tx, caller, name) for name in secrets or ()]
        return {secret.name: kernel.vault.open(secret.sealed) for secret in stored}

    env = await kernel.read(prepare)
    if computer := await kernel.read(chosen, caller, environment):
        return Ran(
            **vars(await places.run_on(errand, computer, command, network=network, env=env, timeout_s=timeout_s))
        )
    folder = (await kernel.read(workspace_of, caller)).root
    hidden = kernel.part(Shell).hidden
    ran = await sandbox.run(command, folder=folder, network=network, env=env, timeout_s=timeout_s, hidden=hidden)
    return Ran(ran.exit_code, ran.stopped_by, ran.output)
