"""Numbers, dates and typed settings, without a service."""

from datetime import date

import pytest
from babel.numbers import format_decimal
from hypothesis import given
from hypothesis import strategies as st

from jobs.tables.cells import readings
from jobs.tables.terms import settings_in


@given(st.decimals(-(10**11), 10**11, places=2), st.sampled_from([("en", "point"), ("es", "comma"), ("fr", "comma")]))
def test_a_number_reads_back_however_its_locale_writes_it(number, written):
    locale, style = written
    assert float(readings("number", format_decimal(number, "#,##0.00", locale=locale))[style]) == float(number)


@given(st.dates(date(1900, 1, 1)), st.sampled_from("/-."))
def test_a_date_has_two_readings_only_when_its_day_could_be_a_month(day, separator):
    found = readings("date", f"{day.day}{separator}{day.month}{separator}{day.year}")
    assert found["day-first"] == day.isoformat()
    assert ("month-first" in found) == (day.day <= 12)


@pytest.mark.parametrize(
    "text", ["007", "+34600123456", "600 123 456", "12E3", "1.2.10", "1234567890123456", "nan", "٣"]
)
def test_codes_are_neither_numbers_nor_dates(text):
    assert readings("number", text) == readings("date", text) == {}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (
            "Empresa=Peña y hijos, SL Fecha de alta = 2027-01-14",
            {"Empresa": "Peña y hijos, SL", "Fecha de alta": "2027-01-14"},
        ),
        ("Empresa=«a Web=b», Web=", {"Empresa": "a Web=b", "Web": ""}),
        ("Empresa=ver https://example.com/?Web=1", {"Empresa": "ver https://example.com/?Web=1"}),
    ],
)
def test_settings_need_no_quotes_around_their_spaces(typed, meant):
    assert settings_in(typed, {"Empresa", "Fecha de alta", "Web"}.__contains__) == meant
