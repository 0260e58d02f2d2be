"""Knowledge: added from files, pages and chat, found whatever the accents, and cited."""

import asyncio
import unicodedata

import orjson
import pytest

from bot import app
from engine.kernel import gate, runs
from engine.kernel.refusals import Refusal
from engine.tools.knowledge.fulltext import MAX_RANKED_ROWS
from engine.tools.knowledge.splitting import PASSAGE_CHARS, parse
from engine.tools.knowledge.terms import terms_of, wanted_in
from storage.backends import backend_for
from storage.schema import migrate
from storage.tables import Run
from storage.tables.library import Collection, Document, Passage
from tests.agents.steps import agent_calls, docx, last_shown, reply_to, system_of
from tests.standins.anthropic import calls, says
from tests.tools.test_reading import pdf

FLEET = pdf("Horario de oficina", "El camión sale los lunes de Logroño")
LONG = "\n\n".join(f"# Part {n}\nThe pallet is in aisle number{n}." for n in range(MAX_RANKED_ROWS + 100))


async def cited(office, query, **more):
    return [hit["cite"] for hit in (await office.do("knowledge.search", query=query, **more))["items"]]


@pytest.mark.every_storage
async def test_a_pdf_sent_in_chat_is_found_without_its_accents_and_cited_by_page(office):
    await office.ana.sends("flota.pdf", FLEET, "application/pdf", caption="/conocimiento añadir Logística")
    await office.ana.presses(await office.ana.next_card(), "Conectar a Relevo")
    await office.quiet()
    assert office.model.requests == []

    office.model.will(calls("knowledge.search", query="camion"))
    office.model.always(lambda request: says(f"Los lunes ({orjson.loads(request.last)['items'][0]['cite']})."))
    answer = await reply_to(office, office.ana, "¿cuándo sale el camion?")

    assert answer.text == "Los lunes (flota.pdf, pág. 2)."
    assert 'Knowledge "logistica"' in system_of(office.model.requests[0])
    assert "Logroño" not in system_of(office.model.requests[0])


