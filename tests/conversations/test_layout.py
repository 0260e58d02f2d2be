import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conversations.cards import Button, Card
from conversations.document import Paragraph, paragraph
from conversations.layout import Piece, card_text, flatten, split, tail, text_of
from conversations.markup import parse, plain

FAMILY = "👨‍👩‍👧‍👦"


def within(limit):
    return lambda run: sum(len(piece.text) for piece in run) <= limit


def texts(markdown, limit):
    return [text_of(part) for part in split(flatten(parse(markdown)), within(limit))]


def test_lists_get_bullets_numbers_and_indents():
    assert plain(parse("Steps:\n\n9. one\n   more\n10. two\n    - inner")) == (
        "Steps:\n9. one\n   more\n10. two\n    • inner"
    )


def test_code_in_a_list_is_not_indented_so_that_it_can_be_copied():
    run = flatten(parse("- run\n  ```sh\n  ls\n    -l\n  ```"))
    assert run == (Piece("• run\n"), Piece("ls\n  -l", block=True, language="sh"))


def test_quotes_are_prefixed_unless_the_platform_has_its_own():
    document = parse("> one\n>\n> two\n\nafter")
    assert text_of(flatten(document)) == "> one\n> \n> two\n\nafter"
    assert flatten(document, native_quotes=True) == (Piece("one\n\ntwo", quoted=True), Piece("\n\nafter"))


def test_a_narrow_table_is_aligned_with_numbers_to_the_right():
    run = flatten(parse("| Lote | Kg |\n|-|-|\n| 東京 | 5 |\n| Muñoz | 120 |"))
    assert run == (Piece("Lote    Kg\n-----  ---\n東京     5\nMuñoz  120", block=True),)


def test_a_table_too_wide_for_a_phone_is_one_record_a_line():
    table = "| Name | Note |\n|-|-|\n| Ana | Asked for the invoice to be sent again |\n| Luis | |"
    assert plain(parse(table)).splitlines() == [
        "• Name: Ana · Note: Asked for the invoice to be sent again",
        "• Name: Luis · Note: —",
    ]


def test_a_link_in_a_table_can_still_be_opened():
    run = flatten(parse("| a |\n|-|\n| [b](https://example.com) |"))
    assert Piece("b", url="https://example.com") in run


def test_a_card_as_text_has_its_title_text_and_fields():
    card = Card("D-41", (paragraph("Send it?"),), (("Cost", "400 €"),), buttons=(Button("Yes", "yes"),))
    assert card_text(card) == "D-41\nSend it?\n\nCost: 400 €"


@pytest.mark.parametrize(
    ("markdown", "first"),
    [
        ("aaa aaa aaa\n\nbb\ncc. dd eeeeeeeeee", "aaa aaa aaa"),
        ("aaa aaa aaa\nbb. cc dddddddddd", "aaa aaa aaa"),
        ("aaa aaa aaa. bb cc dddddddddd", "aaa aaa aaa."),
        ("aaa aaa aaa bb cccccccccccccc", "aaa aaa aaa bb"),
        ("a\n\n" + "b" * 30, "a\n\n" + "b" * 17),
    ],
    ids=["paragraph", "line", "sentence", "word", "anywhere"],
)
def test_a_cut_falls_at_the_best_break_that_leaves_the_part_half_full(markdown, first):
    assert texts(markdown, 20)[0] == first


@pytest.mark.parametrize("symbol", [FAMILY, "🇪🇸", "👍🏽", "1️⃣", "e\u0301"])
def test_a_cut_never_falls_inside_an_emoji_or_an_accent(symbol):
    for limit in range(15, 23):
        assert all(part.replace(symbol, "") == "" for part in texts(symbol * 20, limit))
        ending = text_of(tail((Piece(symbol * 20),), within(limit)))
        assert ending.replace(symbol, "") == "…"
        assert len(ending) <= limit


def test_styles_and_code_are_whole_on_both_sides_of_a_cut():
    assert split(flatten(parse("**aaa bbb**")), within(5)) == [
        (Piece("aaa", bold=True),),
        (Piece("bbb", bold=True),),
    ]
    assert split(flatten(parse("```py\nif a:\n    b\n```")), within(8)) == [
        (Piece("if a:", block=True, language="py"),),
        (Piece("    b", block=True, language="py"),),
    ]


def test_a_limit_that_nothing_meets_still_ends():
    assert texts("abc", 0) == ["a", "b", "c"]


BITS = ["word", " ", ". ", "\n", "\n\n", "**", "`", "\n```\n", "\n- ", "\n> ", FAMILY, "x" * 30]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from(BITS), max_size=60), st.integers(10, 80))
def test_parts_fit_keep_every_character_with_its_style_and_flatten_to_themselves(bits, limit):
    def characters(run):
        return [(c, p.bold, p.code, p.block, p.quoted) for p in run for c in p.text if not c.isspace()]

    run = flatten(parse("".join(bits)), native_quotes=True)
    parts = split(run, within(limit))

    assert all(within(limit)(part) and text_of(part).strip() for part in parts)
    assert [c for part in parts for c in characters(part)] == characters(run)
    assert all(flatten((Paragraph(part),)) == part for part in parts)
