"""Brings the files of a message from its platform into the workspace, and before the model."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from conversations.channels import Channels
from conversations.chat import drops
from conversations.chat.voice import Transcriber
from conversations.features import DropCall
from conversations.port import MAX_UPLOAD_BYTES, Attachment
from engine.agents import prompt, toolbox, transcript
from engine.agents.replies import Block
from engine.kernel import homes, outbox
from engine.kernel.claims import Claim
from engine.kernel.clock import backoff_s
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.sending import TryLater
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller, Via
from engine.tools.files.owners import workspace_of
from engine.tools.files.reading import Reading, read_file
from engine.tools.files.workspace import Workspace
from storage import files
from storage.tables import Agent, InboxEntry, Member, Run

ASIDE = "upload_line"
"""The kind of notice that tells a sender of their upload. The agent has the same in its message."""
DOWNLOAD_ATTEMPTS = 5


@dataclass
class Upload:
    name: str
    path: str | None = None
    data: bytes = b""
    reading: Reading | None = None
    speech: str | None = None
    taken: drops.Taken | None = None
    problem: Phrase | None = None
    quoted: bool = False
    """It is of a message that was replied to. It only informs the agent: it stands for no call and gives no order."""


async def fetch(claim: Claim, entry: InboxEntry, earlier: Sequence[Attachment] = ()) -> list[Upload]:
    """`earlier` are the files of the thread that it was written in."""
    uploads = [await _fetch(claim, attachment, "", None, quoted=True) for attachment in earlier]
    for number, fields in enumerate(map(dict, entry.attachments)):
        call, key = fields.pop("call", None), f"drop:{claim.run.id}:{entry.id}:{number}"
        quoted = fields.pop("quoted", False)
        uploads.append(await _fetch(claim, Attachment(**fields), key, call and DropCall(**call), quoted=quoted))
    return uploads


def attach(tx: Tx, run: Run, entry: InboxEntry, uploads: list[Upload]) -> InboxEntry:
    """Add them to their message, and tell its sender what was heard, and what cannot be read."""
    for upload in uploads:
        heard = Phrase("🎤 “{words}”", "🎤 «{words}»", words=upload.speech) if upload.speech else None
        if (line := upload.problem or heard) and run.address and not upload.quoted:
            payload = {"phrase": tx.mask.deep(line.dump())}
            outbox.post(tx, run.address, ASIDE, payload, reader_id=run.requester_id)
    blocks = [block for upload in uploads for block in _blocks(tx, run, entry, upload)]
    return tx.update(entry, blocks=[*entry.blocks, *tx.mask.deep(blocks)], attachments=[])


def needs_no_answer(entry: InboxEntry, uploads: list[Upload]) -> bool:
    """It has no words, and its sender has already been told of each of its files."""
    told = [(upload.problem or upload.taken) and not upload.quoted for upload in uploads]
    return entry.wordless and bool(told) and all(told)


async def _fetch(claim: Claim, attachment: Attachment, key: str, call: DropCall | None, *, quoted: bool) -> Upload:
    upload = Upload(shortened(attachment.name, 100), quoted=quoted)
    try:
        if attachment.media_type.startswith("audio/"):
            audio = await download(claim, attachment)
            upload.speech = await claim.kernel.part(Transcriber).transcribe(audio, attachment.media_type)
            return upload
        upload.data = await download(claim, attachment)
        if workspace := await claim.kernel.read(_workspace, claim.run):
            upload.path = await asyncio.to_thread(workspace.add, attachment.name, upload.data)
        if not quoted:
            upload.taken = await drops.offer(claim, key, upload.name, attachment.media_type, upload.data, call)
        if not (upload.taken and upload.taken.instead):
            upload.reading = await read_file(upload.name, upload.data)
    except Refusal as refusal:
        upload.problem = refusal.phrase
    return upload


def _check(attachment: Attachment, name: str) -> None:
    if attachment.media_type.startswith("video/"):
        raise Refusal(
            Code.INVALID,
            "I can't watch video. Write it to me, or send a photo, a PDF or a text file.",
            "No puedo ver vídeos. Escríbemelo o envía una foto, un PDF o un archivo de texto.",
        )
    if (attachment.size or 0) > MAX_UPLOAD_BYTES:
        raise Refusal(
            Code.TOO_LARGE,
            "{name} is too large: I can take files of up to {most} MB. Send a smaller one, or only the part I need.",
            "{name} es demasiado grande: acepto archivos de hasta {most} MB. Envía uno menor o solo una parte.",
            name=name,
            most=MAX_UPLOAD_BYTES // 2**20,
        )


async def download(claim: Claim, attachment: Attachment) -> bytes:
    _check(attachment, shortened(attachment.name, 100))
    if attachment.media_type.startswith("audio/"):
        claim.kernel.part(Transcriber).check()
    channel = claim.kernel.part(Channels).at(claim.run.address)
    for attempt in range(1, DOWNLOAD_ATTEMPTS + 1):
        if channel is None:
            break
        try:
            return await channel.download(attachment)
        except TryLater as wait:
            await claim.kernel.clock.sleep(wait.seconds or backoff_s(attempt))
    raise Refusal(
        Code.UNAVAILABLE,
        "I could not download {name}. Please send it again.",
        "No pude descargar {name}. Envíalo de nuevo, por favor.",
        name=shortened(attachment.name, 100),
    )


def _workspace(tx: Tx, run: Run) -> Workspace | None:
    if not homes.is_shared(tx):
        return None
    member, agent = tx.get(Member, run.requester_id), tx.get(Agent, run.agent_id)
    return workspace_of(tx, Caller(member, Via.AGENT, run.address, run.private, agent, run))


def _blocks(tx: Tx, run: Run, entry: InboxEntry, upload: Upload) -> list[Block]:
    if upload.speech:
        tag = "quoted" if entry.forwarded or upload.quoted else "message"
        return [prompt.tagged(tag, upload.speech, transcribed="a voice note")]
    label = {"path": upload.path} if upload.path else {"name": upload.name}
    if upload.quoted:
        label["of"] = "a quoted message"
    reading = upload.reading
    if reading is None and upload.taken:
        return [prompt.tagged("file", toolbox.text_for(tx, run, upload.taken.report), **label)]
    if reading is None:
        told = "" if upload.quoted else "The sender was told: "
        return [prompt.tagged("file", f"(Not read. {told}{upload.problem})", **label)]
    if reading.kind == "text":
        return [prompt.tagged("file", toolbox.text_for(tx, run, tx.mask(reading.text)), **label)]
    stored = files.save(tx, upload.name, reading.media_type, reading.copy or upload.data, run_id=run.id, now=tx.now)
    source = {"type": transcript.STORED, "file": stored.id, "media_type": reading.media_type}
    shown = {"type": "image" if reading.kind == "image" else "document", "source": source}
    return [prompt.tagged("file", "(follows)", **label), shown]
