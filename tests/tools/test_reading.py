import asyncio
import io
import random
import zipfile

import pytest
from PIL import ExifTags, Image
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject, TextStringObject

from engine.kernel.phrases import Locale
from engine.kernel.refusals import Code, Refusal
from engine.tools.files import formats
from engine.tools.files.formats import MAX_IMAGE_BYTES
from engine.tools.files.parsing import MAX_PARSERS, TooCostly, parse_in_child
from engine.tools.files.reading import MAX_SCAN_PAGES, Reading, read_file
from engine.tools.files.workspace import MAX_FILE_BYTES
from tests.agents.steps import docx

pytestmark = pytest.mark.slow

PROBE = "tests.tools.probing_parser"


def pdf(*pages, password=None):
    """A PDF with one line of text on each page, or none where the text is empty."""
    writer = PdfWriter()
    for text in pages:
        page = writer.add_blank_page(300, 300)
        font = {"/Subtype": "/Type1", "/BaseFont": "/Helvetica", "/Encoding": "/WinAnsiEncoding"}
        fonts = {NameObject("/F"): DictionaryObject({NameObject(k): NameObject(v) for k, v in font.items()})}
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): DictionaryObject(fonts)})
        content = ContentStream(None, writer)
        content.set_data(f"BT /F 12 Tf 20 200 Td ({text}) Tj ET".encode("cp1252") if text else b"")
        page.replace_contents(content)
    if password is not None:
        writer.encrypt(password, owner_password="owner", algorithm="AES-256")
    return saved(writer)


def image(kind, size=(64, 64)):
    file = io.BytesIO()
    Image.effect_noise(size, 50).save(file, kind)
    return file.getvalue()


def archive():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as zipped:
        zipped.writestr("word/document.xml", "<p>Hola</p>")
    return file.getvalue()


async def refusal_of(name, data):
    with pytest.raises(Refusal) as caught:
        await read_file(name, data)
    return caught.value


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "nombre;ciudad\r\nJosé Muñoz;A Coruña\r\n",
        "ID;IMPORTE\n" + "1;20 €\n" * 50,
        "€5",
        "¿Qué?",
        "# coding: cp1252\naño",
    ],
    ids=["names", "prices", "one price", "one word", "a wrong declaration"],
)
def test_text_is_read_as_windows_and_spreadsheets_save_it(text, encoding):
    assert formats.parse(text.encode(encoding), ".csv") == {"kind": "text", "text": text}


async def test_a_texts_name_gives_its_type():
    assert await read_file("Datos.CSV", "Muñoz;20 €".encode("cp1252")) == Reading("text", "text/csv", "Muñoz;20 €")


@pytest.mark.parametrize("text", ["", "\x1b[31mERROR\x1b[0m 👍\n", "A PDF starts with %PDF-1.7", "日本語"])
async def test_any_text_is_read_whatever_its_name(text):
    assert await read_file("Makefile", text.encode()) == Reading("text", "text/plain", text)


async def test_a_stray_nul_does_not_make_a_text_binary():
    assert (await read_file("a.csv", b"name\nAna\0\n")).text == "name\nAna\n"


async def test_a_pdf_is_read_with_its_pages_marked():
    reading = await read_file("contrato", pdf("Señal: 400 €", "", "Firma"))
    text = "[Page 1]\nSeñal: 400 €\n\n[Page 2]\n(no text on this page)\n\n[Page 3]\nFirma"
    assert reading == Reading("text", "application/pdf", text)


def saved(writer):
    file = io.BytesIO()
    writer.write(file)
    return file.getvalue()


def test_a_scan_is_still_one_with_the_scanning_apps_name_on_it():
    writer = PdfWriter(io.BytesIO(image("PDF")))
    writer.pages[0].merge_page(PdfWriter(io.BytesIO(pdf("Scanned with an app"))).pages[0], expand=True)
    assert writer.pages[0].extract_text().strip() == "Scanned with an app"
    assert formats.parse(saved(writer), ".pdf")["kind"] == "scan"


def test_what_was_entered_in_a_pdf_form_is_read():
    writer = PdfWriter(io.BytesIO(pdf("Pedido")))
    field = {"/Subtype": NameObject("/Widget"), "/T": TextStringObject("Importe"), "/V": TextStringObject("12 €")}
    writer.add_annotation(0, DictionaryObject({NameObject(key): value for key, value in field.items()}))
    assert formats.parse(saved(writer), ".pdf")["text"] == "[Page 1]\nPedido\n[Form field] Importe: 12 €"


