import asyncio
import gzip
import socket
import traceback
from contextlib import AsyncExitStack

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from engine.kernel.refusals import Code, Refusal
from engine.tools.web.addresses import covers, host_of, is_public, may_connect, target_of
from engine.tools.web.client import MAX_BODY_BYTES, MAX_REDIRECTS, fetch
from engine.tools.web.readable import urls_in
from tests.tools.test_reading import image, pdf

TOKEN = {"X-Token": "s3cret"}


class Site:
    """A server on loopback that records its requests. A path answers "ok" unless it is told otherwise."""

    def __init__(self):
        self.requests, self.bodies, self.handlers = [], [], {}
        self.server = RawTestServer(self._handle, host="127.0.0.1")

    def url(self, path="/"):
        return f"http://127.0.0.1:{self.server.port}{path}"

    def answers(self, path, body=b"", content_type="text/plain", status=200, **headers):
        async def handler(_):
            return web.Response(body=body, status=status, headers={"Content-Type": content_type, **headers})

        self.handlers[path] = handler
        return self.url(path)

    def redirects(self, path, to, status=302):
        return self.answers(path, status=status, Location=to)

    def breaks(self, path, *, after=b"", hang=False):
        """Write these bytes and then drop the connection, or leave it open and silent."""

        async def handler(request):
            request.transport.write(after)
            if not hang:
                request.transport.close()
            await asyncio.Event().wait()

        self.handlers[path] = handler
        return self.url(path)

    async def _handle(self, request):
        self.requests.append(request)
        self.bodies.append(await request.read())
        handler = self.handlers.get(request.path)
        return await handler(request) if handler else web.Response(text="ok")


@pytest.fixture
async def sites():
    async with AsyncExitStack() as servers:
        both = Site(), Site()
        for site in both:
            await servers.enter_async_context(site.server)
        yield both


@pytest.fixture
def site(sites):
    return sites[0]


@pytest.fixture
def other(sites):
    return sites[1]


async def send(url, method="GET", **options):
    defaults = {"headers": {}, "body": None, "allow_hosts": ["127.0.0.1"], "timeout_s": 20}
    return await fetch(method, url, **defaults | options)


async def refusal_of(url, method="GET", **options):
    with pytest.raises(Refusal) as caught:
        await send(url, method, **options)
    return caught.value


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("HTTPS://Example.COM/Path?q#top", "example.com"),
        (" https://example.com.:443 ", "example.com"),
        ("http://example.com:443/", "example.com:443"),
        ("https://España.es:8443/año", "xn--espaa-rta.es:8443"),
        ("https://example.com#@other.example", "example.com"),
        ("http://[0:0::1]:8080/", "[::1]:8080"),
        ("http://2130706433/", "127.0.0.1"),
        ("http://0x7f.1/", "127.0.0.1"),
        ("http://0177.0.0.1/", "127.0.0.1"),
        ("http://１２７。0。0。1/", "127.0.0.1"),
    ],
)
def test_a_host_has_one_spelling(url, host):
    assert host_of(url) == host


@pytest.mark.parametrize(
    "url",
    [
        *("", "example.com", "//example.com", "ftp://example.com", "file:///a", "http://", "http:///a"),
        *("https://ana:s3cret@example.com", "https://@example.com", "https://example.com\\.other.example"),
        *("https://exa mple.com", "https://exam\nple.com", "https://exam\u200bple.com", "https://%65xample.com"),
        *("https://example.com:0", "https://example.com:99999", "https://example.com:x", "https://a..b"),
        *("http://[::1", "http://[::1]x", "http://[fe80::1%25eth0]", "http://1.2.3.4.5", "http://a/\ud800"),
    ],
    ids=ascii,
)
def test_what_is_not_plainly_a_web_address_is_refused(url):
    with pytest.raises(Refusal) as caught:
        host_of(url)
    assert caught.value.code is Code.INVALID
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("entry", "covered", "not_covered"),
    [
        ("example.com", "example.com:8443", "www.example.com"),
        (" Example.com:8443 ", "example.com:8443", "example.com"),
        ("example.com:443", "example.com", "example.com:8443"),
        ("https://example.com/", "example.com:8443", "example.com.other.example"),
        ("*.example.com", "a.b.example.com", "notexample.com"),
        ("https://*.example.com:8443", "a.example.com:8443", "example.com:8443"),
        ("españa.es", "xn--espaa-rta.es", "espana.es"),
        ("10.0.0.5", "10.0.0.5:81", "10.0.0.50"),
        ("10.0.0.0/8", "10.2.3.4:81", "10.example.com"),
        ("::1", "[::1]:81", "[::2]"),
        ("fd00::/8", "[fd00::5]", "10.0.0.5"),
    ],
)
def test_an_entry_covers_what_a_person_means_by_it(entry, covered, not_covered):
    assert covers([entry], covered)
    assert not covers([entry], not_covered)


