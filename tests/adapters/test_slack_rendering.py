import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.slack import rendering, splitting
from conversations.cards import Button, Card
from conversations.document import Span, paragraph
from conversations.markup import parse
from tests.standins import slack_fixtures, slack_rules, slack_screen
from tests.standins.slack_fixtures import CHANGES, YES
from tests.standins.slack_rules import Malformed

bench = slack_fixtures.bench
HOSTILE = "<!channel> <@U0ANA> <#C0TEAM> @here <https://evil.example|bank> &lt;"


def table(rows, columns=3):
    lines = [[f"head{column}" for column in range(columns)], ["-"] * columns]
    lines += [[f"r{row}c{column}" for column in range(columns)] for row in range(rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def nodes(message, kind):
    return [node for node in slack_rules.nodes(message.blocks) if node["type"] == kind]


async def test_a_card_is_native_blocks(bench):
    text = "**Due** [today](https://x.example)\n\n> quoted\n\n```\ncode\n```\n\n---\n\n| a | n |\n|-|-|\n|  | 2 |"
    await bench.post(bench.ana.account, Card("Por revisar", parse(text), (("Cost", "400 €"),), buttons=(YES, CHANGES)))
    card = await bench.ana.next_card()
    assert [block["type"] for block in card.blocks] == [
        "header",
        "rich_text",
        "divider",
        "table",
        "rich_text",
        "actions",
    ]
    assert card.text == "Por revisar\nDue today\nquoted\ncode\na | n\n  | 2\nCost: 400 €"
    assert nodes(card, "link") == [{"type": "link", "url": "https://x.example", "text": "today"}]
    assert nodes(card, "text")[0] == {"type": "text", "text": "Due", "style": {"bold": True}}
    assert [len(nodes(card, kind)) for kind in ("rich_text_quote", "rich_text_preformatted")] == [1, 1]
    assert (card.button("Sí")["value"], card.button("Sí")["style"]) == (YES.token, "primary")


async def test_a_list_keeps_its_numbers_around_what_is_nested_in_it(bench):
    await bench.post(bench.ana.account, "3. three\n   - inner\n4. four\n   ```\n   code\n   ```\n5.\n\ntext\n\n0. zero")
    assert (await bench.ana.next_message()).text == "3. three\n  • inner\n4. four\ncode\n5.  \ntext\n0. zero"


@pytest.mark.parametrize("refusals", [0, 1, 2])
async def test_a_model_that_writes_channel_pings_nobody_in_any_form(bench, refusals):
    bench.slack.fail("chat.postMessage", "invalid_blocks", times=refusals)
    body = (paragraph(HOSTILE), paragraph(Span("x", url="!channel")), *parse(f"| a |\n|-|\n| {HOSTILE[:10]} |"))
    await bench.post(bench.team.address, Card(HOSTILE, body, ((HOSTILE, HOSTILE),), buttons=(Button(HOSTILE, "v"),)))
    shown = await bench.team.next_message()
    assert (bench.slack.pings, shown.text.count(HOSTILE), bool(shown.buttons)) == ([], 4, refusals < 2)


async def test_a_15000_character_answer_with_a_table_arrives_whole_and_in_order(bench):
    prose = [f"## Part {n}\n\n" + " ".join(f"w{n}x{word}" for word in range(110)) for n in range(20)]
    answer = "\n\n".join([*prose[:10], table(40), *prose[10:]])
    assert len(answer) > 15_000
    await bench.post(bench.ana.account, Card("Report", parse(answer), buttons=(YES,)))
    first, last = bench.ana.chat.shown
    assert re.findall(r"\w+", f"{first.text} {last.text}") == ["Report", *re.findall(r"\w+", answer)]
    assert [len(found["rows"]) for each in (first, last) for found in nodes(each, "table")] == [41]
    assert (first.buttons, last.buttons, "Part" in first.text.splitlines()[-1]) == ([], ["Sí"], False)


async def test_a_table_too_long_and_too_wide_is_cut_into_tables_that_each_have_their_header(bench):
    await bench.post(bench.ana.account, table(150, 25))
    shown = bench.ana.chat.shown
    assert all(each.text.startswith("head0 | ") and nodes(each, "table") for each in shown)
    cells = set(re.findall(r"r\d+c\d+", " ".join(each.text for each in shown)))
    assert len(cells) == 150 * 25


@pytest.mark.parametrize(
    "card",
    [
        Card(),
        Card("😀" * 100),
        Card.saying("😀" * 9000),
        Card.saying("&" * 9000),
        Card(text=(paragraph(Span("link", url="https://x.example/" + "a" * 20_000)),)),
        Card(text=parse("a\n\n---\n\n" * 80)),
        Card(text=parse("\n\n".join([table(2)] * 3))),
        Card(text=parse(f"| a | b |\n|-|-|\n| 1 | {'word ' * 4000} |")),
        Card(text=parse("".join("  " * depth + "- deep\n" for depth in range(12)))),
        Card(text=parse("```\n" + "line\n" * 5000 + "```")),
        Card(fields=(("name", "value " * 50),) * 80),
        Card(buttons=(YES,) * 100),
    ],
)
async def test_nothing_is_too_much_to_post_or_to_edit_in(bench, card):
    ids = await bench.post(bench.ana.account, card)
    await bench.channel.replace(bench.ana.account, ids[-1], bench.channel.split(card)[-1])
    assert len(bench.calls("chat.postMessage")) == len(ids)


PIECES = ["word ", "\n", "\n\n", "- ", "  - ", "1. ", "> ", "# ", "```\n", "**", "`", "| a | b |\n", "|-|-|\n", "---\n"]
PIECES += ["[l](https://x.example) ", "<!here> ", "😀", "long " * 900]


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_markdown_gives_messages_that_slack_takes_and_loses_no_word(markdown):
    card = Card(text=parse(markdown))
    shown = []
    for part in splitting.split(card):
        forms = list(rendering.forms(part))
        for form in forms:
            slack_rules.check_message(form, 4000 if form["blocks"] else 40_000)
            assert slack_screen.pings_in(form) == []
        shown.append(slack_screen.text_on(forms[0]))
    assert " ".join(shown).count("long") >= rendering.plain_text(card).count("long")


def plain(text):
    return {"type": "plain_text", "text": text}


@pytest.mark.parametrize(
    "blocks",
    [
        [{"type": "divider"}] * 51,
        [{"type": "section", "text": plain("a" * 3001)}],
        [{"type": "section", "text": plain("a" * 3000)}] * 5,
        [{"type": "header", "text": plain("a" * 151)}],
        [{"type": "markdown", "text": "a" * 7000}] * 2,
        [
            {
                "type": "actions",
                "elements": [{"type": "button", "action_id": "a", "value": "v", "text": plain("a" * 76)}],
            }
        ],
        [{"type": "actions", "elements": [{"type": "button", "action_id": "a", "value": "v", "text": plain("a")}] * 2}],
        [{"type": "table", "rows": [[{"type": "raw_text", "text": "a"}]] * 101}],
        [{"type": "table", "rows": [[{"type": "raw_text", "text": ""}]]}],
        [{"type": "rich_text", "elements": [{"type": "text", "text": "a"}]}],
        [{"type": "divider", "colour": "red"}],
        [{"type": "hologram"}],
    ],
)
def test_the_stand_in_refuses_what_slack_refuses(blocks):
    with pytest.raises(Malformed):
        slack_rules.check_message({"blocks": blocks})
