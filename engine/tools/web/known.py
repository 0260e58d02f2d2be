"""The URLs that an agent may fetch unasked. They come from outside it, so they cannot carry its data out."""

from collections.abc import Iterable

from engine.agents.inbox import MemberTyped
from engine.agents.loop import ModelReplied
from engine.kernel.catalog import Feature
from engine.kernel.tx import Tx
from engine.kernel.vault import digest
from engine.kernel.verbs import Call, Via
from engine.tools.web.readable import urls_in
from storage.tables import KnownUrl

feature = Feature()

MAX_LINKS = 2000


def remember(tx: Tx, conversation_id: int, urls: Iterable[str]) -> None:
    for url in list(urls)[:MAX_LINKS]:
        tx.insert_new(KnownUrl, conversation_id=conversation_id, digest=digest(url))


def is_known(tx: Tx, conversation_id: int | None, url: str) -> bool:
    return tx.find(KnownUrl, conversation_id=conversation_id, digest=digest(url)) is not None


def vouched_for(call: Call, text: str) -> list[str]:
    """The URLs in this text that came from a person: the caller, or whoever gave them to the model that calls."""
    caller = call.caller
    if not (caller.is_model or caller.via == Via.JOB):
        return list(urls_in(text))
    return [url for url in urls_in(text) if caller.run and is_known(call.tx, caller.run.conversation_id, url)]


@feature.on(MemberTyped)
def _remember_what_was_typed(tx: Tx, event: MemberTyped) -> None:
    remember(tx, event.conversation_id, urls_in(event.text))


@feature.on(ModelReplied)
def _remember_search_results(tx: Tx, event: ModelReplied) -> None:
    for block in event.blocks:
        if block["type"] == "web_search_tool_result" and isinstance(block["content"], list):
            remember(tx, event.run.conversation_id or 0, (found["url"] for found in block["content"]))
