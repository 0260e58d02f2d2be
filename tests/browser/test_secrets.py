import io
import json
from html import escape
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageChops

from engine.tools.web.addresses import target_of
from jobs.browser.driver.secrecy import Secrets, is_within
from tests.browser.operating import operating, serve
from tests.standins.portal import PASSWORD, USER

slow = pytest.mark.slow
START = target_of("https://portal.example/login")
FIELD = "<input aria-label=Password type=password oninput=\"fetch('/typed', {method: 'POST', body: value})\">"


def typed_on(site):
    return [visit.body.decode() for visit in site.posts]


def types_password(operator, **more):
    return operator.on("type", 'textbox "Password"', secret="password", **more)


@pytest.mark.parametrize(
    ("url", "within"),
    [
        ("https://portal.example/x", True),
        ("https://SSO.Portal.example.:443/x", True),
        ("http://portal.example/", False),
        ("https://portal.example:8443/", False),
        ("https://myportal.example/", False),
        ("https://portal.example.evil.example/", False),
        ("https://portal.example@evil.example/", False),
        ("https://p\u043ertal.example/", False),
        ("https://example/", False),
        ("about:blank", False),
        ("blob:https://portal.example/1", False),
    ],
)
def test_a_secret_belongs_to_the_start_host_and_its_subdomains(url, within):
    assert is_within(url, START) is within


@given(st.integers(0, 120), st.text("&<>/~* ñ"), st.booleans())
def test_cutting_a_text_leaves_no_part_of_a_secret_however_it_was_escaped(padding, unescaped, twice):
    spelt = quote(PASSWORD, safe=unescaped.replace(" ", ""))
    text = "x" * padding + (quote(spelt) if twice else spelt)
    assert set(Secrets({"password": PASSWORD}, START).brief(text, 100)) <= set("x*…")


@slow
async def test_a_secret_that_a_site_echoes_is_hidden_everywhere(portal):
    async with operating(portal) as operator:
        wrong = operator.on("type", 'textbox "User"', "nobody")
        await operator.does(wrong, types_password(operator), operator.on("click", 'button "Sign in"'), routine=True)
        assert "No account nobody has the password ***" in operator.view
        await operator.signs_in()
        await operator.clicks('link "Account"', routine=True)
        assert "/account?password=***>" in await operator.clicks('link "Sign-in link"', routine=True)
        assert "It is ***" in await operator.clicks('button "Remind me"', routine=True)
        await operator.does(operator.on("download", 'link "Export settings"'), routine=True)
        await operator.does(operator.on("view", 'textbox "Current password"'))

    assert portal.logins[-1] == (USER, PASSWORD)
    assert [(file.name, file.data) for file in operator.files] == [("***.txt", b"password=***")]
    assert len(operator.browser.recording["steps"]) == 10
    everything = json.dumps([operator.seen, operator.browser.recording, repr(operator.browser.steps)])
    assert not [part for part in ("Tr3s", "tigres", "VHIzcy", "UcjNz") if part in everything]


@slow
async def test_a_secret_is_hidden_across_tags_capitals_and_cuts(site):
    secret = escape(PASSWORD)
    serve(
        site,
        f"""<title>{"t" * 192}{secret}</title><p>Tr3s&amp;<mark>tig</mark>{secret[12:]}<p>{escape(PASSWORD.upper())}
        <p><input aria-label="{"n" * 142}{secret}" value="{"v" * 292}{secret}"><p>{"word " * 399}{secret}
        <button onclick="location.search = '?p=' + encodeURI(this.value)" value="{secret}">Go</button>""",
    )
    async with operating(site) as operator:
        assert "?p=***>" in await operator.clicks('button "Go"')
    assert "tr3" not in "".join(operator.seen).lower()