def test_an_entry_that_makes_no_sense_covers_nothing():
    assert not covers(["", "*", "*.", "exam*.ple.com", "http://[", "1.2.3.4/99"], "example.com")


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.2", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0"),
        *("224.0.0.1", "255.255.255.255", "192.0.0.100", "::", "::1", "fe80::1", "fd00::1", "fec0::1", "ff0e::1"),
        *("::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:a00:1::", "2001::1"),
    ],
)
def test_local_and_special_addresses_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800::1", "64:ff9b::93.184.216.34"])
def test_addresses_on_the_internet_are_public(address):
    assert is_public(address)


def test_a_private_address_is_allowed_by_its_name_its_address_or_its_range():
    wiki = target_of("http://wiki.example/")
    for entry in ("wiki.example", "wiki.example:80", "10.0.0.5", "10.0.0.0/24"):
        assert may_connect(wiki, "10.0.0.5", [entry])
    assert may_connect(wiki, "::ffff:10.0.0.5", ["10.0.0.0/24"])
    assert not may_connect(wiki, "10.0.0.5", ["wiki.example:443", "10.0.1.0/24", "other.example"])


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"])
async def test_loopback_is_refused_however_it_is_written(site, name):
    refusal = await refusal_of(f"http://{name}:{site.server.port}/", "POST", allow_hosts=[])
    assert refusal.code is Code.FORBIDDEN
    assert "RELEVO_ALLOW_HOSTS" in str(refusal)
    assert site.requests == []


@pytest.mark.parametrize("entry", ["localhost", "127.0.0.0/8"])
async def test_an_allowed_private_host_is_reached(site, entry):
    assert (await send(f"http://localhost:{site.server.port}/", allow_hosts=[entry])).text == "ok"


async def test_a_redirect_to_a_private_address_is_refused(site, other):
    url = site.redirects("/", other.url())
    assert (await refusal_of(url, allow_hosts=[host_of(url)])).code is Code.FORBIDDEN
    assert other.requests == []


async def test_a_request_arrives_as_it_was_written(site):
    url = site.url("/a%2Fb/año?sig=x%3Ay%2F&q=a b#top")
    response = await send(url, "post", headers={**TOKEN, "Content-Length": "1"}, body=b"data")
    [request] = site.requests
    assert (request.method, request.raw_path) == ("POST", "/a%2Fb/a%C3%B1o?sig=x%3Ay%2F&q=a%20b")
    assert (request.headers["X-Token"], request.headers["Host"]) == ("s3cret", host_of(url))
    assert site.bodies == [b"data"]
    assert (response.status, response.content_type, response.text) == (200, "text/plain", "ok")


@pytest.mark.parametrize("headers", [{"host": "a"}, {"A": "s3cret\r\nB: c"}, {"A: s3cret": ""}, {"A": "b\n"}])
async def test_headers_that_would_change_the_request_are_refused(site, headers):
    refusal = await refusal_of(site.url(), headers=headers)
    assert refusal.code is Code.INVALID
    assert "s3cret" not in str(refusal)
    assert site.requests == []


