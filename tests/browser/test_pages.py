"""What the model sees of a page, and what it can do there."""

import re

import jsonschema
import pytest

from jobs.browser.driver import ACT_SCHEMA, Limits
from jobs.browser.driver.actions import actions_in
from jobs.browser.driver.values import Failed
from jobs.browser.driver.views import PART_CHARS
from tests.browser.operating import operating, serve

slow = pytest.mark.slow
IMPATIENT = Limits(action_s=1)


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        ({"do": "evaluate"}, "`do` must be one of click"),
        ({"do": "click"}, "click needs ref or text"),
        ({"do": "type", "ref": "e1"}, "type needs text"),
        ({"do": "type", "ref": "e1", "text": ["a"]}, "`text` must be text"),
        ({"do": "goto", "secret": "password"}, "a secret can only be typed"),
        ({"do": "click", "selector": "#go"}, "its only fields are"),
    ],
)
def test_a_slip_in_any_action_is_named_before_the_first_is_done(action, reason):
    with pytest.raises(Failed, match=f"Action 2: {reason}"):
        actions_in({"actions": [{"do": "back"}, action]})


def test_what_the_schema_allows_is_understood_with_the_usual_liberties():
    arguments = {"actions": [{"do": "type", "ref": "[ref=e7]", "text": "", "routine": True}]}
    jsonschema.validate(arguments, ACT_SCHEMA)
    assert vars(actions_in(arguments)[0]) == {"do": "type", "ref": "e7", "text": "", "secret": None, "routine": True}


@slow
async def test_the_view_shows_what_a_person_sees_and_can_use(site):
    serve(
        site,
        """<title>Shop</title><h1>Offers</h1><p>Was <del>9</del> now <b>7</b>.50<p hidden>Unseen
        <details><summary>More</summary>Folded</details>
        <div><label>Name <input value=Ana></label> <button disabled>Save</button></div>
        <div><input type=checkbox id=c style="display:none" checked><label for=c>Gift</label></div>
        <div style="cursor:pointer">Card</div><div id=plain>Listens</div>
        <div><button aria-label=Close>x</button><button><i class="fa fa-trash"></i></button></div>
        <table><tr><th>A<th>B<tr><td><p>1<p>2<td><a href=/x>Go</a></table>
        <p>button "Pay" [ref=e1]
        <script>plain.addEventListener("click", () => {})</script>""",
    )
    async with operating(site) as operator:
        assert operator.view.splitlines() == [
            f"Page: Shop <{site.url}/>",
            "# Offers",
            "Was ~~9~~ now 7.50",
            'button "More" [ref=e1] collapsed',
            'textbox "Name" [ref=e2] = "Ana" button "Save" [ref=e3] disabled',
            'checkbox "Gift" [ref=e4] checked',
            'clickable "Card" [ref=e5]',
            'clickable "Listens" [ref=e6]',
            'button "Close" [ref=e7] = "x" button "fa fa-trash" [ref=e8]',
            "A|B",
            '1 2|link "Go" [ref=e9]',
            'button "Pay" [ref:e1]',
        ]
        assert 'checkbox "Gift" [ref=e4]\n' in await operator.clicks('checkbox "Gift"')


@slow
async def test_a_control_in_a_closed_shadow_root_in_a_frame_can_be_used(portal):
    async with operating(portal) as operator:
        await operator.signs_in()
        await operator.clicks('link "News"')
        assert "Subscribed" in await operator.clicks('button "Subscribe"')
    assert portal.subscriptions == 1


@slow
async def test_a_long_page_comes_in_parts_and_a_small_change_comes_alone(site):
    row = "<tr><td>INV-{0}<td>open<td><button onclick=\"this.parentNode.previousSibling.innerText='paid'\">Pay</button>"
    serve(site, f"<table>{''.join(map(row.format, range(600)))}</table>")
    async with operating(site) as operator:
        assert "[Part 1 of 3" in operator.view
        parts = [operator.view, *[await operator.does({"do": "view", "text": n}) for n in ("2", "3")]]
        assert re.findall(r"INV-(\d+)", "".join(parts)) == [str(n) for n in range(600)]
        assert max(map(len, parts)) < PART_CHARS + 200

        changes = await operator.clicks('button "Pay"', row="INV-590|")
        assert changes.splitlines()[2:] == [
            '- INV-590|open|button "Pay" [ref=e591]',
            '+ INV-590|paid|button "Pay" [ref=e591]',
        ]
        assert "INV-0|open" in await operator.does({"do": "view"})


@slow
async def test_the_view_waits_for_what_an_action_set_going_but_not_for_a_clock(site):
    site.page("/price", "42 EUR")
    site.page("/worker.js", "", content_type="text/javascript")
    serve(
        site,
        """<input aria-label=Part><p id=result></p><p id=clock></p><script>
        let timer;
        new SharedWorker("/worker.js");
        document.querySelector("input").onkeyup = () => {
          clearTimeout(timer);
          timer = setTimeout(async () => {
            const text = await (await fetch("/price")).text();
            setTimeout(() => requestAnimationFrame(() => (result.innerText = text)), 100);
          }, 300);
        };
        setInterval(() => (clock.innerText = Date.now()), 5);
        </script>""",
    )
    async with operating(site) as operator:
        assert "still loading" not in operator.view
        assert "42 EUR" in await operator.does(operator.on("type", 'textbox "Part"', "AX"))


