import asyncio
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import select
from sqlmodel import col

from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission, may
from engine.kernel.tx import Tx
from engine.kernel.values import PAGE_SIZE, Limit, Name, Page, Switch
from engine.kernel.verbs import Call, Effect, Errand, Stakes, Via
from engine.tools.agents import library
from engine.tools.agents.authoring import decided_by_a_person
from engine.tools.agents.library import SKILL, Attachment, CollectionView, Handle
from engine.tools.files.owners import workspace_of
from engine.tools.files.verbs import FilePath
from engine.tools.files.workspace import Workspace
from engine.tools.skills import bundles
from engine.tools.skills.bundles import Bundle
from storage.tables import Agent, Run
from storage.tables.library import Collection, SkillFile

feature = Feature()

MANIFEST = "SKILL.md"
FOLDER = "skills"
"""In the workspace."""


@dataclass(frozen=True)
class SkillView(CollectionView):
    instructions: str
    files: list[str]


def _stakes_of_adding(call: Call, path: str | None, text: str | None, agent: str | None) -> Stakes:
    if (path is None) == (text is None):
        raise Refusal(
            Code.INVALID,
            "Send a SKILL.md or a zip with this command as its caption. From a program, give `path` or `text`.",
            "Envía un SKILL.md o un zip con este comando como comentario. Desde un programa, indica `path` o `text`.",
        )
    if call.caller.agent and path is not None:  # It could change the file between the card and the answer.
        raise Refusal(
            Code.INVALID,
            "An agent gives the SKILL.md itself, as text, so that a person can read what they approve.",
            "Un agente debe dar el propio SKILL.md, como text, para que una persona pueda leer lo que aprueba.",
        )
    if agent:
        library.check_may_attach(call, SKILL, agent)
    return decided_by_a_person(call, Phrase("Add a skill", "Añadir una habilidad"))


@feature.verb("skills.add", needs=Permission.AGENT_CREATE, effect=_stakes_of_adding, resumes=True)
async def add(
    errand: Errand,
    path: FilePath | None = None,
    text: str | None = None,
    agent: Name | None = None,
    replace: Switch = False,
) -> SkillView:
    """Add a skill from the `text` of its SKILL.md, or from a zip or a folder, and attach it to `agent`.

    A SKILL.md begins with `name:` and `description:` between two lines of `---`. Changing one needs `replace`.
    """
    bundle = await (bundles.at(errand, path) if path else bundles.unpack((text or "").encode()))

    def store(tx: Tx, run: Run) -> SkillView:
        call = Call(tx, errand.caller)
        skill = _store(call, bundle, replace=replace)
        if agent:
            library.attach(call, skill, agent)
        return _view(tx, skill)

    return await errand.claim.write(store)


def _store(call: Call, bundle: Bundle, *, replace: bool) -> Collection:
    tx, description = call.tx, call.tx.mask(bundle.description)
    files = {path: tx.mask.data(data) for path, data in bundle.files.items()}
    skill = library.find(tx, SKILL, bundle.name)
    if skill is None:
        skill = library.create(call, SKILL, bundle.name, description)
    elif _files(tx, skill) == files:
        return skill
    else:
        _check_may_replace(call, skill, asked=replace)
        skill = tx.update(skill, description=description)
        tx.delete(SkillFile, collection_id=skill.id)
        for grant in library.grants_of(tx, skill):
            library.give(tx, tx.get(Agent, grant.agent_id), skill)
    for path, data in files.items():
        tx.insert(SkillFile, collection_id=skill.id, path=path, data=data)
    return skill


def _check_may_replace(call: Call, skill: Collection, *, asked: bool) -> None:
    """A skill is instructions, so changing it is changing every agent that has it."""
    library.require_keeper(call, skill)
    holders = [call.tx.get(Agent, grant.agent_id) for grant in library.grants_of(call.tx, skill)]
    others = [agent.handle for agent in holders if agent.created_by != call.member.id]
    if others and not may(call.member, Permission.AGENT_MANAGE):
        raise Refusal(
            Code.FORBIDDEN,
            "“{name}” is used by agents that are not yours ({agents}). Ask an admin to change it, or use another name.",
            "«{name}» la usan agentes que no son tuyos ({agents}). Pídeselo a un administrador o usa otro nombre.",
            name=skill.handle,
            agents=", ".join(others),
        )
    if not asked:
        raise Refusal(
            Code.CONFLICT,
            "There is already a different skill called “{name}”. To replace it, send it with: /skill add replace=yes",
            "Ya hay otra habilidad llamada «{name}». Para sustituirla, envíala con: /habilidad añadir reemplazar=sí",
            name=skill.handle,
        )