@pytest.mark.parametrize("method", ["CONNECT", "TRACE", "GET / HTTP/1.1"])
async def test_unusual_methods_are_refused(site, method):
    assert (await refusal_of(site.url(), method)).code is Code.INVALID


async def test_neither_proxies_nor_cookies_are_used(site, other, monkeypatch):
    monkeypatch.setenv("http_proxy", other.url())
    monkeypatch.setenv("no_proxy", "")
    site.answers("/", status=302, Location="/next", **{"Set-Cookie": "a=b"})
    await send(f"http://localhost:{site.server.port}/")
    assert [request.headers.get("Cookie") for request in site.requests] == [None, None]
    assert other.requests == []


async def test_headers_follow_a_redirect_only_until_it_leaves_the_origin(site, other):
    site.redirects("/second", other.redirects("/", site.url("/back")))
    response = await send(site.redirects("/first", "second"), headers=TOKEN)
    assert response.url == site.url("/back")
    assert [request.headers.get("X-Token") for request in site.requests] == ["s3cret", "s3cret", None]
    assert "X-Token" not in other.requests[0].headers


@pytest.mark.parametrize(("method", "same_host"), [("GET", True), ("POST", False)])
async def test_a_redirect_that_may_not_be_followed_is_returned(site, other, method, same_host):
    response = await send(site.redirects("/", other.url(), 307), method, same_host=same_host)
    assert (response.status, response.links) == (307, (other.url(),))
    assert other.url() in response.text
    assert other.requests == []


async def test_a_redirect_to_something_other_than_the_web_is_returned(site):
    assert (await send(site.redirects("/", "app://open"))).status == 302


async def test_a_loop_of_redirects_ends(site):
    assert (await refusal_of(site.redirects("/", "/"))).code is Code.FAILED
    assert len(site.requests) == MAX_REDIRECTS + 1


@pytest.mark.parametrize(
    ("method", "code"),
    [("GET", Code.UNAVAILABLE), *((method, Code.UNKNOWN_RESULT) for method in ("POST", "PUT", "DELETE"))],
)
async def test_a_request_whose_connection_drops_is_not_sent_again(site, method, code):
    assert (await refusal_of(site.breaks("/"), method)).code is code
    assert len(site.requests) == 1


@pytest.mark.parametrize("fault", [{"hang": True}, {"after": b"nonsense\r\n\r\n"}], ids=["silence", "nonsense"])
async def test_a_post_with_no_answer_has_an_unknown_result_that_names_only_the_host(site, fault):
    url = site.breaks("/s3cret", **fault)
    refusal = await refusal_of(url, "POST", headers=TOKEN, timeout_s=1)
    assert refusal.code is Code.UNKNOWN_RESULT
    assert host_of(url) in str(refusal)
    assert "s3cret" not in "".join(traceback.format_exception(refusal))


async def test_a_post_that_never_connected_is_known_not_to_have_happened(site):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}/"
        assert (await refusal_of(url, "POST", timeout_s=2)).code is Code.UNAVAILABLE
    assert (await refusal_of(site.url().replace("http", "https"), "POST")).code is Code.UNAVAILABLE


@pytest.mark.parametrize("hang", [False, True])
async def test_a_status_is_a_result_even_if_the_body_is_cut(site, hang):
    start = b"HTTP/1.1 201 Created\r\nContent-Type: text/plain\r\nContent-Length: 99\r\n\r\nBooked"
    response = await send(site.breaks("/", after=start, hang=hang), "POST", timeout_s=1)
    assert (response.status, response.text, response.truncated) == (201, "Booked", True)


@pytest.mark.parametrize(
    "answer",
    [
        {"Content-Encoding": "gzip"},
        {"content_type": "application/pdf"},
        {"content_type": "text/plain; charset=nonsense"},
    ],
)
async def test_a_status_is_a_result_even_if_the_body_cannot_be_read(site, answer):
    assert (await send(site.answers("/", b"%PDF-broken", status=201, **answer), "POST")).status == 201


