import pytest

from engine.kernel.refusals import Code, Refusal
from jobs.browser.driver import File, Limits
from tests.browser.operating import operating, serve
from tests.standins.portal import invoice_pdf

pytestmark = pytest.mark.slow


async def test_a_file_comes_by_link_button_tab_form_or_inline_document_from_behind_a_login(portal):
    async with operating(portal) as operator:
        await operator.signs_in()
        await operator.opens("/parts/AX-2210")
        await operator.does(operator.on("download", 'link "Download invoice"'))
        assert operator.view.startswith("Downloaded invoice-AX-2210.pdf (application/pdf, 569 bytes) as F-1.")
        for label in ('link "View invoice"', 'button "Export invoice"', 'button "Make statement"'):
            assert "Tabs:" not in await operator.does(operator.on("download", label))
        assert "as F-5" in await operator.clicks('link "View invoice"')
        assert "as F-6" in await operator.opens("/invoices/AX-2210/inline")
        await operator.clicks('link "Preview invoice"')
        await operator.does(operator.on("download", 'document "Invoice"'), operator.on("download", 'frame "Copy"'))

    assert [(file.media_type, file.data) for file in operator.files] == [
        ("application/pdf", invoice_pdf("AX-2210"))
    ] * 8
    assert portal.statements == 1


async def test_what_a_browser_would_show_or_a_page_makes_can_be_downloaded_too(site, other):
    other.page("/rates.txt", "1.08", content_type="text/plain")
    site.page("/invoice", invoice_pdf("AX-2201"), content_type="application/pdf")
    opening = "fetch('/invoice').then((r) => r.blob()).then((blob) => window.open(window.URL.createObjectURL(blob)))"
    serve(site, f'<a href={other.url}/rates.txt>Rates</a><button onclick="{opening}">Print</button>')
    async with operating(site, other) as operator:
        await operator.does(operator.on("download", 'link "Rates"'), operator.on("download", 'button "Print"'))
        await operator.does({"do": "goto", "text": f"{other.url}/rates.txt"}, {"do": "download"})
    assert [file.data for file in operator.files] == [b"1.08", invoice_pdf("AX-2201"), b"1.08"]


async def test_a_file_past_a_limit_is_reported_and_the_run_goes_on(portal):
    async with operating(portal, limits=Limits(files=1)) as operator:
        await operator.signs_in()
        await operator.clicks('link "Documents"')
        assert "25 MB at most" in await operator.fails(operator.on("download", 'link "Full catalogue"'))
        await operator.opens("/parts/AX-2210")
        invoice = operator.on("download", 'link "Download invoice"')
        assert "1 files at most" in await operator.fails(invoice, invoice)
    assert [file.name for file in operator.files] == ["invoice-AX-2210.pdf"]


async def test_a_web_page_in_place_of_a_file_is_reported_and_so_is_a_full_run(site):
    site.page("/fake.pdf", "<!DOCTYPE html><h1>Sign in</h1>", content_type="application/pdf")
    site.page("/real.pdf", invoice_pdf("AX-2210"), content_type="application/pdf")
    serve(site, "<h1>Sign in</h1>", "/login")
    serve(site, "<a href=/fake.pdf>A</a><a href=/login download>B</a><a href=/login>C</a><a href=/real.pdf>D</a>")
    async with operating(site, limits=Limits(total_bytes=1000)) as operator:
        real = operator.on("download", 'link "D"')
        assert "MB of files at most" in await operator.fails(real, real)
        for name in "ABC":
            assert "A web page came in place" in await operator.fails(operator.on("download", f'link "{name}"'))
        assert "not a file" in await operator.fails({"do": "download"})
    assert len(operator.files) == 1


async def test_a_file_is_uploaded_through_its_field_or_its_button(portal):
    async def file_to_upload(name):
        if name != "F-3":
            raise Refusal(Code.NOT_FOUND, "There is no such file.", "No existe ese archivo.")
        return File("pedido ñ.csv", "text/csv", b"part\nAX-2210\n")

    async with operating(portal, file_to_upload=file_to_upload, variables={"order": "F-3"}) as operator:
        await operator.signs_in()
        for label in ('file "file"', 'button "Choose a file"'):
            await operator.opens("/documents")
            assert "no such file" in await operator.fails(operator.on("upload", label, "orders.csv"))
            await operator.does(operator.on("upload", label, "{order}"), operator.on("click", 'button "Send"'))
    assert portal.uploads == [("pedido ñ.csv", b"part\nAX-2210\n")] * 2
