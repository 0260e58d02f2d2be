from conversations.cards import Button, Card
from conversations.commands import Command
from conversations.document import Block, Span, bullets, paragraph
from conversations.features import ChatFeature, Scene
from engine.kernel.phrases import Locale, Phrase
from engine.tools.usage.verbs import Price, Spending, Today, Usage

feature = ChatFeature()

feature.commands += [
    Command(
        Phrase("usage", "consumo"),
        "usage.get",
        Phrase("Tokens and money spent", "Tokens y dinero gastados"),
        takes="days",
        example=Phrase("7", "7"),
        also=("uso", "gasto"),
    ),
    Command(
        Phrase("usage raise", "consumo ampliar"),
        "usage.raise",
        Phrase("Add dollars to today's budget", "Añadir dólares al presupuesto de hoy"),
        takes="usd agent",
        example=Phrase("10", "10"),
    ),
    Command(
        Phrase("usage price", "consumo precio"),
        "usage.set_price",
        Phrase(
            "Price a model: dollars a million tokens in, and out",
            "Poner precio a un modelo: dólares por millón de tokens de entrada y de salida",
        ),
        takes="model input output",
        example=Phrase("qwen3 0 0", "qwen3 0 0"),
    ),
]


@feature.result("usage.get")
def _usage(scene: Scene, usage: Usage) -> Card:
    _, total = scene.locale, usage.total
    read = total.input_tokens + total.cache_read_tokens + total.cache_write_tokens
    tokens = _(
        "Tokens: {read:number} in, {share}% of them from the cache, and {written:number} out.",
        "Tokens: {read:number} de entrada, un {share} % desde la caché, y {written:number} de salida.",
        read=read,
        share=round(100 * total.cache_read_tokens / (read or 1)),
        written=total.output_tokens,
    )
    text: list[Block] = [paragraph(f"{_spent(_, total)}\n{tokens}\n{_budget(_, usage.today)}")]
    for heading, lines in (
        (_("By agent", "Por agente"), usage.by_agent),
        (_("By member", "Por miembro"), usage.by_member),
    ):
        if len(lines) > 1:
            text += [paragraph(Span(heading, bold=True)), bullets([f"{s.name}: {_spent(_, s)}" for s in lines])]
    for model in usage.unpriced:
        unpriced = _(
            "{model} has no known price, so it counts at the dearest. An admin can set it: /usage price {model} 0 0",
            "{model} no tiene precio conocido y cuenta como el más caro. Un administrador puede fijarlo: "
            "/consumo precio {model} 0 0",
            model=model,
        )
        text.append(paragraph(unpriced))
    spans = [days for days in (1, 7, 30) if days != usage.days]
    buttons = tuple(Button(_period(_, days), "usage.get", {"days": days}) for days in spans)
    return Card(f"{_('Usage', 'Consumo')} · {_period(_, usage.days)}", tuple(text), buttons=buttons, page="usage")


@feature.result("usage.raise")
def _raised(scene: Scene, today: Today) -> Card:
    return Card.saying(_budget(scene.locale, today))


@feature.result("usage.set_price")
def _priced(scene: Scene, price: Price) -> Card:
    return Card.saying(
        scene.locale(
            "From now on {model} costs {input:usd} a million tokens in, and {output:usd} out.",
            "Desde ahora {model} cuesta {input:usd} por millón de tokens de entrada y {output:usd} de salida.",
            **vars(price),
        )
    )


def _period(_: Locale, days: int) -> str:
    return _("{n:Today|# days}", "{n:Hoy|# días}", n=days)


def _spent(_: Locale, spending: Spending) -> str:
    return _(
        "{usd:usd} in {n:# model call|# model calls}.",
        "{usd:usd} en {n:# llamada|# llamadas} al modelo.",
        usd=spending.cost_usd,
        n=spending.calls,
    )


def _budget(_: Locale, today: Today) -> str:
    return _(
        "Today's budget: {spent_usd:usd} of {limit_usd:usd}.",
        "Presupuesto de hoy: {spent_usd:usd} de {limit_usd:usd}.",
        **vars(today),
    )