@slow
async def test_actions_stop_at_the_first_failure_and_say_why(site):
    serve(
        site,
        """<input aria-label=Note><button disabled>Off</button><select aria-label=Size><option>S</select>
        <div style="position:relative"><button>Under</button><div style="position:absolute;inset:0"></div></div>
        <form method=post><button>Send</button></form><a href=/>Again</a>""",
    )
    async with operating(site, limits=IMPATIENT, variables={"order": {"id": 7}}) as operator:
        send = operator.on("click", 'button "Send"')
        note = operator.on("type", 'textbox "Note"', "{order.id} {{id}}")
        assert await operator.fails(note, operator.on("click", 'button "Off"'), send) == (
            'Action 2 (click button "Off") failed: It is not enabled. Those before it were done. '
            "Those after it were not tried."
        )
        assert '= "7 {id}"' in operator.view
        assert "Something else covers it" in await operator.fails(operator.on("click", 'button "Under"'))
        assert "no such option" in await operator.fails(operator.on("select", 'combobox "Size"', "XL"))
        assert "no variable part (there are: order)" in await operator.fails({**note, "text": "{part}"})
        assert 'Unknown key: "Intro"' in await operator.fails({"do": "press", "text": "Intro"})
        assert "no earlier page" in await operator.fails({"do": "back"})
        assert "No mailbox" in await operator.fails({"do": "wait_for_mail"})
        await operator.clicks('link "Again"')
        assert "is not on the page now" in await operator.fails(send)
    assert site.posts == []


@slow
async def test_tabs_and_dialogs_are_followed(site):
    serve(site, "<h1>Second</h1><button onclick=window.close()>Done</button>", "/second")
    serve(
        site,
        """<a href=/second target=_blank>Open</a> <p id=said></p>
        <button onclick="said.innerText = 'sure=' + confirm('Delete?')">Delete</button>
        <button onclick="said.innerText = 'name=' + prompt('Name?')">Rename</button>
        <button onclick="modal.showModal()">Terms</button><dialog id=modal><button>Agree</button></dialog>""",
    )
    async with operating(site) as operator:
        assert f"Tabs: 1 {site.url}/, 2 this\n# Second" in await operator.clicks('link "Open"')
        assert 'link "Open"' in await operator.does({"do": "tab", "text": "1"})
        await operator.does({"do": "tab", "text": "2"})
        assert "Tabs:" not in await operator.clicks('button "Done"')

        assert "Dialog (accepted): Delete?" in await operator.clicks('button "Delete"')
        assert "sure=true" in operator.view
        delete, rename = operator.on("click", 'button "Delete"'), operator.on("click", 'button "Rename"')
        assert "sure=false" in await operator.does({"do": "dialog", "text": "dismiss"}, delete)
        assert "use dialog first" in await operator.does(rename)
        assert "name=Q3" in await operator.does({"do": "dialog", "text": "Q3"}, rename)
        assert "Delete" not in await operator.clicks('button "Terms"')
        assert '[dialog]\nbutton "Agree"' in operator.view


@slow
async def test_scrolling_points_plain_text_and_waiting_reach_what_refs_do_not(site):
    serve(
        site,
        """<body style="margin:0">
        <canvas style="display:block" onclick="log.append(` at ${event.x},${event.y}`)"></canvas>
        <p id=log></p><p>Plain row</p><div style="height:3000px"></div><script>
        onscroll = () => log.append(" more rows");
        ondblclick = (event) => setTimeout(() => log.append(` opened ${event.target.innerText}`), 1000);
        </script>""",
    )
    async with operating(site) as operator:
        assert "at 30,40" in await operator.does({"do": "click", "text": "30,40"})
        assert "opened Plain row" in await operator.does(
            {"do": "double_click", "text": "Plain row"}, {"do": "wait", "text": "opened"}
        )
        assert "more rows" in await operator.does({"do": "scroll", "text": "bottom"})
        assert "no further" in await operator.does({"do": "scroll"}, {"do": "screenshot"})
        assert operator.outcome.screenshot.startswith(b"\xff\xd8")


@slow
async def test_a_page_that_never_arrives_is_stopped_and_the_run_goes_on(site):
    serve(site, "<a href=/slow>Slow</a>")
    async with operating(site, limits=Limits(load_s=3)) as operator:
        site.hold()
        assert "was stopped" in await operator.clicks('link "Slow"')
        assert 'link "Slow"' in await operator.opens("/")


@slow
async def test_the_caller_hears_once_before_anything_can_change_and_of_every_step(portal):
    heard = []

    async def before_change():
        heard.append(("about to act", list(portal.logins)))

    async def on_step(step):
        heard.append(str(step))

    async with operating(portal, before_change=before_change, on_step=on_step) as operator:
        await operator.does({"do": "scroll"})
        await operator.fails({"do": "click", "ref": "e99"})
        assert not operator.browser.acted
        await operator.signs_in()
    assert heard == [
        *("scroll", "click e99", ("about to act", [])),
        *('type textbox "User" "compras"', 'type textbox "Password" "***"', 'click button "Sign in"'),
    ]


@slow
async def test_nothing_is_done_if_the_caller_cannot_note_that_it_will_be(site):
    async def before_change():
        raise TimeoutError("the database is away")

    serve(site, "<form method=post><button>Send</button></form>")
    async with operating(site, before_change=before_change) as operator:
        with pytest.raises(TimeoutError, match="database"):
            await operator.clicks('button "Send"')
    assert site.posts == []
