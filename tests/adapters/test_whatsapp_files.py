"""Files, both ways."""

from io import BytesIO

import pytest
from aiohttp import web
from PIL import Image
from yarl import URL

from adapters.whatsapp.transport import Api
from conversations.cards import Card, File
from conversations.port import MAX_UPLOAD_BYTES, Attachment
from engine.kernel.refusals import Code, Refusal
from engine.kernel.sending import TryLater, Undeliverable
from tests.adapters import test_whatsapp as rig
from tests.adapters.test_whatsapp import YES, calls, post
from tests.standins.server import Server

ana, channel, clock, configured = rig.ana, rig.channel, rig.clock, rig.configured
door, heard, whatsapp = rig.door, rig.heard, rig.whatsapp


class Answering(Server):
    def __init__(self, answer):
        super().__init__()
        self.answer = answer
        self.asked = []

    async def handle(self, request):
        self.asked.append(request.path)
        return self.answer(request)


def picture(mode, kind):
    Image.new(mode, (4, 4)).save(data := BytesIO(), kind)
    return data.getvalue()


async def refusal_of(channel, attachment):
    with pytest.raises(Refusal) as raised:
        await channel.download(attachment)
    return raised.value.code


@pytest.mark.parametrize(
    ("name", "media_type", "ending"),
    [("año.csv", "text/csv", "año.csv"), ("a.jpg", "image/jpeg", ".jpg"), ("nota", "audio/ogg", ".ogg")],
)
async def test_a_file_a_photo_and_a_voice_note_can_be_fetched(ana, channel, clock, heard, name, media_type, ending):
    await ana.sends(name, b"bytes", media_type)
    (attachment,) = (await heard()).attachments
    assert (attachment.name.endswith(ending), attachment.media_type) == (True, media_type)
    clock.advance(3600)
    assert await channel.download(attachment) == b"bytes"


async def test_photos_sent_together_get_different_names(ana, heard):
    await ana.sends_album([("a.jpg", b"a", "image/jpeg"), ("b.jpg", b"b", "image/jpeg")], caption="mira")
    first, second = await heard(), await heard()
    assert (first.text, first.attachments[0].name != second.attachments[0].name) == ("mira", True)


async def test_a_kind_that_we_cannot_read_and_a_file_that_is_gone_are_said_plainly(ana, channel, heard):
    ana.posts("unsupported", None)
    assert await refusal_of(channel, *(await heard()).attachments) == Code.INVALID
    for ref in ("404", "../me"):
        assert await refusal_of(channel, Attachment(ref, "a.pdf", "application/pdf")) == Code.NOT_FOUND


async def test_a_file_over_the_limit_is_not_fetched(whatsapp, ana, channel, heard):
    await ana.sends("big.pdf", bytes(MAX_UPLOAD_BYTES + 1), "application/pdf")
    assert await refusal_of(channel, *(await heard()).attachments) == Code.TOO_LARGE
    assert calls(whatsapp, "download") == []


async def test_a_file_that_is_larger_than_it_was_said_to_be_is_dropped(configured):
    def answer(request):
        if request.path == "/file":
            return web.Response(body=bytes(MAX_UPLOAD_BYTES + 1))
        return web.json_response({"url": f"{server.url}/file", "file_size": "5"})

    async with Answering(answer) as server:
        assert await refusal_of(configured(api_root=server.url), Attachment("1", "a", "x/y")) == Code.TOO_LARGE


@pytest.mark.parametrize(("method", "status"), [("media", 503), ("media", 401), ("download", 404), ("download", 502)])
async def test_a_download_that_fails_for_now_is_tried_later(whatsapp, channel, method, status):
    attachment = Attachment(whatsapp.keep("a", b"a", "text/plain"), "a", "text/plain")
    whatsapp.fail(method, status)
    with pytest.raises(TryLater):
        await channel.download(attachment)
    assert await channel.download(attachment) == b"a"


async def test_the_token_follows_no_link_and_no_redirect_away_from_meta(whatsapp, channel, configured):
    def answer(request):
        if request.path == "/file":
            return web.Response(status=302, headers={"Location": other.url})
        return web.json_response({"url": f"{redirecting.url}/file"})

    async with Answering(lambda _: web.Response()) as other, Answering(answer) as redirecting:
        whatsapp.media_root = other.url
        attachment = Attachment(whatsapp.keep("a", b"a", "text/plain"), "a", "text/plain")
        assert await refusal_of(channel, attachment) == Code.FORBIDDEN
        assert await refusal_of(configured(api_root=redirecting.url), attachment) == Code.FORBIDDEN
    assert (redirecting.asked[-1], other.asked) == ("/file", [])


def test_only_metas_hosts_over_https_are_trusted_with_the_token():
    trusts = Api("token", "https://graph.facebook.com", "1").trusts  # It only compares: nothing is fetched.
    assert trusts(URL("https://lookaside.fbsbx.com/whatsapp_business/attachments/?mid=1"))
    others = ("http://lookaside.fbsbx.com/", "https://fbsbx.com.example/", "https://a.fbsbx.com@b.example/")
    assert not any(trusts(URL(link)) for link in others)


@pytest.mark.parametrize(
    ("name", "media_type", "data", "kind"),
    [
        ("informe.pdf", "application/pdf", b"%PDF", "document"),
        ("notas.md", "text/markdown", b"# Notas", "document"),
        ('año "27".csv', "text/csv; charset=utf-8", "año\n".encode(), "document"),
        ("todo.zip", "application/zip", b"PK\x03\x04\xff", "document"),
        ("foto.jpg", "image/jpeg", picture("RGB", "JPEG"), "image"),
        ("captura.png", "image/png", picture("RGBA", "PNG"), "image"),
        ("paleta.png", "image/png", picture("P", "PNG"), "document"),
        ("enorme.png", "image/png", picture("RGB", "PNG") + bytes(6 * 2**20), "document"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_any_file_arrives_with_its_name_and_its_bytes_before_the_text(ana, channel, name, media_type, data, kind):
    await post(channel, ana.account, Card("Listo", files=(File(name, media_type, data),), buttons=(YES,)))
    file, text = ana.shown
    assert (file.kind, file.file, text.text, text.buttons) == (kind, (name, data), "Listo", ["Sí"])


async def test_a_file_refused_as_what_it_is_goes_another_way(whatsapp, ana, channel):
    whatsapp.fail("upload", code=131053)
    await post(channel, ana.account, Card(files=(File("x" * 300 + "\n.mp4", "video/mp4", b"video"),)))
    (shown,) = ana.shown
    assert (shown.file.name[-6:], shown.file.data) == ("x….mp4", b"video")


async def test_an_upload_waits_out_an_outage_and_an_empty_file_says_so(whatsapp, ana, channel):
    whatsapp.fail("upload", 503)
    with pytest.raises(TryLater):
        await post(channel, ana.account, Card(files=(File("a.pdf", "application/pdf", b"%PDF"),)))
    with pytest.raises(Undeliverable, match="empty"):
        await post(channel, ana.account, Card(files=(File("a.pdf", "application/pdf", b""),)))
