"""Schedules as people type them, read at 15:00 on Wednesday 13 January 2027 in Madrid."""

import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from engine.kernel.phrases import Locale
from engine.kernel.refusals import Code, Refusal
from engine.kernel.timing import Schedule, instant, read, split

ZONE = "Europe/Madrid"


def at(local: str) -> float:
    return datetime.fromisoformat(local).replace(tzinfo=ZoneInfo(ZONE)).timestamp()


def cases(table: dict[str, str]) -> list[tuple[str, str]]:
    return [(text.strip(), expected) for expected, texts in table.items() for text in texts.split("|")]


NOW = at("2027-01-13 15:00")
MOMENTS = {
    "2027-01-13 15:30": "en media hora | in half an hour | 30m | dentro de 30 minutos | in thirty minutes | +30m",
    "2027-01-13 15:45": "in forty-five minutes | en tres cuartos de hora | en cuarenta y cinco minutos",
    "2027-01-13 16:30": "in an hour and a half | 1h30 | 1h 30m | en hora y media | 1,5 horas | in 1 hour and 30 min",
    "2027-01-13 16:45": "quarter to five | a las cinco menos cuarto | un cuarto para las cinco",
    "2027-01-13 17:00": "2h | in 2 hours | a las 5 de la tarde | a las 5 | 5 P.M. | 17:00 | 2 hours from now",
    "2027-01-13 17:30": "a las 5 y media de la tarde | half past five | at five thirty | 17h30 | 17.30",
    "2027-01-13 18:00": "hoy a las 18 | 18h | Wednesday at 6pm | esta tarde a las 6 | a las 18 horas",
    "2027-01-13 21:00": "a las 9 | hoy a las 9 | tonight | a las 9 de la noche",
    "2027-01-13 21:30": "9.30",
    "2027-01-13 22:00": "esta noche a las 10 | tonight at 10",
    "2027-01-14 00:00": "midnight | a medianoche | hoy a las 12 de la noche | tomorrow at 12am",
    "2027-01-14 01:00": "esta noche a la 1 | a la una de la madrugada",
    "2027-01-14 05:00": "mañana a las 05:00 | tomorrow at 5am | mañana a las 5 de la mañana | mañana 5h",
    "2027-01-14 09:00": "mañana a las 9 | MANANA A LAS 9. | man\u0303ana\u00a0a las nueve | tomorrow at 9 | a las 09:00"
    "| mañana por la mañana | mañana | el 14 de enero | 14/01 | 1/14/27 | 2027-01-14 | el jueves 14 | 9am tomorrow"
    "| mañana, a las 9 a. m. | “tomorrow at 9” | tomorrow 9 | tomorrow at 9 o’clock",
    "2027-01-14 12:00": "al mediodía | noon | a las 12 | 2027-01-14T12:00 | 2027-01-14T11:00Z | 20270114T110000Z"
    "| 2027-01-14 06:00 -05:00 | mañana a las 12 de la mañana",
    "2027-01-14 14:00": "a las 2",
    "2027-01-14 15:00": "24h | in a day",
    "2027-01-14 17:00": "Jan 14 at 5pm | Thursday, January 14, 2027 at 5:00 PM | mañana a las 5 | 14 ene 17:00",
    "2027-01-15 09:00": "pasado mañana | the day after tomorrow | next Friday | el 15 | in 2 days at 9 | the 15th",
    "2027-01-16 00:00": "Friday at midnight",
    "2027-01-18 08:30": "el lunes a las 8:30 | Monday 8.30 | a las ocho y media el lunes",
    "2027-01-18 09:00": "next Monday | el lunes que viene | next week | la semana que viene",
    "2027-01-20 09:00": "el miércoles | el próximo miércoles | Wednesday at 9",
    "2027-01-22 09:00": "Friday next week | el viernes de la semana que viene",
    "2027-01-31 09:00": "a fin de mes | end of the month",
    "2027-02-01 09:00": "next month | first Monday of next month | el día 1",
    "2027-02-13 09:00": "el 13",
    "2027-02-13 15:00": "in a month",
    "2027-03-03 09:00": "03/03 | Mar 3",
    "2027-03-28 03:00": "2027-03-28T02:30 | el 28 de marzo a las 02:30",
    "2027-04-07 15:00": "in 12 weeks",
    "2028-02-29 09:00": "29 de febrero",
}
RECURRENCES = {
    "0 * * * *": "hourly | cada hora | every hour | @hourly",
    "0 9 * * *": "daily | diario | todos los días | cada día a las 9 | every morning | once a day",
    "0 9 * * 1": "weekly | semanal | Mondays | los lunes | every Monday morning",
    "0 9 * * 1-5": "weekdays | entre semana | de lunes a viernes | mon-fri 9am | todos los días hábiles",
    "30 8 * * 1-5": "every weekday at 8:30 | días hábiles 8:30 | 30  8 * * 1–5 | `30 8 * * 1-5` | 30 8 ? * 1-5",
    "0 9 * * 1,4": "cada lunes y jueves a las 9 | on Mondays and Thursdays",
    "0 19 * * 1,3,5": "mon, wed, fri at 7pm",
    "0 9 * * 6,7": "fines de semana | weekends | on weekends",
    "0 8 * * 1-6": "every day except Sunday at 8",
    "0 7 * * *": "cada mañana a las 7",
    "0 23 * * *": "every night at 11 | todas las noches a las 11",
    "0 0 * * *": "every day at midnight | @daily",
    "30 2 * * *": "daily at 02:30 | every day at 2:30am",
    "0 9,17 * * *": "every day at 9 and 5 | todos los días a las 9 y a las 17 | daily at 9am, 5pm",
    "0 9,13,18 * * *": "every day at 9, 13 and 18",
    "0 9 1 * *": "el día 1 de cada mes | monthly | primero de mes | the first of every month",
    "0 9 1,15 * *": "el 1 y el 15 de cada mes | every month on the 1st and 15th",
    "0 9 L * *": "último día del mes | last day of every month | cada fin de mes",
    "0 9 LW * *": "last business day of the month | el último día hábil de cada mes",
    "0 17 * * 5L": "el último viernes de cada mes a las 17",
    "0 9 * * 1#2": "second Monday of every month | every second Monday of the month",
    "0 9 14 1 *": "cada 14 de enero | every year on Jan 14",
    "*/15 9-16 * * 1-5": "every 15 minutes from 9 to 5 on weekdays",
    "0 9-18 * * *": "cada hora de 9 a 18 | cada hora entre las 9 y las 18",
    "0 9 * * mon-fri": "0 9 * * lun-vie | 0 9 * * MON-FRI | 0 9 * * monday-friday",
    "0 9 * * sat-7": "0 9 * * sat-sun",
    "every 10m from 2027-01-13T15:10:00+01:00": "every 10m | cada 10 minutos | cada diez min | every 600s",
    "every 2h from 2027-01-13T17:00:00+01:00": "cada 2 horas | every two hours",
    "every 3d from 2027-01-14T09:00:00": "cada 3 días a las 9",
    "every 14d from 2027-01-19T09:00:00": "every 2 weeks from Tuesday at 9 | cada 2 semanas desde el martes a las 9",
}
REFUSED = {
    "Say when": " ",
    "can't read": "mañana a las 9 blah | 9 | 2 hours ago | Monday at 9 and Friday at 5 | last Friday | @reboot"
    "| in half a month | every 10th day | in 1,000 minutes",
    "no such time of day": "mañana a las 25 | at 9:75 | 13am | a las 18 de la mañana",
    "no such date": "30 de febrero | 2027-02-29 | el 32 | 13/13 | 2027-02-30T10:00 | cada 31 de abril | 00/05",
    "has passed": "hoy a las 14 | today at 9am | ayer | 2026-01-01T00:00 | 13 de enero a las 10",
    "at what time": "today | esta mañana",
    "day or the month first": "03/04 | 3-4-2027 | 03/04/2027 a las 9",
    "early morning or afternoon": "every day at 3 | los viernes a las 2:30",
    "one time or two": "todos los días a las 9 y 18",
    "different minutes": "every day at 9am and 5:30pm",
    "which days you mean": "every Friday at midnight",
    "when that starts": "every other Tuesday | every second Monday | every third day",
    "does not match the date": "el jueves 15 | Monday 14 January",
    "more than one time": "tomorrow at 9 and 10 | el lunes y el jueves",
    "one schedule together": "today tomorrow | in 2 hours at 9 | daily tomorrow | every 10m at 9 | in 2h in 2h",
    "time zone": "tomorrow at 9 Madrid time | at 9 UTC | a las 9 hora de Lima | daily at 9 Europe/Madrid",
    "not when to stop": "every day until Friday | cada hora durante 3 días",
    "no time at all": "every 0m | in 0 minutes",
    "years away": "in 999999999 years | 9999-12-31T23:59 | every 99999 days",
    "evenly": "every 7m on weekdays",
    "Months differ": "every 3 months",
    "never run": "0 0 30 2 * | 0 0 31 4,6 *",
    "cron has five": "* * * * * * | 0 9 * *",
    "not valid in cron": "0 25 * * * | 60 * * * * | 0 9 * * 8 | */0 * * * * | 0 9 * * funday",
    "keep that pace": "*/90 * * * *",
    "at most 500": "tomorrow " * 100,
}