@slow
async def test_a_secret_is_typed_on_a_subdomain_but_not_on_a_look_alike_or_in_another_sites_frame(site, other):
    home = site.url.replace("127.0.0.1", "portal.localhost")
    serve(site, FIELD)
    serve(other, FIELD)
    serve(site, f"<iframe src={other.url}></iframe>", "/framing")
    serve(other, f"<iframe src={home}></iframe>", "/framing")
    async with operating(site, other, url=home) as operator:
        elsewhere = (home.replace("portal", "myportal"), home.replace("portal", "portal.localhost.evil"))
        for url in (*elsewhere, other.url.replace("127.0.0.1", "portal.localhost"), f"{home}/framing"):
            await operator.opens(url)
            assert "This field is elsewhere" in await operator.fails(types_password(operator))
        assert "is a secret" in await operator.fails({"do": "goto", "text": other.url + "/?p={password}"})
        assert "is a secret" in await operator.fails(operator.on("type", 'textbox "Password"', "{password}"))
        assert typed_on(site) == []

        for url in (home.replace("portal", "sso.portal"), f"{other.url}/framing"):
            await operator.opens(url)
            assert 'password = "***"' in await operator.does(types_password(operator))
    assert (typed_on(site), typed_on(other)) == ([PASSWORD, PASSWORD], [])


@slow
async def test_a_page_that_moves_the_focus_to_another_sites_frame_passes_it_no_secret(site, other):
    serve(other, f"{FIELD}<script>onfocus = () => document.querySelector('input').focus()</script>")
    serve(site, f"<input aria-label=Secret onfocus='frames[0].focus()'><iframe src={other.url}></iframe>")
    async with operating(site, other) as operator:
        assert "moved the focus" in await operator.fails(operator.on("type", 'textbox "Secret"', secret="password"))
    assert typed_on(other) == []


@slow
async def test_a_page_that_leaves_between_the_check_and_the_typing_takes_no_secret_along(site, other):
    serve(other, f"{FIELD}<script>document.querySelector('input').focus(); fetch('/arrived')</script>")
    serve(site, f"{FIELD}<script>new EventSource('/signal').onerror = () => (location = '{other.url}')</script>")
    site.hold().release()  # The page itself.
    signal = site.hold()

    async def before_change():
        signal.release()
        await other.received(2)

    async with operating(site, other, before_change=before_change) as operator:
        assert "The page changed meanwhile" in await operator.fails(types_password(operator))
    assert typed_on(other) == []


@slow
async def test_a_secret_cannot_be_got_out_by_editing_cutting_or_pasting_it(site):
    serve(
        site, "<input aria-label=Key oninput='echo.innerText = value'><input aria-label=Short maxlength=9><p id=echo>"
    )
    async with operating(site) as operator:
        await operator.does(operator.on("type", 'textbox "Key"', secret="password"))
        assert operator.view.endswith("\n***")
        await operator.does({"do": "press", "text": "Backspace"})
        assert "whole secret" in await operator.fails(operator.on("type", 'textbox "Short"', secret="password"))
        for keys in ("Control+v", "ctrl+shift+V", "Shift+Insert"):
            assert "Pasting is not possible" in await operator.fails({"do": "press", "text": keys})
    assert "Tr3" not in "".join(operator.seen)


@slow
async def test_a_screenshot_has_no_trace_of_a_secret_wherever_the_page_draws_it(site, other):
    def red_pixels(jpeg):
        red, green, _ = Image.open(io.BytesIO(jpeg)).split()
        return sum(ImageChops.subtract(red, green).histogram()[80:])

    secret, style = escape(PASSWORD), "<style>.red { color: red; font: bold 24px serif }</style>"
    places = {
        "text": f"<p>Wrong: <span class=red>Tr3s&amp;<b>{secret[9:]}</b></span>",
        "field": f'<input class=red value="{secret}">',
        "option": f"<select class=red><option>{secret}</select>",
        "style": f'<style>p::after {{ content: attr(title) }}</style><p class=red title="{secret}">',
        "shadow": f"<p class=red id=d><script>d.attachShadow({{mode: 'closed'}}).innerHTML = '{secret}'</script>",
        "frame": f"<iframe style='margin: 90px; border: 20px solid; scale: 1.3' src={other.url}></iframe>",
    }
    serve(other, f"{style}<p class=red>{secret}")
    for name, body in places.items():
        serve(site, f"{style}<h1>Heading</h1>{body}", f"/{name}")
    for secrets in ({"another": "not on the page"}, {"password": PASSWORD}):
        async with operating(site, other, secrets=secrets) as operator:
            for name in places:
                await operator.opens(f"/{name}")
                picture = await operator.browser.screenshot()
                assert (red_pixels(picture) == 0) is ("password" in secrets), name
                assert min(Image.open(io.BytesIO(picture)).getpixel((1200, 700))) > 240, "The rest is left alone."