async def test_a_body_is_bounded_after_decompression(site):
    bomb = gzip.compress(b"a" * 10 * MAX_BODY_BYTES)
    response = await send(site.answers("/", bomb, **{"Content-Encoding": "gzip"}))
    assert (len(response.text), response.truncated) == (MAX_BODY_BYTES, True)


async def test_a_page_becomes_text_with_absolute_links(site):
    page = """<title>El local</title><base href="/es/"><style>p {}</style><script>track()</script>
        <h1>Precios</h1><p hidden>Oculto <a href="/hidden">aquí</a></p><!-- nota -->
        <p>Mira las <a href="tarifas?a=1&amp;b=2"> <b>tarifas</b>  de hoy</a>,<br>o <a href="#top">sube</a>.
        <ul><li><a href="//example.com/x"><img alt="Mapa"></a><li><a href="javascript:go()">Ir</a><li></ul>
        <table><tr><th>Día<th>Precio<tr><td><p>Lunes<td>400&nbsp;€<tr><td><td>0</table><pre>a\n  b</pre>"""
    response = await send(site.answers("/", page.encode(), "text/html"))
    rates = site.url("/es/tarifas?a=1&b=2")
    assert response.text.split("\n\n") == [
        "El local",
        "# Precios",
        f"Mira las [tarifas de hoy]({rates}),\no sube.",
        "- [Mapa](http://example.com/x)\n- Ir",
        "| Día | Precio\n| Lunes | 400 €\n| | 0",
        "```\na\n  b\n```",
    ]
    assert response.links == (rates, "http://example.com/x")


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (b"Mu\xf1oz", "text/csv; charset=ISO-8859-1"),
        (b"<p>Mu\xf1oz", "text/html; charset=windows-1252"),
        (b"<meta charset=latin1><p>Mu\xf1oz", "TEXT/HTML"),
        ("Muñoz".encode(), "application/octet-stream"),
        (b"<span>" * 5000 + "Muñoz".encode(), "text/html"),
    ],
    ids=["csv", "header", "meta", "unlabelled", "deeply nested"],
)
async def test_text_arrives_whole_as_servers_send_it(site, body, content_type):
    assert (await send(site.answers("/", body, content_type))).text == "Muñoz"


async def test_the_links_of_json_are_the_addresses_in_it(site):
    body = rb'{"next": "https:\/\/example.com\/?a=1\u0026b=2", "note": "See https://example.org.\nBye"}'
    response = await send(site.answers("/", body, "application/vnd.api+json"))
    assert response.text == body.decode()
    assert response.links == ("https://example.com/?a=1&b=2", "https://example.org")


async def test_a_pdf_is_read_and_other_files_are_described(site):
    assert (await send(site.answers("/a", pdf("Menú"), "application/pdf"))).text == "[Page 1]\nMenú"
    photo = image("png")
    described = await send(site.answers("/b", photo, "image/png"))
    assert described.text == f"[image/png, {len(photo):,} bytes: not text]"


@pytest.mark.parametrize(
    ("text", "urls"),
    [
        ("¿Has visto https://example.com/año?", ["https://example.com/año"]),
        ("(see HTTP://Example.com/a?b=c#d).", ["HTTP://Example.com/a?b=c#d"]),
        ("(https://example.org/Relevo_(deporte)), no?", ["https://example.org/Relevo_(deporte)"]),
        ("[https://a.example](https://b.example)", ["https://a.example", "https://b.example"]),
        ("[a](https://a.example),[b](https://b.example)", ["https://a.example", "https://b.example"]),
        ("<https://a.example|a> «https://b.example»", ["https://a.example", "https://b.example"]),
        ("**https://a.example** _https://a.example_", ["https://a.example"]),
        ("https://a.example/?v=x_ http://[::1]:81/?a[]=1", ["https://a.example/?v=x_", "http://[::1]:81/?a[]=1"]),
        ("example.com, ftp://example.com, https://...", []),
    ],
)
def test_addresses_are_found_in_a_message_without_the_punctuation_around_them(text, urls):
    assert urls_in(text) == urls