@pytest.mark.parametrize(("text", "expected"), cases(MOMENTS))
def test_a_phrase_means_the_moment_that_people_mean(text, expected):
    assert instant(text, now=NOW, zone=ZONE) == at(expected)


@pytest.mark.parametrize(("text", "expected"), cases(RECURRENCES))
def test_a_phrase_means_the_recurrence_that_people_mean(text, expected):
    schedule = read(text, now=NOW, zone=ZONE)
    assert (schedule.text, schedule.recurs) == (expected, True)


@pytest.mark.parametrize(("text", "cause"), cases(REFUSED))
def test_what_is_impossible_past_or_doubtful_is_refused_with_its_cause(text, cause):
    with pytest.raises(Refusal, match=cause) as refused:
        read(text, now=NOW, zone=ZONE)
    assert refused.value.code is Code.INVALID
    assert Locale("es").say(refused.value.phrase) != str(refused.value)


@pytest.mark.parametrize(
    ("now", "text", "expected"),
    [
        ("2027-01-13 23:30", "a la 1", "2027-01-14 01:00"),
        ("2027-01-13 22:00", "at 9", "2027-01-14 09:00"),
        ("2027-01-14 00:30", "tonight at 1", "2027-01-14 01:00"),
        ("2027-01-14 00:30", "a las 5", "2027-01-14 17:00"),
        ("2027-01-14 07:00", "today", "2027-01-14 09:00"),
        ("2027-01-31 10:00", "in a month", "2027-02-28 10:00"),
        ("2027-03-27 10:00", "in 1 day", "2027-03-28 10:00"),
        ("2027-03-27 10:00", "in 24 hours", "2027-03-28 11:00"),
    ],
)
def test_the_meaning_follows_the_time_at_which_it_is_said(now, text, expected):
    assert instant(text, now=at(now), zone=ZONE) == at(expected)


