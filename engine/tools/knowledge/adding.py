"""Brings a file, a web page or some text into a knowledge base."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import StringConstraints

from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase, joined, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import Name
from engine.kernel.verbs import Call, Effect, Errand, Stakes, Via
from engine.tools.agents import library
from engine.tools.agents.authoring import Description, decided_by_a_person
from engine.tools.agents.library import KNOWLEDGE, Handle
from engine.tools.files import sources
from engine.tools.files.parsing import TooCostly, Unparsable, parse_in_child
from engine.tools.files.reading import read_file
from engine.tools.files.verbs import FilePath, enclosure
from engine.tools.files.workspace import MAX_FILE_BYTES, quoted
from engine.tools.knowledge import documents
from engine.tools.web.addresses import target_of
from engine.tools.web.pages import HTML_TYPES
from engine.tools.web.readable import MAX_TEXT_CHARS, readable
from engine.tools.web.verbs import PrivateHosts
from storage import files
from storage.tables import Run

feature = Feature()

FETCH_TIMEOUT_S = 30
Url = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]
_NO_TEXT = Phrase(
    "it has no text that I can read. A scan or a photo needs to go through OCR first",
    "no tiene texto que pueda leer. Un escaneo o una foto tienen que pasar antes por un OCR",
)
_TOO_LONG = Phrase("it is too long. Add it in smaller parts", "es demasiado largo. Añádelo en partes más pequeñas")


@dataclass(frozen=True)
class Added:
    id: str
    knowledge: str
    source: str
    passages: int
    replaced: bool
    """It took the place of an earlier document of the same name or URL."""
    agents: list[str]
    """Those that can search it."""


@dataclass(frozen=True)
class _Text:
    source: str
    media_type: str
    text: str


def _stakes(
    call: Call,
    knowledge: str,
    path: str | None,
    url: str | None,
    text: str | None,
    title: str | None,
    agent: str | None,
) -> Stakes:
    if [path, url, text].count(None) != 2 or (text is not None and not title):
        raise Refusal(
            Code.INVALID,
            "Send the document with this command as its caption, or put a page's address after it. From a program, "
            "give one of `path`, `url`, or `text` with a `title`.",
            "Envía el documento con este comando como comentario, o pon detrás la dirección de una página. Desde un "
            "programa, indica `path`, `url` o `text` con `title`.",
        )
    if url is not None:
        target_of(url)
    if base := library.find(call.tx, KNOWLEDGE, knowledge):
        library.require_keeper(call, base)
    if agent:
        library.check_may_attach(call, KNOWLEDGE, agent)
    summary = Phrase(
        "Add {source} to {base}, which the whole team can search",
        "Añadir {source} a {base}, donde puede buscar todo el equipo",
        source=shortened(title or path or url or "", 80),
        base=knowledge,
    )
    caller = call.caller
    if url and (caller.is_model or caller.via == Via.JOB):  # A URL can carry data out.
        return Stakes(Effect.IRREVERSIBLE, summary)
    if path and caller.agent:  # What is added is the file on the card, whatever the agent does to it meanwhile.
        return Stakes(Effect.IRREVERSIBLE, summary, files=lambda: [_enclosed(call, path)])
    return decided_by_a_person(call, summary)


def _enclosed(call: Call, path: str) -> files.Content:
    return enclosure(call.tx, *sources.now(call, path, most_bytes=MAX_FILE_BYTES))


@feature.verb(documents.ADD, needs=Permission.AGENT_CREATE, effect=_stakes, resumes=True)
async def add(
    errand: Errand,
    knowledge: Handle,
    path: FilePath | None = None,
    url: Url | None = None,
    text: str | None = None,
    title: Name | None = None,
    description: Description = "",
    agent: Name | None = None,
) -> Added:
    """Add a file (Markdown, text, PDF, HTML, docx), a `url` or some `text` to a base, and attach the base to `agent`.

    A base that does not exist is created, with `description`. Every member can search it. `title` is what the
    document is cited as, and `text` needs one. A document with the same title, file name or URL is replaced.
    """
    claim = errand.claim
    if path is not None:
        found = await _from_file(errand, path)
    elif url is not None:
        found = await _from_web(errand, url)
    else:
        found = _Text("", "text/markdown", text or "")
    source = title or found.source
    document = await documents.load(claim, source, await _split(errand, source, found))

    def reveal(tx: Tx, run: Run) -> Added:
        call = Call(tx, errand.caller)
        base = library.find(tx, KNOWLEDGE, knowledge) or library.create(call, KNOWLEDGE, knowledge, description)
        library.require_keeper(call, base)
        replaced = documents.reveal(tx, document, base)
        if agent:
            library.attach(call, base, agent)
        return Added(f"DOC-{document.id}", base.handle, source, document.passages, replaced, library.holders(tx, base))

    return await claim.write(reveal)


async def _from_file(errand: Errand, path: str) -> _Text:
    if errand.files:
        name, _, data = await errand.claim.kernel.read(files.content, errand.files[0])
    else:
        name, data = await sources.named(errand, path, most_bytes=MAX_FILE_BYTES)
    reading = await read_file(name, data)
    source, text = quoted(name), reading.text
    if reading.media_type in HTML_TYPES:
        page = await readable(text.encode(), media_type=reading.media_type, charset="utf-8", url="")
        if page.truncated:
            raise _refusal(Code.TOO_LARGE, source, _TOO_LONG)
        text = page.text if page.has_text else ""
    return _Text(source, reading.media_type, text)


async def _from_web(errand: Errand, url: str) -> _Text:
    from engine.tools.web.client import fetch

    allowed = errand.claim.kernel.part(PrivateHosts).allowed
    page = await fetch("GET", url, headers={}, body=None, allow_hosts=allowed, timeout_s=FETCH_TIMEOUT_S)
    if page.status >= 300:
        answered = Phrase("the site answered HTTP {status}", "el sitio respondió HTTP {status}", status=page.status)
        instead = Phrase("Check the address, or send it as a file", "Revisa la dirección o envíalo como archivo")
        raise _refusal(Code.FAILED, url, joined([answered, instead], ". "))
    if page.truncated:
        raise _refusal(Code.TOO_LARGE, url, _TOO_LONG)
    return _Text(url, page.content_type, page.text if page.has_text else "")


async def _split(errand: Errand, source: str, found: _Text) -> list[dict[str, Any]]:
    if len(found.text) > MAX_TEXT_CHARS:
        raise _refusal(Code.TOO_LARGE, source, _TOO_LONG)
    data = await errand.claim.kernel.read(lambda tx: tx.mask(found.text).encode())
    try:
        split = await parse_in_child("engine.tools.knowledge.splitting", data, media_type=found.media_type)
    except (TooCostly, Unparsable):
        raise _refusal(Code.TOO_LARGE, source, _TOO_LONG) from None
    if not split["passages"]:
        raise _refusal(Code.INVALID, source, _NO_TEXT)
    passages: list[dict[str, Any]] = split["passages"]
    return passages


def _refusal(code: Code, source: str, why: Phrase) -> Refusal:
    name = shortened(source, 120)
    return Refusal(code, "I did not add “{name}”: {why}.", "No he añadido «{name}»: {why}.", name=name, why=why)
