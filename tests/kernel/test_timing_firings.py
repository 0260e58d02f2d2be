"""When schedules fire, above all while the clocks change, and how they are stored and said."""

import json
import math
import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from engine.kernel.phrases import Locale, Phrase
from engine.kernel.timing import Schedule, read

MADRID = "Europe/Madrid"
DAY_S = 86400


def at(iso: str) -> float:
    return datetime.fromisoformat(iso).timestamp()


NOW = at("2027-01-13T15:00+01:00")


def schedule_of(text: str, zone: str = MADRID) -> Schedule:
    return read(text, now=NOW, zone=zone)


def firings(schedule: Schedule, start: float, end: float) -> list[float]:
    found = []
    while (start := schedule.after(start)) <= end:
        found.append(start)
    return found


def upcoming(text: str, after: str, count: int, form: str = "%d %H:%M%z") -> list[str]:
    schedule, moment, found = schedule_of(text), at(after), []
    for _ in range(count):
        moment = schedule.after(moment)
        found.append(datetime.fromtimestamp(moment, ZoneInfo(MADRID)).strftime(form))
    return found


def test_weekdays_one_to_five_are_monday_to_friday():
    assert upcoming("30 8 * * 1-5", "2027-01-16T00:00Z", 6, "%a") == ["Mon", "Tue", "Wed", "Thu", "Fri", "Mon"]


@pytest.mark.parametrize("sunday", ["0", "7", "sun", "dom"])
def test_sunday_has_two_numbers_and_its_names(sunday):
    assert upcoming(f"0 9 * * {sunday}", "2027-01-13T00:00Z", 2, "%a %d") == ["Sun 17", "Sun 24"]


def test_the_two_day_fields_are_alternatives():
    assert upcoming("0 9 13 * fri", "2027-01-02T00:00Z", 3, "%a %d") == ["Fri 08", "Wed 13", "Fri 15"]


def test_a_time_that_the_clocks_jump_runs_at_the_next_time_that_exists():
    assert upcoming("30 2 * * *", "2027-03-27T12:00Z", 2) == ["28 03:00+0200", "29 02:30+0200"]


def test_a_time_that_comes_twice_runs_at_the_first():
    assert upcoming("30 2 * * *", "2027-10-30T12:00Z", 2) == ["31 02:30+0200", "01 02:30+0100"]


def test_a_restart_inside_the_repeated_hour_does_not_run_it_again():
    assert upcoming("30 2 * * *", "2027-10-31T02:10+01:00", 1) == ["01 02:30+0100"]


def test_an_hourly_job_keeps_its_rhythm_when_the_clocks_change():
    assert upcoming("30 * * * *", "2027-10-31T02:00+02:00", 3) == ["31 02:30+0200", "31 02:30+0100", "31 03:30+0100"]
    assert upcoming("30 * * * *", "2027-03-28T01:00+01:00", 2) == ["28 01:30+0100", "28 03:30+0200"]


def test_an_interval_of_days_keeps_its_time_of_day_and_one_of_hours_its_length():
    start = "2027-03-27T12:00Z"
    assert upcoming("every 2 days from 28 March at 02:30", start, 2) == ["28 03:00+0200", "30 02:30+0200"]
    assert upcoming("every 48h from 26 March at 9", start, 1) == ["28 10:00+0200"]


def test_a_schedule_keeps_to_its_own_zone():
    assert schedule_of("0 8 * * *", "America/Lima").after(NOW) == at("2027-01-14T13:00Z")
    assert schedule_of("0 8 * * *").in_zone("America/Lima").after(NOW) == at("2027-01-14T13:00Z")
    assert schedule_of("in 2 hours").in_zone("America/Lima").after(NOW) == NOW + 7200


def test_downtime_is_counted_with_its_last_firing():
    down, up = at("2027-01-14T06:50+01:00"), at("2027-01-14T10:10+01:00")
    assert schedule_of("hourly").between(down, up) == (4, at("2027-01-14T10:00+01:00"))
    assert schedule_of("hourly").between(up - 600, up) == (0, None)
    for every_minute in ("* * * * *", "every 1m"):
        assert schedule_of(every_minute).between(NOW, NOW + 365 * DAY_S + 0.5) == (525_600, NOW + 365 * DAY_S)