def test_inside_a_repeated_hour_a_time_is_the_one_still_to_come():
    second_0210 = at("2027-10-31 02:10") + 3600
    assert instant("a las 02:30", now=second_0210, zone=ZONE) == second_0210 + 20 * 60


def test_a_recurrence_is_not_an_instant():
    with pytest.raises(Refusal, match="repeats"):
        instant("every day at 9", now=NOW, zone=ZONE)


@pytest.mark.parametrize(
    ("line", "schedule", "rest"),
    [
        ("mañana a las 9 llamar al banco", "mañana a las 9", "llamar al banco"),
        ("call the bank tomorrow at 9", "tomorrow at 9", "call the bank"),
        ("me to call the bank tomorrow at 9, please", "tomorrow at 9", "call the bank"),
        ("me tomorrow at 9 to call the bank", "tomorrow at 9", "call the bank"),
        ("me in 1 hour that the oven is on", "1h", "the oven is on"),
        ("que llame al banco mañana", "mañana", "llame al banco"),
        ("mañana, a las 9, que llame a Ana.", "mañana a las 9", "llame a Ana."),
        ("me toca pagar mañana", "mañana", "me toca pagar"),
        ("tomorrow call the bank at 9", "tomorrow at 9", "call the bank"),
        ("at 5 call the bank tomorrow", "tomorrow at 5", "call the bank"),
        ("in 2 hours buy 3 apples", "2h", "buy 3 apples"),
        ("2h  Añadir  {x}\n*ÉSTO* https://a.b/c?d=1,2", "2h", "Añadir  {x}\n*ÉSTO* https://a.b/c?d=1,2"),
        ('"every weekday at 8:30" Stand-up', "30 8 * * 1-5", "Stand-up"),
        ("daily standup «mañana a las 9»", "mañana a las 9", "daily standup"),
        ('"call at 5" tomorrow', "tomorrow", '"call at 5"'),
        ('tomorrow at 9 watch "Friday"', "tomorrow at 9", 'watch "Friday"'),
        ("30 8 * * 1-5 standup at 9", "30 8 * * 1-5", "standup at 9"),
        ("standup 30 8 * * 1-5", "30 8 * * 1-5", "standup"),
        ("deploy 2027-01-14T12:00Z", "2027-01-14T12:00Z", "deploy"),
        ("at 5 prepare slides for tomorrow", "at 5", "prepare slides for tomorrow"),
        ("a las 5 preparar la reunión del lunes", "a las 5", "preparar la reunión del lunes"),
        ("tomorrow at 9 prepare the meeting on Friday", "tomorrow at 9", "prepare the meeting on Friday"),
        ("tomorrow at 9: 3 things", "tomorrow at 9", "3 things"),
        ("every Monday at 9 weekly report", "0 9 * * 1", "weekly report"),
        ("daily at 9 walk for 30 minutes", "daily", "walk for 30 minutes"),
        ("pay invoice 42 tomorrow", "tomorrow", "pay invoice 42"),
        ("pay 10.50 tomorrow", "tomorrow", "pay 10.50"),
        ("check in tomorrow", "tomorrow", "check in"),
        ("movie night tomorrow", "tomorrow", "movie night"),
        ("comprar manzana a las 5", "a las 5", "comprar manzana"),
        ("a las 2 hora de comer", "a las 2", "hora de comer"),
        ("in 10 minutes tea time", "10m", "tea time"),
        ("tomorrow at 9", "tomorrow at 9", ""),
        ("llamar mñn a las 9", "mañana a las 9", "llamar"),
        ("renovar el dominio a las 5", "a las 5", "renovar el dominio"),
        ("mañana a las 9 informe semanal", "mañana a las 9", "informe semanal"),
        ("in 10 min: 20 push-ups", "10m", "20 push-ups"),
        ("tomorrow at 9 read chapters 3/4", "tomorrow at 9", "read chapters 3/4"),
        ("the trial will end tomorrow", "tomorrow", "the trial will end"),
    ],
)
def test_a_reminder_splits_into_its_schedule_and_its_text_as_typed(line, schedule, rest):
    assert split(line, now=NOW, zone=ZONE) == (read(schedule, now=NOW, zone=ZONE), rest)


