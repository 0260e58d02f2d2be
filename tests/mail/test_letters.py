"""Users' text stays text in a mail."""

import email
from email import policy

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from engine.kernel.refusals import Refusal
from engine.tools.mail.addresses import Party, recipients_in
from engine.tools.mail.letters import Letter, html_of
from storage.files import Content

HEADERS = ["From", "To", "Subject", "Date", "Message-ID", "MIME-Version", "Content-Type"]


@pytest.mark.parametrize(
    ("typed", "addresses"),
    [
        (" ana@Example.COM ", ["ana@example.com"]),
        ("ana@example.com; ben@example.com,", ["ana@example.com", "ben@example.com"]),
        ('"Muñoz, Ana" <ana@example.com>, o\'neil+x@example.ie', ["ana@example.com", "o'neil+x@example.ie"]),
        ("'ana@example.com' <ana@example.com>", ["ana@example.com"]),
        (["ana@example.com", "ANA@example.com"], ["ana@example.com"]),
        ("mailto:ana@muñoz.example", ["ana@xn--muoz-hqa.example"]),
    ],
)
def test_addresses_are_read_as_people_paste_them(typed, addresses):
    assert recipients_in(typed) == addresses


@pytest.mark.parametrize(
    "typed",
    [
        "ana",
        "ana@example",
        "ana@example.com ben@example.com",
        "ana@example.com\r\nBcc: ben@example.com",
        "ana@example.com <ben@example.com>",
        "ana@example.com>\r\nRCPT TO:<ben@example.com",
        "ben%example.org@example.com",
        "=?utf-8?q?ben=40example.org=2C?=@example.com",
        "ana@example.com:25",
    ],
)
def test_what_is_not_plainly_one_address_is_refused(typed):
    with pytest.raises(Refusal, match="is not a mail address"):
        recipients_in(typed)


@given(st.text(min_size=1, max_size=300))
@example("Hi\r\nBcc: ben@example.com")
@example("=?utf-8?q?Hi=0D=0ABcc:_ben@example.com?=")
@example("Cotización de otoño " * 12)
def test_no_text_adds_a_header_or_a_part(text):
    attached = [Content(text, text, b"data")]
    letter = Letter(Party("Peña, S.L.", "a@example.com"), ["b@example.com"], text, text, "t", 0, attachments=attached)
    source = letter.as_bytes()
    mail = email.message_from_bytes(source, policy=policy.default)

    assert source.isascii()
    assert mail.keys() == HEADERS
    assert mail["Subject"] == " ".join(text.split())
    assert mail["From"].addresses[0].display_name == "Peña, S.L."
    assert [(len(part), part.get_payload(decode=True)) for part in mail.iter_attachments()] == [(4, b"data")]


def test_the_html_runs_nothing_and_loads_nothing():
    html = html_of("**Hi** <script>x</script> [a](javascript:x) ![b](https://example.com/b.png)\n\n|c|\n|-|\n|1|")

    assert "<strong>Hi</strong> &lt;script&gt;" in html
    assert "<td>1</td>" in html
    assert "<img" not in html
    assert 'href="javascript' not in html
