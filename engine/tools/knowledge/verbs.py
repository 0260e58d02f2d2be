from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import Field, StringConstraints
from sqlalchemy import select
from sqlmodel import col

from engine.kernel import members
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Locale, Phrase, shortened
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.values import PAGE_SIZE, Cursor, Limit, Name, Page, local_time, page_of
from engine.kernel.verbs import Call, Effect, Stakes
from engine.tools.agents import library
from engine.tools.agents.library import KNOWLEDGE, Attachment, CollectionView, Handle
from engine.tools.knowledge import documents, fulltext
from storage.tables.library import Collection, Document, Passage

feature = Feature()

Query = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
PASSAGES_A_READING = 6


@dataclass(frozen=True)
class Hit:
    cite: str
    """Its source, with its page or section."""
    text: str
    knowledge: str
    document: str
    passage: int


@dataclass(frozen=True)
class DocumentView:
    id: str
    source: str
    passages: int
    added_at: datetime


@dataclass(frozen=True)
class BaseView(CollectionView):
    documents: Page[DocumentView]


@dataclass(frozen=True)
class Removed:
    knowledge: str
    source: str | None
    """None if it was the whole base."""


@feature.verb("knowledge.search", needs=Permission.AGENT_READ, effect=Effect.READ, innate=True)
def search(
    call: Call, query: Query, knowledge: Handle | None = None, limit: Annotated[int, Field(ge=1, le=20)] = 5
) -> Page[Hit]:
    """Search documents by their words, best passages first. Quote `cite` for each that you use.

    Case, accents and plurals make no difference. Synonyms and other languages do, so try those if nothing fits.
    """
    bases = [base.id for base in library.within_reach(call, KNOWLEDGE, knowledge)]
    its_base = select(col(Document.collection_id)).where(col(Document.id) == Passage.document_id).scalar_subquery()
    return Page([_hit(call, found) for found in fulltext.best(call.tx, Passage, query, its_base.in_(bases), limit)])


@feature.verb("knowledge.read", needs=Permission.AGENT_READ, effect=Effect.READ, innate=True)
def read(call: Call, document: Name, cursor: Cursor = "0") -> Page[Hit]:
    """Read a document in order. To go on from a search result, give its `passage` as `cursor`."""
    where = (col(Passage.document_id) == _document(call, document).id, col(Passage.id) > int(cursor))
    rows = call.tx.select(Passage, *where, limit=PASSAGES_A_READING + 1)
    return page_of(rows, PASSAGES_A_READING, lambda passage: _hit(call, passage), lambda passage: passage.id)


@feature.verb("knowledge.list", needs=Permission.AGENT_READ, effect=Effect.READ)
def list_(call: Call, limit: Limit = PAGE_SIZE, cursor: Name | None = None) -> Page[CollectionView]:
    """List the team's knowledge bases."""
    return library.listed(call, KNOWLEDGE, limit, cursor)


@feature.verb("knowledge.get", needs=Permission.AGENT_READ, effect=Effect.READ, innate=True)
def get(call: Call, knowledge: Handle, limit: Limit = PAGE_SIZE, cursor: Cursor = "0") -> BaseView:
    """List a base's documents."""
    tx, (base,) = call.tx, library.within_reach(call, KNOWLEDGE, knowledge)
    zone = members.locale_of(tx, call.member).zone

    def view(row: Document) -> DocumentView:
        return DocumentView(f"DOC-{row.id}", row.source, row.passages, local_time(row.added_at, zone))

    rows = tx.select(Document, col(Document.collection_id) == base.id, col(Document.id) > int(cursor), limit=limit + 1)
    return BaseView(**vars(library.view_of(tx, base)), documents=page_of(rows, limit, view, lambda row: row.id))


def _stakes_of_attaching(call: Call, agent: str, knowledge: str) -> Stakes:
    return library.stakes_of_attaching(call, library.to_attach(call.tx, KNOWLEDGE, knowledge, agent), agent)


@feature.verb("agents.attach_knowledge", needs=Permission.AGENT_CREATE, effect=_stakes_of_attaching)
def attach(call: Call, agent: Name, knowledge: Handle) -> Attachment:
    """Let an agent search a knowledge base. Attaching again changes nothing."""
    return library.attach(call, library.named(call.tx, KNOWLEDGE, knowledge), agent)


def _stakes_of_removing(call: Call, document: str) -> Stakes:
    found = _document(call, document)
    library.require_keeper(call, call.tx.get(Collection, found.collection_id))
    return Stakes(Effect.IRREVERSIBLE, Phrase("Remove {source}", "Quitar {source}", source=found.source))


@feature.verb("knowledge.remove", needs=Permission.AGENT_CREATE, effect=_stakes_of_removing)
def remove(call: Call, document: Name) -> Removed:
    """Take one document out of its base, by its id, or by its `source` if no other has that."""
    found = _document(call, document)
    documents.remove(call.tx, id=found.id)
    return Removed(call.tx.get(Collection, found.collection_id).handle, found.source)


def _stakes_of_deleting(call: Call, knowledge: str) -> Stakes:
    return library.stakes_of_deleting(call, library.named(call.tx, KNOWLEDGE, knowledge))


@feature.verb("knowledge.delete", needs=Permission.AGENT_CREATE, effect=_stakes_of_deleting)
def delete(call: Call, knowledge: Handle) -> Removed:
    """Delete a base with all its documents, and detach it from every agent."""
    base = library.named(call.tx, KNOWLEDGE, knowledge)
    documents.remove(call.tx, collection_id=base.id)
    library.delete(call.tx, base)
    return Removed(base.handle, None)


def _document(call: Call, ref: str) -> Document:
    number = number_in(ref.upper().replace("DOC", "D"), "D")
    reached = col(Document.collection_id).in_([base.id for base in library.within_reach(call, KNOWLEDGE)])
    found = call.tx.select(Document, reached, col(Document.id) == number if number else col(Document.source) == ref)
    if len(found) != 1:
        raise Refusal(
            Code.NOT_FOUND,
            "There is no document {ref} here, or there are several. /knowledge NAME lists their ids, such as DOC-12.",
            "Aquí no hay ningún documento {ref}, o hay varios. Con /conocimiento NOMBRE ves su id, como DOC-12.",
            ref=shortened(ref, 30),
        )
    return found[0]


def _hit(call: Call, passage: Passage) -> Hit:
    document = call.tx.get(Document, passage.document_id)
    cite = _citation(members.locale_of(call.tx, call.member), document, passage)
    return Hit(
        cite, passage.text, call.tx.get(Collection, document.collection_id).handle, f"DOC-{document.id}", passage.id
    )


def _citation(_: Locale, document: Document, passage: Passage) -> str:
    if passage.page:
        return _("{source}, p. {page}", "{source}, pág. {page}", source=document.source, page=passage.page)
    return f"{document.source} › {passage.section}" if passage.section else document.source
