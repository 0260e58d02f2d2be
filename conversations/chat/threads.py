"""Called into a thread that was under way, the agent first reads it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from conversations.channels import Channels
from conversations.port import Attachment
from engine.agents import prompt
from engine.agents.replies import Block
from engine.kernel.claims import Claim
from engine.kernel.refusals import Refusal
from engine.kernel.sending import TryLater, Undeliverable

MAX_MESSAGES = 50
MAX_MESSAGE_CHARS = 2000
MAX_FILES = 4


@dataclass(frozen=True)
class Earlier:
    blocks: Sequence[Block] = ()
    files: Sequence[Attachment] = ()
    """The thread's first, and its latest."""


async def read(claim: Claim, *, before: str | None) -> Earlier:
    address = claim.run.address or ""
    channel = claim.kernel.part(Channels).at(address)
    with suppress(TryLater, Undeliverable, Refusal):
        said = list(await channel.thread(address)) if channel else []
        said = said[: next((n for n, message in enumerate(said) if message.message_id == before), len(said))]
        files = [attachment for message in said for attachment in message.attachments]
        blocks = [
            prompt.tagged("quoted", claim.kernel.vault.mask(message.text)[:MAX_MESSAGE_CHARS], said_by=message.author)
            for message in said[:1] + said[1:][1 - MAX_MESSAGES :]
        ]
        return Earlier(blocks, files[:1] + files[1:][1 - MAX_FILES :])
    return Earlier([prompt.tagged("notice", "The earlier messages of this thread could not be read.")])