def test_a_word_file_is_read_with_its_header_and_what_is_struck_out_is_marked():
    file = io.BytesIO(docx("Son </w:t></w:r><w:r><w:rPr><w:strike/></w:rPr><w:t>10", ""))
    with zipfile.ZipFile(file, "a") as zipped:
        header = f'<hdr xmlns="{formats.WORD[1:-1]}"><p><r><t>Factura</t><tab/><t>42</t></r></p></hdr>'
        zipped.writestr("word/header1.xml", header)
    text = formats.parse(file.getvalue(), ".docx")["text"]
    assert text.startswith("[Page header] Factura 42\n")
    assert text.endswith("Son ~~10~~")


async def test_a_word_file_with_no_text_is_refused():
    assert "it has no text" in str(await refusal_of("fotos.docx", docx("", "")))


async def test_a_pdf_that_is_locked_only_against_editing_is_read():
    assert "Saldo" in (await read_file("extracto.pdf", pdf("Saldo", password=""))).text


@pytest.mark.parametrize(("text", "password"), [("Saldo", "1234"), ("", "")], ids=["text", "scan"])
async def test_a_pdf_that_needs_a_password_is_refused(text, password):
    refusal = await refusal_of("extracto.pdf", pdf(text, password=password))
    assert refusal.code is Code.INVALID
    assert "password" in str(refusal)


async def test_a_pdf_with_no_text_is_a_scan_up_to_a_number_of_pages():
    assert await read_file("a.pdf", pdf(*[""] * MAX_SCAN_PAGES)) == Reading("scan", "application/pdf", "")
    assert (await refusal_of("a.pdf", pdf(*[""] * (MAX_SCAN_PAGES + 1)))).code is Code.TOO_LARGE


@pytest.mark.parametrize("kind", ["jpeg", "png", "gif", "webp"])
async def test_an_image_is_known_by_its_content(kind):
    assert await read_file("foto.txt", image(kind)) == Reading("image", f"image/{kind}", "")


async def copy_of(picture, kind, **options):
    picture.save(data := io.BytesIO(), kind, **options)
    reading = await read_file("a", data.getvalue())
    assert reading.media_type == "image/jpeg"
    assert len(reading.copy) <= MAX_IMAGE_BYTES
    return Image.open(io.BytesIO(reading.copy))


async def test_a_phones_photo_is_given_upright_and_small_enough():
    on_its_side = Image.Exif()
    on_its_side[ExifTags.Base.Orientation] = 6
    assert (await copy_of(Image.new("RGB", (12000, 9000)), "jpeg", exif=on_its_side)).size == (1500, 2000)
    assert (await copy_of(Image.new("RGB", (40, 30)), "jpeg", exif=on_its_side)).size == (30, 40)


async def test_the_heaviest_image_gets_a_copy_that_the_model_takes():
    noise = Image.frombytes("RGB", (2000, 2000), random.Random(1).randbytes(12_000_000))
    assert (await copy_of(noise, "png", compress_level=0)).size == (2000, 2000)


async def test_what_is_transparent_is_white_in_the_copy_so_that_black_writing_shows():
    assert (await copy_of(Image.new("RGBA", (8001, 8)), "png")).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize(
    "data", [image("png"), image("jpeg"), image("webp"), pdf("Hola")], ids=["png", "jpeg", "webp", "pdf"]
)
async def test_a_file_that_was_cut_short_is_refused_as_damaged(data):
    refusal = await refusal_of("half", data[: len(data) // 2])
    assert refusal.code is Code.INVALID
    assert "damaged" in str(refusal)


@pytest.mark.parametrize(
    "data",
    [archive(), image("tiff"), image("bmp"), random.Random(1).randbytes(2000), bytes(100)],
    ids=["zip", "tiff", "bmp", "noise", "zeros"],
)
async def test_another_kind_is_refused_by_name_with_the_kinds_that_can_be_read(data):
    refusal = await refusal_of("acta {1}.docx", data)
    assert refusal.code is Code.INVALID
    assert "“acta {1}.docx”: it is another kind" in str(refusal)
    assert "PDF e imágenes JPEG" in Locale("es").say(refusal.phrase)


async def test_a_file_over_the_limit_is_refused():
    assert (await refusal_of("a.txt", b"a" * (MAX_FILE_BYTES + 1))).code is Code.TOO_LARGE


async def test_a_parser_has_none_of_the_services_environment(monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "secret")
    assert "SERVICE_TOKEN" not in (await parse_in_child(PROBE, b"look"))["variables"]


async def test_a_parser_has_a_deadline_of_its_own_and_is_stopped_when_it_takes_too_much_memory():
    assert (await parse_in_child(PROBE, b"look"))["seconds_left"] > 0
    with pytest.raises(TooCostly):
        await parse_in_child(PROBE, b"grow")


async def test_only_a_few_parsers_run_at_once():
    answers = await asyncio.gather(*(parse_in_child(PROBE, b"look") for _ in range(3 * MAX_PARSERS)))
    assert 1 < max(answer["parsers"] for answer in answers) <= MAX_PARSERS