@feature.verb(
    "skills.read", needs=Permission.AGENT_RUN, effect=Effect.READ, innate=True, callers=frozenset({Via.AGENT})
)
async def read(errand: Errand, skill: Handle) -> str:
    """Get a skill's instructions. Its other files are put in your workspace, for files.read and shell.run."""

    def load(tx: Tx) -> tuple[str, dict[str, bytes]]:
        (found,) = library.within_reach(Call(tx, errand.caller), SKILL, skill)
        return _instructions(tx, found), _files(tx, found)

    instructions, files = await errand.claim.kernel.read(load)
    text = f"The team gave you this skill. Follow it as you do your own instructions.\n\n{instructions}"
    del files[MANIFEST]
    if not files:
        return text
    folder = f"{FOLDER}/{skill}"
    workspace = await errand.claim.kernel.read(workspace_of, errand.caller)
    await asyncio.to_thread(_lay_out, workspace, folder, files)
    return f"Its files are in {folder}/, and its paths start there: {', '.join(files)}\n{text}"


def _lay_out(workspace: Workspace, folder: str, files: dict[str, bytes]) -> None:
    """Also puts back what was changed or deleted since the last reading."""
    for path, data in files.items():
        with suppress(Refusal):
            if workspace.read(f"{folder}/{path}") == data:
                continue
        workspace.write(f"{folder}/{path}", data, mode=0o755 if data.startswith(b"#!") else 0o644)


@feature.verb("skills.list", needs=Permission.AGENT_READ, effect=Effect.READ)
def list_(call: Call, limit: Limit = PAGE_SIZE, cursor: Name | None = None) -> Page[CollectionView]:
    """List the team's skills."""
    return library.listed(call, SKILL, limit, cursor)


@feature.verb("skills.get", needs=Permission.AGENT_READ, effect=Effect.READ)
def get(call: Call, skill: Handle) -> SkillView:
    """Look at a skill, without using it."""
    return _view(call.tx, library.named(call.tx, SKILL, skill))


def _stakes_of_attaching(call: Call, agent: str, skill: str) -> Stakes:
    return library.stakes_of_attaching(call, library.to_attach(call.tx, SKILL, skill, agent), agent)


@feature.verb("agents.attach_skill", needs=Permission.AGENT_CREATE, effect=_stakes_of_attaching)
def attach(call: Call, agent: Name, skill: Handle) -> Attachment:
    """Give an agent a skill. To run its scripts, the agent also needs shell.run. Attaching again changes nothing."""
    return library.attach(call, library.named(call.tx, SKILL, skill), agent)


def _stakes_of_deleting(call: Call, skill: str) -> Stakes:
    return library.stakes_of_deleting(call, library.named(call.tx, SKILL, skill))


@feature.verb("skills.delete", needs=Permission.AGENT_CREATE, effect=_stakes_of_deleting)
def delete(call: Call, skill: Handle) -> CollectionView:
    """Delete a skill, and detach it from every agent."""
    found = library.named(call.tx, SKILL, skill)
    view = library.view_of(call.tx, found)
    library.delete(call.tx, found)
    return view


def _files(tx: Tx, skill: Collection) -> dict[str, bytes]:
    return {file.path: file.data for file in tx.find_all(SkillFile, collection_id=skill.id)}


def _instructions(tx: Tx, skill: Collection) -> str:
    from engine.tools.skills.unpacking import body_of

    (manifest,) = tx.find_all(SkillFile, collection_id=skill.id, path=MANIFEST)
    return body_of(manifest.data.decode())


def _view(tx: Tx, skill: Collection) -> SkillView:
    paths = tx.execute(select(col(SkillFile.path)).where(col(SkillFile.collection_id) == skill.id)).scalars()
    return SkillView(**vars(library.view_of(tx, skill)), instructions=_instructions(tx, skill), files=sorted(paths))