async def test_a_document_that_the_agent_is_asked_to_add_waits_for_a_yes(office):
    office.model.will(calls("knowledge.add", knowledge="flota", path="inbox/flota.pdf", agent="relevo"))
    office.model.always(lambda request: says("Vale."))
    await office.ana.sends("flota.pdf", FLEET, "application/pdf", caption="apréndete esto")
    card = await office.ana.next_card()
    assert await cited(office, "camion") == []
    await agent_calls(office, office.ana, "files.write", path="inbox/flota.pdf", text="Otra cosa.")

    await office.ana.presses(card, "Aprobar")
    await office.quiet()
    assert "flota.pdf" in await agent_calls(office, office.ana, "knowledge.search", query="LOGRONO")


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.md", "# Horario\nDe 9 a 5.\n\n# Flota\nEl camión sale los lunes.".encode()),
        ("a.txt", "# Flota\r\nEl camión sale los lunes.\r\n".encode("cp1252")),
        ("a.md", unicodedata.normalize("NFD", "# Flota\nEl CAMIÓN sale los lunes.").encode("utf-16")),
        ("a.HTML", b"<script>camion</script><h2>Flota</h2><p>El cami&oacute;n sale los <b>lunes</b>.</p>"),
        ("a.docx", docx("Flota", "El camión sale los lunes.")),
    ],
    ids=["markdown", "windows", "decomposed", "html", "docx"],
)
async def test_each_kind_of_file_is_cited_by_its_section(office, tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    await office.do("knowledge.add", knowledge="docs", path=name)

    (hit,) = (await office.do("knowledge.search", query="camiones"))["items"]
    assert hit["cite"] == f"{name} › Flota"
    assert hit["text"].endswith("sale los lunes.")


@pytest.mark.every_storage
async def test_a_page_added_again_takes_the_place_of_its_earlier_copy(office):
    url = f"{office.venue.url}/returns"
    for days in ("thirty", "fourteen"):
        office.venue.page("/returns", f"<h1>Returns</h1><p>You have {days} days.</p>")
        card = await reply_to(office, office.ben, f"/knowledge add shop {url}")

    assert "in place of its earlier copy" in card.text
    assert (await cited(office, "fourteen"), await cited(office, "thirty")) == ([f"{url} › Returns"], [])
    assert len(await office.rows(Passage)) == 1


async def test_what_cannot_be_read_is_refused_with_its_cause_and_leaves_nothing(office, tmp_path):
    (tmp_path / "scan.pdf").write_bytes(pdf(""))
    office.venue.page("/gone", "Not here", status=404)
    office.venue.page("/logo", b"\x00\x01", content_type="image/png")
    attempts = {
        "OCR": {"path": "scan.pdf"},
        "HTTP 404": {"url": f"{office.venue.url}/gone"},
        "no text": {"url": f"{office.venue.url}/logo"},
        "Check the path": {"path": "missing.md"},
        "`text` with a `title`": {"text": "No title."},
    }
    for cause, source in attempts.items():
        with pytest.raises(Refusal, match=cause):
            await office.do("knowledge.add", knowledge="docs", **source)

    assert (await office.rows(Collection, kind="knowledge"), await office.rows(Document)) == ([], [])


@pytest.mark.every_storage
async def test_the_passage_with_the_rare_word_comes_first_and_any_query_is_only_words(office):
    await office.do("knowledge.add", knowledge="stock", title="Stock", text=LONG)

    assert (await cited(office, "Where is the pallet in aisle number1055?"))[0] == "Stock › Part 1055"
    assert len(await cited(office, "pallets aisles unheard")) == 5
    for query in ('"number7', "number7* OR (", "terms:number7 -x", "number7' | !y &", "NEAR(number7)", "\\number7"):
        assert await cited(office, query) == ["Stock › Part 7"]
    assert await cited(office, "¿?") == []


async def test_an_agent_searches_only_what_is_attached_to_it_and_needs_no_other_grant(office):
    await office.do("agents.create", name="Shop", instructions="Help.", tools=[])
    await office.do("agents.bind", agent="shop", address=office.ben.account)
    await office.do("knowledge.add", knowledge="public", title="Hours", text="The shop opens at nine.", agent="shop")
    other = await office.do("knowledge.add", knowledge="payroll", title="Pay", text="The shop pays little.")

    found = await agent_calls(office, office.ben, "knowledge.search", query="shop")
    assert ("Hours" in found, "Pay" in found) == (True, False)
    assert "not been given" in await agent_calls(office, office.ben, "knowledge.search", query="x", knowledge="payroll")
    assert "no document" in await agent_calls(office, office.ben, "knowledge.read", document=other["id"])
    assert "opens at nine" in await agent_calls(office, office.ben, "knowledge.read", document="DOC-1")


async def test_only_its_creator_or_an_admin_changes_a_base(office):
    await office.do("knowledge.add", by=office.ben, knowledge="shop", title="Hours", text="From nine.")

    await office.carla.sends("Hours", b"Never.", "text/plain", caption="/knowledge add shop")
    assert "whoever created" in (await last_shown(office, office.carla.chat)).text
    for command in ("/knowledge remove DOC-1", "/knowledge delete shop"):
        assert "whoever created" in (await reply_to(office, office.carla, command)).text
    assert "ya no está" in (await reply_to(office, office.ana, "/conocimiento quitar doc-1")).text
    assert await cited(office, "nine") == []


@pytest.mark.every_storage
async def test_deleting_a_base_detaches_it_and_clears_its_passages(office):
    await office.do("knowledge.add", knowledge="stock", title="Stock", text=LONG[:5000], agent="relevo")

    await office.do("knowledge.delete", knowledge="stock")

    assert await cited(office, "pallet") == []
    assert (await office.do("agents.describe", agent="relevo"))["knowledge"] == []
    await office.quiet()
    assert (await office.rows(Passage), await office.rows(Document)) == ([], [])


async def test_a_document_cut_short_is_hidden_until_whole_and_stored_once(office):
    def cut_short(tx):
        if tx.find(Passage, id=1) is None:
            return None
        runs.interrupt(tx, tx.get(Run, tx.get(Document, 1).loading_in), clean=False)
        return gate.submit(tx, app.operator(tx), "knowledge.search", {"query": "pallet"}).result

    adding = asyncio.create_task(office.do("knowledge.add", knowledge="stock", title="Stock", text=LONG))
    while (meanwhile := await office.kernel.write(cut_short)) is None:  # Each takes its turn between two batches.
        assert not adding.done()
    assert meanwhile["items"] == []

    await adding
    await office.quiet()
    assert await cited(office, "number0") == ["Stock › Part 0"]
    assert len(await office.rows(Passage)) == LONG.count("# Part")


async def test_copying_the_ordinary_tables_from_sqlite_into_postgresql_builds_the_index(closed_office, postgres):
    office = closed_office
    await office.start(DATABASE_URL=None)
    await office.do("knowledge.add", knowledge="docs", title="Flota", text="El camión sale los lunes.")
    copied = {model: await office.rows(model) for model in (Document, Passage)}
    migrate(backend_for(url := postgres.new_database("template0")))

    await office.restart(DATABASE_URL=url)
    await office.do("knowledge.add", knowledge="docs", title="Otro", text="Nada.")
    await office.do("knowledge.remove", document="DOC-1")
    await office.quiet()
    await office.kernel.write(lambda tx: [tx.insert(model, **vars(row)) for model in copied for row in copied[model]])

    assert await cited(office, "camion") == ["Flota"]


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("camion", "Camiones"),
        ("luz", "luces"),
        ("mes", "meses"),
        ("policy", "policies"),
        ("invoice", "invoices"),
        ("ship", "shipping"),
        ("refund", "refunded"),
        ("class", "classes"),
        ("file", "ﬁles"),
        ("devolucion", "devolu-\nción"),
        ("pinguino", "pingüinos"),
        ("склад", "СКЛАД"),
    ],
)
def test_a_word_is_found_in_its_usual_forms(typed, written):
    assert wanted_in(typed) == [terms_of(written)]


def test_splitting_loses_no_word_and_takes_no_comment_for_a_heading():
    text = "# Setup\n```\n# not a heading\n```\n\n" + " ".join(f"w{n}" for n in range(2000)) + "\n## End\nBye."

    passages = parse(text.encode(), "text/markdown")["passages"]

    assert " ".join(passage["text"] for passage in passages).split() == text.split()
    assert max(len(passage["text"]) for passage in passages) <= PASSAGE_CHARS
    assert {passage["section"] for passage in passages} == {"Setup", "End"}


async def test_a_base_is_named_in_several_words_and_a_document_removed_by_its_name(office):
    for caption in ("/knowledge add", "/knowledge add Sales manuals agent=relevo"):
        await office.ana.sends("guide.md", b"# Returns\n\nWithin **30** days.", "text/markdown", caption=caption)
        await office.quiet()
    assert "Indica en qué base va" in office.ana.chat.shown[0].text

    found = await reply_to(office, office.ana, "/knowledge search days")
    assert found.text == "guide.md › Returns · sales-manuals\n\nReturns Within 30 days."
    assert "ya no está" in (await reply_to(office, office.ana, "/knowledge remove guide.md")).text
