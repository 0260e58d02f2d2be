"""/task, and the ways in which a plain message reaches a task."""

import asyncio
import re
from dataclasses import asdict
from typing import Any

from conversations.chat import uploads
from conversations.chat.voice import Transcriber
from conversations.commands import Command
from conversations.copies import copy_quoted
from conversations.features import ChatFeature
from conversations.port import Attachment, Message
from engine.agents import toolbox
from engine.kernel import gate
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.verbs import Call, Caller, Effect, Errand, Via
from engine.tools.environments.presence import SERVER
from engine.tools.files.owners import workspace_of
from engine.tools.files.reading import read_file
from engine.tools.files.workspace import Workspace
from jobs.tasks import records, verbs, views, waiting
from storage.tables import Run
from storage.tables.tasks import Task

feature = ChatFeature()

_ONE = Phrase("T-12", "T-12")
_LIST = {"limit": 8}
_STARTS_WITH_REF = re.compile(r"\s*(T[-‐‑–—][0-9]{1,15})(?:[\s:,.]+(.*))?", re.IGNORECASE | re.DOTALL)
"""With its hyphen, since “T2” is as likely a quarter or a terminal."""


def _about_one(
    english: str, spanish: str, verb: str, summary: Phrase, takes: str = "task", example: Phrase = _ONE, **options: Any
) -> Command:
    name = Phrase(f"task {english}", f"tarea {spanish}")
    return Command(name, verb, summary, takes, example, only=r"(T\W?)?\d+", **options)


def _not_a_slip(args: dict[str, Any]) -> dict[str, Any]:
    """`/task pause T-12` is about that task, and must not start another, which would cost money."""
    if slip := re.fullmatch(r"(\S+)\s+(T[-‐‑–—]\d+)", args.get("outcome", ""), re.IGNORECASE):
        raise Refusal(
            Code.INVALID,
            "There is no /task {word}. To tell it something: /task say {ref} …",
            "No existe /tarea {word}. Para decirle algo: /tarea decir {ref} …",
            word=shortened(slip[1], 40),
            ref=slip[2],
        )
    return args


def _only_its_id(args: dict[str, Any]) -> dict[str, Any]:
    if text := args.pop("text", None):
        raise Refusal(
            Code.INVALID,
            "To tell it that: /task say {ref} {text}",
            "Para decírselo: /tarea decir {ref} {text}",
            ref=args["task"],
            text=text,
        )
    return args


feature.commands += [
    Command(
        Phrase("task", "tarea"),
        "tasks.list",
        Phrase("Hand over work that takes hours or days", "Encargar un trabajo de horas o días"),
        fixed=_LIST,
        also=("tasks", "tareas"),
    ),
    Command(
        Phrase("task", "tarea"),
        "tasks.get",
        Phrase("Show one", "Ver una"),
        "task text...",
        _ONE,
        only=r"T\W?\d+",
        refine=_only_its_id,
    ),
    Command(
        Phrase("task", "tarea"),
        "tasks.create",
        Phrase(
            "Say what you want. Reply to its card to steer it", "Di qué quieres. Responde a su tarjeta para guiarla"
        ),
        takes="outcome...",
        example=Phrase(
            "Draft the board report, and ask me before sending it deadline=3d",
            "Prepara el informe para el consejo y pregúntame antes de enviarlo plazo=3d",
        ),
        refine=_not_a_slip,
    ),
    _about_one("status", "estado", "tasks.get", Phrase("Show its card", "Ver su tarjeta"), also=("show", "ver")),
    _about_one(
        "say",
        "decir",
        "tasks.say",
        Phrase("Steer one; starting a message with T-12 works too", "Guiar una; también vale empezar por T-12"),
        "task text...",
        Phrase("T-12 use euros", "T-12 usa euros"),
        also=("tell", "steer"),
    ),
    _about_one(
        "cancel", "cancelar", "tasks.cancel", Phrase("Stop one", "Detener una"), also=("stop", "parar", "detener")
    ),
    _about_one(
        "reopen",
        "reabrir",
        "tasks.reopen",
        Phrase("Take one up again", "Retomar una"),
        "task note...",
        also=("resume", "reanudar", "retomar"),
    ),
    _about_one("history", "historial", "tasks.timeline", Phrase("What it has done", "Lo que ha hecho")),
    _about_one(
        "extend",
        "ampliar",
        "tasks.extend",
        Phrase("More time, a new deadline, or budget=", "Más tiempo, otro plazo o presupuesto="),
        "task deadline...",
        Phrase("T-12 2d", "T-12 2d"),
        refine=lambda args: args if len(args) > 1 else {},  # With nothing to give it, the example is shown.
    ),
    _about_one(
        "move",
        "mover",
        "tasks.move",
        Phrase("Have it go on in another environment", "Que siga en otro entorno"),
        "task environment",
        Phrase("T-12 server", "T-12 server"),
    ),
    Command(
        Phrase("task closed", "tarea cerradas"),
        "tasks.list",
        Phrase("Those that have ended", "Las que ya terminaron"),
        fixed=_LIST | {"closed": True},
        only="",
    ),
]
feature.home.append(("tasks.list", _LIST))


