"""Why a schedule is refused. Each text gives the cause and something to write instead."""

from typing import Any

from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Code, Refusal

MOST_QUOTED_CHARS = 60
_EXAMPLES = Phrase(
    "“tomorrow at 9”, “in 2 hours”, “weekdays at 8:30” or “every 10m”",
    "«mañana a las 9», «en 2 horas», «días hábiles a las 8:30» o «cada 10 min»",
)


def invalid(en: str, es: str, /, **values: Any) -> Refusal:
    """Texts among the values are what somebody typed, so they are cut short."""
    shown = {name: shortened(v, MOST_QUOTED_CHARS) if isinstance(v, str) else v for name, v in values.items()}
    return Refusal(Code.INVALID, en, es, **shown)


def no_time() -> Refusal:
    return invalid("Say when, such as {examples}.", "Indica cuándo, por ejemplo {examples}.", examples=_EXAMPLES)


def no_time_at_either_end() -> Refusal:
    return invalid(
        "I can't find a time that I understand at the start or the end. Write one like {examples}.",
        "No encuentro al principio ni al final un momento que entienda. Escribe uno como {examples}.",
        examples=_EXAMPLES,
    )


def not_understood(text: str) -> Refusal:
    return invalid(
        "I can't read “{text}” as a time. Write it like {examples}.",
        "No entiendo «{text}» como fecha u hora. Escríbelo como {examples}.",
        text=text,
        examples=_EXAMPLES,
    )


def partly_understood(understood: str, beside: str) -> Refusal:
    return invalid(
        "I understand “{understood}”, but not whether “{beside}” is part of the time. Write the whole time "
        "together, like {examples}. To keep it apart from the text, put it in quotes.",
        "Entiendo «{understood}», pero no sé si «{beside}» también indica cuándo. Escribe la fecha y la hora "
        "juntas, como {examples}. Para separarlas del texto, ponlas entre comillas.",
        understood=understood,
        beside=beside,
        examples=_EXAMPLES,
    )


def names_a_zone(text: str) -> Refusal:
    return invalid(
        "I don't read a time zone inside a schedule (“{text}”). Leave it out and give the time in your own zone.",
        "No leo zonas horarias dentro de un horario («{text}»). Quítala e indica la hora en tu propia zona.",
        text=text,
    )


def has_an_end(text: str) -> Refusal:
    return invalid(
        "A schedule says when to run, not when to stop. Leave out “{text}”, and give the job an end with "
        "until or max_runs.",
        "Un horario dice cuándo ejecutar, no cuándo parar. Quita «{text}» y ponle fin a la tarea con until o max_runs.",
        text=text,
    )


def every_other() -> Refusal:
    return invalid(
        "I can't tell when that starts. Write it like “every 2 weeks from Tuesday at 9”.",
        "No sé cuándo empieza. Escríbelo como «cada 2 semanas desde el martes a las 9».",
    )


def clash(one: str, other: str) -> Refusal:
    return invalid(
        "“{one}” and “{other}” don't make one schedule together. Keep one of them, or make two jobs.",
        "«{one}» y «{other}» no forman juntos un solo horario. Deja uno de los dos o crea dos tareas.",
        one=one,
        other=other,
    )


def no_such_time(text: str) -> Refusal:
    return invalid(
        "There is no such time of day as “{text}”. Write it like 09:30, 17:00 or 5pm.",
        "La hora «{text}» no existe. Escríbela como 09:30, 17:00 o 5 de la tarde.",
        text=text,
    )


def no_such_date(text: str) -> Refusal:
    return invalid(
        "There is no such date as “{text}”. Check the day and the month, and write it like “14 January”.",
        "La fecha «{text}» no existe. Revisa el día y el mes, y escríbela como «14 de enero».",
        text=text,
    )


def past(moment: Phrase) -> Refusal:
    return invalid(
        "That time has passed: it was {moment}. Give a later one, such as “in 2 hours” or “tomorrow at 9”.",
        "Ese momento ya pasó: fue {moment}. Indica uno posterior, como «en 2 horas» o «mañana a las 9».",
        moment=moment,
    )


def too_far(most_years: int) -> Refusal:
    return invalid(
        "That is more than {years} years away. Give a nearer time.",
        "Faltan más de {years} años para eso. Indica un momento más cercano.",
        years=most_years,
    )
