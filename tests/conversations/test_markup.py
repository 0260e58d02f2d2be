import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conversations.document import Code, Heading, Items, Quote, Rule, Span, Table, paragraph
from conversations.markup import parse, plain


def test_styles_become_spans_and_can_overlap():
    assert parse("**a *b*** ~~c~~ `d`") == (
        paragraph(
            Span("a ", bold=True),
            Span("b", bold=True, italic=True),
            " ",
            Span("c", strike=True),
            " ",
            Span("d", code=True),
        ),
    )


def test_every_kind_of_block_is_read():
    markdown = "# Plan\n\n> said\n\n- a\n\n2. b\n\n---\n\n```py\nx = 1\n```\n\n| h |\n|---|\n| c |"
    assert parse(markdown) == (
        Heading((Span("Plan"),)),
        Quote((paragraph("said"),)),
        Items(((paragraph("a"),),)),
        Items(((paragraph("b"),),), start=2),
        Rule(),
        Code("x = 1", "py"),
        Table(((Span("h"),),), (((Span("c"),),),)),
    )


@pytest.mark.parametrize(
    "text",
    [
        "lote_7 < 3",
        "lote_7 y lote_8 > 2 & más",
        "<b>no</b> <!-- nor this -->",
        "<script>\nalert(1)\n</script>",
        "one line\nand the next",
        "2 * 3 * 4",
        "**never closed",
        "[1]: https://example.com/source",
        "3. third row\n7. seventh row",
        "[run](javascript:alert(1))",
        "[Ana](tg://user?id=1)",
        "![chart](file:///tmp/chart.png)",
    ],
)
def test_what_is_not_markup_that_we_show_stays_as_it_was_typed(text):
    assert plain(parse(text)) == text


@pytest.mark.parametrize("url", ["http://example.com", "https://example.com/a?b=1", "mailto:ana@example.com"])
def test_web_and_mail_addresses_are_links(url):
    assert parse(f"[here]({url})") == (paragraph(Span("here", url=url)),)


def test_an_image_becomes_a_link_to_it():
    assert parse("![chart](https://example.com/c.png)") == parse("[chart](https://example.com/c.png)")


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("[the **big** plan](https://example.com)", "the big plan (https://example.com)"),
        ('[plan](https://example.com "draft")', "plan (https://example.com) (draft)"),
        ("<https://example.com>", "https://example.com"),
        ("[](https://example.com)", "https://example.com"),
        ("![](https://example.com)", "https://example.com"),
        ("<ana@example.com>", "ana@example.com"),
    ],
)
def test_plain_text_gives_the_address_of_a_link_once(markdown, text):
    assert plain(parse(markdown)) == text


def test_a_list_of_ones_is_counted():
    assert plain(parse("1. a\n1. b\n1. c")) == "1. a\n2. b\n3. c"


def test_cells_beyond_the_header_are_kept():
    assert "1 | extra" in plain(parse("> | a |\n> |---|\n> | 1 | extra |"))


@pytest.mark.parametrize(
    "markdown",
    [
        ">" * 500 + " deep",
        "- " * 500 + "deep",
        "".join(f"{'  ' * level}- item\n" for level in range(60)) + "  " * 60 + "- deep",
        "*" * 2000 + "deep" + "*" * 2000,
        "[" * 500 + "deep" + "](https://example.com)" * 500,
        "![" * 200 + "deep" + "](https://example.com)" * 200,
    ],
    ids=["quotes", "lists", "indents", "emphasis", "links", "images"],
)
def test_deep_nesting_loses_no_text(markdown):
    text = plain(parse(f"{markdown}\n\nafter"))
    assert "deep" in text
    assert text.endswith("after")


MARKS = ["\n", "\n\n", "> ", "- ", "1. ", "# ", "    ", "*", "**", "~~", "`", "\n```", "|", "\n|-|-|\n"]
MARKS += ["[", "![", "]", "]: ", "](", "](https://example.com)", ")", '"', "<", ">", "\\", "WORD", "WORD"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(MARKS), max_size=40))
def test_no_word_is_ever_lost(marks):
    markdown = "".join(f" w{index}w, " if mark == "WORD" else mark for index, mark in enumerate(marks))
    text = plain(parse(markdown))
    assert [word for word in re.findall(r"w\d+w", markdown) if word not in text] == []