PARTLY_UNDERSTOOD = {
    "no such time": "mañana a las 25 llamar | call at 25 tomorrow | tomorrow call at 25",
    "when that starts": "every other Tuesday pay | pay every other Tuesday",
    "time zone": "tomorrow at 9 Madrid time | call tomorrow at 9 Madrid time | mañana a las 9 hora peninsular llamar"
    "| tomorrow at 9 new york time call | tomorrow at 9 PST deploy",
    "part of the time": "llamar mañana al banco a las 9 | call tomorow at 9 | tomorrow after lunch call"
    "| mañana a las 9 de la trade llamar | tomorrow at 9 or 10 call | mañana 9 llamar | in 2 hours 30 call"
    "| daily standup tomorrow at 9 | tomorrow call at 5 the bank | Monday at 9 and Friday at 5 call"
    "| call 2 days before Friday | tomorrow at 9 take the pills every day | mañana a las nuebe llamar"
    "| mañana a media tarde llamar | mañana alas 5 llamar | mañana a las 9 x la noche llamar | mañana a las 9: 30 ir"
    "| el 15 de marso pagar | el 15 del próximo pagar | a las 9 el sabdo llamar | mañana llamar antes de las 8"
    "| tomorrow end of day call | tomorrow evning call | tomorrow (at 5) call | tomorrow same time call"
    "| Friday week call | pay end of next month | at 9 on Christmas call | at 9 MWF gym | every hour at :15 drink"
    "| every day at 9 (not weekends) call | every day at 9 water plants except Sundays | cada hora beber de 9 a 18"
    "| cada hora en horario laboral beber | every day at 9 pills and at 9pm | every 2 hours drink until 6pm"
    "| tomorrow at 8 bins in the evening | Friday at 9 call next week | every day at 9 pills starting Monday",
    "not when to stop": "every day until Friday pay | cada día a las 9 pastilla durante 5 días",
    "cron has five": "0 0 9 * * mon call",
    "can't find a time": "call the bank",
    "Say when": "",
}


@pytest.mark.parametrize(("line", "cause"), cases(PARTLY_UNDERSTOOD))
def test_part_of_a_time_never_slips_into_the_text(line, cause):
    with pytest.raises(Refusal, match=cause):
        split(line, now=NOW, zone=ZONE)


def test_any_jumble_of_time_words_is_refused_or_is_a_schedule_that_can_be_kept_and_read_back():
    chance = random.Random(4)
    phrases = [text.split() for text, _ in cases(MOMENTS) + cases(RECURRENCES) + cases(PARTLY_UNDERSTOOD) if text]
    accepted = 0
    for _ in range(3000):
        words = [word for phrase in chance.sample(phrases, chance.randint(1, 3)) for word in phrase]
        line = " ".join(word for word in words if chance.random() < 0.85)
        try:
            schedule, rest = split(line, now=NOW, zone=ZONE)
        except Refusal:
            continue
        accepted += 1
        assert rest in line
        assert schedule.after(NOW) > NOW, line
        assert read(schedule.text, now=NOW, zone=ZONE) == schedule == Schedule.load(schedule.dump()), line
    assert accepted > 500
