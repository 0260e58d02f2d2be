"""How cards look on a phone."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.whatsapp import rendering
from conversations.cards import Button, Card
from conversations.document import Paragraph, Span
from conversations.markup import parse
from tests.adapters import test_whatsapp as rig
from tests.adapters.test_whatsapp import YES, post
from tests.standins.whatsapp_screen import Shown

ana, channel, clock, configured = rig.ana, rig.channel, rig.clock, rig.configured
door, heard, whatsapp = rig.door, rig.heard, rig.whatsapp


def buttons(*labels):
    return tuple(Button(label, "decisions.answer", {"choice": at}) for at, label in enumerate(labels))


def on_screen(card):
    (part,) = rendering.split(card)
    params = rendering.message(part, "en")
    return Shown("wamid.1", params, params["text"]["body"])


async def test_markdown_becomes_whatsapps_own_markup_with_previews_off(ana, channel):
    said = await ana.says("hola")
    markdown = "# Plan\n**Hoy** *no*, ~~ayer~~ `ls -l`, ***ya***: [la web](https://a.es/x_y)\n\n- uno\n\n> cita"
    await post(channel, ana.account, markdown + "\n\n```py\nx = a * b * c\n```", reply_to=said.id)
    shown = await ana.next_message()
    assert shown.body == (
        "*Plan*\n*Hoy* _no_, ~ayer~ `ls -l`, *_ya_*: la web (https://a.es/x_y)\n• uno\n\n> cita\n\n```x = a * b * c```"
    )
    assert (shown.params["text"]["preview_url"], shown.reply_to, shown.key) == (False, said.id, "7.0")


@pytest.mark.parametrize(
    "text",
    ["lote_7_a", "2*3*4", "2 * 3 * 4", "RLV-AB2C-DE3F", "https://a.es/_x_/?t=*a*~b~_", "ana_m@a.es y ~5 kg", "it`s"],
)
def test_what_whatsapp_would_leave_alone_is_sent_byte_for_byte(text):
    assert on_screen(Card.saying(text)).body == text


@pytest.mark.parametrize(
    "text", ["__init__.py", "*no es negrita*", "~a~ y _b_", "rm *.log *.*", "`x` y ```z```", "~a ~`b`"]
)
def test_text_that_looks_like_markup_keeps_every_character(text):
    shown = on_screen(Card.saying(text))
    assert shown.text == text
    assert {style for style, _ in shown.styled} <= {"code", "monospace"}


def test_a_minus_sign_does_not_turn_into_a_bullet():
    shown = on_screen(Card.saying("- 5 °C"))
    assert (shown.text, shown.body.startswith("- ")) == ("- 5 °C", False)


@pytest.mark.parametrize(
    ("markdown", "body"),
    [
        ("in**cre**íble", "increíble"),
        ("**ver https://a.es/x**", "*ver* https://a.es/x"),
        ("**Lote:** lote_7_a", "*Lote:* lote_7_a"),
        ("**uno\ndos**", "*uno*\n*dos*"),
        ("| a | b |\n|---|---|\n| x | y |", "```a  b\n-  -\nx  y```"),
    ],
)
def test_a_style_goes_only_where_whatsapp_would_honour_it(markdown, body):
    assert on_screen(Card(text=parse(markdown))).body == body


FLAGS = dict.fromkeys(("bold", "italic", "strike", "code"), st.booleans())


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.lists(st.builds(Span, st.text("a1 *_~`.\n", min_size=1, max_size=8), **FLAGS), min_size=1, max_size=4))
def test_no_mix_of_styles_and_markers_adds_or_loses_a_character(spans):
    spans = (Span("x "), *spans)
    assert on_screen(Card(text=(Paragraph(spans),))).text == "".join(span.text for span in spans)


async def test_a_long_answer_is_cut_in_order_with_its_markup_whole(ana, channel):
    words = [f"palabra{number}🙂" for number in range(1200)]
    await post(channel, ana.account, f"**{' '.join(words)}**")
    assert len(ana.shown) == 4
    assert " ".join(text for shown in ana.shown for text in shown.marked("bold")).split() == words


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (("Aprobar", "Rechazar", "x" * 20), "button"),
        (("Aprobar", "x" * 21), "list"),
        (("🙂" * 11,), "list"),
        (("a", "b", "c", "d"), "list"),
        (tuple("abcdefghij"), "list"),
    ],
)
async def test_up_to_three_short_labels_are_buttons_and_the_rest_a_list(ana, channel, labels, kind):
    await post(channel, ana.account, Card.saying("¿Cuál?", *buttons(*labels)))
    (shown,) = ana.shown
    assert (shown.kind, shown.text, shown.buttons) == (kind, "¿Cuál?", list(labels))


async def test_five_options_a_40_character_label_and_a_2000_character_body(ana, channel, heard):
    long = "Enviar la reserva y pagar la señal ahora"
    story, question = ("El local solo guarda la fecha hasta el jueves. " * 43).strip(), "¿Envío la reserva?"
    options = buttons("Esperar", long, "Cancelar", "Otro local", "Pedir cambios")
    assert (len(long), len(story) > 2000) == (40, True)
    await post(channel, ana.account, Card("Por revisar · D-41", parse(f"{story}\n\n{question}"), buttons=options))

    first, last = ana.shown
    assert (first.text, first.buttons) == (f"Por revisar · D-41\n{story}", [])
    assert (last.text, last.buttons) == (f"Por revisar · D-41\n{question}", [each.label for each in options])
    await ana.presses(last, long)
    assert (await heard()).token == options[1].token


@pytest.mark.parametrize("length", [1024, 1025, 4096, 9000])
async def test_a_body_with_nowhere_to_cut_still_arrives_whole_before_its_buttons(ana, channel, length):
    await post(channel, ana.account, Card.saying("x" * length, YES))
    assert sum(shown.text.count("x") for shown in ana.shown) == length
    assert [shown.buttons for shown in ana.shown] == [[]] * (len(ana.shown) - 1) + [["Sí"]]
    assert (len(ana.shown) == 1) == (length == 1024)


async def test_labels_that_start_alike_are_told_apart(ana, channel):
    labels = [f"Permitir siempre en el servidor {name}" for name in ("norte", "sur")]
    await post(channel, ana.account, Card.saying("¿Cuál?", *buttons(*labels)))
    (shown,) = ana.shown
    assert (shown.buttons, [row["title"][:3] for row in shown.choices]) == (labels, ["1. ", "2. "])


async def test_a_label_too_long_for_a_row_is_spelt_out_in_the_body(ana, channel):
    long = "Enviar " + "y confirmar " * 12 + "hoy"
    await post(channel, ana.account, Card.saying("¿Cuál?", *buttons("Esperar", long)))
    (shown,) = ana.shown
    assert (shown.text, shown.choices[1]["title"][:9]) == (f"¿Cuál?\n\n1. Esperar\n2. {long}", "2. Enviar")


async def test_buttons_that_are_the_same_or_blank_or_alone_still_work(ana, channel, heard):
    await post(channel, ana.account, Card(buttons=(YES, YES, Button(" ", "x"))))
    await ana.presses(await ana.next_card(), "2. Sí")
    assert (await heard()).token == YES.token


@pytest.mark.parametrize("text", ["", " \n ", "medio \ud83d"])
async def test_a_blank_or_broken_text_is_still_a_message(ana, channel, text):
    await post(channel, ana.account, Card.saying(text))
    assert len(ana.shown) == 1