def test_a_single_moment_fires_once():
    once = schedule_of("2h")
    assert (once.recurs, once.after(NOW), once.after(NOW + 7200)) == (False, NOW + 7200, None)
    assert once.between(NOW, NOW + 7200) == (1, NOW + 7200)
    assert once.between(NOW + 7200, NOW + DAY_S) == (0, None)


def test_a_rare_date_is_found_and_the_end_of_the_calendar_is_no_error():
    assert upcoming("0 0 * 2 1#5", "2027-01-01T00:00Z", 1, "%F") == ["2044-02-29"]
    assert schedule_of("daily").after(at("9999-12-31T23:00Z")) is None


@pytest.mark.parametrize(
    ("text", "gap_s"),
    [
        ("every 10s", 10),
        ("*/45 * * * *", 900),
        ("0,59 0,23 * * *", 60),
        ("0 1,23 * * 1", 22 * 3600),
        ("weekly", 7 * DAY_S),
        ("monthly", 28 * DAY_S),
        ("2h", math.inf),
    ],
)
def test_the_shortest_gap_is_between_the_two_nearest_firings(text, gap_s):
    assert schedule_of(text).shortest_gap_s == gap_s


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("2h", {"kind": "once", "at": NOW + 7200}),
        ("weekdays", {"kind": "cron", "expression": "0 9 * * 1-5"}),
        ("every 10m", {"kind": "interval", "seconds": 600, "first": NOW + 600}),
        ("every 3 days at 9", {"kind": "days", "days": 3, "first": "2027-01-14T09:00:00"}),
    ],
)
def test_the_stored_form_never_changes_and_the_text_reads_back_later(text, stored):
    schedule = schedule_of(text)
    assert json.loads(json.dumps(schedule.dump())) == {"zone": MADRID, **stored}
    assert Schedule.load({"zone": MADRID, **stored}) == schedule
    assert read(schedule.text, now=NOW + 3600, zone=MADRID) == schedule


@pytest.mark.parametrize(
    ("text", "english", "spanish"),
    [
        ("30 8 * * 1-5", "weekdays at 08:30", "de lunes a viernes a las 08:30"),
        ("every 10m", "every 10 minutes", "cada 10 minutos"),
        ("*/10 * * * *", "every 10 minutes", "cada 10 minutos"),
        ("*/45 * * * *", "every hour at minutes 0 and 45", "cada hora, en los minutos 0 y 45"),
        ("hourly", "every hour, on the hour", "cada hora en punto"),
        ("0 1 * * 6,0", "weekends at 01:00", "los fines de semana a la 01:00"),
        (
            "0 9,18 * * 3,6",
            "Wednesdays and Saturdays at 09:00 and 18:00",
            "los miércoles y sábados a las 09:00 y 18:00",
        ),
        ("0 9 1-31 * 1", "every day at 09:00", "todos los días a las 09:00"),
        ("0 9 L * *", "on the last day of every month at 09:00", "el último día de cada mes a las 09:00"),
        ("0 9 22 1,7 *", "on the 22nd of January and July at 09:00", "el día 22 de enero y julio a las 09:00"),
        ("0 9 * * 1#1", "on the first Monday of every month at 09:00", "el primer lunes de cada mes a las 09:00"),
        (
            "0 9 13 * fri",
            "Fridays and also on the 13th of every month at 09:00",
            "los viernes y también el día 13 de cada mes a las 09:00",
        ),
        (
            "*/15 9-17 * 6-8 *",
            "every day from June to August, every 15 minutes from 09:00 to 17:45",
            "todos los días de junio a agosto, cada 15 minutos de 09:00 a 17:45",
        ),
        ("every 2 weeks", "every 2 weeks on Wednesday at 15:00", "cada 2 semanas, el miércoles a las 15:00"),
        ("mañana", "on Thursday 14 January 2027 at 09:00", "el jueves 14 de enero de 2027 a las 09:00"),
    ],
)
def test_a_schedule_is_said_back_in_both_languages(text, english, spanish):
    words = schedule_of(text).words()
    assert (Locale("en").say(words), Locale("es").say(words)) == (english, spanish)


