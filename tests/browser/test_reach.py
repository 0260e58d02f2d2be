"""The address rules, tried with loopback servers of the test's own."""

import asyncio
from contextlib import closing

import pytest

from jobs.browser.driver import Setup, open_browser
from tests.browser.operating import operating, serve

pytestmark = pytest.mark.slow

EVERY_WAY = """<p id=done></p><img src=%(url)s/image><iframe src=%(url)s/frame></iframe>
<link rel=prefetch href=%(url)s/prefetch><a href=/redirect download>File</a><script>
const ended = (thing) => new Promise((end) => (thing.onerror = thing.onmessage = end));
navigator.sendBeacon("%(url)s/beacon");
Promise.allSettled([
  fetch("%(url)s/fetch"),
  ended(new WebSocket("ws://%(host)s/socket")),
  ended(new Worker("/worker.js")),
  ended(new SharedWorker("/shared.js").port),
  navigator.serviceWorker.register("/service.js").then(() => navigator.serviceWorker.ready),
]).then(() => (done.innerText = "All tried"));
</script>"""


def serve_every_way(site, other):
    fetching = "fetch('" + other.url + "/%s').catch(() => {})"
    scripts = {
        "/worker.js": fetching % "worker" + ".then(() => postMessage(1))",
        "/shared.js": "onconnect = (e) => " + fetching % "shared" + ".then(() => e.ports[0].postMessage(1))",
        "/service.js": "oninstall = (e) => e.waitUntil(" + fetching % "service" + ")",
    }
    for path, script in scripts.items():
        site.page(path, script, content_type="text/javascript")
    site.page("/redirect", "", status=302, headers={"Location": f"{other.url}/redirected"})
    serve(site, EVERY_WAY % {"url": other.url, "host": other.host})


async def test_a_page_reaches_an_allowed_address_in_all_these_ways(site, other):
    serve_every_way(site, other)
    async with operating(site, other) as operator:
        await operator.does({"do": "wait", "text": "All tried"}, {"do": "goto", "text": "/redirect"})
    ways = {"image", "frame", "beacon", "fetch", "socket", "worker", "shared", "service", "redirected"}
    assert {visit.path[1:] for visit in other.requests} >= ways


async def test_a_page_reaches_a_private_address_in_none_of_them(site, other):
    serve_every_way(site, other)
    async with operating(site) as operator:
        await operator.does({"do": "wait", "text": "All tried"})
        assert f"Blocked: {other.host} is a private or local address" in "".join(operator.seen)
        await operator.fails(operator.on("download", 'link "File"'))
        by_name = other.url.replace("127.0.0.1", "shop.localhost")
        for url in (f"{site.url}/redirect", other.url, by_name, other.url.replace("127.0.0.1", "2130706433")):
            assert "private or local address" in await operator.fails({"do": "goto", "text": url})
    assert other.requests == []


async def test_a_start_url_that_is_not_allowed_fails_the_start(site):
    async with open_browser(Setup(site.url)) as browser:
        outcome = await browser.start()
    assert outcome.failed
    assert "RELEVO_ALLOW_HOSTS" in outcome.text
    assert site.requests == []


async def test_no_datagram_goes_around_the_proxy(site):
    received = []

    class Listener(asyncio.DatagramProtocol):
        def datagram_received(self, data, _):
            received.append(data)

    listener, _ = await asyncio.get_running_loop().create_datagram_endpoint(Listener, local_addr=("127.0.0.1", 0))
    host = f"127.0.0.1:{listener.get_extra_info('sockname')[1]}"
    serve(
        site,
        f"""<p id=done></p><script>
        const peer = new RTCPeerConnection({{iceServers: [{{urls: "stun:{host}"}}]}});
        const gathered = new Promise((end) => (peer.onicecandidate = (e) => e.candidate ? done.append("UDP ") : end()));
        setTimeout(() => peer.onicecandidate({{}}), 3000); // With no network at all, gathering never ends.
        peer.createDataChannel("x");
        peer.setLocalDescription();
        Promise.allSettled([gathered, new WebTransport("https://{host}/").ready]).then(() => done.append("All tried"));
        </script>""",
    )
    with closing(listener):
        async with operating(site) as operator:
            assert "UDP" not in await operator.does({"do": "wait", "text": "All tried"})
    assert received == []


async def test_only_web_addresses_are_opened(site, tmp_path):
    (tmp_path / "notes.txt").write_text("On this machine")
    file = (tmp_path / "notes.txt").as_uri()
    site.page("/redirect", "", status=302, headers={"Location": file})
    serve(
        site, f"<a href={file}>Notes</a> <a href=chrome://version target=_blank>About</a><iframe src={file}></iframe>"
    )
    async with operating(site) as operator:
        for url in (file, "chrome://version", f"view-source:{site.url}", "javascript:1", "data:text/html,x"):
            assert "Only a full http or https address" in await operator.fails({"do": "goto", "text": url})
        about = operator.on("click", 'link "About"')
        await operator.does(operator.on("click", 'link "Notes"'), about)
        await operator.fails({"do": "goto", "text": f"{site.url}/redirect"})
    assert not any("On this machine" in view or "<chrome://" in view for view in operator.seen)


async def test_runs_share_no_cookies_and_the_browser_asks_for_nothing_of_its_own(portal):
    async with operating(portal) as first:
        assert "Welcome" in await first.signs_in()
        async with operating(portal) as second:
            assert "Sign in" in second.view
        await first.opens("/parts/AX-2210")
        await first.does(first.on("download", 'link "Download invoice"'))
    assert first.browser.hosts == [portal.host]