def _to_a_task(tx: Tx, caller: Caller, message: Message) -> tuple[str, dict[str, Any]] | None:
    """With its id before them, or as a reply to anything that it posted. A closed task's thread is ordinary talk."""
    copy = copy_quoted(tx, message)
    if match := _STARTS_WITH_REF.fullmatch(message.text):
        task, text = tx.find(Task, id=number_in(match[1], "T")), (match[2] or "").strip()
    elif copy and copy.subject.startswith(f"{records.CARD}:"):
        task, text = tx.find(Task, id=int(copy.subject.split(":")[1]), closed_at=None), message.text
    else:
        return None
    if task is None:
        return None
    args = {"task": records.task_ref(task.id), "text": tx.mask(text)}
    if message.attachments:
        return "tasks.hand_in", args | {"attachments": tx.mask.deep([asdict(each) for each in message.attachments])}
    return ("tasks.say", args) if text else ("tasks.get", {"task": args["task"]})


feature.shortcuts.append(_to_a_task)


@feature.verb("tasks.hand_in", needs=Permission.SELF, effect=Effect.READ, callers=frozenset({Via.CHAT}))
async def hand_in(errand: Errand, task: str, text: str, attachments: list[Attachment]) -> views.TaskSummary:
    """Give a task the files and voice notes of a message. It is safe to do again, as it is after a crash."""
    claim, caller, paths, texts = errand.claim, errand.caller, [], {}

    def its_workspace(tx: Tx) -> Workspace | None:
        found = verbs.writable(Call(tx, caller), task)
        return workspace_of(tx, records.agents_caller(tx, found)) if found.environment == SERVER else None

    workspace = await claim.kernel.read(its_workspace)
    for attachment in attachments:
        data = await uploads.download(claim, attachment)
        if attachment.media_type.startswith("audio/"):
            text += "\n" + await claim.kernel.part(Transcriber).transcribe(data, attachment.media_type)
        elif workspace:
            paths.append(await asyncio.to_thread(workspace.add, attachment.name, data))
        else:  # Another computer is not written to on a sender's word, and may be offline.
            reading = await read_file(attachment.name, data)
            texts[attachment.name] = reading.text if reading.kind == "text" else "(It has no text that you can read.)"

    def tell(tx: Tx, run: Run) -> views.TaskSummary:
        found = verbs.writable(Call(tx, caller), task)
        if paths:
            waiting.tell(tx, found, f"{caller.member.name} sent these, which are in your workspace: {', '.join(paths)}")
        for name, content in texts.items():
            page = toolbox.text_for(tx, tx.get(Run, found.leg_id), tx.mask(content))
            waiting.tell(tx, found, page, "data", of=f"{name}, which {caller.member.name} sent")
        if text.strip():
            gate.submit(tx, caller, "tasks.say", {"task": task, "text": tx.mask(text)})
        return views.summary_of(found)

    return await claim.write(tell)