def test_crons_that_differ_never_share_their_words():
    chance = random.Random(2)
    choices = [
        ["*", "0", "*/15", "*/7", "5,35", "10-20", "3-59/20", "0,1"],
        ["*", "9", "*/2", "*/5", "9-17", "1,13", "0-3,20-23", "0,2,4,6,8,10,12,14,16,18,20,22,23"],
        ["*", "1", "*/2", "1-31", "L", "LW,15", "29", "1-7"],
        ["*", "2", "*/3", "6-8"],
        ["*", "1-5", "0-6", "*/2", "5L", "1#2,3", "6,7"],
    ]
    meanings: dict[str, tuple[int, float | None]] = {}
    for _ in range(600):
        schedule = schedule_of(" ".join(map(chance.choice, choices)), "UTC")
        meaning = schedule.between(NOW, NOW + 400 * DAY_S)
        for language in ("en", "es"):
            words = Locale(language).say(Phrase.load(schedule.words().dump()))
            assert meanings.setdefault(words, meaning) == meaning, words


def changes(zone: ZoneInfo, year: int) -> list[float]:
    """A moment in the day before each change of the clocks."""
    days = [datetime(year, 1, 1, tzinfo=UTC) + timedelta(days) for days in range(366)]
    offsets = [(day.timestamp(), day.astimezone(zone).utcoffset()) for day in days]
    return [moment for (moment, before), (_, after) in pairwise(offsets) if before != after]


def watched(walls: list[tuple[float, datetime]], minutes, hours, weekdays, *, rhythmic: bool) -> list[float]:
    """The firings, as found by someone who looks at the clock every minute."""

    def is_due(wall: datetime) -> bool:
        return wall.minute in minutes and wall.hour in hours and wall.isoweekday() in weekdays

    found, latest = [], walls[0][1]
    for moment, wall in walls[1:]:
        newly_reached = [latest + timedelta(minutes=n + 1) for n in range((wall - latest) // timedelta(minutes=1))]
        if any(map(is_due, [wall] if rhythmic else newly_reached)):
            found.append(moment)
        latest = max(latest, wall)
    return found


@pytest.mark.parametrize(
    ("name", "year"),
    [
        *[(name, 2027) for name in ("Europe/Madrid", "Australia/Lord_Howe", "America/Santiago", "America/Havana")],
        *[(name, 2027) for name in ("America/Nuuk", "Antarctica/Troll", "Pacific/Chatham", "America/St_Johns")],
        *[(name, 2027) for name in ("Africa/Cairo", "Asia/Beirut", "Europe/Dublin", "Atlantic/Azores")],
        ("Africa/Casablanca", 2024),
        ("Pacific/Apia", 2011),
        ("America/Caracas", 2016),
    ],
)
def test_around_every_change_of_the_clocks_firings_match_watching_the_clock(name, year):
    chance, zone = random.Random(name), ZoneInfo(name)
    assert changes(zone, year)
    for change in changes(zone, year):
        moments = range(int(change) - DAY_S, int(change) + 2 * DAY_S, 60)
        walls = [(moment, datetime.fromtimestamp(moment, zone).replace(tzinfo=None)) for moment in moments]
        for _ in range(12):
            minutes = chance.choice([range(0, 60, 15), [0], [30], chance.sample(range(60), 3)])
            hours = chance.choice([range(24), [0, 23], chance.sample([23, 0, 1, 2, 3, 4, 12], chance.randint(1, 4))])
            weekdays = chance.choice([range(1, 8), chance.sample(range(1, 8), 4)])
            minute_field = "*/15" if len(minutes) == 4 else ",".join(map(str, minutes))
            cron = f"{minute_field} {','.join(map(str, hours))} * * {','.join(map(str, weekdays))}"
            schedule = schedule_of(cron, name)
            expected = watched(walls, minutes, hours, weekdays, rhythmic=len(minutes) == 4 or len(hours) == 24)

            assert firings(schedule, moments[0], moments[-1]) == expected, cron
            for _ in range(40):
                start, end = sorted(chance.choice(moments[:-1]) + chance.choice([0, 0.5]) for _ in range(2))
                inside = [moment for moment in expected if start < moment <= end]
                assert schedule.between(start, end) == (len(inside), max(inside, default=None)), cron
                assert schedule.after(start) == inside[0] if inside else schedule.after(start) > end, cron
